"""What the cells of one column mean. Each distinct text is looked at once."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from abl.data.columns import Column
from abl.data.examples import Kind
from abl.data.items import ItemIndex, apparent_kind
from abl.data.numbers import with_points
from abl.data.spelling import Ambiguous, Vocabulary, folded
from abl.kb import parts
from abl.kb.arrays import Floats, Ints
from abl.kb.errors import RuleError
from abl.kb.parts import NONE
from abl.kb.rules import Rules
from abl.kb.values import listed

_ROUNDED = re.compile(r"-?[0-9]([.,][0-9]{1,5})?E\+(1[1-9]|[2-9][0-9]|[0-9]{3})")
_ACCOUNTANTS = re.compile(r"\([0-9.]+\)|[0-9.]+-")
_PAIR = re.compile(r"-?[0-9]+,[0-9]+")


def readings(
    column: Column, domain: Sequence[str], vocabulary: Vocabulary, index: ItemIndex | None
) -> tuple[Floats, Ints, Kind]:
    """For a symbol's own column: each cell's position in the domain, or NaN; the slot of its
    image or array, or -1; and which of those kinds the column has."""
    texts, codes = column.distinct()
    positions = {value: position for position, value in enumerate(domain)}
    values, slots = np.full(len(texts) + 1, np.nan), np.full(len(texts) + 1, -1)
    lists = any(value.startswith("[") for value in domain)
    kinds = {
        text: kind
        for text in texts
        if text not in positions and not (lists and text.startswith("["))
        if (kind := apparent_kind(text)) != "text"
    }
    kind = next(iter(kinds.values()), "image")
    spelled = _spellings(column, [text for text in texts if text not in kinds], Vocabulary(domain))
    first, unknown = _first_cells(codes, len(texts)), []
    for code, text in enumerate(texts):
        if (value := spelled.get(text)) in positions:
            values[code] = positions[value]
        elif text in spelled and vocabulary.means_nothing(text):
            continue
        elif index and (text in kinds or os.path.isfile(index.path(text))):
            slots[code] = _slot(column, text, first[code], kind, index)
        else:
            unknown.append(text)
    nor = ", nor an image file" * bool(index and (kinds or np.isnan(values).all()))
    column.reject(unknown, f"is not one of the symbol's values ({listed(domain)}){nor}")
    return values[codes], slots[codes], kind


def items(
    column: Column,
    kind: Kind,
    vocabulary: Vocabulary,
    index: ItemIndex,
    grid: tuple[int, int] = (1, 1),
) -> Ints:
    """For a column of nothing but items: [example, tile], the slots of each cell's tiles, or -1.
    An empty text is still a text."""
    texts, codes = column.distinct()
    slots = np.full((len(texts) + 1, grid[0] * grid[1]), -1)
    for code, (text, first) in enumerate(zip(texts, _first_cells(codes, len(texts)), strict=True)):
        if kind == "text" or not vocabulary.means_nothing(text):
            slots[code] = _slot(column, text, first, kind, index, grid) + np.arange(slots.shape[1])
    if kind == "text" and (codes < 0).any():
        slots[-1] = index.add(kind, "", "")
    return slots[codes]


def _slot(
    column: Column,
    text: str,
    row: int,
    kind: Kind,
    index: ItemIndex,
    grid: tuple[int, int] = (1, 1),
) -> int:
    if kind != "text" and apparent_kind(text) not in (kind, "text"):
        raise column.error(text, f"is no {kind}, as the other inputs in this column are")
    if (slot := index.add(kind, text, column.place(row), grid)) is None:
        raise column.error(text, f"is missing: there is no file {index.path(text)}")
    return slot


def labels(column: Column, vocabulary: Vocabulary) -> list[str | None]:
    """Each cell as Prolog would spell that label."""
    texts, codes = column.distinct()
    for text in (text for text in texts if text not in vocabulary.words):
        if _ROUNDED.fullmatch(text):
            raise column.error(text, "looks rounded by a spreadsheet; write out all its digits")
        if _ACCOUNTANTS.fullmatch(text):
            raise column.error(text, f"is unclear: if it is negative, write -{text.strip('()-')}")
        if not column.continental and _PAIR.fullmatch(text) and text[-4:-3] != ",":
            raise column.error(text, f"is unclear: write {text.replace(',', '.')}, or ({text})")
    spelled = _spellings(column, [t for t in texts if not vocabulary.means_nothing(t)], vocabulary)
    merged = {folded(label): label for label in sorted(spelled.values())}  # Lower case wins.
    meant = {
        text: label if label in vocabulary.words else merged[folded(label)]
        for text, label in spelled.items()
    }
    choices = [*map(meant.get, texts), None]
    return [choices[code] for code in codes.tolist()]


def sets(column: Column, vocabulary: Vocabulary, rules: Rules) -> list[str | None]:
    """Sets of labels as targets spell them, from cells such as `a; b`, `["b", "a"]` or `none`."""
    named = rules.labels
    if any(folded(name) == NONE or ";" in name for name in named):
        raise RuleError(f"{rules.path}: no member of a set can be '{NONE}' or hold a semicolon")
    texts, codes = column.distinct()
    members, choices = Vocabulary(named), list[str | None]()
    known = members if rules.implicit else vocabulary
    for text in texts:
        pieces = parts.items(re.sub(r"^[\[{](.*)[\]}]$", r"\1", text, flags=re.S), ",;|")
        pieces = [bare for piece in pieces if (bare := piece.strip("\"' "))]
        try:
            found = [known.spell(piece) for piece in pieces if folded(text) != NONE]
        except Ambiguous as doubt:
            raise column.error(text, str(doubt)) from None
        if known.means_nothing(text):
            choices.append(None)
            continue
        found = [piece if piece in known.words else folded(piece) for piece in found]
        for piece in found:
            if piece == NONE or (rules.implicit and piece not in members.words):
                raise column.error(text, f"names '{piece}', which is not a label ({listed(named)})")
        choices.append(";".join(parts.in_order(found, named)) or NONE)
    choices.append(None)
    return [choices[code] for code in codes.tolist()]


def group_codes(column: Column, vocabulary: Vocabulary) -> Ints:
    """The same number for the cells that name one group, and -1 for those that name none."""
    texts, _ = column.distinct()
    names = {text: None if vocabulary.means_nothing(text) else folded(text) for text in texts}
    cells = column.cells.replace_strict(names, default=None, return_dtype=pl.String)
    return replace(column, cells=cells).distinct()[1]


def _spellings(column: Column, texts: Sequence[str], vocabulary: Vocabulary) -> dict[str, str]:
    spelled = {text: text for text in texts if text in vocabulary.words}
    if loose := [text for text in texts if text not in spelled]:
        for text, plain in zip(loose, with_points(column, pl.Series(loose)), strict=True):
            try:
                spelled[text] = vocabulary.spell(plain)
            except Ambiguous as doubt:
                raise column.error(text, str(doubt)) from None
    return spelled


def _first_cells(codes: Ints, count: int) -> Ints:
    """Where each code first stands, given that they are numbered in order of appearance."""
    return np.searchsorted(np.maximum.accumulate(codes), np.arange(count))
