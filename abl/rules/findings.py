"""What the user is told of the rules: a finding for each, their conflicts, and what they miss."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from abl.inference.firings import units_of
from abl.kb.arrays import Floats
from abl.kb.export import VERDICTS, rounded
from abl.kb.findings import Conflict, CounterExample, Finding
from abl.kb.matrices import nothing_allowed
from abl.kb.rules import Rules
from abl.kb.values import spelled
from abl.logspace import FLOOR
from abl.rules.grounding import Grounding
from abl.rules.plain import PlainProgram
from abl.rules.records import rate_bound
from abl.rules.weighing import Weighing
from abl.targets import Coded

COUNTER_EXAMPLES, CONFLICTS = 3, 20
UNLIKELY = 0.05
"""An example is unexplained if the surviving rules are less likely than this to give its label."""


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    conflicts: list[Conflict] = field(default_factory=list)
    unexplained: list[int] = field(default_factory=list)
    """The rows that no surviving rule explains."""
    impossible: list[int] = field(default_factory=list)
    """Those among them that the trusted rules do not allow at all."""

    @classmethod
    def of(
        cls, grounding: Grounding, coded: Coded, weighing: Weighing, plain: PlainProgram
    ) -> "Report":
        findings = _findings(grounding, weighing, plain)
        kept = np.array([finding.verdict == "keep" for finding in findings], float)
        rows = grounding.examples.rows[grounding.examples.labelled]
        weights = np.array([f.sway * (f.verdict == "keep" or f.sway >= 0.5) for f in findings])
        explained, allowed = _explained(grounding, coded, weights)
        if grounding.soft:
            allowed = _explained(grounding, coded, 0 * kept)[1]
        if (impossible := allowed < np.exp(FLOOR)).all():
            raise nothing_allowed(grounding.rules, "for every example")
        return cls(
            findings,
            _conflicts(grounding.rules, weighing, kept),
            sorted(rows[impossible | (explained < UNLIKELY)].tolist()),
            sorted(rows[impossible].tolist()),
        )

    def to_json(self) -> dict[str, Any]:
        """As result.json has it."""
        fields = asdict(self)
        return {"rules": fields.pop("findings"), **fields}

    @classmethod
    def unheard(cls, rules: Rules) -> "Report":
        """Without labels, there is no evidence on any rule."""
        return cls(
            [
                Finding(
                    c.line,
                    c.text,
                    w,
                    "undetermined",
                    0,
                    0,
                    (0, 1),
                    sway=w,
                    reason="unseen",
                    plain=w >= 0.5,
                )
                for c, w in zip(rules.weighted, rules.starting_weights, strict=True)
            ]
        )


def _findings(grounding: Grounding, weighing: Weighing, plain: PlainProgram) -> list[Finding]:
    records = weighing.records
    fired, held = records.totals(grounding.examples.labelled)
    lows, highs = (rate_bound(fired, held, quantile) for quantile in (0.025, 0.975))
    findings = []
    for n, clause in enumerate(grounding.rules.weighted):
        judgement, own = weighing.judgements[n], slice(*records.fired.indptr[n : n + 2])
        failed = records.fired.data[own] - records.held.data[own]
        worst = np.argsort(-failed.round(6), stable=True)[:COUNTER_EXAMPLES]
        verdict, weight = VERDICTS[judgement.reason], rounded(judgement.weight)
        findings.append(
            Finding(
                line=clause.line,
                clause=clause.text,
                weight=weight,
                verdict=verdict,
                reason=judgement.reason,
                sway=weight * (verdict != "drop"),
                support=round(float(fired[n]), 2),
                held=round(float(held[n]), 2),
                interval=(
                    float(lows[n]) if held[n] >= 0.005 else 0.0,
                    float(highs[n]) if fired[n] - held[n] >= 0.005 else 1.0,
                ),
                base_rate=records.base_rates[n],
                evidence=judgement.evidence,
                implied_by=judgement.implied_by,
                plain=plain.on[n],
                counter_examples=[
                    _counter_example(grounding, records.fired.indices[own][i], failed[i])
                    for i in worst
                    if failed[i] >= 0.5
                ],
            )
        )
    return findings


def _counter_example(grounding: Grounding, index: int, probability: float) -> CounterExample:
    examples = grounding.examples
    values = examples.values[index].copy()
    if grounding.perceived:
        values[list(grounding.perceived)] = grounding.log_p[index].argmax(-1).cpu().numpy()
    return CounterExample(
        row=int(examples.rows[index]),
        target=examples.targets[index] or "",
        symbols=spelled(grounding.rules, values.tolist()),
        probability=round(float(probability), 4),
    )


def _conflicts(rules: Rules, weighing: Weighing, kept: Floats) -> list[Conflict]:
    """Between kept target clauses, the commonest first. The members of a set are no rivals."""
    rivals = np.flatnonzero(
        kept * [c.predicate == "target/1" and not rules.parts for c in rules.weighted]
    )
    fired, held = (
        each[:, rivals] > 0.5 for each in (weighing.records.fired, weighing.records.held)
    )
    wins = csr_array((held * 1).T @ (fired * 1 - held))
    either = (wins + wins.T).tocoo()
    pairs = sorted(
        (-n, a, b) for n, a, b in zip(either.data, *either.coords, strict=True) if a < b and n
    )
    lines = [rules.weighted[rule].line for rule in rivals]
    return [
        Conflict((lines[a], lines[b]), (int(wins[a, b]), int(wins[b, a])))
        for _, a, b in pairs[:CONFLICTS]
    ]


def _explained(grounding: Grounding, coded: Coded, weights: Floats) -> tuple[Floats, Floats]:
    """[labelled example] each: the chance that these rules, or else the default, give the least
    likely part of its label. And the chance that they allow the example."""
    labelled = grounding.examples.labelled
    explained, allowed = [], []
    for chunk in grounding.chunks(labelled):
        place, completions = grounding.completions.of(chunk)
        found = grounding.derive(
            weights, "alternatives", completions, dict(coded.values), coded.members
        )
        codes, parts = coded.codes[chunk[place]].ravel(), coded.codes.shape[1]
        own = np.where(codes < 0, 1, found.of_label(codes) + found.none * (codes == coded.default))
        shares = grounding.completions.probability[completions] * np.exp(found.log_allowed)
        allowed.append(np.bincount(place, shares))
        own = np.bincount(units_of(place, parts), own * np.repeat(shares, parts))
        explained.append(own.reshape(len(chunk), -1).min(1, initial=np.inf) / allowed[-1])
    return np.concatenate(explained), np.concatenate(allowed)
