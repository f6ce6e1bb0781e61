"""Safe-ABL as a scikit-learn classifier."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from abl.data import frames
from abl.data.columns import Column
from abl.data.examples import Examples
from abl.data.headers import heading
from abl.data.sheets import Source
from abl.data.spelling import Ambiguous, Vocabulary
from abl.data.starter import atom, declaration, symbol_names
from abl.data.survey import profile
from abl.data.tables import Layout
from abl.fitting import fit
from abl.kb.arrays import Floats, connected
from abl.kb.errors import DataError, DataWarning, RuleError
from abl.kb.rules import Rules, is_program, read_text
from abl.kb.values import label_text, listed
from abl.settings import Settings

_DECLARES = re.compile(r"(^|\.\s)\s*(symbol\(|:-\s*(include|ensure_loaded|consult)\()", re.M)
NO_TARGET = "<y>"
"""The labels come apart from X, so no column of X is taken for them."""


class InputError(DataError, ValueError, TypeError):
    """X or y cannot be used. scikit-learn's callers expect its own kinds of error."""


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Weighs doubtful Prolog rules on a table, and mixes them with models of the data alone.

    Parameters
    ----------
    rules : the text of the rules, the path of their file, an `abl.Rules`, or None
        If they declare no symbol, each usable column of X becomes one, named as `abl init` names
        it, or `x0`, `x1` and so on for an array. An array's columns otherwise go to the symbols in
        the order of their declaration.
    repair : bool or None
        Whether the doubtful rules are edited, and missing ones added. By default, only if there
        are no `rules`, so that they are learned from nothing.
    baseline : bool
        Whether the rules are mixed with the data alone. If not, they predict by themselves.
    random_state : int, RandomState or None
    trust : bool
        Run the rules outside the sandbox.

    Attributes
    ----------
    classes_ : the labels, sorted and in the type that y gave them
    findings_ : each weighted rule's weight, verdict and evidence
    edits_ : what repair changed
    model_ : the `abl.Model`, which can `export` the rules and `save` a run
    """

    def __init__(
        self,
        rules: str | os.PathLike[str] | Rules | None = None,
        *,
        repair: bool | None = None,
        baseline: bool = True,
        random_state: Any = 0,
        trust: bool = False,
    ) -> None:
        self.rules = rules
        self.repair = repair
        self.baseline = baseline
        self.random_state = random_state
        self.trust = trust

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows of one of the `groups` are held out together, where the rules are judged."""
        with _as_input_error():
            if y is None:
                raise ValueError("RuleClassifier requires y to be passed, but the target y is None")
            X, y = self._validated(X, reset=True), _labels(y)
            for name, each in (("y", y), ("groups", groups)):
                if each is not None and len(each) != len(X):
                    raise ValueError(f"X has {len(X):,} rows, but {name} has {len(each):,}")
            self.classes_, codes = np.unique(y, return_inverse=True)
            if len(self.classes_) < 2:
                raise ValueError("y has only one class, so there is nothing to tell apart")
            rules = self._rules(X, self.classes_[np.bincount(codes).argmax()])
            self._names = _array_names(X, rules)
            self._texts = _spelled(self.classes_, rules)
            examples = self._examples(X, rules)
        for message in rules.strays:
            warnings.warn(message, DataWarning, stacklevel=2)
        examples = replace(examples, targets=[self._texts[code] for code in codes], columns={})
        if groups is not None:
            named = Column("groups", "", frames.as_text(groups), examples.rows).distinct()[1]
            examples = replace(examples, groups=connected(examples.groups, named))
        self.model_ = fit(rules, examples, self._settings())
        self.findings_, self.edits_ = self.model_.findings, self.model_.edits
        return self

    def predict_proba(self, X: Any) -> Floats:
        """[row, class]. A value that its symbol does not have counts as an empty cell."""
        check_is_fitted(self)
        faults: dict[int, str] = {}
        with _as_input_error():
            examples = self._examples(self._validated(X, reset=False), self.model_.rules, faults)
        if faults:
            warnings.warn(
                f"{len(faults):,} of {len(examples):,} rows have a cell that is taken as empty. "
                f"The first is row {min(faults)}, {faults[min(faults)]}",
                DataWarning,
                stacklevel=2,
            )
        p = self.model_.predict(examples).dense(self._texts) + np.finfo(float).tiny
        return np.asarray(p / p.sum(1, keepdims=True))  # A rule may give a label that y lacked.

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, the rules follow scikit-learn's diagram."""
        shown: dict[str, str] = super()._repr_mimebundle_(**options)
        if hasattr(self, "model_"):
            shown["text/html"] = shown.get("text/html", "") + self.model_._repr_html_()
        return shown

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        repair = not self.rules if self.repair is None else bool(self.repair)
        return Settings(repair=repair, baseline=bool(self.baseline), seed=int(seed))

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """A frame with names as it is, since its columns are found by them. Else an array."""
        names = list(getattr(X, "columns", [0]))
        if frames.is_frame(X) and all(isinstance(name, str) for name in names):
            if reset:
                validate_data(self, X, skip_check_array=True)
            return X
        if isinstance(X, list) and any(isinstance(cell, str) for cell in np.ravel(X[:1])):
            X = np.array(X, object)
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")

    def _rules(self, X: Any, commonest: object) -> Rules:
        given = self.rules
        if isinstance(given, Rules):
            rules = given
        elif not isinstance(given, str | os.PathLike | None):
            raise RuleError(
                f"rules must be a text, a file's path or an abl.Rules, not {type(given).__name__}"
            )
        else:
            inline = given is None or given == "" or is_program(given)
            path = Path("<rules>" if inline else given or "")
            text = str(given or "") if inline else read_text(path)
            if not _DECLARES.search(text):
                text += _declarations(X, text)
                if not given:
                    text += f"default_target({atom(label_text(_plain(commonest)))}).\n"
            rules = Rules(path, trust=self.trust, text=text)
        if rules.is_set:
            raise RuleError(f"{rules.path} gives sets of labels, which take abl.fit")
        return rules

    def _examples(self, X: Any, rules: Rules, faults: dict[int, str] | None = None) -> Examples:
        if not frames.is_frame(X):
            X = dict(zip(getattr(self, "feature_names_in_", self._names), X.T, strict=True))
        layout = Layout(rules, NO_TARGET, need_target=False)
        columns = Source(X).columns(layout.expects, layout.reads)
        return layout.examples([replace(column, faults=faults) for column in columns], ".")


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except (DataError, ValueError, TypeError) as error:
        raise InputError(str(error)) from None


