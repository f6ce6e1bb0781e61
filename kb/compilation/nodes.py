"""Ground each node of `prolog/sharing.pl` into a diagram over the variables that it reads.

Variables count from 0: the symbols, a switch for each weighted clause, then the nodes. A
*context* is a distinct row of the table of observed symbols. A tree grows only where some
context leads, and what a context tells is not left in its diagram.
"""

import json
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from abl.kb.arrays import Floats, Ints, Prior, distinct_rows
from abl.kb.compilation import budget
from abl.kb.compilation.budget import Allowance
from abl.kb.compilation.diagrams import Diagrams
from abl.kb.errors import TooLarge
from abl.kb.grounding import forks_at, number_text
from abl.kb.rules import Leaf, Rules

Residual = int | Ints
"""A diagram for each of some contexts, or one for them all."""
Outcome = Leaf | str
"""What a clause derives, or the message of the error that it raises."""

TRUSTED = -1
SILENT = Leaf((), False)
PROBES, WIDE_LEVEL = 16, 10_000
"""So many random paths estimate the size of a tree, once a level of it is this wide."""


class Root(NamedTuple):
    """A clause of `target` or `inconsistent`, or else the whole predicate."""

    node: int
    rule: int
    """The weighted rule whose switch the node leaves to its reader, or `TRUSTED`."""
    clause: int
    """Its number, or 0 for a whole predicate."""


@dataclass(frozen=True)
class Node:
    diagram: Residual
    outcomes: list[Outcome]
    """For a root, what each of its values means."""


class _Branch(NamedTuple):
    variable: int
    codes: Sequence[int]
    sharers: list[Ints] | None = None
    """Which of the parent's contexts know the variable to have each code."""
    unsure: Ints | None = None
    """Which leave it open. These come last among the contexts of each child."""


def roots(rules: Rules) -> tuple[list[Root], list[list[Root]]]:
    """Start afresh. Returns the constraints, and the target clauses for each part of the label."""
    reply = rules.ask("share")
    rule = {clause.number: index for index, clause in enumerate(rules.weighted)}
    constraints, *parts = (
        [Root(node - 1, rule.get(number, TRUSTED), number) for node, number in group]
        for group in [reply["constraints"], *reply["parts"]]
    )
    return constraints, parts


def outcome(rules: Rules, reply: Any) -> Outcome:
    if isinstance(reply, dict):
        return rules.describe(reply)
    return Leaf(tuple(dict.fromkeys(reply[1:])), reply[0])


