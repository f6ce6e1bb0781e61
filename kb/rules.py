"""A rule file, as SWI-Prolog reads it."""

import codecs
import hashlib
import io
import json
import os
import threading
from collections.abc import Container, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from abl.kb.bridge import Bridge, Stopped, quoted
from abl.kb.errors import RuleError
from abl.kb.parameters import Parameters
from abl.kb.parts import Parts
from abl.kb.slips import QUOTED_OR_LAYOUT, diagnosis

SIZE_LIMIT = 4 << 20
"""Bytes in a rule file."""


@dataclass(frozen=True)
class Symbol:
    """One abducible, such as `cell(1)`."""

    name: str
    predicate: str
    """The predicate that reads it, such as `cell/2`."""
    values: tuple[str, ...] | None
    """Its values as a table spells them, or None if it takes any number."""
    numeric: bool
    network: str | None
    """Symbols share a network when this and their values are the same."""
    file: str
    line: int
    input: str | None = None
    """The column of `symbol_input/2`. Its symbols share a backbone, and have a head each."""

    @cached_property
    def is_phrase(self) -> bool:
        """Whether this is one of the symbols that mentions/1 and matches/1 read."""
        return self.values == ("false", "true") and self.name.startswith(("mentions(", "matches("))

    @property
    def argument(self) -> str:
        """What stands in its name's brackets, or else its name."""
        return self.name.partition("(")[2][:-1] or self.name

    @property
    def absent(self) -> int | None:
        """The position of the value `''`, which it has where its cell is empty, if it can."""
        return self.values.index("") if self.values and "" in self.values else None


class Span(NamedTuple):
    """Where a weighted clause stands in the file's text."""

    start: int
    weight_end: int
    head: int
    end: int


@dataclass(frozen=True)
class Clause:
    """A clause that has a weight, defines a reserved predicate or looks mistaken."""

    number: int
    """Its position among all the clauses, from 1."""
    file: str
    line: int
    predicate: str
    weight: float | None
    span: Span | None
    text: str
    """A weighted clause on one line, without its weight and full stop."""
    thresholds: dict[str, list[float]]
    """For symbol predicates that it only compares with constants, those constants."""
    comparisons: list[Any]
    """The arithmetic that is its only use of some `number` symbols: see `comparisons.py`."""
    label: str | None
    """What a `target/1` clause derives, if its head says so."""
    cuts: bool
    """Whether it may keep later clauses from running."""
    strays: list[str]
    """Its readings of symbols that match no declared name and value."""
    digest: str


class Leaf(NamedTuple):
    """What a goal does once it has read all it needs."""

    labels: tuple[str, ...]
    cut: bool


