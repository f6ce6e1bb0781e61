"""What the peers' scripts share: the data, network, head start and scoring of `abl bench`."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from abl.bench.cells import Cell, Result
from abl.bench.problems import Problem, problem
from abl.data.examples import Examples
from abl.data.images import ImageArray
from abl.kb.arrays import Bools, Ints
from abl.kb.parameters import Parameters
from abl.networks import lenet5
from abl.perception.augmentation import RandomAffine
from abl.rules.model import RuleModel

FIRST_STEPS = 100
LEARNING_RATE = 1e-3


def images_of(examples: Examples, chosen: Ints) -> Tensor:
    """[example, symbol, 1, 28, 28]."""
    assert isinstance(examples.images, ImageArray)
    return torch.from_numpy(examples.images.array[examples.slots[chosen]]) / 255


@dataclass
class Trial:
    """One peer on one problem, for a fixed number of seconds of one core."""

    given: Problem
    seed: int
    seconds: float

    def __post_init__(self) -> None:
        torch.manual_seed(self.seed)
        self.training, self.validation = self.given.train.split(0.03, self.seed)
        self.network = lenet5(1, int(self.given.readings.max()) + 1)
        self.optimiser = torch.optim.Adam(self.network.parameters(), LEARNING_RATE)
        self.augmentation, self.seen = RandomAffine((28, 28), ink=True), 0
        shots, readings = torch.tensor(self.given.shots)[None] / 255, self.given.readings
        first = torch.optim.Adam(self.network.parameters(), 3 * LEARNING_RATE)
        for _ in range(FIRST_STEPS):
            first.zero_grad()
            logits = self.network(self._moved(shots)[0])
            nn.functional.cross_entropy(
                logits, torch.tensor(readings), label_smoothing=0.2
            ).backward()
            first.step()

    def batches(self, size: int) -> Iterator[tuple[float, Tensor, list[str]]]:
        """The share of the time that is spent, images and targets. The rate falls at the end."""
        random, started, train = (
            np.random.default_rng(self.seed),
            time.process_time(),
            self.given.train,
        )
        while True:
            for chosen in np.array_split(
                random.permutation(self.training), len(self.training) // size
            ):
                if (spent := (time.process_time() - started) / self.seconds) >= 1:
                    return
                self.optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - spent))
                self.seen += len(chosen)
                targets = [str(train.targets[n]) for n in chosen]
                yield spent, self._moved(images_of(train, chosen)), targets

    def scores(self) -> Result:
        true, test = self.given.true, self.given.test
        log_p, held_out = self._read(test), self.given.train.take(self.validation)
        return {
            "true_rules_accuracy": self._accuracy(test, log_p, true),
            "all_rules_accuracy": self._accuracy(test, log_p, np.ones_like(true)),
            "symbol_accuracy": float((log_p.argmax(-1).numpy() == test.values).mean()),
            "validation_accuracy": self._accuracy(held_out, self._read(held_out), true),
            "examples_seen": self.seen,
            "seconds": self.seconds,
            "device": "cpu",
        }

    def _moved(self, images: Tensor) -> Tensor:
        moved: Tensor = self.augmentation(images, torch.empty(*images.shape[:2], 6).uniform_(-1, 1))
        return moved

    @torch.no_grad()
    def _read(self, examples: Examples) -> Tensor:
        images = images_of(examples, np.arange(len(examples)))
        logits = torch.cat([self.network(part) for part in images.flatten(0, 1).split(500)])
        return logits.view(*images.shape[:2], -1).double().log_softmax(-1)

    def _accuracy(self, examples: Examples, log_p: Tensor, on: Bools) -> float:
        model = RuleModel(self.given.rules, (on * 1.0).tolist(), Parameters())
        predictions = model.predict(model.ground(examples, examples.perceived, log_p))
        return float(predictions.right(examples.targets).mean())


def main(
    method: str,
    problems: Sequence[str],
    train: Callable[[Trial], Result],
    seconds: int,
    usual: int | None = None,
) -> None:
    """Fill in this peer's cells, for `abl bench --report` to show. By default it runs the
    first `usual` problems, or all."""
    parser = argparse.ArgumentParser(description=f"Run {method} on the problems of abl bench.")
    parser.add_argument("--problem", action="append", choices=problems)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=seconds, help="CPU time for each cell")
    parser.add_argument("--out", type=Path, default=Path("bench"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    for seed in range(options.seeds):
        for name in options.problem or problems[:usual]:
            if (cell := Cell(name, method, seed)).load(options.out):
                continue
            trial = Trial(problem(name, seed, False, options.out), seed, options.seconds)
            result = train(trial) | trial.scores()
            cell.save(options.out, result)
            print(cell, f"validation {result['validation_accuracy']:.1%}", trial.seen, flush=True)