class Nodes:
    """`contexts` is [context, symbol that is not perceived], with NaN for an empty cell."""

    reads_once = True
    """Whether its diagrams are to be unrolled so that they read each variable once."""

    def __init__(
        self,
        rules: Rules,
        perceived: Sequence[int],
        contexts: Floats,
        priors: Sequence[Prior],
        tick: Callable[[], None],
        runs: int | None = None,
    ) -> None:
        self.rules, self.contexts, self.tick = rules, len(contexts), tick
        self._node_runs = budget.NODE_RUNS if runs is None else min(runs, budget.NODE_RUNS)
        self.working_on: int | None = None
        """The root that was begun last."""
        self.diagrams = Diagrams()
        self.nodes: dict[int, Node] = {}
        self.sizes = {index: len(rules.symbols[index].values or ()) for index in perceived}
        """How many values a variable has where the context leaves it open."""
        self.sizes |= {len(rules.symbols) + rule: 2 for rule in range(len(rules.weighted))}
        self.priors: dict[int, Floats] = {}
        self._known: dict[int, Ints] = {}
        """[context]: the code of a variable that observed symbols decide, or -1."""
        self._spelling: dict[int, list[str]] = {}
        observed = sorted(set(range(len(rules.symbols))) - set(perceived))
        for position, (symbol, column) in enumerate(zip(observed, contexts.T, strict=True)):
            self._observe(symbol, column, priors[position] if priors else (np.zeros(0),) * 2)
        self._closed: list[int] = []
        self._deadline = time.monotonic() + budget.SECONDS
        self._runs = Allowance(budget.RUNS, "grounding takes over {} runs of Prolog")
        self._count = Allowance(budget.NODES, "there are over {} clauses and tabled calls")

    def _observe(self, symbol: int, column: Floats, prior: Prior) -> None:
        given = ~np.isnan(column)
        values = np.concatenate([prior[0], np.setdiff1d(column[given], prior[0])])
        order = np.argsort(values)
        self._known[symbol] = np.full(len(column), -1)
        self._known[symbol][given] = order[np.searchsorted(values[order], column[given])]
        self._spelling[symbol] = [f"({number_text(value)})" for value in values.tolist()]
        self.sizes[symbol], self.priors[symbol] = len(prior[0]), prior[1]

    def ground(self, root: int) -> Node:
        """Ground a root and every node that it needs, with no recursion in Python."""
        if root in self.nodes:
            return self.nodes[root]
        self.working_on, stack = root, [self._grow(root, is_root=True)]
        while stack:
            if (needed := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(self._grow(needed, is_root=False))
        return self.nodes[root]

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise TooLarge(f"grounding takes over {budget.SECONDS} seconds")

    def reach(self, node: int) -> int:
        """How many variables a node depends on."""
        found, pending = set[int](), [node]
        while pending:
            if (own := self.nodes.get(pending.pop())) is not None:
                new = {v for d in np.unique(own.diagram).tolist() for v in self.diagrams.support(d)}
                pending += new - found
                found |= new
        return len(found)

    def _grow(self, node: int, *, is_root: bool) -> Iterator[int]:
        """Build one node's tree, level by level. Yields each node that must be built first."""
        self._count.spend(1)
        runs = Allowance(self._node_runs, "a call in it takes over {} runs of Prolog")
        levels: list[list[int | _Branch]] = []
        outcomes: list[Outcome] = []
        read: set[int] = set()
        forks = ["root"]
        frontier: list[tuple[str, Ints]] = [("", np.arange(self.contexts))]
        while forks:
            if len(frontier) > WIDE_LEVEL and self.contexts == 1:
                estimate = yield from self._probe(node, frontier, outcomes, is_root=is_root)
                if estimate > 3 * runs.limit:
                    runs.spend(estimate)
            codes = self._ask(node, forks, outcomes, is_root=is_root)
            for variable in dict.fromkeys(~code for code in codes if code < 0):
                read.add(variable)
                if variable not in self.sizes:
                    yield variable
            level: list[int | _Branch] = []
            forks, parents, frontier = [], frontier, []
            for (path, contexts), code in zip(parents, codes, strict=True):
                if code >= 0:
                    level.append(~code)
                    continue
                branch, children = self._branch(~code, contexts)
                level.append(branch)
                for allowance in (runs, self._runs):
                    allowance.spend(len(children))
                if branch.sharers is not None:  # These take memory for each context.
                    self._runs.spend(sum(map(len, children)) // 64)
                paths, own = forks_at(path, ~code, self._texts(branch))
                frontier += zip(paths, children, strict=True)
                forks += own
                self._runs.spend(len(children) * (len(path) // 256))
            levels.append(level)
        diagram = self._fold(levels)
        self.nodes[node], self.sizes[node] = Node(diagram, outcomes), len(outcomes)
        self._closed.append(node + 1)
        unknown = [variable for variable in read if variable not in self._known]
        if len(unknown) < len(read) and all(self.sizes[variable] == 1 for variable in unknown):
            self._known[node] = np.broadcast_to(np.maximum(~diagram, -1), self.contexts)

    def _probe(
        self, node: int, frontier: list[tuple[str, Ints]], outcomes: list[Outcome], *, is_root: bool
    ) -> Generator[int, None, int]:
        """Knuth's estimate of the leaves below: the product of the branchings on a random path."""
        random, total = np.random.default_rng(0), 0
        for start in random.integers(len(frontier), size=PROBES).tolist():
            (path, contexts), size = frontier[start], len(frontier)
            before, _, last = path.rpartition(",")
            variable, _, code = last.partition("-")
            forks = forks_at(before, int(variable) - 1, [code])[1]
            while (needed := ~self._ask(node, forks, outcomes, is_root=is_root)[0]) >= 0:
                if needed not in self.sizes:
                    yield needed
                texts = self._texts(self._branch(needed, contexts)[0])
                (path,), forks = forks_at(path, needed, [texts[random.integers(len(texts))]])
                size *= len(texts)
            total += size
        return total // PROBES

    def _texts(self, branch: _Branch) -> list[str]:
        spelling = self._spelling.get(branch.variable)
        return [spelling[code] if spelling else str(code) for code in branch.codes]

    def _ask(
        self, node: int, forks: list[str], outcomes: list[Outcome], *, is_root: bool
    ) -> list[int]:
        """For each child, its value or `~variable`. New values are added to `outcomes`."""
        codes: list[int] = []
        done = 0
        while done < len(forks):
            self.check_time()
            some, root = ",".join(forks[done : done + 2000]), str(is_root).lower()
            reply = self.rules.ask(f"node({node + 1},{self._closed},{root},[{some}])")
            self._closed.clear()
            values = reply["values"]
            outcomes += [outcome(self.rules, v) for v in values] if is_root else [""] * values
            codes += json.loads(reply["codes"])
            done += reply["forks"]
            self.tick()
        return codes

    def _branch(self, variable: int, contexts: Ints) -> tuple[_Branch, list[Ints]]:
        """The values of `variable` that these contexts lead to, and the contexts of each."""
        size = self.sizes[variable]
        if variable not in self._known:
            return _Branch(variable, range(size)), [contexts] * size
        known = self._known[variable][contexts]
        order = np.argsort(known, kind="stable")
        starts = np.flatnonzero(np.diff(known[order], prepend=-2))
        groups = dict(zip(known[order[starts]].tolist(), np.split(order, starts[1:]), strict=True))
        if (unsure := groups.pop(-1, None)) is None:
            branch = _Branch(variable, list(groups), list(groups.values()))
            return branch, [contexts[group] for group in groups.values()]
        groups = dict.fromkeys(range(size), order[:0]) | groups
        children = [
            contexts[np.concatenate([group, unsure]) if code < size else group]
            for code, group in groups.items()
        ]
        return _Branch(variable, list(groups), list(groups.values()), unsure), children

    def _fold(self, levels: list[list[int | _Branch]]) -> Residual:
        below: list[Residual] = []
        for level in reversed(levels):
            above: list[Residual] = []
            start = 0
            for item in level:
                if isinstance(item, int):
                    above.append(item)
                else:
                    above.append(self._merge(item, below[start : start + len(item.codes)]))
                    start += len(item.codes)
            below = above
        return below[0]

    def _merge(self, branch: _Branch, children: list[Residual]) -> Residual:
        if branch.sharers is None:
            return self._make(branch.variable, children)
        unsure = 0 if branch.unsure is None else len(branch.unsure)
        result = np.empty(sum(map(len, branch.sharers)) + unsure, np.int64)
        for sharers, child in zip(branch.sharers, children, strict=True):
            result[sharers] = child if isinstance(child, int) else child[: len(sharers)]
        if unsure:
            listed = children[: self.sizes[branch.variable]]
            tails = [child if isinstance(child, int) else child[-unsure:] for child in listed]
            result[branch.unsure] = self._make(branch.variable, tails)
        return int(result[0]) if (result == result[0]).all() else result

    def _make(self, variable: int, children: list[Residual]) -> Residual:
        if len(plain := [child for child in children if isinstance(child, int)]) == len(children):
            return self.diagrams.make(variable, tuple(plain))
        rows, position = distinct_rows(np.stack(np.broadcast_arrays(*children), 1))
        return np.array([self.diagrams.make(variable, tuple(r)) for r in rows.tolist()])[position]
