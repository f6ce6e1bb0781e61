"""From a rule file and some examples to the repaired file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from abl.data.examples import Examples
from abl.kb.arrays import Ints
from abl.kb.edits import Edit, changed
from abl.kb.errors import RuleError
from abl.kb.rules import Rules
from abl.kb.terms import spellings
from abl.progress import Progress
from abl.repair.library import Library
from abl.repair.logic import facts_of
from abl.repair.score import Labels, Score, commonest
from abl.repair.search import BUDGET, Search
from abl.repair.workshop import Workshop, one_edit_away
from abl.repair.writing import changes_of

TITLE = "Repairing the rules"
MOST_HEADS = 100
"""New clauses are sought for so many of the commonest labels."""
ROUNDS = 3
FEW_NEIGHBOURS = 50
"""So many more rules hardly slow a network down."""
EXPLAINED = 0.25
"""Readings that leave less than this share of the labels' code length are good enough to go on."""


@dataclass(frozen=True)
class Repair:
    original: Rules
    rules: Rules
    edits: list[Edit] = field(default_factory=list)
    finished: bool = True
    """False if the search ran out of budget."""
    unexplained: float = 1.0
    """The code length of the labels and the edits, as a share of that without any rules."""


class Repairer:
    """Prolog's work is done once, for all the examples as `log_p` reads them. A repair then hears
    the labels of just some."""

    def __init__(self, rules: Rules, examples: Examples, log_p: Tensor | None = None) -> None:
        self.rules, self.examples, self.facts = rules, examples, facts_of(rules, examples, log_p)
        heads = [label for label in commonest(examples)[:MOST_HEADS] if label != rules.default]
        shop = Workshop.of(rules, lambda copy: facts_of(copy, examples, log_p), heads)
        if shop is None:
            raise RuleError(
                f"{rules.path}: these rules cannot be repaired, since a doubtful goal is "
                "recursive, counted or collected, or there are over 200 labels or 20,000 goals"
            )
        self.shop, self.spellings = shop, spellings(rules)
        self.texts = examples.documents if examples.documents and _takes_phrases(rules) else ()

    def repair(self, heard: Ints, progress: Progress, note: str = "") -> Repair:
        rules, shop = self.rules, self.shop
        heard = heard[np.unique(self.examples.copies[heard], return_index=True)[1]]
        labels = Labels.of(rules, self.examples, heard, shop.logic.labels)
        library = Library(rules, self.spellings, self.facts, self.texts, heard)
        search = Search(shop, library, labels)
        bodies = search.run(lambda spent: progress(TITLE, min(spent, BUDGET - 1), BUDGET, note))
        changes = list(changes_of(shop.slots, bodies, library))
        repaired, positions = changed(rules, changes) if changes else (rules, [])
        edits = []
        for rule, (beside, _, replaces, remark) in sorted(zip(positions, changes, strict=True)):
            line, old = (beside.line, beside.text) if beside and replaces else (None, None)
            edits.append(Edit(rule, line, old, repaired.weighted[rule].text, remark))
        nothing = [0] * len(labels.derivable)
        share = search.length() / max(1, Score(labels, nothing, nothing).length(heard[:0]))
        return Repair(rules, repaired, edits, search.spent < BUDGET, share)


def repair_table(
    rules: Rules, examples: Examples, taught: Sequence[Ints], progress: Progress
) -> tuple[Repair, list[Rules]]:
    """The repair, and the rules of each fold, repaired on just the examples that it is `taught`.
    Where there is one fold, its own repair serves for both."""
    progress(TITLE, 0, BUDGET, "")
    repairer = Repairer(rules, examples)
    heard = [*taught, *[examples.labelled] * (len(taught) != 1)]
    notes = [f"search {n + 1} of {len(heard)}" for n in range(len(heard))]
    *folds, whole = (repairer.repair(h, progress, n) for h, n in zip(heard, notes, strict=True))
    progress(TITLE, BUDGET, BUDGET, "")
    return whole, [fold.rules for fold in folds]


def repair_with_network(
    rules: Rules,
    examples: Examples,
    taught: Ints,
    read: Callable[[Rules], Tensor],
    progress: Progress,
) -> Repair:
    """Repair against a network's readings, train it again, and so on while that helps. `read`
    trains one with some rules. It starts with the user's, or with those and all that are one edit
    away, and tries the other way if that gives it too little signal."""

    def against(teachers: Rules) -> Repair:
        found = Repairer(rules, examples, read(teachers)).repair(taught, progress)
        progress(TITLE, BUDGET, BUDGET, "")
        return found

    near = one_edit_away(rules)
    teachers = [rules, *([changed(rules, near)[0]] if near else [])]
    best = against(teachers.pop(-1 if len(near) <= FEW_NEIGHBOURS else 0))
    if best.unexplained > EXPLAINED and teachers:
        best = min(best, against(teachers[0]), key=lambda each: each.unexplained)
    for _ in range(ROUNDS - 1 if best.edits else 0):
        again = against(best.rules)
        if again.unexplained > best.unexplained or again.rules.digest == best.rules.digest:
            break
        best = again
    return best


def _takes_phrases(rules: Rules) -> bool:
    """Whether a new phrase declares itself, as it does unless the file declares its own."""
    probe = rules.edited(f"{rules.text}\nabl_probe :- mentions(abl_probe).\n")
    return len(probe.symbols) > len(rules.symbols)