def _labels(y: Any) -> Any:
    given = column_or_1d(np.array(y.to_list(), object) if hasattr(y, "to_list") else y, warn=True)
    if (missing := frames.as_text(y if hasattr(y, "to_list") else given).is_null()).any():
        raise ValueError(f"y is NaN or missing in row {missing.arg_true()[0]}; drop such rows")
    if given.dtype == object and not isinstance(given[0], str):
        given = np.array(given.tolist())
    check_classification_targets(given)
    return given


def _plain(label: object) -> object:
    return label.item() if isinstance(label, np.generic) else label


def _spelled(classes: Any, rules: Rules) -> list[str]:
    """Each class as the rules spell it."""
    vocabulary = Vocabulary([*rules.words, *filter(None, [rules.default])], rules.default)
    texts: dict[str, object] = {}
    for label in map(_plain, classes):
        try:
            text = vocabulary.spell(label_text(label).strip())
        except Ambiguous as doubt:
            raise DataError(f"the label {label!r} {doubt}") from None
        if texts.setdefault(text, label) is not label:
            raise DataError(f"the labels {texts[text]!r} and {label!r} both mean {text}")
    return list(texts)


def _array_names(X: Any, rules: Rules) -> list[str]:
    """What the columns of an array stand for."""
    if frames.is_frame(X):
        return []
    numbered = [f"x{n}" for n in range(X.shape[1])]
    names = [*dict.fromkeys("text" if s.is_phrase else s.input or s.name for s in rules.symbols)]
    if set(names) <= set(numbered):
        return numbered
    if len(names) != len(numbered):
        raise DataError(
            f"X has {len(numbered)} columns without names, but {rules.path} reads {len(names)}: "
            f"{listed(names)}. Pass a DataFrame."
        )
    return names


def _declarations(X: Any, text: str) -> str:
    """A symbol for each column that is usable, or that the rules' `text` reads."""
    named = frames.is_frame(X)
    table = X if named else {f"x{n}": column for n, column in enumerate(X.T)}
    columns = [column for column in Source(table).columns(bool) if column.name]
    names, lines, left_out = symbol_names([column.name for column in columns]), [""], []
    for found in map(profile, columns):
        name, numeric = names[found.column], found.values in (None, ["0", "1"])
        read = re.search(rf"(?<!\w){re.escape(name)}\(", text)
        if not found.unfit or (found.readable and (read or not named)):
            lines += declaration(name, None if numeric else found.values)
        elif not (heading(found.column) == "text" and re.search(r"\b(mentions|matches)\(", text)):
            left_out.append(f"{found.column} ({found.unfit})")
    if left_out:
        warnings.warn(f"Left out of the symbols: {listed(left_out)}", DataWarning, stacklevel=4)
    return "\n".join([*lines, ""])
