"""From the way a person spells a value to the way Prolog does."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from abl.kb.values import label_text

BLANKS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?"}
"""What other programs write in an empty cell."""

_WHOLE = re.compile(r"[+-]?[0-9]+(\.0*)?")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_FRACTION = re.compile(r"([+-]?[0-9]{1,300}) ?[/r] ?(0*[1-9][0-9]{0,300})")
_ARITHMETIC = re.compile(r"[0-9.]+( ?[-+*/^=:] ?[0-9.]+)+")
_COMPOUND = re.compile(r"\[.*\]|\w*\(.*\)", re.S)
_ARGUMENT = re.compile(r"""\s*'[^']*'\s*|\s*"[^"]*"\s*|[^][(),]+""")


class Ambiguous(Exception):
    """A text may stand for several words. The message continues a sentence about the text."""


def folded(text: str) -> str:
    """The same for texts that differ in letter case, width or spacing alone."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Vocabulary:
    """Words that a table may spell loosely. Where several fit, `preferred` is taken."""

    def __init__(self, words: Iterable[str], preferred: str | None = None) -> None:
        self.words, self.preferred = frozenset(words), preferred
        self._alike: dict[str, list[str]] = {}
        for word in sorted(self.words):
            self._alike.setdefault(folded(word), []).append(word)

    def means_nothing(self, text: str) -> bool:
        return folded(text) in BLANKS and folded(text) not in self._alike

    def spell(self, text: str) -> str:
        """The word that is meant; else the text as Prolog would write that number or term."""
        if word := self._word(text):
            return word
        if _COMPOUND.fullmatch(text):
            term = _ARGUMENT.sub(lambda part: self._argument(part[0].strip()), text)
            term = term[1:-1] if re.fullmatch(r"\([^()]*\)", term) else term
        else:
            term = _constant(text)
        return self._word(term) or term

    def _argument(self, text: str) -> str:
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            text = text[1:-1]
        return self._word(text) or _constant(text)

    def _word(self, text: str) -> str | None:
        if text in self.words:
            return text
        alike = self._alike.get(folded(text), [])
        if self.preferred in alike:
            return self.preferred
        if len(alike) > 1:
            raise Ambiguous(f"may mean {' or '.join(alike)}; spell it as the rules do")
        return alike[0] if alike else None


def _constant(text: str) -> str:
    if _WHOLE.fullmatch(text):
        whole = Decimal(text.partition(".")[0])  # int() stops at 4,300 digits.
        return str(whole) if whole else "0"
    if _DECIMAL.fullmatch(text):
        return label_text(float(text))
    if fraction := _FRACTION.fullmatch(text):
        above, below = map(int, fraction.groups())
        return label_text(above / below if above % below else above // below)
    if _ARITHMETIC.fullmatch(text):
        return text.replace(" ", "")
    return text.lower() if text.lower() in ("true", "false") else text
