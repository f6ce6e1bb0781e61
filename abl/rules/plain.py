"""The hard program that the rules make, as `abl refine-kb --plain` writes it, and its score.

In bare Prolog every rule is certain, and a symbol whose cell is empty has no fact, so reading it
fails. `best_target/1` settles conflicts by a vote: see `kb/facts.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from abl.data.examples import Examples
from abl.inference.firings import units_of
from abl.kb.arrays import Bools, Floats, Ints, Prior, distinct_rows, ragged, totals
from abl.kb.export import VERDICTS
from abl.kb.facts import can_vote, default_label
from abl.kb.grounding import NO_FACT, Worlds, answers
from abl.kb.matrices import is_flat
from abl.kb.parameters import Parameters
from abl.kb.rules import Rules
from abl.kb.theory import Theory, theory_of
from abl.predictions import Predictions
from abl.rules.grounding import Grounding
from abl.rules.paths import ground
from abl.rules.weighing import Weighing
from abl.targets import Coded, Target

VOTERS = 3000
"""The most examples by which the clauses' votes are set, or one clause is judged harmful."""
PASSES = 4


@dataclass(frozen=True)
class PlainProgram:
    rules: Rules
    on: Sequence[bool]
    """[weighted rule]: whether it is in the program."""
    votes: dict[int, int]
    """By the number of each target clause."""

    @classmethod
    def best(cls, grounding: Grounding, coded: Coded, weighing: Weighing) -> "PlainProgram":
        """The kept rules and those undetermined ones that are likelier on than off, less any
        without which more training labels come out right."""
        rules, examples = grounding.rules, grounding.examples
        on = _without_harm(grounding, coded, weighing)
        if rules.parts or not can_vote(rules):
            return cls(rules, on.tolist(), {})
        chosen = np.random.default_rng(0).permutation(examples.labelled)[:VOTERS]
        labels, votes = dict(coded.values), {}
        facts = asserted(examples.take(chosen), grounding.perceived, grounding.log_p[chosen])
        for number, example, label in cls(rules, on.tolist(), {})._derive(facts, labels):
            held = (coded.codes[chosen[example], 0] == label).sum()
            votes[number] = max(1, round(-100 * np.log1p(-_rate(held, len(set(example)))).item()))
        return cls(rules, on.tolist(), votes)

    def accuracy(self, grounding: Grounding, parameters: Parameters) -> float | None:
        """On the likeliest readings. None if the export derives no label, or is a format 1 run's,
        which has no best_target/1."""
        if self.rules.implicit or not parameters.declarable:
            return None
        examples = grounding.examples
        facts = asserted(examples, grounding.perceived, grounding.log_p)
        if self.rules.parts:
            return float(self._right_in_parts(examples, facts).mean())
        labels = {default_label(self.rules, parameters): 0}
        found = [(np.zeros(0, int),) * 3] + [
            (np.full(len(example), self.votes.get(number, 1)), example, label)
            for number, example, label in self._derive(facts, labels)
        ]
        vote, example, label = map(np.concatenate, zip(*found, strict=True))
        names = sorted(labels)
        by_name = np.argsort([labels[name] for name in names])
        tally = csr_array((vote, (example, by_name[label])), (len(facts), len(labels)))
        voted = np.array(Predictions(names, tally).labels, object)
        best = np.where(np.diff(tally.indptr), voted, next(iter(labels)))
        return float(np.mean(best == np.array(examples.targets, object)))

    def _derive(self, facts: Floats, labels: dict[str, int]) -> list[tuple[int, Ints, Ints]]:
        """For each target clause, or for the whole predicate as number 0: the examples and labels
        that it derives where `inconsistent` fails. New labels are added to `labels`."""
        rules, flat = self.rules, is_flat(self.rules) and can_vote(self.rules)
        rows, row = distinct_rows(facts)
        if not flat and can_vote(rules) and (theory := theory_of(rules, rows, ["inconsistent"])):
            return self._derive_in_layers(theory, row, labels)
        switches = np.tile(np.array(self.on, float), (len(rows), 0 if flat else 1))
        worlds = Worlds.of(rules, np.hstack([rows, switches.reshape(len(rows), -1)]))
        outcome, leaves = answers(rules, "inconsistent", worlds)
        allowed = np.array([not leaf.labels for leaf in leaves])[outcome]
        worlds, examples = worlds.take(np.flatnonzero(allowed)), np.flatnonzero(allowed[row])
        world = (np.cumsum(allowed) - 1)[row[examples]]

        off = {clause.number for clause, on in zip(rules.weighted, self.on, strict=True) if not on}
        found: list[tuple[int, Ints, Ints]] = []
        for clause in (
            [c for c in rules.targets if c.number not in off] if can_vote(rules) else [None]
        ):
            outcome, leaves = answers(rules, clause or "target", worlds, at_once=not flat)
            derived = [
                labels.setdefault(text, len(labels)) for leaf in leaves for text in leaf.labels
            ]
            counts = np.array([len(leaf.labels) for leaf in leaves], int)
            which, place = ragged(counts[outcome[world]])
            label = np.array(derived, int)[
                (np.cumsum(counts) - counts)[outcome[world[which]]] + place
            ]
            found.append((clause.number if clause else 0, examples[which], label))
        return found

    def _derive_in_layers(
        self, theory: Theory, row: Ints, labels: dict[str, int]
    ) -> list[tuple[int, Ints, Ints]]:
        (fired, atoms), derived = theory.holds(self.on), dict[int, Bools]()
        codes = np.array([labels.setdefault(name, len(labels)) for name in theory.labels], int)
        for clause, own in zip(theory.clauses, fired, strict=True):
            if clause.target:
                blank = np.zeros((len(codes), theory.rows), bool)
                derived.setdefault(clause.target, blank)[clause.head] |= own
        allowed = ~atoms[theory.roots[0]]
        found = {number: np.nonzero((own & allowed).T[row]) for number, own in derived.items()}
        return [(number, example, codes[label]) for number, (example, label) in found.items()]

    def _right_in_parts(self, examples: Examples, facts: Floats) -> Bools:
        """Each part must have its value derived and no other, or else default to it."""
        given = Examples(facts, np.full(facts.shape, -1), examples.targets)
        gaps: list[Prior] = [(np.zeros(1), np.ones(1))] * facts.shape[1]
        grounding = ground(self.rules, given, [], None, gaps)
        coded = Target.of(self.rules).code(examples.targets, grounding.members)
        credit = _credit(grounding, coded, np.array(self.on, float), np.arange(len(examples)))
        return np.asarray(((credit > 0.99) | (coded.codes < 0)).all(1))


