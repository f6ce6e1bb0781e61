"""How labels and symbol values are spelled outside Prolog."""

from fractions import Fraction
from numbers import Integral, Real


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
