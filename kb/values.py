"""How labels and symbol values are spelled outside Prolog."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from numbers import Integral, Real

from abl.kb.rules import Rules


def label_text(label: object) -> str:
    """The text that Prolog gives the same label: see `label_text/2` in `prolog/abduce.pl`."""
    if isinstance(label, bool):
        return str(label).lower()
    if isinstance(label, Integral):
        return str(int(label))
    if isinstance(label, Real | Fraction):
        return f"{float(label) + 0.0:.12g}"
    if isinstance(label, list | tuple):
        return f"[{','.join(map(label_text, label))}]"
    return str(label)


def spelled(rules: Rules, values: Iterable[float]) -> dict[str, str]:
    """Symbols by name, from their positions in their domains or their numbers. NaN is left out,
    and so is a phrase that is not mentioned."""
    return {
        symbol.name: symbol.values[int(value)] if symbol.values else label_text(value)
        for symbol, value in zip(rules.symbols, values, strict=True)
        if (value or not symbol.is_phrase) and not math.isnan(value)
    }


def listed(items: Sequence[str], limit: int = 12) -> str:
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest
