"""A layered rule file as a propositional program, for a table.

`prolog/theory.pl` unfolds the file into clauses over *atoms*. A clause holds in a row if its test
does, its switch is on, its positive atoms hold and its negative ones do not. Prolog runs each test
once, to a bit a row, so the cost is linear in the rows and in the clauses.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from abl.kb.arrays import Bits, Bools, Floats
from abl.kb.cache import Arrays, cached
from abl.kb.errors import RuleError
from abl.kb.grounding import Worlds, answers
from abl.kb.rules import Rules, name_of

LABEL_LIMIT = 200
"""A theory that derives more labels is left to the circuits."""
_unfolded: WeakKeyDictionary[Rules, dict[tuple[str, ...], Any]] = WeakKeyDictionary()


class Proposition(NamedTuple):
    """One clause."""

    head: int
    rule: int | None
    """The weighted rule whose switch it has. No other clause has that switch."""
    test: int
    positive: tuple[int, ...]
    negative: tuple[int, ...]
    target: int | None = None
    """If it derives a label, the number of the target clause that it comes from."""


@dataclass(frozen=True)
class Theory:
    """Each atom's clauses come before all that call it."""

    clauses: list[Proposition]
    labels: list[str]
    """The first atoms stand for these. Nothing calls them."""
    atoms: int
    roots: list[int]
    """The atoms of the goals that were asked for."""
    tests: Bits
    """[test, row], packed."""
    rows: int

    def passes(self, test: int) -> Bools:
        return np.unpackbits(self.tests[test], count=self.rows).view(bool)

    def holds(self, on: Sequence[bool] | Bools) -> tuple[list[Bools], Bools]:
        """With each rule certainly on or off: [clause, row] and [atom, row]."""
        fired, atoms = [], np.zeros((self.atoms, self.rows), bool)
        for clause in self.clauses:
            own = self.passes(clause.test) & (clause.rule is None or on[clause.rule])
            own &= atoms[[*clause.positive]].all(0) & ~atoms[[*clause.negative]].any(0)
            atoms[clause.head] |= own
            fired.append(own)
        return fired, atoms


def theory_of(rules: Rules, values: Floats, roots: Sequence[str] = ()) -> Theory | None:
    """For the rows of `values`, as `Worlds.of` takes them. None if the file has no such form.

    A test is run in every row, also where a doubtful goal before it would have failed. So one that
    raises an error is not yet a fault in the file. Nor is one that reaches a switch, which only a
    goal that a trusted file builds at run time can do.
    """
    with contextlib.suppress(RuleError, CycleError, IndexError):
        known = _unfolded.setdefault(rules, {})
        if (key := tuple(roots)) not in known:
            known[key] = None
            known[key] = _unfold(rules, roots)
        if known[key]:
            reply, scratch, texts = known[key]
            inputs = json.dumps(["theory", values.shape]).encode(), values.astype(float, copy=False)
            found = cached(scratch, inputs, lambda: _run_tests(scratch, len(texts), values))
            return _assembled(rules, reply, texts, found, len(values))
    return None


def doubtful_names(rules: Rules) -> set[str]:
    """Those of the predicates that may reach a weighted clause."""
    names = {name_of(clause.predicate) for clause in rules.weighted}
    while more := {
        name_of(predicate)
        for predicate, numbers in rules.predicates.items()
        if name_of(predicate) not in names and any(rules.calls[n - 1] & names for n in numbers)
    } - {"symbol", "default_target"}:
        names |= more
    return names


def _unfold(rules: Rules, roots: Sequence[str]) -> tuple[Any, Rules, list[str]] | None:
    """Prolog's reply, the file with each distinct test as a last target clause, and their texts."""
    if rules.parts or rules.reads_target:
        return None
    names = doubtful_names(rules)
    doubtful = [n for p, own in rules.predicates.items() if name_of(p) in names for n in own]
    weighted = [clause.number for clause in rules.weighted]
    reply = rules.ask(f"theory(request({weighted},{doubtful},[{','.join(roots)}]))")
    if reply["clauses"] is None:
        return None
    texts = [*dict.fromkeys(["target(true).", *(clause["test"] for clause in reply["clauses"])])]
    scratch = rules.edited("\n".join([rules.text, *texts]))
    whole = len(scratch.targets) == len(rules.targets) + len(texts)
    return (reply, scratch, texts) if whole and scratch.symbols == rules.symbols else None


def _run_tests(scratch: Rules, count: int, values: Floats) -> Arrays:
    """A row of bits for each test and each label that it gives."""
    worlds, keys, bits = Worlds.of(scratch, values), [], []
    for position, clause in enumerate(scratch.targets[-count:]):
        outcome, leaves = answers(scratch, clause, worlds)
        named = [] if clause.label is None else [clause.label]
        labels = dict.fromkeys([*named, *(label for leaf in leaves for label in leaf.labels)])
        if len(labels) > LABEL_LIMIT:
            raise RuleError("too many labels")
        for label in labels:
            keys.append((position, label))
            bits.append(np.packbits(np.array([label in leaf.labels for leaf in leaves])[outcome]))
    return {"keys": np.frombuffer(json.dumps(keys).encode(), np.uint8), "bits": np.array(bits)}


def _assembled(rules: Rules, reply: Any, texts: list[str], found: Arrays, rows: int) -> Theory:
    outcomes: dict[str, list[tuple[int, str]]] = {}
    for test, (position, label) in enumerate(json.loads(found["keys"].tobytes())):
        outcomes.setdefault(texts[position], []).append((test, label))
    drafts = [(c, *outcome) for c in reply["clauses"] for outcome in outcomes.get(c["test"], [])]
    labels = list(dict.fromkeys(label for clause, _, label in drafts if clause["target"]))
    atoms: dict[object, int] = {("label", label): n for n, label in enumerate(labels)}

    def atom(key: object) -> int:
        return atoms.setdefault(key, len(atoms))

    # A switch that several clauses share, or that is not its clause's first, is an atom.
    uses = Counter(number for clause, *_ in drafts for number in clause["switches"])
    rule = {clause.number: n for n, clause in enumerate(rules.weighted)}
    clauses = []
    for clause, test, label in drafts:
        own = next((number for number in clause["switches"] if uses[number] == 1), 0)
        shared = [number for number in clause["switches"] if number != own]
        head = atom(("label", label) if clause["target"] else clause["head"])
        positive, negative = (
            tuple(dict.fromkeys(map(atom, keys)))
            for keys in ([*clause["positive"], *shared], clause["negative"])
        )
        clauses.append(Proposition(head, rule.get(own), test, positive, negative, clause["target"]))
    clauses += [Proposition(atoms[n], rule[n], 0, (), ()) for n in uses if n in atoms]

    roots, graph = [*map(atom, reply["roots"])], TopologicalSorter[int]()
    for each in clauses:
        graph.add(each.head, *each.positive, *each.negative)
    place = {head: n for n, head in enumerate(graph.static_order())}
    clauses.sort(key=lambda each: place[each.head])
    return Theory(clauses, labels, len(atoms), roots, found["bits"], rows)
