"""What a reviewer wants to know: the examples that an edit changes, and what blocks a rule."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import and_

import numpy as np
from torch import Tensor

from abl.data.examples import Examples
from abl.kb.conditions import conditions_of
from abl.kb.edits import Change, Edit, Tally
from abl.kb.findings import Blocker, Finding
from abl.kb.rules import Rules
from abl.kb.terms import source_of
from abl.repair.logic import Logic, facts_of
from abl.repair.score import Labels, Score

SHOWN_ROWS = 5
MOST_DIAGNOSED = 200


def tallied(
    name: str,
    edits: Sequence[Edit],
    rules: Rules,
    findings: Sequence[Finding],
    examples: Examples,
    log_p: Tensor | None,
) -> list[Edit]:
    """With a tally under this name. Each edit is set against the user's clause, or against none,
    in the plain export of the repaired `rules`."""
    olds = [Change(rules.weighted[edit.rule], edit.old) for edit in edits if edit.old]
    facts = partial(facts_of, examples=examples, log_p=log_p)
    if not (edits and len(examples.labelled) and (found := Logic.of(rules, olds, [], facts))):
        return list(edits)
    logic, places = found
    own = np.delete(np.arange(len(findings) + len(olds)), places).tolist()
    staying = {n for n, f in zip(own, findings, strict=True) if f.ruling.stays(plain=True)}
    labels, undone = Labels.of(rules, examples, examples.labelled, logic.labels), iter(places)

    def derived(on: set[int]) -> list[int]:
        holds = logic.evaluator(lambda rule: logic.every * (rule in on))
        return [holds(label) for label in range(len(logic.labels))]

    def tally(edit: Edit) -> Tally:
        before = staying - {own[edit.rule]} | ({next(undone)} if edit.old else set())
        change = Score(labels, derived(before), derived(staying | {own[edit.rule]})).change
        mended, broken = (examples.rows[sign * change > 0].tolist() for sign in (1, -1))
        return Tally(len(mended), len(broken), mended[:SHOWN_ROWS], broken[:SHOWN_ROWS])

    return [replace(edit, tallies=edit.tallies | {name: tally(edit)}) for edit in edits]


def diagnosed(
    rules: Rules, findings: Sequence[Finding], examples: Examples, log_p: Tensor | None
) -> list[Finding]:
    """A rule whose body never holds gets the condition without which it would hold most often, or
    else its rarest."""
    silent = [n for n, finding in enumerate(findings) if finding.reason == "unseen"]
    sources = {n: source_of(rules, rules.weighted[n]) for n in silent[:MOST_DIAGNOSED]}
    bodies = {n: conditions_of(rules, source) or () for n, source in sources.items() if source}
    goals = [condition.text for body in bodies.values() for condition in body]
    facts = partial(facts_of, examples=examples, log_p=log_p)
    if not goals or not (found := Logic.of(rules, [], goals, facts)):
        return list(findings)
    logic, result = found[0], list(findings)
    holds = logic.evaluator(lambda rule: logic.every * (findings[rule].verdict != "drop"))
    for n, body in bodies.items():
        rows = [holds(logic.atom[condition.text]) for condition in body]
        if not reduce(and_, rows, logic.every):
            others = (reduce(and_, rows[:i] + rows[i + 1 :], logic.every) for i in range(len(rows)))
            each = zip(body, rows, others, strict=True)
            blockers = (Blocker(c.text, own.bit_count(), rest.bit_count()) for c, own, rest in each)
            blocker = max(blockers, key=lambda b: (not b.holds, b.without, -b.holds))
            result[n] = replace(findings[n], blocked_by=blocker)
    return result
