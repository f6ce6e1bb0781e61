"""Soft constraints: the likelihood of their weights, and the evidence for them.

A(z) is the chance that z breaks no constraint that is switched on. Left at that, the likelihood
could only gain from switching all of them off. So they reshape a prior: P(z) = q(z) A(z) / Z,
where q makes the symbols independent, with their overall frequencies, and Z is the sum of
q(z) A(z). A network gives p(z | x), which is p(x | z) q(z) up to a constant. The likelihood of
an example is therefore the sum of p(z | x) A(z) P(y | z), divided by Z.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from abl.inference.base import Effects
from abl.inference.contraction import constant
from abl.inference.layers import Evaluator
from abl.kb.arrays import Bools, Floats
from abl.kb.compilation.compiler import Circuit

HAIR = 1e-9
"""What a broken soft constraint leaves of a world, so that every example can be judged."""


class Constraints(nn.Module):
    """`circuit` has no target clauses. In its one context, every observed symbol is empty."""

    def __init__(self, circuit: Circuit, perceived_inputs: int) -> None:
        super().__init__()
        self.evaluator = Evaluator(circuit, perceived_inputs)
        self.blank = constant([0])
        _, slope, rule, constraint = circuit.affine.T
        self._clauses = rule[constraint > 0].astype(int)
        self._helpers = rule[(slope != 0) & (constraint == 0)].astype(int)

    def normaliser(self, log_p: Tensor, weights: Tensor, slack: float) -> Tensor:
        """[..., 1]: log Z. For perceived symbols, q is the mean over these examples."""
        result: Tensor = self.evaluator(self._inputs(log_p, weights, slack))
        return result

    def effects(
        self, log_p: Tensor, on: Bools, gradient: Callable[[Bools], Floats], on_labels: Effects
    ) -> Effects:
        """`gradient` gives [example, rule], that of the label's log mass under some switches.

        A constraint fires as often as independent symbols would break it, and fails where the
        example does. A helper that excuses a breach holds there instead. A rule that does more
        to the labels keeps its effect `on_labels`.
        """
        effects = np.array([effect.toarray() for effect in on_labels])
        alone = on.copy()
        alone[self._clauses] = False  # So that no constraint hides behind another.
        for rules, switches in ((self._clauses, alone), (self._helpers, on)):
            if len(rules):
                inputs = self._inputs(log_p, log_p.new_tensor(switches), HAIR)
                prior = self.evaluator.by_weight(self.evaluator.with_gradient(inputs)[1], len(on))
                expected, found = (_at_stake(g, switches) for g in (prior, gradient(switches)))
                fired = np.maximum(expected, found) * (expected > 1e-9)
                held = np.where(prior > 0, found, fired - found).clip(0, fired)
                better = (fired > effects[0] + 1e-6) & np.isin(np.arange(len(on)), rules)
                effects = np.where(better, [fired, held], effects)
        return Effects(*map(csr_array, effects))

    def _inputs(self, log_p: Tensor, weights: Tensor, slack: float) -> Tensor:
        mean = torch.logsumexp(log_p.detach(), -3, keepdim=True) - np.log(log_p.shape[-3])
        return self.evaluator.assemble(mean, weights, self.blank, None, slack)


def _at_stake(gradient: Floats, on: Bools) -> Floats:
    """A mass is linear in each weight, so its gradient tells what it is at both 0 and 1."""
    share: Floats = np.abs(gradient) / np.maximum(1 - on * gradient, 1 + ~on * gradient)
    return share
