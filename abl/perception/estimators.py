"""A scikit-learn classifier in the place of a network.

No pickle is ever written. A run keeps the classifier's name and the items and labels that it
was last fitted on, and opening the run fits it again. scikit-learn is slow to import, so
that waits until it is needed.
"""

import ast
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from abl.kb.arrays import Floats, Ints
from abl.kb.errors import AblError

FLOOR = 1e-3
"""Added to each probability, so that the rules can overrule a classifier that is certain."""


class Estimator(nn.Module):
    """A copy of `template` for each head's `values`. It reads an item as one row of numbers, and
    has no opinion until it is fitted. `pixels`, from 0 to 1, are stored as bytes."""

    def __init__(self, template: Any, values: Sequence[Sequence[str]], *, pixels: bool) -> None:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        super().__init__()
        if not all(hasattr(template, name) for name in ("fit", "predict", "get_params")):
            raise AblError(f"{type(template).__name__} is not a scikit-learn classifier")
        self.template, self.widths, self.pixels = template, [len(own) for own in values], pixels
        self.fitted: dict[int, tuple[Any, list[int]]] = {}
        """By head: a classifier, and the position of each of its classes among the values."""
        self.rows: Tensor = nn.Buffer(torch.zeros(0, 0))
        self.labels: Tensor = nn.Buffer(torch.zeros(0, len(values), dtype=torch.int64))
        self.register_load_state_dict_pre_hook(_refit)  # type: ignore[no-untyped-call]
        with suppress(NotFittedError):  # One that comes fitted makes the first readings.
            check_is_fitted(template)
            classes = [str(name) for name in template.classes_]
            for head, own in enumerate(values):
                for stranger in sorted(set(classes) - set(own)):
                    raise AblError(
                        f"the fitted classifier's class {stranger} is no value of a symbol"
                    )
                self.fitted[head] = template, [own.index(name) for name in classes]

    def fit(self, items: Tensor, labels: Tensor) -> None:
        """`labels` is [item, head], with -1 where there is none."""
        known = (labels >= 0).any(1)
        rows = items[known].flatten(1)
        self.fit_stored((rows * 255).round().byte() if self.pixels else rows, labels[known])

    def fit_stored(self, rows: Tensor, labels: Tensor) -> None:
        self.rows, self.labels = rows, labels
        numbers = rows.cpu().numpy() / np.float32(255 if self.pixels else 1)
        for head, own in enumerate(labels.T.cpu().numpy()):
            if (known := own >= 0).any():
                fitted = _fitted(self.template, numbers[known], own[known])
                self.fitted[head] = fitted, list(fitted.classes_)

    def forward(self, items: Tensor) -> Tensor:
        heads = [np.full((len(items), width), FLOOR) for width in self.widths]
        for head, (fitted, positions) in self.fitted.items():
            try:
                heads[head][:, positions] += _probabilities(fitted, items.flatten(1).cpu().numpy())
            except ValueError as error:
                raise AblError(f"{type(fitted).__name__} cannot predict: {error}") from error
        return items.new_tensor(np.log(np.concatenate(heads, 1)))


def _fitted(template: Any, rows: Floats, labels: Ints) -> Any:
    from sklearn.base import clone
    from sklearn.dummy import DummyClassifier
    from sklearn.exceptions import ConvergenceWarning

    classifier = clone(template) if len(np.unique(labels)) > 1 else DummyClassifier()
    parameters = classifier.get_params().items()
    unseeded = [key for key, value in parameters if key.endswith("random_state") and value is None]
    classifier.set_params(**dict.fromkeys(unseeded, 0))
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return classifier.fit(rows, labels)
    except (ValueError, TypeError) as error:
        raise AblError(f"{type(classifier).__name__} cannot be fitted: {error}") from error


def _probabilities(fitted: Any, rows: Floats) -> Any:
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(rows)
    if hasattr(fitted, "decision_function"):
        scores = fitted.decision_function(rows)
        return softmax(scores if scores.ndim == 2 else np.outer(scores, [-1, 1]), axis=1)
    return fitted.predict(rows)[:, None] == fitted.classes_


def _refit(module: Estimator, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    module.fit_stored(state[f"{prefix}rows"], state[f"{prefix}labels"])


def named(text: str) -> Any:
    """The classifier for `SVC` or `SVC(C=10)`. The text is parsed and never run."""
    from sklearn.utils import all_estimators

    classifiers = dict(all_estimators("classifier"))
    try:
        call = ast.parse(text if "(" in text else f"{text}()", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            options = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
            return classifiers[ast.unparse(call.func)](**options)
    except (SyntaxError, ValueError, KeyError):
        pass
    except TypeError as error:
        raise AblError(f"sklearn:{text}: {error}") from None
    raise AblError(
        f"cannot build sklearn:{' '.join(text.split())}. It must be a classifier of scikit-learn "
        "with plain keyword arguments, as in sklearn:SVC(C=10). Any other works through "
        "abl.fit(..., estimator=...), but its run can only export rules, since no pickle is kept."
    )
