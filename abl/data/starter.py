"""A first rule file for a table: a symbol for each usable column, and how to write a rule."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from abl.data import cells
from abl.data.columns import Column
from abl.data.examples import FOLDS
from abl.data.headers import Headers, heading, letters
from abl.data.sheets import Source
from abl.data.spelling import Vocabulary
from abl.data.survey import Profile, profile, snake_case
from abl.data.tables import TARGET_ADVICE
from abl.kb.errors import DataError
from abl.kb.facts import term
from abl.kb.values import label_text, listed

WIDTH = 100
MOST_LABELS = 50
"""More are taken for a quantity, unless each recurs."""
_OPERATORS = """
    as discontiguous div divmod dynamic initialization is meta_predicate mod module_transparent
    multifile public rdiv rem table tdiv thread_initialization thread_local tnot volatile xor
"""
_PREDICATES = """
    abolish acyclic_term assert asserta assertz at_end_of_stream atom atomic call callable close
    combine compound current_input current_output current_predicate default_target
    fallback_rates float flush_output get_byte get_char get_code ground halt ignore integer
    label_noise matches mentions message_queue_destroy mutex_destroy mutex_lock mutex_trylock
    mutex_unlock nl nonvar not number once peek_byte peek_char peek_code put_byte put_char
    put_code read retract retractall set_input set_output target target_parts thread_detach
    thread_get_message thread_peek_message thread_self throw var write write_canonical writeq
"""
OPERATORS = frozenset(_OPERATORS.split())
RESERVED = OPERATORS | frozenset(_PREDICATES.split())
"""Predicates of one argument that Prolog or Safe-ABL has. A symbol gets an underscore after it."""


@dataclass(frozen=True)
class Starter:
    text: str
    used: list[Profile]
    left_out: list[Profile]
    labels: Counter[str]
    rows: int


def starter(source: Source, target: str | None = None, group: str | None = None) -> Starter:
    named = [target or "target", *filter(None, [group])]
    columns = source.columns(lambda name: heading(name) in map(heading, named))
    headers = Headers(columns, named)
    if absent := [name for name in named if not headers.find(name)]:
        raise headers.missing(absent, TARGET_ADVICE * ("target" in absent))
    answers, *groups = (column for name in named if (column := headers.find(name)))
    labels = _labels(answers)
    if not group and (usual := headers.find("group")) and usual is not answers:
        groups = [usual] * (usual.cells.n_unique() > 2 * FOLDS)

    others = [column for column in columns if column.name and column is not answers]
    profiles = [profile(column) for column in others]
    for n, column in enumerate(others):
        if any(column is each for each in groups):
            profiles[n] = replace(profiles[n], unfit="it names the groups")
        elif not profiles[n].unfit and _tells(column, answers):
            profiles[n] = replace(profiles[n], unfit=f"it is {answers.name} in other words")
    names = symbol_names([each.column for each in profiles])
    prose = next((c for c, p in zip(others, profiles, strict=True) if _is_text(p)), None)
    left_out = [_about_prose(p) for p in profiles if p.unfit and not _is_text(p)]
    if not (used := [p for p in profiles if not p.unfit]) and not prose:
        reasons = "".join(f" {p.column}: {p.unfit}." for p in left_out[:10])
        raise DataError(f"{source}: no column besides {answers.name} can be a symbol.{reasons}")

    table = source.path.name if source.path else "a frame"
    lines = _comment(f"Rules for the column {answers.name} of {table}.")
    lines += ["", "% The inputs. A symbol takes any number, or one of a list of values."]
    lines += [line for p in used for line in declaration(names[p.column], p.values)]
    if left_out:
        lines += ["", "% Left out. To use one of these, declare it."]
    for each in left_out:
        lines += _comment(f"{each.column}: {each.unfit}.")
        own = declaration(names[each.column], each.values) * each.readable
        lines += [f"%     {line}" for line in own]
    default, *rest = (label for label, _ in labels.most_common())
    lines += ["", *_comment(f"The labels are {listed([*map(atom, [default, *rest])], 20)}.")]
    lines += ["% This one is the commonest, and applies where no rule gives another."]
    lines += [f"default_target({atom(default)}).", "", *_examples(used, names, rest)]
    if prose:
        lines += ["", "% mentions/1 looks for a word or a phrase in the column text."]
        lines += [f"0.5 :: target({atom(rest[0])}) :- mentions({atom(_common_word(prose))})."]
        used.append(Profile(prose.name, is_prose=True))
    return Starter("\n".join([*lines, ""]), used, left_out, labels, len(answers.rows))


def symbol_names(columns: Sequence[str]) -> dict[str, str]:
    """For each column, an atom that a table's reader will match to it, and to no other."""
    names, exact, alike = {}, Counter(columns), Counter(map(letters, columns))
    for column in columns:
        if exact[column] > 1:
            raise DataError(f"two columns are called {column!r}; rename one")
        name = snake_case(column)
        if not name or alike[letters(column)] > 1 or heading(name) != letters(column):
            name = column
        name = atom(name + "_" * (name in RESERVED))
        names[column] = name if name[0] == "'" or name[0].isalpha() else f"'{name}'"  # A number.
    return names


