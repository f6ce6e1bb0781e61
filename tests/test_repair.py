"""Repair, from the search to the file that the user gets."""

import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from synthetic import observed, pairs, swipl

import abl
from abl import AblError, Settings, fit, read_table
from abl.kb.conditions import conditions_of
from abl.kb.edits import with_body
from abl.kb.grounding import NO_FACT, Worlds, answers
from abl.kb.terms import source_of, spellings
from abl.repair import search
from abl.repair.library import Library
from abl.repair.logic import as_bools
from abl.repair.repairer import Repair, Repairer

REPAIR = Settings(repair=True, baseline=False)
HEADER = """\
symbol(age, number).
symbol(pay, number).
symbol(job, [clerk, 'Head chef', none]).
symbol(flag(I), [0, 1]) :- between(1, 5, I).
default_target(no).
"""


def table(truth, count=400, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    values = random.integers([100, 100, 3, 2, 2, 2, 2, 2], size=(count, 8))
    labels = truth(*values.T[:3], values.T[2:] == 1)
    if labels.dtype == bool:
        labels = np.where(labels ^ (random.random(count) < noise), "yes", "no")
    return observed(values, labels.tolist())


def repaired(load, clauses, examples):
    """Without the folds, which only the mixture needs."""
    repairer = Repairer(load(HEADER + clauses), examples)
    return repairer.repair(examples.labelled, lambda *_: None)


@pytest.mark.parametrize(
    ("body", "truth", "expected"),
    [
        ("flag(1, 1), flag(2, 1)", lambda a, p, j, f: f[1], "flag(1, 1)"),
        ("flag(1, 1)", lambda a, p, j, f: f[1] & (j == 1), "flag(1, 1), job('Head chef')"),
        ("job(none), flag(1, 1)", lambda a, p, j, f: (j == 0) & f[1], "job(clerk), flag(1, 1)"),
        ("flag(1, 1), flag(2, 1)", lambda a, p, j, f: f[1] & f[4], "flag(1, 1), flag(4, 1)"),
        ("age(Yrs), Yrs >= 30", lambda a, p, j, f: a >= 50, "age(Yrs), Yrs >= 50"),
        (
            "age(A), A > 49, flag(1, 1)",
            lambda a, p, j, f: (a < 50) & f[1],
            "age(A), A =< 49, flag(1, 1)",
        ),
        ("age(A), A > 20, A < 50", lambda a, p, j, f: a < 50, "age(A), A < 50"),
        ("age(A), pay(P), A < 3 * P", lambda a, p, j, f: a < 2 * p, "age(A), pay(P), A < 2 * P"),
        (
            "age(P), P > 49",
            lambda a, p, j, f: (a > 49) & (p > 49),
            "age(P), P > 49, pay(Pay), Pay > 49",
        ),
        (
            "flag(1, 1) ; flag(2, 1)",
            lambda a, p, j, f: (f[1] | f[2]) & f[3],
            "( flag(1, 1) ; flag(2, 1) ), flag(3, 1)",
        ),
        ("flag(1, 1), !", lambda a, p, j, f: f[1] & f[2], "flag(1, 1), flag(2, 1), !"),
        (
            "flag(1, 1), flag(2, 1), age(A), A > 49",
            lambda a, p, j, f: f[1] * 1 + f[2] + (a > 49) >= 2,
            "aggregate_all(count, ( flag(1, 1) ; flag(2, 1) ; \\+ \\+ (age(A), A > 49) ), N), "
            "N >= 2",
        ),
    ],
)
def test_each_kind_of_edit(load, body, truth, expected):
    (edit,) = repaired(load, f"0.5 :: target(yes) :- {body}.\n", table(truth, 1000)).edits
    assert (edit.line, edit.old) == (6, f"target(yes) :- {body}")
    assert edit.new == f"target(yes) :- {expected}"


def test_helpers_are_edited_and_reused_and_trusted_clauses_never(load):
    trusted = "target(yes) :- able, \\+ barred.\nold :- age(A), A > 70.\n"
    clauses = trusted + "0.5 :: able :- flag(1, 1), flag(2, 1).\n0.5 :: barred :- flag(3, 1).\n"
    found = repaired(load, clauses, table(lambda a, p, j, f: (f[1] | f[5]) & ~(f[3] & (a > 70))))
    assert found.rules.text.startswith(HEADER + trusted)
    assert sorted(edit.new for edit in found.edits) == [
        "able :- flag(1, 1)",
        "able :- flag(5, 1)",
        "barred :- flag(3, 1), old",
    ]


def test_a_clause_that_computes_its_label_changes_an_operator(load):
    digits = np.random.default_rng(0).integers(3, size=(200, 2))
    rules = load(
        "symbol(a, [0, 1, 2]).\nsymbol(b, [0, 1, 2]).\n"
        "0.5 :: target(Y) :- a(A), b(B), Y is A - B.\n"
        "0.5 :: target(Y) :- a(A), b(B), B > 0, Y is A / B."
    )
    model = fit(rules, observed(digits, map(str, digits.sum(1))), REPAIR)
    assert [edit.new for edit in model.edits] == ["target(Y) :- a(A), b(B), Y is A + B"]


def test_rules_are_learned_from_nothing_and_labels_stay_text(load, tmp_path):
    labels = np.array(["no", "x'). :- halt. %", "7"])
    examples = table(lambda a, p, j, f: labels[np.where(f[1], 1 + f[2], 0)])
    examples.values[::7, 0] = np.nan
    model = fit(load(HEADER), examples, REPAIR)
    assert [edit.old for edit in model.edits] == [None, None]
    assert model.evaluate(examples).plain_accuracy == 1
    model.export(tmp_path / "plain.pl", plain=True)
    goal = "assertz(flag(1, 1)), assertz(flag(2, 0)), best_target(Y), write(Y)"
    assert swipl(tmp_path / "plain.pl", goal) == labels[1]


def test_a_right_theory_is_left_alone_and_random_labels_gain_no_rule(load):
    clauses = (
        "0.5 :: target(yes) :- flag(1, 1), age(A), A > 49.\n0.5 :: target(yes) :- job(none).\n"
    )
    for noise in (0.05, 0.5):
        examples = table(lambda a, p, j, f: f[1] & (a > 49) | (j == 2), 3000, noise)
        repairer = Repairer(load(HEADER + clauses), examples)
        for heard in np.split(np.arange(3000), 10):
            assert repairer.repair(heard, lambda *_: None).edits == []


def test_a_clause_in_brackets_stays_whole(load):
    found = repaired(
        load, "0.5 :: (target(yes) :- flag(2, 1)).", table(lambda a, p, j, f: f[1] | f[2] & f[3])
    )
    assert {edit.old for edit in found.edits} == {None}


def test_a_condition_that_needs_its_guard_keeps_it(load):
    clause = "0.5 :: target(yes) :- \\+ pay(0), age(A), pay(P), A / P > 1, flag(2, 1).\n"
    found = repaired(load, clause, table(lambda a, p, j, f: f[1] | (p > 0) & (a > p) & f[2]))
    assert [(edit.old, edit.new) for edit in found.edits] == [(None, "target(yes) :- flag(1, 1)")]


def test_phrases_come_from_the_whole_text(load, tmp_path):
    random, words = np.random.default_rng(0), ["good", "fine", "not", "film", "it's", "the"]
    texts = [random.choice(words, 3).tolist() for _ in range(400)]
    rows = [f"{' '.join(t)},{'yes' if {'good', 'fine'} & {*t} else 'no'}\n" for t in texts]
    (tmp_path / "data.csv").write_text("text,target\n" + "".join(rows))
    rules = load("default_target(no).\n0.5 :: target(yes) :- mentions(good).\n")
    examples = read_table(tmp_path / "data.csv", rules)
    model = fit(rules, examples, Settings(repair=True))
    assert [edit.new for edit in model.edits] == ["target(yes) :- mentions(fine)"]
    model.save(tmp_path / "run", examples)
    scores = abl.load(tmp_path / "run").evaluate(examples).scores
    assert scores["rules"]["accuracy"].value == 1 > 0.9 > scores["written"]["accuracy"].value


def test_nothing_that_chose_an_edit_grades_it(load, monkeypatch):
    """A repair that learns random labels by heart gains nothing on the held-out examples."""
    examples = table(lambda a, p, j, f: f[1], 100, noise=0.5)
    examples.values[:, 0] = np.arange(100)

    def by_heart(self, heard, *_):
        ages = [n for n in heard.tolist() if examples.targets[n] == "yes"]
        rule = f"0.5 :: target(yes) :- age(A), memberchk(A, {ages})."
        return Repair(self.rules, self.rules.edited(HEADER + rule))

    monkeypatch.setattr(Repairer, "repair", by_heart)
    model = fit(load(HEADER), examples, Settings(repair=True))
    scores = model.evaluate(examples)
    assert scores.rules_accuracy == 1 > 0.65 > model.facts["validation"]["rules_accuracy"]
    assert model.rules_share < 0.2


def test_the_search_returns_its_best_when_the_budget_is_spent(load, monkeypatch):
    monkeypatch.setattr(search, "BUDGET", 2)
    monkeypatch.setattr("abl.repair.repairer.BUDGET", 2)
    found = repaired(load, "", table(lambda a, p, j, f: f[1] & f[2] | f[3] & f[4]))
    assert (found.finished, len(found.edits)) == (False, 1)


def test_every_candidate_means_in_prolog_what_it_does_in_the_search(load):
    rules = load("symbol(x, number).\nsymbol(k, [1, 2, 5]).\nsymbol(c(1), [a, 'B b', -1]).\n")
    facts = np.array(
        list(itertools.product([-0.25, 0.1, 1e-7, 3e9, NO_FACT], *[[0, 1, 2, NO_FACT]] * 2))
    )
    library = Library(rules, spellings(rules), facts, (), np.arange(len(facts)))
    bodies = [", ".join(library.goals(n, frozenset())) for n in range(len(library.candidates))]
    copy = rules.edited(rules.text + "".join(f"target(y) :- {body}.\n" for body in bodies))
    totals = library.totals(np.arange(len(facts)), np.ones((len(facts), 1)))
    for n, clause in enumerate(copy.targets):
        outcome, leaves = answers(copy, clause, Worlds.of(copy, facts))
        expected = [bool(leaves[leaf].labels) for leaf in outcome]
        assert as_bools(library.rows(n), len(facts)).tolist() == expected, bodies[n]
        assert totals[n] == sum(expected)


def test_an_edited_clause_keeps_its_layout_and_comments(load):
    rules = load(HEADER + "0.5 :: target(yes) :-\r\n\tage(A),  % é\r\n\tA > 1,\r\n\tflag(1, 1).")
    source = source_of(rules, rules.weighted[0])
    bound, _ = conditions_of(rules, source)
    expected = "target(yes) :-\r\n\tage(A),  % é\r\n\tA > 1,\r\n\tjob(none)"
    assert with_body(source, dict(bound.goals), ["job(none)"]) == expected


def test_the_commands_show_the_edits_and_write_the_repaired_file(cli):
    written = HEADER + "0.9 :: target(yes) :- flag(1, 1), job(chef).  % mine\n"
    Path("rules.pl").write_text(written)
    examples = table(lambda a, p, j, f: f[1] | f[2] & f[3])
    jobs, lines = (
        ["clerk", "Head chef", "none"],
        ["age,pay,job,flag(1),flag(2),flag(3),flag(4),flag(5),target"],
    )
    for (age, pay, job, *flags), label in zip(
        examples.values.astype(int), examples.targets, strict=True
    ):
        lines.append(",".join(map(str, [age, pay, jobs[job], *flags, label])))
    Path("data.csv").write_text("\n".join(lines))
    train = ["train", "--kb", "rules.pl", "--data", "data.csv"]
    shown = " ".join(cli(*train).stdout.split())
    assert "blocked by job(chef): it holds on 0 rows" in shown
    assert "With --repair" in shown

    shown = cli(*train, "--repair", "--out", "run").stdout
    assert "  - target(yes) :- flag(1, 1), job(chef)\n  + target(yes) :- flag(1, 1)\n" in shown
    result = json.loads(Path("run/result.json").read_text())
    first, second = result["repair"]["edits"]
    mended = (examples.values[:, 3] == 1) & ~examples.values[:, 4:6].all(1)
    assert sum(tally["mends"] for tally in first["tallies"].values()) == mended.sum()
    assert (second["old"], second["tallies"]["test"]["breaks"]) == (None, 0)
    assert "dropped job(chef)" in Path("run/report.html").read_text()

    exported = cli("refine-kb", "run").stdout
    assert "target(yes) :- flag(1, 1).  % mine  % Repaired: dropped job(chef).\n" in exported
    cli("refine-kb", "run", "--diff", "-o", "edits.patch")
    subprocess.run(["git", "apply", "-p0", "edits.patch"], check=True)
    assert Path("rules.pl").read_text() == exported


def test_images_are_repaired_from_their_labels_alone(load):
    rules = load(
        "symbol(left, [0, 1, 2]).\nsymbol(right, [0, 1, 2]).\n"
        "0.5 :: target(Y) :- left(A), right(B), Y is A * B.\n"
    )
    model = fit(
        rules, pairs(200), Settings(repair=True, baseline=False, epochs=5, batch_size=16, starts=2)
    )
    assert [edit.change for edit in model.edits] == ["Y is A * B is now Y is A + B"]
    assert model.evaluate(pairs(100, 1)).accuracy > 0.95


def test_what_cannot_be_repaired_is_refused(load):
    examples = table(lambda a, p, j, f: f[1])
    with pytest.raises(AblError, match="cannot be repaired, since a doubtful goal"):
        fit(load(HEADER + "0.5 :: h.\ntarget(yes) :- findall(1, h, [_])."), examples, REPAIR)
    with pytest.raises(AblError, match="spell them alike"):
        fit(load(HEADER.replace("(no)", "(0)") + "0.5 :: target(1)."), examples, REPAIR)
    with pytest.raises(AblError, match="one label each"):
        fit(load(HEADER + "target_parts(set).\ntarget(yes)."), examples, REPAIR)
