"""Short racing starts, which escape the local optima of learning from labels alone.

Two values merge, all shift by one, or two trade places, and gradients do not undo it. But such
a start explains held-out examples worse than a right one, within a few hundred steps.
"""

import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from abl.perception.encoder import Readout
from abl.training.abduction import Abduction

AGREEMENT = 0.9
"""The race ends when another start reads this share of the images as the leader does."""
DECISIVE = 0.15
"""Or when the leader uses every value, and leaves only this share of the labels' entropy."""
TRIALS = 6
"""After this many starts, the rest take the leader's style."""
SWAP_LIMIT = 200


@dataclass(frozen=True)
class Runner:
    learner: Abduction
    log_p: Tensor
    """How it reads the held-out examples."""
    loss: float
    gentle: bool
    """Its style: the penalty, and not the standardising."""


@dataclass(frozen=True)
class Race:
    enter: Callable[[int], Abduction]
    """An untrained learner, from the number of its start."""
    train: Callable[[Abduction, int], None]
    read: Callable[[Abduction], Tensor]
    judge: Callable[[Tensor, Tensor], float]
    """The held-out loss of some readings under some rule weights."""
    entropy: float
    """Of the labels."""

    def run(self, starts: int) -> Abduction:
        """Starts take turns at two styles, each of which succeeds where the other may not."""
        runners: list[Runner] = []
        for number in range(starts):
            learner = self.enter(number)
            initial = learner.loss.weights.detach().clone()
            gentle = number % 2 == 0 if number < TRIALS else runners[0].gentle
            _set_style(learner, balanced=gentle, standardising=not gentle)
            runners.append(self._finish(learner, number))
            leader, *others = runners = sorted(runners, key=lambda runner: runner.loss)[:3]
            if leader.loss < DECISIVE * self.entropy and _agreement(leader, leader):
                return leader.learner
            if any(_agreement(leader, other) >= AGREEMENT for other in others):
                break
        for number in range(starts, 2 * starts - 1):
            if not (swapped := self._swapped(leader, initial)):
                break
            challenger, leader = self._finish(swapped, number), self._finish(leader.learner, number)
            if challenger.loss >= leader.loss:
                break
            leader = challenger
        return leader.learner

    def _finish(self, learner: Abduction, number: int) -> Runner:
        self.train(learner, number)
        gentle = learner.balanced
        _set_style(learner, balanced=False, standardising=False)
        learner.loss.equation_3()
        log_p = self.read(learner)
        return Runner(learner, log_p, self.judge(log_p, learner.loss.weights.detach()), gentle)

    def _swapped(self, leader: Runner, initial: Tensor) -> Abduction | None:
        """The leader with two values exchanged, unless that looks far worse. The rule weights
        have bent to fit the leader's names, so both are judged by the starting weights.

        Shifting all values round is tried too, but must look clearly better.
        """
        perception = leader.learner.perception
        options, own = [], self.judge(leader.log_p, initial)
        stated = leader.log_p.isfinite().sum(-1, keepdim=True) == 1  # By the table, not read.
        for number, (group, width) in enumerate(
            zip(perception.groups, perception.widths, strict=True)
        ):
            for order, shifted in _renamings(width):
                log_p = leader.log_p.clone()
                log_p[:, group, :width] = log_p[:, group][..., order]
                log_p = torch.where(stated, leader.log_p, log_p)
                if (loss := self.judge(log_p, initial)) <= own * (0.95 if shifted else 1.5):
                    options.append((loss, number, order))
        if not options:
            return None
        _, number, order = min(options)
        shared = (leader.learner.loss.engine, leader.learner.cells, leader.learner.targets)
        learner = copy.deepcopy(leader.learner, {id(part): part for part in shared})
        _readouts(learner)[number].rename(order)
        learner.loss.weights.data.copy_(initial)
        return learner


def _renamings(width: int) -> Iterator[tuple[list[int], bool]]:
    """Each exchange of two values, then each shift of them all."""
    for a, b in itertools.islice(itertools.combinations(range(width), 2), SWAP_LIMIT):
        yield [{a: b, b: a}.get(value, value) for value in range(width)], False
    for step in range(1, min(width, SWAP_LIMIT) * (width > 2)):
        yield [(value + step) % width for value in range(width)], True


def _readouts(learner: Abduction) -> list[Readout]:
    return [module for module in learner.perception.readouts if isinstance(module, Readout)]


def _set_style(learner: Abduction, *, balanced: bool, standardising: bool) -> None:
    learner.balanced = balanced
    for readout in _readouts(learner):
        readout.standardising = standardising


def _agreement(leader: Runner, other: Runner) -> float:
    """The share of equal readings, or none while some value is never read by both."""
    ours, theirs = leader.log_p.argmax(-1).flatten(), other.log_p.argmax(-1).flatten()
    values = leader.log_p.shape[-1]
    same = torch.bincount(ours[ours == theirs], minlength=values)
    if (same == 0).any():
        return 0.0
    return float(same.sum() / len(ours))
