"""Each rule's record on the examples, as the network reads them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from abl.data.examples import Examples
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.export import Verdict
from abl.kb.matrices import nothing_allowed
from abl.kb.rules import Rules
from abl.kb.values import spelled
from abl.loss import AbductionLoss
from abl.rules.refit import Watch, refit
from abl.rules.verdicts import MIN_SUPPORT, THRESHOLD, Record, weigh
from abl.runs.folder import CounterExample, Finding

COUNTER_EXAMPLES = 3
SURE = 0.95
UNLIKELY = 0.05
"""An example is unexplained if the kept rules give its label less probability than this."""
LEAST_SURENESS = 0.25
"""A network that is less sure of its readings is no witness: only a rule that holds under no
reading at all is then determined."""


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    leak: float
    unexplained: list[int] = field(default_factory=list)
    """The rows that no kept rule explains."""
    impossible: list[int] = field(default_factory=list)
    """Those among them that the trusted rules do not allow at all."""


class Auditor:
    """`log_p` holds all of `examples`, of which the labelled ones in `chosen` are heard."""

    def __init__(
        self, rules: Rules, loss: AbductionLoss, examples: Examples, log_p: Tensor, chosen: Ints
    ) -> None:
        self.rules, self.loss, self.examples, self.log_p = rules, loss, examples, log_p
        self.perceived = examples.perceived
        self.chunks = loss.engine.chunks(chosen)
        self.order = np.concatenate(self.chunks)
        self.labels = [[examples.targets[index] or "" for index in c.tolist()] for c in self.chunks]
        self.batches = [
            (log_p[chunk], loss.encode(labels, chunk))
            for chunk, labels in zip(self.chunks, self.labels, strict=True)
        ]

    def audit(self, watch: Watch) -> Audit:
        """Under the paper's objective, the weights stay as training left them."""
        loss, count = self.loss, len(self.rules.weighted)
        if not (self._allowed > loss.floor).any():
            raise nothing_allowed(self.rules, "for every example")
        loss.equation_3()
        if loss.objective == "safe":
            fitted, leak = refit(loss, self.batches, self.rules.starting_weights, watch)
            loss.weights.data.copy_(fitted)
            loss.leak.fill_(leak)
        weights = loss.weights.detach().cpu().numpy().copy()
        flat = loss.flat
        fired, held = self._effects(np.zeros(count, bool))
        if not flat:  # A rule may show only by itself, like an exception, or only with others.
            fired, held = _busier((fired, held), self._effects(weights >= THRESHOLD))
        overall = Record(fired.sum(0), held.sum(0))
        determined, covered = overall.fired >= MIN_SUPPORT, np.zeros(count, bool)
        if flat and loss.objective == "safe":
            luck = held.T @ self._luck() / overall.held.clip(min=1e-9)
            weights, determined, covered = weigh(weights, overall, luck, self._record)
        if _sureness(self.log_p) < LEAST_SURENESS:
            determined &= (overall.held == 0) & (loss.engine.approximation is None)
        kept = determined & (weights >= THRESHOLD)
        # Among alternatives, a covered rule could matter only where no example has tried it.
        sway = weights * (kept & ~covered if flat else determined)
        findings = self._findings(weights, sway, determined, overall, (fired - held).tocsc())
        return Audit(findings, loss.leak.item())

    def with_strays(self, audit: Audit) -> Audit:
        """`audit`, with the rows that its kept rules leave unexplained."""
        kept = np.array([finding.verdict == "keep" for finding in audit.findings], bool)
        rows, impossible = self.examples.rows[self.order], self._allowed <= self.loss.floor
        unexplained = impossible | (self._explained(kept) < UNLIKELY)
        return replace(
            audit,
            unexplained=sorted(rows[unexplained].tolist()),
            impossible=sorted(rows[impossible].tolist()),
        )

    def _findings(
        self, weights: Floats, sway: Floats, determined: Bools, overall: Record, failures: csr_array
    ) -> list[Finding]:
        lows, highs, findings = overall.bound(0.025), overall.bound(0.975), []
        for n, clause in enumerate(self.rules.weighted):
            verdict: Verdict = "keep" if weights[n] >= THRESHOLD else "drop"
            own = slice(failures.indptr[n], failures.indptr[n + 1])
            sure, examples = failures.data[own], failures.indices[own]
            worst = np.argsort(-sure, kind="stable")[:COUNTER_EXAMPLES]
            fired, held = float(overall.fired[n]), float(overall.held[n])
            findings.append(
                Finding(
                    line=clause.line,
                    clause=clause.text,
                    weight=float(weights[n]),
                    verdict=verdict if determined[n] else "undetermined",
                    sway=float(sway[n]),
                    support=round(fired, 2),
                    held=round(held, 2),
                    interval=(
                        float(lows[n]) if held >= 0.005 else 0.0,
                        float(highs[n]) if fired - held >= 0.005 else 1.0,
                    ),
                    counter_examples=[
                        self._counter_example(self.order[examples[i]], sure[i])
                        for i in worst
                        if sure[i] >= 0.5
                    ],
                )
            )
        return findings

    def _counter_example(self, index: int, probability: float) -> CounterExample:
        values = self.examples.values[index].copy()
        if self.perceived:
            values[self.perceived] = self.log_p[index].argmax(-1).cpu().numpy()
        return CounterExample(
            row=int(self.examples.rows[index]),
            target=self.examples.targets[index] or "",
            symbols=spelled(self.rules, values.tolist()),
            probability=round(float(probability), 4),
        )

    @torch.no_grad()
    def _effects(self, on: Bools) -> tuple[csr_array, csr_array]:
        parts = [
            self.loss.engine.effects(log_p, on, chunk, labels)
            for (log_p, _), chunk, labels in zip(
                self.batches, self.chunks, self.labels, strict=True
            )
        ]
        fired, held = (vstack(effect, "csr") for effect in zip(*parts, strict=True))
        empty = np.isnan(self.examples.values) & (self.examples.slots < 0)
        gaps = empty.sum(1, keepdims=True)[self.order] > 0
        if not (self.loss.flat and gaps.any()):
            return fired, held
        # A row with an empty cell is a witness only if that cell could not change its testimony.
        settled = (held > SURE) + ((fired - held) > SURE)
        return fired * ~gaps + fired * settled * gaps, held * ~gaps + held * settled * gaps

    def _record(self, on: Bools) -> Record:
        return Record(*(effect.sum(0) for effect in self._effects(on)))

    def _luck(self) -> Floats:
        """The chance of each example's label where no rule fires, or 0 for the default label."""
        loss = self.loss
        return _joined([loss.fallback(loss.leak, t) * (1 - t.default) for _, t in self.batches])

    @cached_property
    def _allowed(self) -> Floats:
        """By the trusted rules alone."""
        engine, off = self.loss.engine, torch.zeros_like(self.loss.weights)
        return _joined([engine.allowed(log_p, off, t.keys) for log_p, t in self.batches])

    def _explained(self, on: Bools) -> Floats:
        loss, switches = self.loss, self.log_p.new_tensor(on)
        masses = [
            loss.strictly(loss.engine.abduction(log_p, switches, targets.keys, 0), targets)
            for log_p, targets in self.batches
        ]
        explained: Floats = np.exp(_joined(masses) - self._allowed)
        return explained


def _busier(
    one: tuple[csr_array, csr_array], other: tuple[csr_array, csr_array]
) -> tuple[csr_array, csr_array]:
    """For each rule, the effects of whichever setting it fires in more."""
    first = one[0].sum(0) >= other[0].sum(0)
    fired, held = (csr_array(a * first + b * ~first) for a, b in zip(one, other, strict=True))
    return fired, held


def _sureness(log_p: Tensor) -> float:
    """From 0, if every value is as likely as any other, to 1."""
    if not log_p.numel():
        return 1.0
    chance = 1 / (log_p > -torch.inf).sum(-1).clamp(min=2)
    return float(((log_p.amax(-1).exp() - chance) / (1 - chance)).mean())


def _joined(parts: list[Tensor]) -> Floats:
    return torch.cat(parts).detach().cpu().numpy()
