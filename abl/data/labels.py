"""Labels from a program, which are matched to the rules' spelling as those of a table are."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from abl.data.spelling import Ambiguous, Vocabulary
from abl.kb.errors import DataError
from abl.kb.parts import NONE, NOT_GIVEN, default_part, in_order, members_of, split
from abl.kb.rules import Rules
from abl.kb.values import label_text, listed


class LabelReader:
    """`known` are all the labels that the rules can derive, or the values of their parts, or the
    members of their set. If they are given, any other is refused."""

    def __init__(self, rules: Rules, known: Sequence[str] | None) -> None:
        self.rules, default = rules, default_part(rules.parts, rules.default)
        self.known = known and [
            *known,
            *[default or ""] * (default is not None and not rules.is_set),
        ]
        self.vocabulary = Vocabulary([*rules.words, *(self.known or ())], rules.default)
        self.numbers: dict[float, str] = {}
        for label in self.known or ():
            with contextlib.suppress(ValueError):
                self.numbers[float(label)] = label
        self._seen: dict[object, str | None] = {}

    def __call__(self, labels: Any) -> list[str | None]:
        """`labels` is a list, an array or a tensor. None and NaN mean that there is none."""
        return [self._remembered(_plain(label)) for label in _plain(labels)]

    def _remembered(self, label: object) -> str | None:
        key = type(label), repr(label.tolist() if isinstance(label, np.ndarray) else label)
        if key not in self._seen:
            self._seen[key] = self._checked(self._text(label))
        return self._seen[key]

    def _text(self, label: Any) -> str | None:
        if label is None or (isinstance(label, float | np.floating) and np.isnan(label)):
            return None
        if self.rules.is_set:
            members = members_of(label) if isinstance(label, str) else self._members(label)
            return ";".join(in_order([*map(self._one, members)], self.rules.labels)) or NONE
        if isinstance(label, str) and self.vocabulary.means_nothing(label):
            return None
        return self._one(label)

    def _members(self, label: Any) -> Iterable[object]:
        """A row of numbers has a 0 or a 1 for each member, unless it is a list and the members
        are numbers themselves. Any other collection lists them."""
        listed_flags = isinstance(label, list | tuple) and all(x in (0, 1) for x in label)
        if listed_flags and label and not self.numbers:
            label = np.array(label)
        if not isinstance(label, np.ndarray) or label.dtype.kind not in "biuf":
            return label if isinstance(label, Iterable) else [label]
        if len(label) != len(members := self.known or ()) or not np.isin(label, [0, 1]).all():
            raise DataError(f"a row of labels must have a 0 or a 1 for each of {listed(members)}")
        return [member for member, present in zip(members, label, strict=True) if present]

    def _one(self, label: Any) -> str:
        if isinstance(label := _plain(label), list | tuple | np.ndarray):
            return f"[{','.join(map(self._one, label))}]"
        if isinstance(label, float | np.floating) and label_text(label) not in (self.known or ()):
            # It may have been rounded to fewer bits, even if it is a Python float by now.
            kind = type(label) if isinstance(label, np.floating) else np.float32
            near = [text for number, text in self.numbers.items() if kind(number) == label]
            return near[0] if len(near) == 1 else label_text(float(str(label)))
        try:
            return self.vocabulary.spell(label_text(label).strip())
        except Ambiguous as doubt:
            raise DataError(f"the label {label} {doubt}") from None

    def _checked(self, label: str | None) -> str | None:
        if label is not None and self.known is not None:
            pieces = members_of(label) if self.rules.is_set else [label]
            if self.rules.parts and not self.rules.is_set:
                pieces = [piece for piece in split(self.rules.parts, label) if piece != NOT_GIVEN]
            if not set(pieces) <= set(self.known):
                raise DataError(
                    f"no rule of {self.rules.path} could ever give the label {label}; they give "
                    f"{listed(list(dict.fromkeys(self.known)))}"
                )
        return label


def _plain(labels: Any) -> Any:
    """A tensor as an array, and an array without dimensions as its one item."""
    if hasattr(labels, "detach"):
        labels = labels.detach().cpu()
        labels = (labels.float() if "bfloat" in str(labels.dtype) else labels).numpy()
    if isinstance(labels, np.ndarray) and not labels.ndim:
        labels = labels[()]
    return bool(labels) if isinstance(labels, np.bool_) else labels