def asserted(examples: Examples, perceived: Sequence[int], log_p: Tensor | None) -> Floats:
    """[example, symbol]: the facts that a hard program gets, with the likeliest readings."""
    values, own = examples.values.astype(float), list(perceived)
    if own and log_p is not None:
        read = examples.slots[:, own] >= 0
        values[:, own] = np.where(read, log_p.argmax(-1).cpu(), values[:, own])
    values[np.isnan(values)] = NO_FACT
    return values


def _rate(held: Floats, fired: Floats | int) -> Floats:
    """Laplace's rule of succession."""
    return (held + 1) / (fired + 2)


def _without_harm(grounding: Grounding, coded: Coded, weighing: Weighing) -> Bools:
    rules, records, labelled = grounding.rules, weighing.records, grounding.examples.labelled
    fired, held = records.totals(labelled)
    verdicts = np.array([VERDICTS[judgement.reason] for judgement in weighing.judgements], str)
    on: Bools = (verdicts == "keep") | (
        (verdicts == "undetermined") & (weighing.estimate.weights >= 0.5)
    )
    # With its rate as its weight, a target clause has the same say in a noisy-OR as in the vote.
    voting = np.array([c.predicate == "target/1" for c in rules.weighted], bool) & can_vote(rules)
    strength = np.where(voting, _rate(held, fired), 1)

    def score(switches: Bools, examples: Ints) -> float:
        credit = _credit(grounding, coded, np.where(switches, strength, 0.0), examples)
        return float(grounding.examples.counts[examples] @ credit.sum(1))

    doubtful = np.flatnonzero(on & (fired - held >= 0.5))
    for _ in range(PASSES):
        before = on
        for rule in doubtful[np.argsort(_rate(held, fired)[doubtful], stable=True)].tolist():
            examples = records.fired[:, [rule]].nonzero()[0] if grounding.static else labelled
            examples = examples[:: len(examples) // VOTERS + 1]
            turned = on ^ (np.arange(len(on)) == rule)
            if len(examples) and score(turned, examples) > score(on, examples) + 0.5:
                on = turned
        if on is before:
            break
    return on


def _credit(grounding: Grounding, coded: Coded, weights: Floats, examples: Ints) -> Floats:
    """[example, part]: 1 if the rules' favourite value is right, and a share of that in a tie."""
    place, completions = grounding.completions.of(examples)
    derived, none, _ = grounding.derive(
        weights, "alternatives", completions, dict(coded.values), coded.members
    )
    parts, codes = coded.codes.shape[1], coded.codes[examples[place]].ravel()
    unit, _ = ragged(np.diff(derived.indptr))
    top = np.zeros(len(none))
    np.maximum.at(top, unit, derived.data)
    best = derived.data > top[unit] - 1e-9
    won = np.bincount(unit, best & (derived.indices == codes[unit]), len(none))
    credit = won / np.bincount(unit, best, len(none)).clip(min=1)
    # A rule that fires at all has a weight of some thousandths at least.
    credit = np.where(
        top > 1e-3 if not grounding.perceived else top > none / 9,
        credit,
        codes == (coded.default or 0),
    )
    prior = np.repeat(grounding.completions.probability[completions], parts)
    return totals(units_of(place, parts), prior * credit).reshape(len(examples), parts)
