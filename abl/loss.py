"""The loss of Safe-ABL. Equation numbers are those of Yang et al. (AAAI 2024).

Equation 1, s(z, y), is the engine's: see `inference/indicator.py`.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from abl import logspace
from abl.inference.base import Engine, Guide, Sums
from abl.inference.choice import engine_for
from abl.inference.contraction import constant
from abl.kb.arrays import Ints
from abl.kb.errors import AblError
from abl.kb.matrices import is_flat
from abl.kb.rules import Rules
from abl.kb.values import label_text
from abl.settings import Objective

SLACK = 0.01
"""Under `safe`, the share of labels that are taken to be wrong however good the rules are."""


class Targets(NamedTuple):
    """Labels as tensors, one row an example. `AbductionLoss.encode` makes them."""

    keys: Tensor
    default: Tensor
    """1 where the label is the default one, else 0."""
    share: Tensor
    """The label's share of the examples that the rules fail to account for."""
    labelled: Tensor | None
    """None if they all are."""

    def take(self, examples: Tensor) -> "Targets":
        keys, default, share = (part.index_select(0, examples) for part in self[:3])
        labelled = None if self.labelled is None else self.labelled.index_select(0, examples)
        return Targets(keys, default, share, labelled)


class AbductionLoss(nn.Module):
    """A loss over symbol logits that also learns a weight for each doubtful rule.

    Give its parameters to your optimiser, with a learning rate near 0.02::

        loss = AbductionLoss(Rules("addition.pl"))
        loss(logits, labels).backward()  # logits: [example, symbol, value]

    Under `objective="safe"`, Eq. 6 trains the network and Eq. 4 the weights. Under "paper",
    Eq. 6 trains both. `sigma` is the threshold of Eq. 5. `slack` allows for wrong labels; at 0,
    and always under "paper", an example that nothing explains adds nothing to the loss.
    `labels` are the training labels, if known: their frequencies sharpen that allowance.
    """

    def __init__(
        self,
        rules: Rules,
        *,
        objective: Objective = "safe",
        sigma: float = 0.99,
        slack: float = SLACK,
        labels: Iterable[object] = (),
        engine: Engine | None = None,
    ) -> None:
        super().__init__()
        if objective not in ("safe", "paper"):
            raise AblError(f"the objective must be 'safe' or 'paper', not {objective!r}")
        self.objective, self.sigma, self.default = objective, sigma, rules.default
        self.flat = is_flat(rules)
        self.slack = slack if objective == "safe" else 0.0
        self.engine = engine or engine_for(rules, as_printed=objective == "paper")
        self.counts = Counter(label_text(label) for label in labels if label is not None)
        self.weights = nn.Parameter(torch.tensor(rules.starting_weights, dtype=torch.float64))
        self.leak = nn.Buffer(torch.zeros((), dtype=torch.float64))
        """The chance of a label other than the default where no rule derives one."""
        self.unexplained = constant(0)
        """How many examples of the last batch had no explanation."""
        sizes = np.array(self.engine.sizes, int)[:, None]
        self.anything = constant(
            np.where(np.arange(sizes.max(initial=0)) < sizes, 0, -np.inf), torch.float64
        )

    def encode(self, labels: Iterable[object], rows: Ints | None = None) -> Targets:
        """Labels, or None for an example without one, as `forward` takes them with no further
        work on the host. `rows` places them in the engine's table, if it has one."""
        items = labels.tolist() if isinstance(labels, Tensor | np.ndarray) else labels
        texts = [None if label is None else label_text(label) for label in items]
        keys = self.engine.encode(np.zeros(len(texts), int) if rows is None else rows, texts)
        default = [text is not None and text == self.default for text in texts]
        labelled, like = [text is not None for text in texts], self.weights.detach()
        return Targets(
            keys.to(like.device),
            like.new_tensor(default),
            like.new_tensor(label_shares(texts, self.counts, self.default)),
            None if all(labelled) else like.new_tensor(labelled, dtype=torch.bool),
        )

    def forward(
        self, logits: Tensor | Sequence[Tensor], labels: Targets | Iterable[object]
    ) -> Tensor:
        """The mean loss. `logits` is [example, symbol, value], or one [example, value] tensor
        for each symbol, in the order of declaration."""
        targets = labels if isinstance(labels, Targets) else self.encode(labels)
        log_p = self.log_probabilities(logits)
        if len(log_p) != len(targets.keys):
            raise AblError(f"there are {len(log_p)} examples but {len(targets.keys)} labels")
        return self.per_example(log_p, targets).mean()

    def per_example(self, log_p: Tensor, targets: Targets) -> Tensor:
        self.equation_3()
        safe = self.objective == "safe"
        loss, usable = self.equation_6(
            log_p, self.weights.detach() if safe else self.weights, targets
        )
        if safe:
            loss = loss + self.equation_4(log_p.detach(), self.weights, self.leak, targets)
        loss = torch.where(usable, loss, 0)
        if targets.labelled is None:
            return loss
        return torch.where(targets.labelled, loss, self.unlabelled(log_p, targets))

    def unlabelled(self, log_p: Tensor, targets: Targets) -> Tensor:
        """An example without a label is only asked to satisfy the trusted rules."""
        allowed = self.engine.allowed(log_p, self.weights.detach(), targets.keys)
        return -allowed * (allowed > self.floor)

    def equation_3(self) -> None:
        """Clamp the weights to [0, 1] after an optimiser's step."""
        self.weights.data.clamp_(0, 1)

    def equation_4(self, log_p: Tensor, weights: Tensor, leak: Tensor, targets: Targets) -> Tensor:
        """Minus the log of sum_z P(z | x) P(y | z), over all explanations."""
        sums = self.engine.likelihood(log_p, weights, targets.keys, self.slack)
        return -sums.mixed(self.fallback(leak, targets))

    def equation_5(self, log_p: Tensor) -> Tensor:
        """The values that are ruled out, by a top probability that exceeds sigma."""
        top = log_p.detach().amax(-1, keepdim=True)
        return log_p < torch.threshold_(top, math.log(self.sigma), -math.inf)

    def pruning(self, log_p: Tensor) -> Tensor:
        """Eq. 5 as a log mask."""
        return self.anything.masked_fill(self.equation_5(log_p), -math.inf)

    def equation_6(self, log_p: Tensor, weights: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        """Minus the log of sum_z P(z | x) Q(z | y) over the explanations that Eq. 5 leaves, or
        over all if it leaves none. Also tells which examples have a Q at all.

        Q's normaliser is the same sum with P = 1.
        """
        pruned = self.pruning(log_p)
        terms = torch.stack([log_p + pruned, log_p, pruned, self.anything.expand_as(pruned)])
        sums = self.engine.abduction(terms, weights, targets.keys, self.slack)
        mass = sums.mixed(self.fallback(self.leak.detach(), targets))
        with torch.no_grad():
            explained = self.strictly(sums, targets) > self.explanation_floor
        lost = ~explained[3]
        self.unexplained = (lost if targets.labelled is None else lost & targets.labelled).sum()
        numerator, normaliser = torch.where(explained[0], mass[0::2], mass[1::2])
        return normaliser - numerator, normaliser > self.floor

    @torch.no_grad()
    def guides(self, targets: Targets, steps: int) -> list[Guide]:
        """For `abduced`: one for each of `steps` equal batches, under the present weights."""
        self.equation_3()
        shares = torch.stack([targets.default, self.fallback(self.leak, targets)])
        keys = torch.unflatten(targets.keys, 0, (steps, -1))
        shares = shares.view(2, steps, -1).transpose(0, 1)
        return self.engine.guides(self.weights.detach(), keys, self.slack, shares)

    def abduced(self, log_p: Tensor, guide: Guide) -> Tensor:
        """[example, symbol, value]: each symbol's posterior among the explanations of Eq. 6.

        Cross-entropy against it gives a network the gradient of Eq. 6, for far less work.
        `log_p` must be finite.
        """
        log_p = log_p.detach()
        pruned = log_p.masked_fill(self.equation_5(log_p), logspace.LOG_ZERO)
        strict, spread = guide(torch.stack([pruned, log_p]))
        explained = strict.view(-1, 1, 1) > math.exp(self.explanation_floor)
        spread = torch.where(explained, spread[0], spread[1])
        return spread / spread.sum(-1, keepdim=True).clamp(min=logspace.TINY)

    def fallback(self, leak: Tensor, targets: Targets) -> Tensor:
        """The chance of each example's label where no rule derives one."""
        if self.objective == "paper":
            return torch.zeros_like(targets.share)
        if self.default is None:
            return targets.share if self.slack else torch.zeros_like(targets.share)
        return targets.default.lerp(targets.share, leak * (1 - self.slack) + self.slack)

    @property
    def floor(self) -> float:
        """Below this, the logarithm of a sum over explanations is that of zero."""
        return logspace.LOG_TINY / 3

    @property
    def explanation_floor(self) -> float:
        """Explanations that weigh hardly more than the slack count as none."""
        return math.log(5 * self.slack) if self.slack else self.floor

    @torch.no_grad()
    def desaturate(self, log_p: Tensor, targets: Targets) -> None:
        """Halve the weights of alternative rules while so many fire together that no one of them
        makes a difference, since none would then get a gradient."""

        def log_none(share: float) -> Tensor:
            return self.engine.abduction(log_p, share * self.weights, targets.keys, 0).nothing

        while self.flat and (log_none(0.5) - log_none(0)).mean() < math.log(0.01):
            self.weights.div_(2)

    @torch.no_grad()
    def explanation_counts(self, log_p: Tensor, targets: Targets) -> Tensor:
        """The size of each example's pruned set of explanations, as in the paper's Figure 5."""
        pruned = self.pruning(log_p)
        masks = torch.stack([pruned, self.anything.expand_as(pruned)])
        on, off = torch.ones_like(self.weights), torch.zeros_like(self.weights)
        derived = self.engine.abduction(masks, on, targets.keys, 0).derived
        nothing = self.engine.abduction(masks, off, targets.keys, 0).nothing
        left, everything = self.strictly(Sums(derived, nothing), targets).exp().round()
        return torch.where(left > 0, left, everything).clamp(max=1e300)

    def log_probabilities(self, logits: Tensor | Sequence[Tensor]) -> Tensor:
        """[example, symbol, value] in float64, whichever way the logits came."""
        sizes = list(self.engine.sizes)
        if not isinstance(logits, Tensor):
            if (found := [part.shape[-1] for part in logits]) != sizes:
                raise AblError(f"the symbols have {sizes} values, but the logits have {found}")
            logits = torch.stack([pad_values(part, max(sizes)) for part in logits], 1)
        if logits.shape[1:] != self.anything.shape:
            raise AblError(
                f"the logits must be [example, {len(sizes)} symbols, {max(sizes)} values], "
                f"not {list(logits.shape)}"
            )
        return (logits.double() + self.anything).log_softmax(-1)

    def strictly(self, sums: Sums, targets: Targets) -> Tensor:
        """The mass of the explanations proper, with no allowance for wrong labels."""
        if self.default is None or self.objective == "paper":
            return sums.derived
        return sums.mixed(targets.default)


def label_shares(
    labels: Sequence[str | None], counts: Counter[str], default: str | None
) -> list[float]:
    """How the examples that no rule accounts for are taken to spread over `labels`.

    With a default label, the others share them by frequency. Without one, a label's share is
    capped, so that a rule's weight stays close to how often the rule holds.
    """
    total = counts.total() - counts.get(default or "", 0)
    frequencies = [max(counts[label or ""], 0.5) / (total or 50) for label in labels]
    if default is None:
        return [min(frequency / 2, 0.05) for frequency in frequencies]
    return [(label != default) * min(f, 1.0) for label, f in zip(labels, frequencies, strict=True)]


def pad_values(log_p: Tensor, values: int) -> Tensor:
    return nn.functional.pad(log_p, (0, values - log_p.shape[-1]), value=-math.inf)
