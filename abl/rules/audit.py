"""All that is learned of a rule file once the symbols are read: ground, weigh, judge and report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from abl.data.examples import Examples
from abl.data.texts import with_phrases
from abl.kb.arrays import Floats, Ints
from abl.kb.rules import Rules
from abl.progress import Progress, silent
from abl.rules import gaps
from abl.rules.findings import Report
from abl.rules.grounding import Grounding
from abl.rules.model import RuleModel
from abl.rules.paths import ground
from abl.rules.plain import PlainProgram
from abl.rules.spelling import refuse_other_spellings
from abl.rules.weighing import Weighing, weigh
from abl.targets import Coded, Target


@dataclass(frozen=True)
class Audit:
    model: RuleModel
    report: Report
    votes: dict[int, int]
    """Of the plain export's target clauses, by their numbers."""
    sweeps: list[dict[str, Any]]
    """The weights and the loss as they were fitted, for history.json."""
    approximation: str | None
    coded: Coded
    weighing: Weighing | None
    grounding: Grounding | None

    def portable(self) -> "Audit":
        """Without what lives on a device, so that it can go to another process."""
        return replace(self, grounding=None)


def audit(
    rules: Rules,
    examples: Examples,
    splits: Sequence[tuple[Ints, Ints]],
    log_p: Tensor | None = None,
    *,
    taught: Tensor | None = None,
    revised: Sequence[Rules] = (),
    start: Floats | None = None,
    judge_folds: bool = False,
    progress: Progress = silent,
) -> Audit:
    """`log_p` holds the readings of the perceived symbols. The rules are weighed by those in
    `taught`, if it is given, and tested on held-out examples by the others. See `weigh`."""
    perceived = examples.perceived
    priors = gaps.gap_priors(rules, examples, perceived, {})
    constrained = rules.defining("inconsistent/0")
    frequencies = gaps.column_priors(rules, examples, perceived) if constrained else None
    if log_p is None:
        progress("Grounding the rules", 0, 1, "")
    grounding = ground(rules, examples, perceived, log_p, priors, frequencies, progress)
    progress("Grounding the rules", 1, 1, "")
    refuse_other_spellings(rules, grounding, examples.targets)
    coded = Target.of(rules).code(examples.targets, grounding.members)
    if not len(examples.labelled):
        model, report = RuleModel.as_written(rules), Report.unheard(rules)
        return Audit(model, report, {}, [], grounding.approximation, coded, None, grounding)

    sweeps: list[dict[str, Any]] = []

    def watch(weights: Floats, loss: float) -> None:
        sweeps.append({"step": len(sweeps) + 1, "loss": loss, "weights": weights.round(4).tolist()})

    def regrounded(own: Rules) -> Grounding:
        if own.digest == rules.digest:
            return reading
        restated = with_phrases(examples, own)
        return ground(own, restated, (), None, gaps.gap_priors(own, restated, (), {}))

    reading = grounding
    grounding = grounding if taught is None else grounding.reading(taught)
    weighing = weigh(
        grounding,
        coded,
        splits,
        reading,
        revised=[regrounded(own) for own in revised],
        start=start,
        judge_folds=judge_folds,
        watch=watch,
        progress=progress,
    )
    plain = PlainProgram.best(grounding, coded, weighing)
    return Audit(
        model=RuleModel.fitted(grounding, coded, weighing.estimate),
        report=Report.of(grounding, coded, weighing, plain),
        votes=plain.votes,
        sweeps=sweeps,
        approximation=grounding.approximation,
        coded=coded,
        weighing=weighing,
        grounding=grounding,
    )
