"""Which phrases a text mentions: whole words in spaced scripts, any stretch in the others."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from abl.kb.arrays import Bools

HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
_UNSPACED = f"{HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
"""Also Thai, Lao, Burmese, Khmer and kana."""
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])"
_TOKEN = re.compile(rf"{_LETTER}+(?:'(?!s\b){_LETTER}+)*|\S")


def tokens(text: str) -> tuple[str, ...]:
    """Words, and any other character by itself. "Won't" is one word, but "film's" holds "film"."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return tuple(_TOKEN.findall(plain))


def mentioned(texts: Sequence[str], phrases: Sequence[str]) -> Bools:
    """[text, phrase]. The time hardly grows with the number of phrases."""
    starting: dict[tuple[str, ...], list[tuple[int, tuple[str, ...]]]] = {}
    for column, phrase in enumerate(map(tokens, phrases)):
        starting.setdefault(phrase[:1], []).append((column, phrase))
    found = np.zeros((len(texts), len(phrases)), bool)
    for row, text in enumerate(map(tokens, texts)):
        for start in range(len(text)):
            for column, phrase in starting.get(text[start : start + 1], ()):
                found[row, column] |= text[start : start + len(phrase)] == phrase
    return found