def atom(text: str) -> str:
    """As Prolog reads it back, in quotes only if it needs them."""
    return text if re.fullmatch(r"[a-z]\w*", text, re.A) and text not in OPERATORS else term(text)


def declaration(name: str, values: Sequence[str] | None) -> list[str]:
    """The lines of a symbol/2 fact."""
    if values is None:
        return [f"symbol({name}, number)."]
    lines = [f"symbol({name}, ["]
    for value in map(atom, sorted(values)):
        if len(lines[-1]) + len(value) > WIDTH - 3:
            lines[-1:] = [lines[-1].rstrip(), "    "]
        lines[-1] += f"{value}, "
    return [*lines[:-1], f"{lines[-1][:-2]}])."]


def _labels(answers: Column) -> Counter[str]:
    labels = Counter(label for label in cells.labels(answers, Vocabulary([])) if label is not None)
    if len(labels) < 2:
        found = f"only the label {next(iter(labels))}" if labels else "no labels"
        raise DataError(f"{answers.table}: the column {answers.name} has {found}")
    if len(labels) > MOST_LABELS and len(labels) * 5 > labels.total():
        raise DataError(
            f"{answers.table}: the column {answers.name} has {len(labels):,} different values in "
            f"{labels.total():,} rows. Rules give classes, so divide a quantity into a few ranges."
        )
    return labels


def _tells(column: Column, answers: Column) -> bool:
    """Whether it has one value for each label, in so many rows that this is no accident."""
    pairs = pl.DataFrame({"value": column.cells, "label": answers.cells}).drop_nulls("label")
    count = pairs["label"].n_unique()
    return len(pairs) >= 30 and pairs["value"].n_unique() == count == pairs.n_unique()


def _is_text(column: Profile) -> bool:
    return heading(column.column) == "text" and bool(column.unfit) and not column.readable


def _about_prose(column: Profile) -> Profile:
    advice = "; call it text, and rules can ask what it mentions"
    return replace(column, unfit=f"{column.unfit}{advice * column.is_prose}")


def _common_word(prose: Column) -> str:
    text = " ".join(prose.cells.drop_nulls().head(2000)).lower()
    words = Counter(re.findall(r"\b[^\W\d_]{5,12}\b", text)) or Counter(re.findall(r"\w", text))
    return max(words, key=words.__getitem__, default="word")


def _examples(used: list[Profile], names: dict[str, str], labels: list[str]) -> list[str]:
    """Rules that would load, as comments. The labels have no say in them."""
    numeric = [p for p in used if p.values is None][:2]
    tests = [
        f"{names[p.column]}({v}), {v} > {label_text(p.median)}"
        for p, v in zip(numeric, "XY", strict=False)
    ]
    worded = [
        f"{names[p.column]}({atom(p.values[-1 if len(p.values) == 2 else 0])})"
        for p in used
        if p.values
    ]
    if not (tests := [*tests[:1], *worded[:2], *tests[1:]]):
        return []
    bodies = [tests[0], ", ".join(tests[-2:])] if len(tests) > 1 else tests
    bodies += [f"\\+ {worded[0]}"] if worded else []
    return [
        "% Write your rules here. A weight, such as 0.5, marks a rule as doubtful: training keeps",
        "% or drops it. A rule without one is trusted. These only show the form:",
        "%",
        *(
            f"% 0.5 :: target({atom(labels[n % len(labels)])}) :- {body}."
            for n, body in enumerate(bodies)
        ),
    ]


def _comment(text: str) -> list[str]:
    """Whatever the user's text holds, it stays inside the comment."""
    shown = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.wrap(shown, WIDTH, initial_indent="% ", subsequent_indent="% ")
