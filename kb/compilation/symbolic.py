"""Ground the roots by the symbolic execution of `prolog/symbolic.pl`, with no tree ever listed.

Prolog sends a diagram for each root and for each node that it made on the way. Here the values of
a node that no reader tells apart are merged, which minimises a chain of them as one would an
automaton. Then the diagrams are checked against plain Prolog in some random worlds.
"""

import copy
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from abl.kb.arrays import Floats, Prior
from abl.kb.compilation import budget
from abl.kb.compilation.budget import Allowance
from abl.kb.compilation.diagrams import State
from abl.kb.compilation.fixpoint import least_fixed_point
from abl.kb.compilation.nodes import SILENT, Node, Nodes, Outcome, Residual, outcome
from abl.kb.errors import TooLarge
from abl.kb.rules import Rules

Rows = list[list[int]]
"""A diagram as `prolog/streams.pl` writes it: a variable and its children, with the root last."""

CHECKED_WORLDS = 16


class TooManyNodes(TooLarge):
    """A strict evaluation, which makes few nodes, may still succeed."""


class SymbolicNodes(Nodes):
    reads_once = False

    def __init__(
        self,
        rules: Rules,
        perceived: Sequence[int],
        contexts: Floats,
        priors: Sequence[Prior],
        tick: Callable[[], None],
    ) -> None:
        super().__init__(rules, perceived, contexts, priors, tick)
        self._codes = {v: list(map(str, range(size))) for v, size in self.sizes.items()}
        self._codes |= self._spelling
        self._proxies: dict[int, int] = {}
        self._representatives: dict[int, list[int]] = {}
        """For each node, one of Prolog's values for each of ours."""

    def execute(self, roots: Sequence[int], *, strict: bool) -> None:
        """Ground all these roots."""
        replies, (nodes, cycles) = self._run(roots, strict=strict)
        definitions = {variable - 1: rows for variable, _, rows in nodes}
        sizes = {variable - 1: size for variable, size, _ in nodes}
        self._fresh = 1 + max([*roots, *sizes, *(atom[0] for cycle in cycles for atom in cycle)])
        tests: dict[int, list[State]] = {variable: [] for variable in sizes}
        reduced, outcomes = {}, {}
        for root, reply in zip(roots, replies, strict=True):
            index: dict[Outcome, int] = {}
            leaves = [index.setdefault(outcome(self.rules, o), len(index)) for o in reply["leaves"]]
            reduced[root] = _reduced(json.loads(reply["diagram"]), leaves, tests)
            outcomes[root] = list(index)
        for atom, rows, truths in (atom for cycle in cycles for atom in cycle):
            reduced[atom - 1], outcomes[atom - 1] = _reduced(rows, truths, tests), ["", ""]
        for node in sorted(definitions, reverse=True):  # Its readers come first.
            if tests[node]:
                classes: dict[State, int] = {}
                leaves = [
                    classes.setdefault(c, len(classes)) for c in zip(*tests[node], strict=True)
                ]
                self._representatives[node] = np.unique(leaves, return_index=True)[1].tolist()
                reduced[node] = _reduced(definitions[node], leaves, tests)
                outcomes[node] = [""] * len(classes)
                self.tick()
        built = {variable: self._built(*own) for variable, own in reduced.items()}
        for cycle in filter(None, cycles):
            built |= least_fixed_point(self.diagrams, {a - 1: built[a - 1] for a, *_ in cycle})
        for variable, diagram in built.items():
            self.nodes[variable] = Node(diagram, outcomes[variable])
            self.sizes[variable] = len(outcomes[variable])
        self._check(roots)

    def inlined(self, roots: Sequence[int]) -> "SymbolicNodes":
        """The same roots, with the nodes' diagrams in the place of their variables. Read once,
        such a diagram keeps only the combinations that pass every test so far."""
        diagrams, done = self.diagrams, dict[tuple[int, State], int]()
        work = Allowance(budget.INLINING, "one diagram of it all has over {} branches")

        def expanded(node: int, leaves: State) -> int:
            if (node, leaves) not in done:
                diagram, made = self.nodes[node].diagram, {~n: d for n, d in enumerate(leaves)}
                assert isinstance(diagram, int)
                for part in diagrams.parts(diagram):
                    variable = diagrams.variable[part]
                    work.spend(len(children := tuple(made[c] for c in diagrams.children[part])))
                    inner = variable in self.nodes and variable not in self._proxies.values()
                    made[part] = (expanded if inner else diagrams.make)(variable, children)
                done[node, leaves] = made[diagram]
            return done[node, leaves]

        flat = copy.copy(self)
        flat.reads_once, flat.nodes = True, dict(self.nodes)
        for root in roots:
            leaves = tuple(~code for code in range(self.sizes[root]))
            flat.nodes[root] = Node(expanded(root, leaves), self.nodes[root].outcomes)
        return flat

    def _run(self, roots: Sequence[int], *, strict: bool) -> tuple[list[Any], Any]:
        """Prolog's reply for each root, and the nodes and cycles that they read."""
        codes = ",".join(
            f"{variable + 1}-[{','.join(own)}]"
            for variable, own in self._codes.items()
            if len(own) <= budget.SYMBOLIC_VALUES
        )
        nodes = min(budget.NODES, budget.NODES_PER_VARIABLE * (10 + len(self._codes) + len(roots)))
        options = f"strict({str(strict).lower()}),nodes({nodes}),runs({budget.NODE_RUNS})"
        options += f",calls({budget.NODES})"
        request = f"diagrams({[root + 1 for root in roots]},[{options},codes([{codes}])])"
        replies: list[Any] = []
        while "variables" not in (reply := self.rules.ask(request)):
            self.working_on, request = roots[min(len(replies), len(roots) - 1)], "next_diagrams"
            if "refusal" in reply:
                raise (TooManyNodes if reply["lazy"] else TooLarge)(reply["refusal"])
            if reply.get("inferences", 0) > budget.INFERENCES:
                raise TooLarge(
                    f"it has too many distinct states to list in {budget.INFERENCES:,} inferences"
                )
            replies += [reply] * ("diagram" in reply)
            self.check_time()
            self.tick()
        return replies, json.loads(reply["variables"])

    def _built(self, rows: list[tuple[int, State]], root: int) -> int:
        made: list[int] = []
        for variable, children in rows:
            if variable in self._representatives:
                children = tuple(children[code] for code in self._representatives[variable])
            own = tuple(made[child] if child >= 0 else child for child in children)
            made.append(self.diagrams.make(self._proxy(variable), own))
        return made[root] if root >= 0 else root

    def _proxy(self, variable: int) -> int:
        """For an observed symbol, a node that has its value in each context."""
        if variable not in self._known:
            return variable
        if variable not in self._proxies:
            known, size = self._known[variable], len(self._codes[variable])
            diagram: Residual = ~known
            if (known < 0).any():
                leaves = tuple(~code for code in range(self.sizes[variable]))
                diagram = np.where(known < 0, self.diagrams.make(variable, leaves), ~known)
            proxy = self._proxies[variable] = self._fresh + len(self._proxies)
            self.nodes[proxy], self.sizes[proxy] = Node(diagram, [""] * size), size
        return self._proxies[variable]

    def _check(self, roots: Sequence[int]) -> None:
        random = np.random.default_rng(0)
        for _ in range(CHECKED_WORLDS):
            context = random.integers(self.contexts)
            world = {v: int(random.integers(max(1, self.sizes[v]))) for v in sorted(self._codes)}
            world |= {v: int(own[context]) for v, own in self._known.items() if own[context] >= 0}
            codes = ",".join(self._codes[variable][code] for variable, code in world.items())
            (found,) = self.rules.ask(f"worlds({[r + 1 for r in roots]},[[{codes}]])")["worlds"]
            expected = {roots[position]: outcome(self.rules, each) for position, each in found}
            world |= {proxy: world[variable] for variable, proxy in self._proxies.items()}
            for root in roots:
                if meaning(self.outcome_in(world, root)) != meaning(expected.get(root, SILENT)):
                    self.working_on = root
                    raise TooLarge("symbolic execution and SWI-Prolog disagree on what it derives")

    def outcome_in(self, world: dict[int, int], root: int) -> Outcome:
        """`world` has each variable's value, and gains those of the nodes that are needed."""
        stack = [(root, self.nodes[root].diagram)]
        while stack:
            own, diagram = stack.pop()
            assert isinstance(diagram, int)
            while diagram >= 0 and (variable := self.diagrams.variable[diagram]) in world:
                diagram = self.diagrams.children[diagram][world[variable]]
            if diagram < 0:
                world[own] = ~diagram
            else:
                stack += [(own, diagram), (variable, self.nodes[variable].diagram)]
        return self.nodes[root].outcomes[world[root]]


def _reduced(
    rows: Rows, leaves: Sequence[int], tests: dict[int, list[State]]
) -> tuple[list[tuple[int, State]], int]:
    """The distinct rows once each leaf has its new code, and the root. The rows that read a node
    are added to its `tests`."""
    index: dict[tuple[int, State], int] = {}
    made = [*[0] * len(rows), *(~code for code in reversed(leaves))]
    for position, (variable, *codes) in enumerate(rows):
        children = tuple(map(made.__getitem__, codes))
        alike = children.count(children[0]) == len(children)
        made[position] = (
            children[0] if alike else index.setdefault((variable - 1, children), len(index))
        )
    for variable, children in index:
        if variable in tests:
            tests[variable].append(children)
    return list(index), made[len(rows) - 1]


def meaning(found: Outcome) -> object:
    """Errors are all alike, since either way the file is refused."""
    return None if isinstance(found, str) else (set(found.labels), found.cut)
