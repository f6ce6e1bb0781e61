"""The ways to a circuit, in the order in which they are tried.

1. Small decision trees, by running Prolog as it is.
2. Symbolic execution, with its nodes as variables or, if that is much cheaper, as one diagram.
3. Large decision trees.
4. Mini-buckets, on the last factor graph that was too wide.

With nothing perceived, trees grow only where a table's rows lead, so only they are tried.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from abl.kb.arrays import Floats, Prior
from abl.kb.compilation import budget
from abl.kb.compilation.contraction import Plan, approximate, contract
from abl.kb.compilation.factor_graph import FactorGraph
from abl.kb.compilation.nodes import Nodes, roots
from abl.kb.compilation.symbolic import SymbolicNodes, TooManyNodes
from abl.kb.errors import RuleError, TooLarge
from abl.kb.rules import Rules

Watch = Callable[[int, int, str], None]
"""Called with the steps that are done, the steps in all, and the name of the present one."""

STEPS = ["decision trees", "symbolic execution", "larger decision trees", "mini-buckets", ""]
ENTANGLED = 4
"""With more products than this for each row of its tables, a graph may do better as one diagram."""


class Strategy:
    """Without `targets`, the circuit holds just the constraints."""

    def __init__(
        self,
        rules: Rules,
        perceived: Sequence[int],
        contexts: Floats,
        priors: Sequence[Prior],
        targets: bool,
        watch: Watch,
    ) -> None:
        self.rules, self.perceived, self.contexts, self.priors = rules, perceived, contexts, priors
        self.targets, self.watch = targets, watch
        self.reason, self.culprit = "", 0
        """What stands in the way of an exact circuit, and the number of the clause to blame."""
        self.timed_out = False
        self._declared: int | None = rules.ask("size(circuit_limit)")["size"]
        self._limit = self._declared or budget.TERMS
        self._too_wide: FactorGraph | None = None
        self._step, self._reported = 0, 0.0

    def plan(self) -> Plan | None:
        """None if there is no circuit, not even an approximate one."""
        if not self.perceived:
            found = self._trees(0, None)
        else:
            found = self._trees(0, budget.SMALL_TREE + 10 * len(self.contexts)) or self._symbolic()
            if not (found or self._too_wide):
                found = self._trees(2, None)
            found = found or self._approximate()
        self._begin(len(STEPS) - 1)
        return found

    def _trees(self, step: int, runs: int | None) -> Plan | None:
        self._begin(step)
        self._restart()
        nodes = Nodes(self.rules, self.perceived, self.contexts, self.priors, self._tick, runs)
        with self._attempt(nodes, blame=step == 0):
            return _sound(self._exact(self._graph(nodes, budget.ROWS)))
        return None

    def _symbolic(self) -> Plan | None:
        self._begin(1)
        for strict in (False, True):
            self._restart()
            nodes = SymbolicNodes(
                self.rules, self.perceived, self.contexts, self.priors, self._tick
            )
            with self._attempt(nodes, blame=not self._too_wide):
                try:
                    nodes.execute([root.node for root in self._roots], strict=strict)
                except TooManyNodes:
                    if strict:
                        raise
                    continue
                found = self._cheaper(nodes)
                # Values of observed symbols may be combined here as they are in no row.
                return None if found and found.errors and self.contexts.size else _sound(found)
            break
        return None

    def _cheaper(self, nodes: SymbolicNodes) -> Plan | None:
        plans = []
        with self._attempt(nodes):
            plans.append(found := self._exact(self._graph(nodes, budget.ROWS)))
            if len(found.layers.target) <= ENTANGLED * sum(len(t.rows) for t in found.graph.tables):
                return found
        with self._attempt(nodes, blame=False):
            graph = self._graph(nodes.inlined([root.node for root in self._roots]), budget.INLINING)
            plans.append(contract(graph, self._limit, self._tick))
        return min(plans, key=lambda plan: plan.cost, default=None)

    def _approximate(self) -> Plan | None:
        if graph := self._too_wide:
            self._begin(3)
            limit = self._declared or budget.APPROXIMATE_TERMS * len(self.perceived)
            with self._attempt(graph.nodes, blame=False):
                found = approximate(graph, limit, self._tick)
                return found if found.split else _sound(found)
        return None

    def _restart(self) -> None:
        self._constraints, parts = roots(self.rules)
        self._parts = parts if self.targets else []
        self._roots = [root for group in [self._constraints, *self._parts] for root in group]

    def _graph(self, nodes: Nodes, rows: int) -> FactorGraph:
        graph = FactorGraph(nodes, self.perceived, rows)
        graph.build(self._constraints, self._parts)
        return graph

    def _exact(self, graph: FactorGraph) -> Plan:
        try:
            return contract(graph, self._limit, self._tick)
        except TooLarge:
            self._too_wide = graph
            raise

    @contextmanager
    def _attempt(self, nodes: Nodes, *, blame: bool = True) -> Iterator[None]:
        """Carry on past a limit. With `blame`, it is the one that the user hears of."""
        try:
            yield
        except (TooLarge, RecursionError) as excess:
            self.timed_out |= "seconds" in str(excess)
            if blame:
                unordered = isinstance(excess, RecursionError)
                self.reason = (
                    "it reads too many variables in unlike orders" if unordered else str(excess)
                )
                self.culprit = self._culprit(nodes)

    def _culprit(self, nodes: Nodes) -> int:
        """The clause that was not finished, or else the one that depends on the most variables."""
        suspects = [
            r for r in self._roots if r.node == nodes.working_on and r.node not in nodes.nodes
        ]
        root = max(suspects or self._roots, key=lambda r: nodes.reach(r.node), default=None)
        whole = (
            self.rules.defining("inconsistent/0")
            if root in self._constraints
            else self.rules.targets
        )
        return root.clause if root and root.clause else next((c.number for c in whole), 0)

    def _begin(self, step: int) -> None:
        self._step, self._reported = step, 0.0
        self._tick()

    def _tick(self) -> None:
        """Tells `watch` where we are, ten times a second at most."""
        if not self._reported or time.monotonic() > self._reported + 0.1:
            self._reported = time.monotonic()
            self.watch(self._step, len(STEPS) - 1, STEPS[self._step])


def _sound(plan: Plan | None) -> Plan | None:
    if plan and plan.errors:
        raise RuleError(plan.errors[0])
    return plan
