"""Random restarts, which escape the local optima of learning from labels alone.

Two values merge, all shift by one, or two trade places, and gradients do not undo it. But such
a start explains held-out examples worse than a right one, within a few hundred steps. The best
start is then improved by local search over renamings of its outputs.
"""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from abl.perception.encoder import Encoder, Readout
from abl.training.learners import Abduction

AGREEMENT = 0.9
"""The restarts end when another start reads this share of the symbols as the best one does."""
DECISIVE = 0.15
"""Or when the best uses every value, and leaves only this share of the labels' entropy."""
TRIALS = 6
"""After this many starts, the rest take the style of the best."""
SWAP_LIMIT = 200


@dataclass(frozen=True)
class Start:
    learner: Abduction
    log_p: Tensor
    """How it reads the held-out examples."""
    loss: float
    balanced: bool
    """Its style: a penalty on unused values or, if not, standardised logits."""


@dataclass(frozen=True)
class Restarts:
    untrained: Callable[[int], Abduction]
    """A new learner, from the number of its start."""
    train: Callable[[Abduction, int], None]
    read: Callable[[Abduction], Tensor]
    judge: Callable[[Tensor, Tensor], float]
    """The held-out loss of some readings under some rule weights."""
    entropy: float
    """Of the labels."""

    def best(self, count: int) -> Abduction:
        """Starts take turns at two styles, each of which succeeds where the other may not."""
        starts: list[Start] = []
        for number in range(count):
            learner = self.untrained(number)
            initial = learner.objective.loss.weights.detach().clone()
            balanced = number % 2 == 0 if number < TRIALS else starts[0].balanced
            _set_style(learner, balanced=balanced, standardising=not balanced)
            starts.append(self._trained(learner, number))
            best, *others = starts = sorted(starts, key=lambda start: start.loss)[:3]
            if best.loss < DECISIVE * self.entropy and _agreement(best, best):
                return best.learner
            if any(_agreement(self._aligned(best, o), o) >= AGREEMENT for o in others):
                break
        else:
            best = self._prolonged(best, count) if count > TRIALS else best
        for number in range(count, 2 * count - 1):
            if not (renamed := self._renamed(best, initial)):
                break
            challenger, best = self._trained(renamed, number), self._trained(best.learner, number)
            if challenger.loss >= best.loss:
                break
            best = challenger
        return best.learner

    def _trained(self, learner: Abduction, number: int) -> Start:
        self.train(learner, number)
        balanced, loss = learner.balanced, learner.objective.loss
        _set_style(learner, balanced=False, standardising=False)
        loss.equation_3()
        log_p = self.read(learner)
        return Start(learner, log_p, self.judge(log_p, loss.weights.detach()), balanced)

    def _prolonged(self, best: Start, count: int) -> Start:
        """No two starts agree. If a label says little about each of its many symbols, no short
        start can. So the best goes on for as long as all took, with every value kept in use."""
        _set_style(learner := _copied(best.learner), balanced=True, standardising=False)
        for number in range(2 * count, 3 * count - 1):
            self.train(learner, number)
        return min(best, self._trained(learner, 3 * count - 1), key=lambda start: start.loss)

    def _aligned(self, best: Start, other: Start) -> Start:
        """With the other's names for the values, if the rules cannot tell them from its own."""
        size = best.log_p.shape[-1]
        pairs = (other.log_p.argmax(-1) * size + best.log_p.argmax(-1)).flatten()
        counts = torch.bincount(pairs, minlength=size * size).view(size, size).cpu().numpy()
        log_p = best.log_p[..., linear_sum_assignment(counts, maximize=True)[1]]
        loss = self.judge(log_p, best.learner.objective.loss.weights.detach())
        return replace(best, log_p=log_p) if math.isclose(loss, best.loss) else best

    def _renamed(self, best: Start, initial: Tensor) -> Abduction | None:
        """A copy under the most promising renaming, unless that looks far worse. The rule weights
        have bent to fit the present names, so all are judged by the starting weights."""
        options, own = [], self.judge(best.log_p, initial)
        stated = best.log_p.isfinite().sum(-1, keepdim=True) == 1  # By the table, not read.
        for number, order, allowance in _renamings(encoder := best.learner.encoder):
            places, log_p = encoder.places[number], best.log_p.flatten(1).clone()
            log_p[:, places] = log_p[:, places[:, order]]
            log_p = torch.where(stated, best.log_p, log_p.view_as(best.log_p))
            loss = self.judge(log_p, initial)
            if loss <= own * allowance and not math.isclose(loss, own):  # Else it is a symmetry.
                options.append((loss, number, order))
        if not options:
            return None
        _, number, order = min(options)
        learner = _copied(best.learner)
        cast(Readout, learner.encoder.readouts[number]).rename(order)
        learner.objective.loss.weights.data.copy_(initial)
        return learner


def _copied(learner: Abduction) -> Abduction:
    objective = learner.objective
    shared = (objective.loss.engine, objective.targets, learner.given, learner.encoder.rules)
    return copy.deepcopy(learner, {id(part): part for part in shared})


def _renamings(encoder: Encoder) -> Iterator[tuple[int, list[int], float]]:
    """A network, a new order of its outputs, and by what factor that may raise the loss.

    Two values may trade places, and so may two heads. A head's values may all shift round, but
    that must look clearly better.
    """

    def renaming(number: int, old: list[int], new: list[int]) -> tuple[int, list[int]]:
        moves = dict(zip(old, new, strict=True))
        return number, [moves.get(n, n) for n in range(encoder.places[number].shape[1])]

    for number, outputs, _ in encoder.heads:
        for a, b in itertools.islice(itertools.combinations(outputs, 2), SWAP_LIMIT):
            yield *renaming(number, [a, b], [b, a]), 1.5
        for step in range(1, min(len(outputs), SWAP_LIMIT) * (len(outputs) > 2)):
            yield *renaming(number, [*outputs], [*outputs[step:], *outputs[:step]]), 0.95
    pairs = (
        (one.network, one.outputs, other.outputs)
        for one, other in itertools.combinations(encoder.heads, 2)
        if one.network == other.network and len(one.outputs) == len(other.outputs)
    )
    for number, ours, theirs in itertools.islice(pairs, SWAP_LIMIT):
        yield *renaming(number, [*ours, *theirs], [*theirs, *ours]), 0.95


def _set_style(learner: Abduction, *, balanced: bool, standardising: bool) -> None:
    learner.balanced = balanced
    for readout in learner.encoder.readouts:
        cast(Readout, readout).standardising = standardising


def _agreement(best: Start, other: Start) -> float:
    """The share of equal readings, or none while some value is never read by both."""
    ours, theirs = best.log_p.argmax(-1).flatten(), other.log_p.argmax(-1).flatten()
    same = torch.bincount(ours[ours == theirs], minlength=best.log_p.shape[-1])
    return 0.0 if (same == 0).any() else float(same.sum() / len(ours))