class Rules:
    """A loaded rule file.

    It runs in SWI-Prolog's sandbox unless `trust` is set. Given its `text`, the file is not read:
    `path` then only names it, and says where the files are that it includes.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, trust: bool = False, text: str | None = None
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise RuleError(f"rules come from a file's path, not from {type(path).__name__}")
        if text is None and is_program(path):
            raise RuleError("this is Prolog, and not a file's path: use Rules.from_text(text)")
        self.path = Path(path)
        self.trust = trust
        self._file = os.fsencode(os.path.abspath(path)).decode(errors="replace")
        """As Prolog knows it, whose file names are UTF-8 whatever the locale."""
        self.source = _read(self.path, text)
        self.text = self.source.decode("utf-8-sig")
        self.symbols: tuple[Symbol, ...] = ()
        self._bridge: Bridge | None = None
        self._lock = threading.RLock()
        self._digest: str | None = None
        summary = self._load()
        self.symbols = tuple(
            Symbol(**{**entry, "values": entry["values"] and tuple(entry["values"])})
            for entry in summary["symbols"]
        )
        self.clauses = tuple(self._clause(entry) for entry in summary["clauses"])
        self.weighted = tuple(clause for clause in self.clauses if clause.weight is not None)
        self.default: str | None = summary["default"]
        self.included = {path: _read(path) for path in map(_native, summary["included"])}
        self.predicates: dict[str, list[int]] = {}
        """The numbers of each predicate's clauses."""
        for number, predicate in enumerate(summary["predicates"], 1):
            self.predicates.setdefault(predicate, []).append(number)
        self.calls = [frozenset[str](names) for names in summary["calls"]]
        """For each clause, the names that its body may call."""
        self.landmarks: list[tuple[str, int, int]] = summary["landmarks"]
        """The kind, start and end of its `module` directive, of the `header` that loads our
        operator, and of the facts that may be parameters."""
        self.floundering: list[tuple[str, int, str]] = summary["floundering"]
        """The file, line and name of each variable that is unbound under a negation, and used
        after it."""
        self.parameters = Parameters.declared(summary["parameters"], self.place)
        self.declared = {name for name, *_ in summary["parameters"]}
        self.words = frozenset[str](summary["words"])
        """Its atoms and strings, by which a table's spelling of a label is recognised."""
        self.parts = Parts(*summary["parts"]) if summary["parts"] else None
        self.implicit: bool = summary["implicit"]
        """Whether it has no target clause of its own, so that a text's label is the set of the
        symbols that hold."""
        self.tabled: bool = summary["tabled"]
        self.reads_target: bool = summary["reads_target"]
        self.digest = hashlib.sha256(f"{self._digest} {summary['version']}".encode()).hexdigest()
        """Changes with all that decides the answers; not with weights, comments or layout."""
        self._check_patterns()
        if self.parameters.combine == "evidence":
            for clause in self.cutting:
                raise RuleError(
                    f"{self.place(clause.file, clause.line)}: a weighted target clause that cuts "
                    "is one of several alternatives; remove the cut, or combine(evidence)"
                )

    @classmethod
    def from_text(cls, text: str, *, trust: bool = False) -> "Rules":
        """Rules that are in no file. They may include files from the working directory."""
        if not isinstance(text, str):
            raise RuleError(f"the text of rules must be a str, not {type(text).__name__}")
        return cls("<rules>", trust=trust, text=text)

    def edited(self, text: str) -> "Rules":
        """The same file with another text."""
        return Rules(self.path, trust=self.trust, text="\ufeff" * self.has_bom + text)

    @property
    def starting_weights(self) -> list[float]:
        return [clause.weight or 0.0 for clause in self.weighted]

    @property
    def strays(self) -> list[str]:
        """A message for each reading of a symbol that no declared name and value can match."""
        return [
            f"{self.place(clause.file, clause.line)}: {stray} matches no declared symbol and value"
            for clause in self.clauses
            for stray in clause.strays
        ]

    @property
    def has_bom(self) -> bool:
        return self.source.startswith(codecs.BOM_UTF8)

    @property
    def is_set(self) -> bool:
        """Whether the label is the set of all that target/1 derives."""
        return self.parts is not None and self.parts.kind == "set"

    @property
    def targets(self) -> list[Clause]:
        """The clauses that derive the label or its parts."""
        return self.defining("target/2" if self.parts and self.parts.size else "target/1")

    @property
    def entries(self) -> list[Clause]:
        """The clauses from which all others are called."""
        return self.targets + self.defining("inconsistent/0")

    @property
    def cutting(self) -> list[Clause]:
        """The weighted target clauses that may keep later ones from running."""
        return [c for c in self.targets[:-1] if c.cuts and c.weight is not None]

    @property
    def labels(self) -> list[str]:
        """Those that the heads of its clauses name, in order."""
        return list(dict.fromkeys(c.label for c in self.targets if c.label is not None))

    def reached(self, starts: Iterable[Clause], without: Container[int] = ()) -> set[str]:
        """The names that some clauses may call, directly or through clauses whose numbers are
        not in `without`."""
        names: set[str] = set()
        pending = [clause.number for clause in starts]
        while pending:
            if (number := pending.pop()) not in without:
                new = self.calls[number - 1] - names
                names |= new
                pending += [other for name in new for other in self._by_name.get(name, ())]
        return names

    def thresholds(self, symbol: Symbol, clauses: Iterable[Clause]) -> list[float] | None:
        """The constants that these clauses compare a symbol with, or None if they do more.
        A trusted file may, through goals that it computes."""
        if self.trust:
            return None
        constants: set[float] = set()
        for clause in clauses:
            if symbol.predicate in clause.thresholds:
                constants.update(map(float, clause.thresholds[symbol.predicate]))
            elif name_of(symbol.predicate) in self.reached([clause]):
                return None
        return sorted(constants)

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for predicate, own in self.predicates.items():
            numbers.setdefault(name_of(predicate), []).extend(own)
        return numbers

    def defining(self, predicate: str) -> list[Clause]:
        return [clause for clause in self.clauses if clause.predicate == predicate]

    def sharing(self, perceived: Sequence[int]) -> list[list[int]]:
        """The positions in `perceived`, grouped by the network that reads them."""
        groups: dict[object, list[int]] = {}
        for position, symbol in enumerate(self.symbols[index] for index in perceived):
            groups.setdefault(symbol.input or (symbol.values, symbol.network), []).append(position)
        return list(groups.values())

    def place(self, file: str | None = None, line: int | None = None) -> str:
        """`file:line` for a message, with the main file as the user named it."""
        name = self.path if file is None or file == self._file else _native(file)
        return f"{name}:{line}" if line else str(name)

    def branch(self, goal: Clause | str, forks: Sequence[str]) -> list[int | Leaf]:
        """Run a target clause, or a goal that `program_goal/3` names, at each child of each fork.

        A child is a leaf, or the variable that must be known first, counted from 0.
        `prolog/abduce.pl` describes forks and variables.
        """
        name = goal.number if isinstance(goal, Clause) else goal
        suspects = [goal] if isinstance(goal, Clause) else self.defining(f"{goal}/0")
        children: list[int | Leaf] = []
        done = 0
        while done < len(forks):
            reply = self.ask(f"branch({name},[{','.join(forks[done : done + 2000])}])", suspects)
            leaves = [Leaf(tuple(dict.fromkeys(texts)), cut) for cut, *texts in reply["leaves"]]
            children += [leaves[c] if c >= 0 else -c - 1 for c in json.loads(reply["codes"])]
            done += reply["forks"]
        return children

    def ask(self, request: str, suspects: Sequence[Clause] = ()) -> Any:
        """Put a request to `prolog/bridge.pl`. If the engine hangs, the first suspect is blamed."""
        with self._lock:
            if self._bridge is None or not self._bridge.alive:
                self._load()
            assert self._bridge
            try:
                reply = self._bridge.ask(request)
            except Stopped as stopped:
                if not suspects:
                    raise RuleError(f"{self.path}: this file {stopped}") from None
                place = self.place(suspects[0].file, suspects[0].line)
                raise RuleError(f"{place}: this rule {stopped}") from None
        if "fault" in reply:
            raise RuleError(self.describe(reply))
        return reply

    def exclusively(self) -> AbstractContextManager[bool]:
        """Keeps other threads away during requests that depend on one another."""
        return self._lock

    def close(self) -> None:
        """Stop the engine. It starts again if it is needed."""
        if self._bridge:
            self._bridge.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_bridge": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())

    def _load(self) -> Any:
        self._bridge = Bridge()
        file = quoted(self._file)
        summary = self.ask(f"load({quoted(self.text)},{file},{str(self.trust).lower()})")
        if self._digest not in (None, summary["digest"]):
            self.close()
            raise RuleError(f"{self.path}: a file that it includes has changed; load it again")
        self._digest = summary["digest"]
        return summary

    def _check_patterns(self) -> None:
        for symbol in self.symbols:
            if symbol.is_phrase and symbol.predicate == "matches/2":
                from abl.kb.regex import fault_in  # Slow to import, and seldom needed.

                if fault := fault_in(symbol.argument):
                    raise RuleError(f"{self.place(symbol.file, symbol.line)}: {fault}")

    def _clause(self, entry: dict[str, Any]) -> Clause:
        span = entry["span"] and Span(*entry["span"])
        text = _one_line(self.text[span.head : span.end - 1]) if span else ""
        fields = {"span": span, "text": text, "thresholds": dict(entry["thresholds"])}
        return Clause(**{**entry, **fields})

    def describe(self, fault: dict[str, Any]) -> str:
        """The message for a fault that Prolog reported."""
        known = [
            f"{self.symbols[variable - 1].name} = {value}"
            for variable, value in fault.get("known", [])
            if variable <= len(self.symbols)
        ]
        case = f" (with {', '.join(known[:12])}{', ...' * (len(known) > 12)})" if known else ""
        file, line, message = fault.get("file"), fault.get("line"), fault["fault"]
        if file and message.startswith("Syntax error"):
            text = self.text if file == self._file else read_text(_native(file))
            if found := diagnosis(text, line or 0):
                line, message = found[0], f"{message}; {found[1]}"
        return f"{self.place(file, line)}: {message}{case}"


