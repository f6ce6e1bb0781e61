"""From a rule file to its circuit, through the cache."""

import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abl.kb.arrays import Bools, Floats, Ints, Prior
from abl.kb.cache import Arrays, cached
from abl.kb.compilation.elimination import Elimination, Factor
from abl.kb.compilation.factor_graph import ZERO, FactorGraph
from abl.kb.compilation.nodes import Nodes, Watch, roots
from abl.kb.compilation.patterns import tabulate
from abl.kb.compilation.tape import Layers, Tape
from abl.kb.errors import RuleError, TooLarge
from abl.kb.matrices import Indicators, domain_sizes, nothing_allowed
from abl.kb.rules import Rules

SHALLOW = 12
"""With more layers than this, a second plan is tried that spends products to save layers."""
LAYER_COST = 500
"""About how many products take as long as the calls of one layer, in a batch of usual size."""


@dataclass(frozen=True)
class Circuit:
    """`factor_graph.py` describes the blocks of inputs, which lie in the order given here."""

    affine: Floats
    """[input, (base, slope, rule, whether it is a constraint's)]."""
    chosen: Ints
    """[input, (automaton, state)]. The perceived inputs come just before these."""
    heads: Ints
    """[input, (part, pattern)]."""
    starts: Ints
    """[context, automaton]."""
    soft: bool
    """Whether the weights decide what is allowed."""
    patterns: Indicators
    """Over labels or the values of their parts. The default comes first, if there is one."""
    members: tuple[str, ...]
    """If the label is a set, the member that each part stands for."""
    layers: Layers

    @property
    def terms(self) -> int:
        """The products that one evaluation takes."""
        return len(self.layers.target)


def compile_circuit(
    rules: Rules,
    perceived: Sequence[int] | None = None,
    contexts: Floats | None = None,
    priors: Sequence[Prior] = (),
    *,
    targets: bool = True,
    watch: Watch = lambda done, total: None,
) -> Circuit:
    """By default all symbols are perceived. `contexts` is [context, other symbol], with NaN for
    an empty cell. Without `targets`, the circuit holds just the constraints.

    Past the limits of `budget.py` it raises `TooLarge`, whose message is only the reason.
    """
    free = list(range(len(rules.symbols)) if perceived is None else perceived)
    known = np.zeros((1, 0)) if contexts is None else contexts
    domain_sizes(rules, free)

    def compute() -> Arrays:
        try:
            with rules.exclusively():
                return _compile(rules, free, known, priors, targets, watch)
        except TooLarge as excess:
            if "seconds" in str(excess):
                raise
            return {"refusal": np.array(str(excess))}
        except RecursionError:
            return {"refusal": np.array("the clauses read too many variables in unlike orders")}

    tables = [known, *(part for prior in priors for part in prior)]
    inputs = [json.dumps(["circuit", free, known.shape, targets]).encode()]
    arrays = cached(rules, inputs + [table.astype(float).tobytes() for table in tables], compute)
    if "refusal" in arrays:
        raise TooLarge(str(arrays["refusal"]))
    if not known.size and arrays["result"] == ZERO:
        raise nothing_allowed(rules, "whatever values the symbols have")
    return Circuit(
        affine=arrays["affine"],
        chosen=arrays["chosen"],
        heads=arrays["heads"],
        starts=arrays["starts"],
        soft=bool(arrays["soft"]),
        patterns=Indicators(**Indicators.stored(arrays)),
        members=tuple(arrays["members"].tolist()),
        layers=Layers(*(arrays[name] for name in Layers._fields)),
    )


class _Ticker:
    """Tells `watch` where we are, ten times a second at most."""

    def __init__(self, watch: Watch, total: int) -> None:
        self.watch, self.done, self.total, self._last = watch, 0, total, 0.0

    def __call__(self) -> None:
        if time.monotonic() > self._last + 0.1:
            self._last = time.monotonic()
            self.watch(self.done, self.total)


def _compile(
    rules: Rules,
    perceived: list[int],
    contexts: Floats,
    priors: Sequence[Prior],
    targets: bool,
    watch: Watch,
) -> Arrays:
    constraints, parts = roots(rules)
    tick = _Ticker(watch, len(constraints) + targets * len(parts) + 1)
    graph = FactorGraph(Nodes(rules, perceived, contexts, priors, tick), perceived)
    for root in constraints:
        graph.constrain(root)
        tick.done += 1
    soft = any(affine.slope for affine in graph.affine)
    members: list[str] = []
    if targets and rules.parts and rules.parts.kind == "set":
        members = graph.members(parts[0])
        parts, tick.total = parts * len(members), tick.total + len(members)
    for part, clauses in enumerate(parts if targets else []):
        graph.derive(part, clauses, members[part] if members else None)
        tick.done += 1
    graph.finish()
    patterns = tabulate(rules, list(graph.patterns))
    layers = _contract(graph, domain_sizes(rules, perceived), tick)
    watch(tick.total, tick.total)
    return {
        "affine": np.array(graph.affine, float),
        "chosen": np.array(graph.chosen, int).reshape(-1, 2),
        "heads": np.array(graph.heads, int).reshape(-1, 2),
        "starts": np.array(graph.starts, np.int32).reshape(-1, len(contexts)).T,
        "soft": np.array(soft),
        "members": np.array(members, str),
        **patterns.arrays(),
        **layers._asdict(),
    }


def _contract(graph: FactorGraph, sizes: list[int], tick: _Ticker) -> Layers:
    lengths = [len(graph.affine), len(sizes) * max(sizes, default=0), len(graph.chosen)]
    *starts, inputs = np.cumsum([0, *lengths, len(graph.heads)]).tolist()
    first = dict(zip(("affine", "perceived", "chosen", "head"), starts, strict=True))
    factors = [Factor(*table) for table in graph.tables] + [
        Factor((variable,), np.arange(len(places))[:, None], first[block] + places, unscaled=1)
        for variable, block, places in graph.inputs
    ]

    def plan(small: int) -> tuple[Layers, Bools]:
        tape = Tape(inputs)
        return tape.layers(Elimination(graph.sizes, factors, tape, small).run(tick))

    plans = [plan(32)]
    if len(plans[0][0].shapes) > SHALLOW:
        with contextlib.suppress(TooLarge):
            plans.append(plan(512))
    layers, reached = min(plans, key=lambda p: len(p[0].target) + LAYER_COST * len(p[0].shapes))
    for (block, place), message in graph.errors.items():
        if reached[first[block] + place]:
            raise RuleError(message)
    return layers
