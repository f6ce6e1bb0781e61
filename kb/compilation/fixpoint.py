"""Cycles of tabled calls: the least fixed point, on ordered decision diagrams.

An *atom* tells whether one answer holds, and its diagram reads symbols and other atoms. All atoms
start as false and are updated in turn until none changes, as in Tp-compilation (Vlasselaer et al.,
IJCAI 2015). That is what tabling computes, provided that a cycle never passes through a negation.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from abl.kb.compilation import budget
from abl.kb.compilation.budget import Allowance
from abl.kb.compilation.diagrams import Diagrams
from abl.kb.errors import TooLarge

FALSE, TRUE = ~0, ~1


def least_fixed_point(diagrams: Diagrams, atoms: dict[int, int]) -> dict[int, int]:
    """From a diagram for each atom to one that reads none of them."""
    parts = {atom: diagrams.parts(diagram) for atom, diagram in atoms.items()}
    reads = {atom: [diagrams.variable[p] for p in reversed(own)] for atom, own in parts.items()}
    ordered = _Ordered(diagrams, [v for own in reads.values() for v in own if v not in atoms])
    values = dict.fromkeys(atoms, FALSE)

    def update(atom: int, cycle: set[int]) -> bool:
        made = {FALSE: FALSE, TRUE: TRUE}
        for part in parts[atom]:
            variable, children = diagrams.variable[part], [made[c] for c in diagrams.children[part]]
            if variable not in atoms:
                made[part] = ordered.case(variable, children)
                continue
            without, given = children
            if variable in cycle and ordered.ite(without, given, TRUE) != TRUE:
                raise TooLarge("a cycle of tabled calls passes through a negation or a cut")
            made[part] = ordered.ite(values[variable], given, without)
        before, values[atom] = values[atom], made[atoms[atom]]
        return before != values[atom]

    for component in _components({a: [v for v in reads[a] if v in atoms] for a in atoms}):
        while sum(update(atom, set(component)) for atom in component):
            pass
    return values


def _components(reads: dict[int, list[int]]) -> list[list[int]]:
    """The strongly connected ones, each after those that it reads."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and seldom needed.

    place = {atom: position for position, atom in enumerate(reads)}
    edges = [(place[atom], place[other]) for atom in reads for other in [atom, *reads[atom]]]
    graph = coo_array(([1.0] * len(edges), tuple(zip(*edges, strict=True))))
    group = csgraph.connected_components(graph, connection="strong")[1].tolist()
    members: dict[int, list[int]] = {}
    for atom in reads:
        members.setdefault(group[place[atom]], []).append(atom)
    below = {
        g: {group[place[o]] for a in own for o in reads[a]} - {g} for g, own in members.items()
    }
    return [members[each] for each in TopologicalSorter(below).static_order()]


class _Ordered:
    """Boolean diagrams that read variables in the given order, and so are equal if they mean the
    same."""

    def __init__(self, diagrams: Diagrams, order: Sequence[int]) -> None:
        self.diagrams = diagrams
        self._rank = {variable: rank for rank, variable in enumerate(dict.fromkeys(order))}
        self._known: dict[tuple[int, int, int], int] = {}
        self._steps = Allowance(budget.FIXPOINT, "a cycle of tabled calls takes over {} steps")

    def case(self, variable: int, children: Sequence[int]) -> int:
        result = children[0]
        for child in dict.fromkeys(children[1:]):
            test = tuple(TRUE if own == child else FALSE for own in children)
            result = self.ite(self.diagrams.make(variable, test), child, result)
        return result

    def ite(self, test: int, then: int, otherwise: int) -> int:
        """If, then, else."""
        if test == TRUE or then == otherwise:
            return then
        if test == FALSE:
            return otherwise
        if (then, otherwise) == (TRUE, FALSE):
            return test
        if (key := (test, then, otherwise)) not in self._known:
            self._steps.spend(1)
            variables, children = self.diagrams.variable, self.diagrams.children
            top = min((d for d in key if d >= 0), key=lambda d: self._rank[variables[d]])
            cases = [
                children[d]
                if d >= 0 and variables[d] == variables[top]
                else [d] * len(children[top])
                for d in key
            ]
            made = tuple(self.ite(*each) for each in zip(*cases, strict=True))
            self._known[key] = self.diagrams.make(variables[top], made)
        return self._known[key]
