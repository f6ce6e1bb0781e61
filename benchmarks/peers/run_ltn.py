"""Logic Tensor Networks, from the package ltntorch.

The axiom: for every example there are symbols that the network reads and that the rules accept
for its label. As for ABL, any one of the doubtful rules may account for the label.
"""

from functools import cache, partial, reduce
from typing import Any

import ltn
import numpy as np
import torch
from shared import Trial, main
from torch import Tensor, nn
from torch.optim import Optimizer

from abl import Rules
from abl.bench.cells import BOARDS, SUMS, Result
from abl.inference.choice import engine_for
from abl.kb.arrays import Bools

BATCH_IMAGES = 64
SHARPNESS = (1, 2, 4, 6)
"""The existential quantifier's exponent in each quarter, as in the package's MNIST example."""

AND = ltn.Connective(ltn.fuzzy_ops.AndProd())
EXISTS = ltn.Quantifier(ltn.fuzzy_ops.AggregPMean(), quantifier="e")
FORALL = ltn.Quantifier(ltn.fuzzy_ops.AggregPMeanError(p=2), quantifier="f")


def satisfaction(p: Tensor, accepted: Tensor, sharpness: int) -> Any:
    """`p` is [example, symbol, value], and `accepted` [example, a value for each symbol]."""
    x = ltn.Variable("x", torch.arange(len(p)))
    z = [ltn.Variable(f"z{n}", torch.arange(p.shape[2])) for n in range(p.shape[1])]
    reads = [
        ltn.Predicate(func=lambda x, value, own=own: own[x.long(), value.long()])(x, value)
        for own, value in zip(p.unbind(1), z, strict=True)
    ]
    explained = EXISTS(
        z,
        reduce(AND, reads),
        cond_vars=[x, *z],
        cond_fn=lambda *variables: accepted[tuple(v.value.long() for v in variables)],
        p=sharpness,
    )
    return FORALL(x, explained).value


class Learner:
    """`on` chooses the doubtful rules that it is given."""

    def __init__(self, rules: Rules, on: Bools, network: nn.Module, optimiser: Optimizer) -> None:
        self.network, self.optimiser = network, optimiser
        self.engine = engine_for(rules)
        self.accepted = cache(partial(self.engine.accepted, on))

    def step(self, images: Tensor, targets: list[str], sharpness: int = 2) -> None:
        accepted = torch.from_numpy(np.concatenate([self.accepted(t) for t in targets]))
        if not (usable := accepted.any(1)).any():
            return
        p = self.network(images[usable].flatten(0, 1)).softmax(-1)
        p = p.unflatten(0, (-1, images.shape[1]))
        accepted = accepted[usable].view(-1, *self.engine.sizes).to(p.device)
        self.optimiser.zero_grad()
        (1 - satisfaction(p, accepted, sharpness)).backward()
        self.optimiser.step()


def train(trial: Trial) -> Result:
    rules = trial.given.rules
    learner = Learner(rules, np.ones_like(trial.given.true), trial.network, trial.optimiser)
    for spent, images, targets in trial.batches(BATCH_IMAGES // len(rules.symbols)):
        learner.step(images, targets, SHARPNESS[int(spent * len(SHARPNESS))])
    return {}


if __name__ == "__main__":
    main("ltn", (*SUMS, *BOARDS), train, seconds=30)
