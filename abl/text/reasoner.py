"""What the rules make of a text's labels: P(z | x) is proportional to p(z | x) A(z).

p is the network's, and A(z) is the chance that z breaks no constraint that is switched on.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from abl.data.examples import Examples
from abl.data.texts import Labels
from abl.kb.arrays import Bools, Floats, Ints, Prior
from abl.kb.rules import Rules
from abl.loss import AbductionLoss
from abl.reasoning import ground
from abl.rules.evidence import Audit, Auditor
from abl.rules.refit import Watch

SUREST = 1e-6
"""No label is taken to be less likely, so that a trusted rule can always overrule the network."""


class Reasoner:
    """A rule file grounded for some texts. Probabilities of labels are [example, label]."""

    def __init__(self, rules: Rules, examples: Examples, priors: Sequence[Prior]) -> None:
        self.rules, self.examples, self.labels = rules, examples, Labels.of(rules)
        self.engine = ground(rules, examples, self.labels.symbols, priors)

    def abduce(self, p: Floats, weights: Floats, rows: Ints) -> Floats:
        """Each label's posterior, which is the gradient of the log of the sum of p(z | x) A(z).
        Where the trusted rules allow no labels at all, the network's word stands."""
        log_p = _log_p(p.clip(SUREST, 1 - SUREST)).requires_grad_()
        with torch.enable_grad():
            for chunk in np.array_split(np.arange(len(rows)), len(rows) // 512 + 1):
                mass = self._mass(log_p[chunk], torch.tensor(weights), rows[chunk])
                mass.sum().backward()
        assert log_p.grad is not None
        no, yes = log_p.grad.numpy().transpose(2, 0, 1)
        return np.where(no + yes > 0.5, yes / (no + yes).clip(min=0.5), p)

    def allows(self, labels: Bools, rows: Ints, weight: float) -> Bools:
        """[example]: whether its labels are possible, with every doubtful rule at this weight."""
        weights = torch.full([len(self.rules.weighted)], weight, dtype=torch.float64)
        return (self._mass(_log_p(labels * 1.0), weights, rows) > math.log(SUREST)).numpy()

    def broken(self, labels: Bools, row: int) -> Bools:
        """[rule]: those that count against these labels of one example."""
        weights = torch.full([len(self.rules.weighted)], 0.5, dtype=torch.float64)
        mass = self._mass(_log_p(labels[None] * 1.0), weights.requires_grad_(), np.array([row]))
        if not len(weights):
            return np.zeros(0, bool)
        return torch.autograd.grad(mass.sum(), weights)[0].numpy() < -1e-9

    def audit(self, chosen: Ints, watch: Watch) -> Audit:
        """The rules are judged on given labels alone, never on a network's guesses."""
        log_p = _log_p(self.labels.matrix(self.examples.targets) * 1.0)
        loss = AbductionLoss(self.rules, engine=self.engine)
        auditor = Auditor(self.rules, loss, self.examples, log_p, chosen)
        audit = auditor.with_strays(auditor.audit(watch))
        return Audit(audit.findings, 0.0, [], audit.impossible)

    def _mass(self, log_p: Tensor, weights: Tensor, rows: Ints) -> Tensor:
        return self.engine.allowed(log_p, weights, self.engine.encode(rows, [None] * len(rows)))


def _log_p(p: Floats) -> Tensor:
    return torch.tensor(np.stack([1 - p, p], -1)).log()