def is_program(given: object) -> bool:
    """Whether this is the text of rules, rather than the path of a file."""
    if not isinstance(given, str) or os.path.exists(given):
        return False
    return "\n" in given or ":-" in given or given.rstrip().endswith(").")


def read_text(path: Path) -> str:
    """Of a rule file."""
    return _read(path).decode("utf-8-sig")


def name_of(predicate: str) -> str:
    """`cell` for `cell/2`."""
    return predicate.rpartition("/")[0]


def _one_line(clause: str) -> str:
    return QUOTED_OR_LAYOUT.sub(lambda match: match[1] or " ", clause).strip()


def _native(name: str) -> Path:
    return Path(os.fsdecode(name.encode()))


def _read(path: Path, text: str | None = None) -> bytes:
    try:
        with path.open("rb") if text is None else io.BytesIO(text.encode()) as file:
            source = file.read(SIZE_LIMIT + 1)
        if len(source) > SIZE_LIMIT:
            raise RuleError(f"{path}: a rule file may hold at most {SIZE_LIMIT >> 20} MiB")
        source.decode("utf-8-sig")
    except OSError as error:
        raise RuleError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise RuleError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None
    if b"\r" in source and b"\n" not in source:  # One comment would swallow the rest.
        raise RuleError(f"{path}: its lines end in CR alone; save it with LF or CRLF line ends")
    return source
