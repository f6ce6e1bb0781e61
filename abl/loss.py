"""The loss of Safe-ABL. Equation numbers are those of Yang et al. (AAAI 2024).

Equation 1, s(z, y), is the engine's: see `inference/indicator.py`.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from abl import logspace
from abl.data.examples import Examples
from abl.data.labels import LabelReader
from abl.inference.base import Engine, Marginals, Sums
from abl.inference.choice import announced, engine_for
from abl.inference.fallback import explanation_floor, fallback
from abl.inference.posterior import Posterior
from abl.kb.arrays import Ints
from abl.kb.errors import AblError
from abl.kb.findings import Finding
from abl.kb.matrices import is_flat
from abl.kb.parameters import Parameters
from abl.kb.parts import in_order
from abl.kb.rules import Rules
from abl.predictions import Predictions
from abl.progress import Progress, on_stderr
from abl.rules.audit import audit
from abl.rules.grounding import Grounding
from abl.rules.model import RuleModel
from abl.settings import Objective
from abl.targets import Target
from abl.tensors import constant

SLACK = 0.01
"""Under `safe`, the share of labels that are taken to be wrong however good the rules are."""

Logits = Tensor | Sequence[Tensor]
"""[example, symbol, value], or an [example, value] for each symbol, in the order of declaration."""


class Targets(NamedTuple):
    """Labels as tensors, one row an example. `AbductionLoss.encode` makes them."""

    keys: Tensor
    default: Tensor
    """1 where the label is the default one, else 0."""
    fallback: Tensor
    """The chance of the label where no rule derives one."""
    labelled: Tensor | None
    """None if they all are."""

    def take(self, examples: Tensor) -> "Targets":
        keys, default, fallback = (part.index_select(0, examples) for part in self[:3])
        labelled = None if self.labelled is None else self.labelled.index_select(0, examples)
        return Targets(keys, default, fallback, labelled)


class AbductionLoss(nn.Module):
    """A loss over symbol logits that also learns a weight for each doubtful rule.

    Give its parameters to your optimiser, with a learning rate near 0.02::

        loss = AbductionLoss(Rules("addition.pl"))
        loss(logits, labels).backward()  # logits: [example, symbol, value]

    Under `objective="safe"`, Eq. 6 trains the network and Eq. 4 the weights. Under "paper",
    Eq. 6 trains both. `sigma` is the threshold of Eq. 5. `slack` allows for wrong labels; at 0,
    and always under "paper", an example that nothing explains adds nothing to the loss.
    `labels` are the training labels, if known: their frequencies sharpen that allowance.
    Compiling that takes a while reports to `progress`, by default on standard error. If the sums
    cannot be exact, there is an `ApproximationWarning`.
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
        progress: Progress | None = None,
    ) -> None:
        super().__init__()
        if objective not in ("safe", "paper"):
            raise AblError(f"the objective must be 'safe' or 'paper', not {objective!r}")
        self.rules, self.default = rules, rules.default
        self.objective, self.sigma = objective, sigma
        self.slack = slack if objective == "safe" else 0.0
        self.engine = engine or announced(
            engine_for(rules, as_printed=objective == "paper", progress=progress or on_stderr())
        )
        self.members = in_order(self.engine.members, rules.labels)
        """If the label is a set, its possible members, in the order of a multi-hot row."""
        known = self.members if rules.is_set and self.engine.labels else self.engine.labels
        # With an engine of the caller's, the labels are a table's, and may be wrong.
        self._reader = None if engine else LabelReader(rules, known)
        self.counts = Counter(label for label in self._read(labels) if label is not None)
        self.weights = nn.Parameter(torch.tensor(rules.starting_weights, dtype=torch.float64))
        self.unexplained = constant(0)
        """How many examples of the last batch had no explanation."""
        sizes = np.array(self.engine.sizes, int)[:, None]
        self.anything = constant(
            np.where(np.arange(sizes.max(initial=0)) < sizes, 0, -np.inf), torch.float64
        )

    def _read(self, labels: Any) -> list[str | None]:
        return self._reader(labels) if self._reader else list(labels)

    def encode(self, labels: Iterable[object], rows: Ints | None = None) -> Targets:
        """Labels, or None for an example without one, as `forward` takes them with no further
        work on the host. `rows` places them in the engine's table, if it has one."""
        texts = self._read(labels)
        keys = self.engine.encode(np.zeros(len(texts), int) if rows is None else rows, texts)
        labelled, like = [text is not None for text in texts], self.weights.detach()
        default = like.new_tensor([text is not None and text == self.default for text in texts])
        others = self.counts.total() - self.counts.get(self.default or "", 0)
        frequency = like.new_tensor(
            [max(self.counts[t or ""], 0.5) / (others or 50) for t in texts]
        )
        share = fallback(None if self.default is None else default, frequency, self.slack)
        # A label that random symbols all but never give must not be explained away as noise.
        rates = self.engine.base_rates()
        share = share.minimum(like.new_tensor([rates.get(t or "", 1) for t in texts]) + default)
        return Targets(
            keys.to(like.device),
            default,
            share * (self.objective == "safe"),
            None if all(labelled) else like.new_tensor(labelled, dtype=torch.bool),
        )

    def forward(self, logits: Logits, labels: Targets | Iterable[object]) -> Tensor:
        """The mean loss."""
        targets = labels if isinstance(labels, Targets) else self.encode(labels)
        return self.per_example(self.log_probabilities(logits, len(targets.keys)), targets).mean()

    def posterior(self, logits: Logits, labels: Iterable[object] | None = None) -> Posterior:
        """The distribution over readings, given the labels if there are any: its `marginals`,
        its `most_probable` reading, and more."""
        given = None if labels is None else self._read(labels)
        log_p = self.log_probabilities(logits, None if given is None else len(given))
        texts = given or [None] * len(log_p)
        return self.explaining(log_p, self.encode(texts), [(0, text) for text in texts])

    def explaining(
        self, log_p: Tensor, targets: Targets, examples: Sequence[tuple[int, str | None]] = ()
    ) -> Posterior:
        """Over the explanations proper, with no allowance for wrong labels."""
        self.equation_3()
        shares = targets.default * (self.objective == "safe")
        return self.engine.posterior(
            log_p, self.weights, targets.keys, 0, shares, targets.labelled, examples
        )

    @torch.no_grad()
    def predict(self, logits: Logits) -> Predictions:
        """Each example's distribution over labels, under the weights as they stand."""
        log_p = self.log_probabilities(logits)
        self.equation_3()
        return self.predictions(log_p, np.zeros(len(log_p), int), self.weights.tolist())

    def predictions(self, log_p: Tensor, rows: Ints, weights: list[float]) -> Predictions:
        """For some rows of the engine's table. Without a default label, what the rules leave open
        goes to the labels by their frequencies."""
        open_ended = self.default is None and not self.rules.parts
        rates = {label: float(count) for label, count in self.counts.most_common() if open_ended}
        model = RuleModel(self.rules, weights, Parameters(fallback_rates=rates))
        raw = model.predict(Grounding.around(self.rules, self.engine, log_p, rows))
        return Target.of(self.rules).decode(raw, 0.5)

    @torch.no_grad()
    def findings(self, logits: Logits, labels: Iterable[object]) -> list[Finding]:
        """The verdict on each weighted rule, from a trained network's logits for all examples."""
        log_p = self.log_probabilities(logits, len(texts := self._read(labels)))
        examples = Examples(np.full(log_p.shape[:2], np.nan), np.zeros(log_p.shape[:2], int), texts)
        start = self.weights.clamp(0, 1).cpu().numpy()
        return audit(self.rules, examples, examples.folds(), log_p, start=start).report.findings

    def per_example(self, log_p: Tensor, targets: Targets) -> Tensor:
        self.equation_3()
        safe = self.objective == "safe"
        loss, usable = self.equation_6(
            log_p, self.weights.detach() if safe else self.weights, targets
        )
        if safe:
            loss = loss + self.equation_4(log_p.detach(), self.weights, targets)
        return self.where_labelled(torch.where(usable, loss, 0), log_p, targets)

    def where_labelled(self, losses: Tensor, log_p: Tensor, targets: Targets) -> Tensor:
        """These losses, but an example without a label is only asked to break no constraint."""
        if targets.labelled is None:
            return losses
        allowed = self.engine.allowed(log_p, self.weights.detach(), targets.keys)
        return torch.where(targets.labelled, losses, -allowed * (allowed > logspace.FLOOR))

    def surprisal(self, log_p: Tensor, weights: Tensor, targets: Targets) -> Tensor:
        """[example]: how badly some readings and weights explain it, for judging them."""
        return self.where_labelled(self.equation_4(log_p, weights, targets), log_p, targets)

    def equation_3(self) -> None:
        """Clamp the weights to [0, 1] after an optimiser's step."""
        self.weights.data.clamp_(0, 1)

    def equation_4(self, log_p: Tensor, weights: Tensor, targets: Targets) -> Tensor:
        """Minus the log of sum_z P(z | x) P(y | z), over all explanations."""
        sums = self.engine.likelihood(log_p, weights, targets.keys, self.slack)
        return -sums.mixed(targets.fallback)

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
        mass = sums.mixed(targets.fallback)
        with torch.no_grad():
            explained = self.strictly(sums, targets) > self.explanation_floor
        lost = ~explained[3]
        self.unexplained = (lost if targets.labelled is None else lost & targets.labelled).sum()
        numerator, normaliser = torch.where(explained[0], mass[0::2], mass[1::2])
        return normaliser - numerator, normaliser > logspace.FLOOR

    @torch.no_grad()
    def prepared(self, targets: Targets, steps: int) -> list[Marginals]:
        """For `abduced`: one for each of `steps` equal batches, under the present weights."""
        self.equation_3()
        shares = torch.stack([targets.default, targets.fallback])
        keys = torch.unflatten(targets.keys, 0, (steps, -1))
        shares = shares.view(2, steps, -1).transpose(0, 1)
        return self.engine.prepared(self.weights.detach(), keys, self.slack, shares)

    def abduced(self, log_p: Tensor, marginals: Marginals) -> Tensor:
        """[example, symbol, value]: each symbol's posterior among the explanations of Eq. 6.

        Cross-entropy against it gives a network the gradient of Eq. 6, for far less work.
        `log_p` must be finite.
        """
        log_p = log_p.detach()
        pruned = log_p.masked_fill(self.equation_5(log_p), logspace.LOG_ZERO)
        strict, both = marginals(torch.stack([pruned, log_p]))
        explained = strict.view(-1, 1, 1) > math.exp(self.explanation_floor)
        chosen = torch.where(explained, both[0], both[1])
        return chosen / chosen.sum(-1, keepdim=True).clamp(min=logspace.TINY)

    @property
    def explanation_floor(self) -> float:
        return explanation_floor(self.slack)

    @torch.no_grad()
    def desaturate(self, log_p: Tensor, targets: Targets) -> None:
        """Halve the weights of alternative rules while so many fire together that no one of them
        makes a difference, since none would then get a gradient."""

        def log_none(share: float) -> Tensor:
            return self.engine.abduction(log_p, share * self.weights, targets.keys, 0).nothing

        while is_flat(self.rules) and (log_none(0.5) - log_none(0)).mean() < math.log(0.01):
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

    def log_probabilities(self, logits: Logits, labels: int | None = None) -> Tensor:
        """[example, symbol, value] in float64, for so many labels."""
        sizes = list(self.engine.sizes)
        if not isinstance(logits, Tensor):
            if (found := [part.shape[-1] for part in logits]) != sizes:
                raise AblError(f"the symbols have {sizes} values, but the logits have {found}")
            padded = [nn.functional.pad(own, (0, max(sizes) - own.shape[-1])) for own in logits]
            logits = torch.stack(padded, 1)
        if logits.shape[1:] != self.anything.shape:
            raise AblError(
                f"the logits must be [example, {len(sizes)} symbols, {max(sizes)} values], "
                f"not {list(logits.shape)}"
            )
        if labels not in (None, len(logits)):
            raise AblError(f"there are {len(logits)} examples but {labels} labels")
        return (logits.double() + self.anything).log_softmax(-1)

    def strictly(self, sums: Sums, targets: Targets) -> Tensor:
        """The mass of the explanations proper, with no allowance for wrong labels."""
        if self.default is None or self.objective == "paper":
            return sums.derived
        return sums.mixed(targets.default)
