"""A circuit over a few listed worlds, for rules that are too large to compile whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abl.kb.arrays import Floats, Ints
from abl.kb.compilation.compiler import Circuit
from abl.kb.compilation.factor_graph import ONE, ZERO, Affine
from abl.kb.compilation.nodes import TRUSTED, Outcome, outcome, roots
from abl.kb.compilation.patterns import Pattern, membership, pattern, tabulate
from abl.kb.compilation.tape import Layers, Tape
from abl.kb.errors import RuleError
from abl.kb.grounding import number_text
from abl.kb.matrices import domain_sizes
from abl.kb.rules import Rules

MEMORY_BYTES = 1 << 26
"""Roughly, for the worlds whose results are remembered."""


class _Result(NamedTuple):
    broken: tuple[int, ...]
    """The soft constraints that a world breaks."""
    patterns: tuple[Pattern, ...]


def likeliest_choices(scores: Sequence[Floats], count: int) -> Ints:
    """[world, variable]: the `count` ways of taking one of each with the highest finite sums."""
    totals, trail = np.zeros(1), []
    for score in scores:
        sums = (totals[:, None] + score).ravel()
        best = np.argsort(-sums, kind="stable")[: min(count, int(np.isfinite(sums).sum()))]
        totals = sums[best]
        trail.append(np.divmod(best, len(score)))
    choices, at = np.zeros((len(totals), len(scores)), int), np.arange(len(totals))
    for variable, (before, choice) in reversed(list(enumerate(trail))):
        choices[:, variable], at = choice[at], before[at]
    return choices


class Listing:
    def __init__(self, rules: Rules, perceived: Sequence[int]) -> None:
        self.rules, self.perceived = rules, list(perceived)
        self.width = max(domain_sizes(rules, perceived), default=0)
        self.constraints, self.parts = roots(rules)
        self.roots = [root for group in [self.constraints, *self.parts] for root in group]
        self.helpers = np.setdiff1d(np.arange(len(rules.weighted)), [r.rule for r in self.roots])
        """The rules whose switches belong to a world. The others have closed forms."""
        self.soft = [root.rule for root in self.constraints if root.rule != TRUSTED]
        self._part = [-1] * len(self.constraints)
        self._part += [part for part, group in enumerate(self.parts) for _ in group]
        self._results: dict[bytes, _Result | None] = {}

    def circuit(self, worlds: Floats, mass: Floats, *, sampled: bool = False) -> Circuit:
        """`worlds` is [world, symbols and then helpers' switches]. Each counts with `mass` times
        the probability of its perceived symbols and switches. A sample has only its `mass`,
        and only the constraints."""
        results = self._run(worlds)
        allowed = [result for result in results if result]
        kept = np.array([result is not None for result in results], bool)
        codes = worlds[kept][:, self.perceived].astype(int)
        switches = worlds[kept, len(self.rules.symbols) :].astype(int)

        affine = [Affine(1.0), Affine(0.0), *map(Affine, mass[kept].tolist())]
        columns: list[Ints] = [2 + np.arange(len(allowed))]
        broken = np.full((max((len(r.broken) for r in allowed), default=0), len(allowed)), ONE)
        place = {rule: len(affine) + position for position, rule in enumerate(self.soft)}
        affine += [Affine(1.0, -1.0, rule, constraint=True) for rule in self.soft]
        for world, result in enumerate(allowed):
            broken[: len(result.broken), world] = [place[rule] for rule in result.broken]
        columns += list(broken)
        heads: dict[tuple[int, int], int] = {}
        patterns: dict[Pattern, int] = {}
        if not sampled:
            for rule, on in zip(self.helpers.tolist(), switches.T, strict=True):
                columns.append(len(affine) + on)
                affine += [Affine(1.0, -1.0, rule), Affine(0.0, 1.0, rule)]
            columns += list((len(affine) + self.width * np.arange(len(self.perceived)) + codes).T)
        first_head = len(affine) + self.width * len(self.perceived)
        members, parts = self._parts([] if sampled else allowed)
        for part, derived in enumerate([] if sampled else parts):
            found = [patterns.setdefault(each, len(patterns)) for each in derived]
            own = [heads.setdefault((part, each), len(heads)) for each in found]
            columns.append(first_head + np.array(own, int))
        return Circuit(
            affine=np.array(affine, float),
            chosen=np.zeros((0, 2), int),
            heads=np.array(list(heads), int).reshape(-1, 2),
            starts=np.zeros((1, 0), int),
            soft=bool(self.soft),
            patterns=tabulate(self.rules, list(patterns)),
            members=tuple(members),
            layers=_sum_of_products(columns, first_head + len(heads)),
        )

    def _parts(self, results: list[_Result]) -> tuple[list[str], list[list[Pattern]]]:
        """The members, if the label is a set, and each part's pattern in each world."""
        if not (self.rules.parts and self.rules.parts.kind == "set"):
            return [], [[r.patterns[part] for r in results] for part in range(len(self.parts))]
        worlds = [p for result in results if not isinstance(p := result.patterns[0], str)]
        members = sorted({label for p in worlds for _, leaf in p for label in leaf.labels})
        return members, [
            [pattern((rule, membership(leaf, member)) for rule, leaf in p) for p in worlds]
            for member in members
        ]

    def _run(self, worlds: Floats) -> list[_Result | None]:
        """None for a world that the trusted constraints rule out."""
        if len(self._results) * (256 + 16 * worlds.shape[1] + 64 * len(self.parts)) > MEMORY_BYTES:
            self._results.clear()
        keys = [world.tobytes() for world in worlds]
        new = {key: number for number, key in enumerate(keys) if key not in self._results}
        symbols = len(self.rules.symbols)
        full = np.ones((len(new), symbols + len(self.rules.weighted)))
        full[:, np.r_[:symbols, symbols + self.helpers]] = worlds[list(new.values())]
        texts = [f"[{','.join(map(number_text, world))}]" for world in full.tolist()]
        nodes = [root.node + 1 for root in self.roots]
        replies: list[list[tuple[int, object]]] = []
        with self.rules.exclusively():
            if texts:
                roots(self.rules)  # Compiling or a restart may have replaced them.
            while len(replies) < len(texts):
                some = ",".join(texts[len(replies) :])
                replies += self.rules.ask(f"worlds({nodes},[{some}])")["worlds"]
        self._results |= zip(new, map(self._result, replies), strict=True)
        return [self._results[key] for key in keys]

    def _result(self, reply: list[tuple[int, object]]) -> _Result | None:
        active = [(self._part[n], self.roots[n].rule, outcome(self.rules, o)) for n, o in reply]
        broken = [(rule, found) for part, rule, found in active if part < 0]
        if any(rule == TRUSTED and not isinstance(found, str) for rule, found in broken):
            return None
        clauses: list[list[tuple[int, Outcome]]] = [[] for _ in self.parts]
        for part, rule, found in active[len(broken) :]:
            clauses[part].append((rule, found))
        patterns = tuple(map(pattern, clauses))
        for error in [*(found for _, found in broken), *patterns]:
            if isinstance(error, str):
                raise RuleError(error)
        return _Result(tuple(rule for rule, _ in broken), patterns)


def _sum_of_products(columns: list[Ints], inputs: int) -> Layers:
    """`columns` holds [world] slots, one for each factor."""
    tape, worlds, depth = Tape(inputs), np.arange(len(columns[0])), 1
    if not len(worlds):
        return tape.layers(ZERO)[0]
    while len(columns) > 1:
        pairs = zip(columns[::2], columns[1::2], strict=False)
        made = [tape.record(a, b, worlds, depth, rescale=depth > 2) + worlds for a, b in pairs]
        columns, depth = made + columns[2 * len(made) :], depth + 1
    total = tape.record(columns[0], np.full(len(worlds), ONE), 0 * worlds, depth, rescale=False)
    return tape.layers(total)[0]
