"""The peers on MNIST addition, from their own packages, with only the true rule.

Each is lent our channels-last layout and fused optimiser, unless it runs as shipped.
"""

import itertools
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import klay
import numpy as np
import torch
from ablkit.bridge import SimpleBridge
from ablkit.learning import ABLModel, BasicNN
from ablkit.reasoning import GroundKB, Reasoner
from ablkit.utils import ABLLogger
from steps import Rig, Stepper
from torch import Tensor, nn

sys.path.append(str(Path(__file__).with_name("peers")))


class Addition(GroundKB):
    def logic_forward(self, digits: Sequence[int]) -> int:
        if len(digits) == 2:
            return digits[0] + digits[1]
        return 10 * (digits[0] + digits[2]) + digits[1] + digits[3]


def circuit_stepper(rig: Rig) -> Stepper:
    """A circuit built by hand: one root for each sum, over the values of the two numbers."""
    symbols, circuit = len(rig.perceived), klay.Circuit()
    numbers = [
        [
            circuit.and_node(
                [circuit.literal_node(10 * n + d + 1) for n, d in enumerate(digits, first)]
            )
            for digits in itertools.product(range(10), repeat=symbols // 2)
        ]
        for first in (0, symbols // 2)
    ]
    ways = defaultdict(list)
    for (a, left), (b, right) in itertools.product(*map(enumerate, numbers)):
        ways[a + b].append(circuit.and_node([left, right]))
    for _, terms in sorted(ways.items()):
        circuit.set_root(circuit.or_node(terms))
    device = rig.device
    evaluate = circuit.to_torch_module("log", compile=False).to(device)
    network = rig.network()
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    sums = torch.tensor([int(target or 0) for target in rig.examples.targets], device=device)

    def run(steps: int) -> float:
        for batch in torch.randint(len(sums), (steps, rig.plan.batch_size), device=device):
            log_p = network(rig.loader.batch(batch)).log_softmax(-1).flatten(1)
            loss: Tensor = nn.functional.nll_loss(evaluate(log_p, log_p.detach()), sums[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.item()

    return run


def ltn_stepper(rig: Rig) -> Stepper:
    from run_ltn import Learner

    true = np.arange(len(rig.rules.weighted)) == 0
    return _stepper(rig, lambda *trained: Learner(rig.rules, true, *trained))


def deepproblog_stepper(rig: Rig) -> Stepper:
    from run_deepproblog import Learner

    return _stepper(rig, lambda *trained: Learner("use(add).", rig.examples, *trained))


def _stepper(rig: Rig, build: Callable[[nn.Module, torch.optim.Optimizer], Any]) -> Stepper:
    network, targets = rig.network().networks[0], rig.examples.targets
    learner = build(network, torch.optim.Adam(network.parameters(), 1e-3, fused=True))

    def run(steps: int) -> None:
        for batch in torch.randint(len(targets), (steps, rig.plan.batch_size)):
            learner.step(rig.loader.batch(batch)[0], [targets[n] for n in batch])

    return run


class AblKit:
    """Its ground knowledge base, which is its fastest. `own_recipe` is that of its example:
    RMSprop at 3e-4 in one cycle, label smoothing 0.2, batches of 32 images."""

    def __init__(
        self, rig: Rig, seed: int = 0, *, own_recipe: bool = False, shipped: bool = False
    ) -> None:
        ABLLogger.get_instance("abl", log_file=os.devnull, log_level="ERROR").setLevel("ERROR")
        symbols = len(rig.perceived)
        self.encoder = rig.network(seed)
        network = self.encoder.networks[0]
        if shipped:
            network.to(memory_format=torch.contiguous_format)
        if own_recipe:
            self.segment, batch, smoothing = len(rig.examples) // 100, 32, 0.2
            optimiser: Any = torch.optim.RMSprop(network.parameters(), 3e-4, alpha=0.9)
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-4, 200, pct_start=0.15)
        else:
            self.segment, smoothing, schedule = 8 * rig.plan.batch_size, 0.0, None
            batch = rig.plan.batch_size * symbols
            optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=not shipped or None)
        loss = nn.CrossEntropyLoss(label_smoothing=smoothing)
        model = BasicNN(network, loss, optimiser, schedule, rig.device, batch, num_epochs=1)
        reasoner = Reasoner(Addition(list(range(10)), [symbols]))
        self.bridge, self.rig, self.seen = SimpleBridge(ABLModel(model), reasoner, []), rig, 0
        self.bridge._valid = lambda *_, **__: None  # Scoring is no part of anyone's time.
        everything = torch.arange(len(rig.examples), device=rig.device)
        self.images = [list(example) for example in rig.loader.batch(everything)[0].cpu()]
        self.sums = [int(target or 0) for target in rig.examples.targets]

    def learn(self, count: int) -> None:
        """From the next `count` examples."""
        chosen = [(self.seen + n) % len(self.sums) for n in range(count)]
        self.seen += count
        data = ([self.images[n] for n in chosen], None, [self.sums[n] for n in chosen])
        self.bridge.train(data, loops=1, segment_size=self.segment)

    def run(self, steps: int) -> None:
        self.learn(steps * self.rig.plan.batch_size)
