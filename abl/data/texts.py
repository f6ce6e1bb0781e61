"""A table's `text` column, and the symbols that come of it. `docs/text.md` has the format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from abl.data.phrases import mentioned
from abl.data.spelling import BLANKS, folded
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.errors import RuleError
from abl.kb.rules import Rules
from abl.kb.values import listed

if TYPE_CHECKING:  # Training by itself does not load polars.
    from abl.data.sheets import Column

NONE = "none"
"""The target of a text that has no label. An empty cell means that nobody has labelled it."""
_BINARY = (("no", "yes"), ("false", "true"), ("0", "1"))


@dataclass(frozen=True)
class Labels:
    """The symbols that a network reads from the text. A target names those that are true."""

    symbols: list[int]
    names: list[str]

    @classmethod
    def of(cls, rules: Rules) -> "Labels":
        symbols = [n for n, symbol in enumerate(rules.symbols) if symbol.network == "text"]
        for symbol in (rules.symbols[n] for n in symbols if rules.symbols[n].values not in _BINARY):
            raise RuleError(f"{rules.path}: {symbol.name} is read from text, so give it [no, yes]")
        names = [_argument(rules.symbols[index].name) for index in symbols]
        if len({NONE, *map(folded, names)}) <= len(names) or re.search("[,;|]", "".join(names)):
            raise RuleError(
                f"{rules.path}: the labels ({listed(names)}) must differ from each other and from "
                f"'{NONE}', and hold no comma, semicolon or bar"
            )
        for clause in rules.defining("target/1") + rules.defining("target/2") if symbols else []:
            raise RuleError(
                f"{rules.place(clause.file, clause.line)}: the target of a text is its labels; "
                "relate them with inconsistent/0"
            )
        return cls(symbols, names)

    def __len__(self) -> int:
        return len(self.symbols)

    def spell(self, chosen: Bools) -> list[str]:
        """[example, label] to targets."""
        return [";".join(self.names[n] for n in np.flatnonzero(row)) or NONE for row in chosen]

    def matrix(self, targets: Sequence[str | None]) -> Bools:
        """Targets to [example, label]."""
        sets = [(target or "").split(";") for target in targets]
        chosen = np.array([[name in given for name in self.names] for given in sets], bool)
        return chosen.reshape(len(sets), len(self))

    def read(self, column: "Column") -> list[str | None]:
        """Targets, from cells such as `a; b`, `["b", "a"]` or `none`."""
        texts, codes = column.distinct()
        positions = {folded(name): position for position, name in enumerate(self.names)}
        chosen = np.zeros((len(texts), len(self)), bool)
        blanks = BLANKS - positions.keys()
        given = [(row, text) for row, text in enumerate(texts) if folded(text) not in blanks]
        for row, text in given:
            parts = [folded(part.strip("[]\"' ")) for part in re.split("[,;|]", text)]
            for part in filter(None, parts if parts != [NONE] else []):
                if part not in positions:
                    raise column.error(
                        text, f"names '{part}', which is not a label ({listed(self.names)})"
                    )
                chosen[row, positions[part]] = True
        spelled = self.spell(chosen)
        targets = {row: spelled[row] for row, _ in given}
        return [targets.get(code) for code in codes.tolist()]


def phrases(rules: Rules) -> dict[int, str]:
    """The symbols that mentions/1 reads, with their phrases."""
    return {
        index: _argument(symbol.name)
        for index, symbol in enumerate(rules.symbols)
        if symbol.is_phrase
    }


def read_texts(column: "Column", rules: Rules, values: Floats, slots: Ints) -> list[str]:
    """Fills in `values` and `slots`, each [symbol, example], and returns what the slots hold."""
    texts, codes = column.distinct()
    if (codes < 0).any():
        texts, codes = [*texts, ""], np.where(codes < 0, len(texts), codes)
    asked = phrases(rules)
    values[list(asked)] = mentioned(texts, list(asked.values()))[codes].T
    slots[Labels.of(rules).symbols] = codes
    return texts


def _argument(name: str) -> str:
    return name.partition("(")[2][:-1] or name
