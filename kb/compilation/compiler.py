"""From a rule file to its circuit, through the cache."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abl.kb.arrays import Floats, Ints, Prior
from abl.kb.cache import Arrays, cached
from abl.kb.compilation.contraction import Plan
from abl.kb.compilation.factor_graph import ZERO
from abl.kb.compilation.patterns import tabulate
from abl.kb.compilation.strategy import Strategy, Watch
from abl.kb.compilation.tape import Layers
from abl.kb.errors import TooLarge
from abl.kb.matrices import Indicators, domain_sizes, nothing_allowed
from abl.kb.rules import Rules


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
    split: int = 0
    """How many perceived symbols count as a fresh draw in each table that reads them."""
    obstacle: str | None = None
    """If any do, why the circuit cannot be exact. It starts with the place of a clause."""

    @property
    def terms(self) -> int:
        """The products that one evaluation takes."""
        return len(self.layers.target)

    @property
    def approximation(self) -> str | None:
        """If it is not exact, what it does instead and why."""
        if not self.split:
            return None
        return (
            f"{self.obstacle}. So the circuit is approximate: {self.split:,} of the symbols count "
            "as a fresh reading at each use (mini-buckets). That is exact only where the network "
            "is sure of them."
        )


def compile_circuit(
    rules: Rules,
    perceived: Sequence[int] | None = None,
    contexts: Floats | None = None,
    priors: Sequence[Prior] = (),
    *,
    targets: bool = True,
    watch: Watch = lambda done, total, step: None,
) -> Circuit:
    """By default all symbols are perceived. `contexts` is [context, other symbol], with NaN for
    an empty cell. Without `targets`, the circuit holds just the constraints.

    Past the limits of `budget.py` it raises `TooLarge`, with a clause's place and the reason.
    """
    free = list(range(len(rules.symbols)) if perceived is None else perceived)
    known = np.zeros((1, 0)) if contexts is None else contexts
    domain_sizes(rules, free)

    def compute() -> Arrays:
        with rules.exclusively():
            strategy = Strategy(rules, free, known, priors, targets, watch)
            plan = strategy.plan()
        why = {"reason": np.array(strategy.reason), "culprit": np.array(strategy.culprit)}
        if plan is None and strategy.timed_out:  # Another machine may manage, so it is not kept.
            raise TooLarge(_obstacle(rules, why))
        return why if plan is None else why | _arrays(rules, plan, len(known))

    tables = [known, *(part for prior in priors for part in prior)]
    inputs = [json.dumps(["circuit", free, known.shape, targets]).encode()]
    arrays = cached(rules, inputs + [table.astype(float).tobytes() for table in tables], compute)
    if "result" not in arrays:
        raise TooLarge(_obstacle(rules, arrays))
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
        split=int(arrays["split"]),
        obstacle=_obstacle(rules, arrays) if arrays["split"] else None,
    )


def _obstacle(rules: Rules, arrays: Arrays) -> str:
    """The cache keeps the clause's number, since its line may change."""
    places = (rules.place(c.file, c.line) for c in rules.clauses if c.number == arrays["culprit"])
    return f"{next(places, rules.place())}: {arrays['reason']}"


def _arrays(rules: Rules, plan: Plan, contexts: int) -> Arrays:
    graph = plan.graph
    return {
        "affine": np.array(graph.affine, float),
        "chosen": np.array(graph.chosen, int).reshape(-1, 2),
        "heads": np.array(graph.heads, int).reshape(-1, 2),
        "starts": np.array(graph.starts, np.int32).reshape(-1, contexts).T,
        "soft": np.array(graph.soft),
        "members": np.array(graph.members, str),
        "split": np.array(plan.split),
        **tabulate(rules, list(graph.patterns)).arrays(),
        **plan.layers._asdict(),
    }
