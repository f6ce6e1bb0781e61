"""Wrong rules that hold most of the time because they fire where a missing rule would."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from abl.guard.choice import clearly_above
from abl.predictions import Predictions
from abl.rules.evidence import Audit

FAULTLESS = 0.95
"""A rule that holds this often is above suspicion."""


def without_stand_ins(
    audit: Audit,
    by_rules: Callable[[Audit], Predictions],
    by_data: Predictions,
    labels: Sequence[str | None],
) -> Audit:
    """A rule that fails by chance fails where nobody could foresee it. If the data alone clearly
    beats the rules, and either beats the imperfect ones where they decide or is never surprised
    there, these are undetermined."""
    findings = [
        replace(finding, verdict="undetermined", sway=0.0)
        if finding.verdict == "keep" and finding.held < FAULTLESS * finding.support
        else finding
        for finding in audit.findings
    ]
    if findings == audit.findings:
        return audit
    doubted = replace(audit, findings=findings)
    predicted, theirs = by_rules(audit), by_data.right(labels)
    ours, decided = predicted.right(labels), ~predicted.right(by_rules(doubted).labels)
    sureness = by_data.probability(labels)[decided]
    foreseen = clearly_above(theirs[decided], ours[decided], errors=1)
    foreseen |= clearly_above(sureness, np.full_like(sureness, FAULTLESS))
    return doubted if foreseen and clearly_above(theirs, ours) else audit
