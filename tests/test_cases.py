"""Small rule bases of the kinds that people have, each with the answer that it must get."""

import json
from pathlib import Path

import numpy as np
import pytest
from synthetic import observed, swipl

from abl import AblError, Model, Rules, Settings, fit, read_table

ALONE = Settings(baseline=False)
BITS = "symbol(a, [0, 1]).\nsymbol(b, [0, 1]).\nsymbol(c, [0, 1]).\ndefault_target(no).\n"


def yes_if(*bodies, head="target(yes)"):
    return "".join(f"0.5 :: {head} :- {body}.\n" for body in bodies)


def counted(*groups):
    """Examples from (values, label, how many) triples."""
    rows = [(values, label) for values, label, count in groups for _ in range(count)]
    return observed(*zip(*rows, strict=True))


def drawn(chance, count=1000, rates=(0.5, 0.5, 0.5)):
    random = np.random.default_rng(0)
    bits = random.random((count, 3)) < rates
    return observed(bits, np.where(random.random(count) < chance(*bits.T), "yes", "no").tolist())


def reasons(model):
    return [finding.reason for finding in model.findings]


def chances(model, label, *rows):
    """By the rules alone."""
    assert model.rules_share == 1
    return model.predict(observed(rows, [None] * len(rows))).probability([label] * len(rows))


@pytest.mark.parametrize(
    ("fires", "elsewhere"),
    [((30, 100), (10, 2000)), ((300, 500), (125, 500))],
    ids=["rare", "even"],
)
def test_a_rule_that_raises_the_odds_is_a_tendency_with_its_true_rate(load, fires, elsewhere):
    groups = [
        ([a, 0, 0], label, count)
        for a, (held, total) in ((1, fires), (0, elsewhere))
        for label, count in (("yes", held), ("no", total - held))
    ]
    model = fit(load(BITS + yes_if("a(1)")), counted(*groups), ALONE)
    (finding,), rates = model.findings, [held / total for held, total in (fires, elsewhere)]
    assert (finding.verdict, finding.reason) == ("keep", "tendency")
    assert finding.base_rate == pytest.approx((fires[0] + elsewhere[0]) / (fires[1] + elsewhere[1]))
    assert chances(model, "yes", [1, 0, 0], [0, 0, 0]) == pytest.approx(rates, rel=0.1)


def test_rules_that_fire_together_share_out_the_labels(load):
    rules = "symbol(a, [0, 1]).\n" + "".join(f"0.33 :: target({y}) :- a(1).\n" for y in "xyz")
    model = fit(load(rules), counted(([1], "x", 400), ([1], "y", 400), ([1], "z", 200)), ALONE)
    found = [chances(model, label, [1])[0] for label in "xyz"]
    assert found == pytest.approx([0.4, 0.4, 0.2], abs=0.02)


def test_witnesses_combine_as_evidence(load):
    rules = "symbol(says(I), [up, down]) :- between(1, 5, I).\n"
    rules += yes_if(*(f"says({n}, Y)" for n in range(1, 6)), head="target(Y)")
    random = np.random.default_rng(0)
    truth = random.integers(2, size=2000)
    said = truth[:, None] ^ (random.random((2000, 5)) > [0.95, 0.95, 0.85, 0.85, 0.5])
    examples = observed(said, np.array(["up", "down"])[truth].tolist())
    model = fit(load(rules), examples, ALONE)
    assert [f.verdict for f in model.findings] == ["keep"] * 4 + ["drop"]
    assert model.rule_model.parameters.combine == "evidence"
    assert model.evaluate(examples).accuracy > 0.975


def test_a_declared_way_to_combine_is_kept(load):
    for way in ("evidence", "alternatives"):
        rules = load(f"{BITS}combine({way}).\n{yes_if('a(1)')}")
        assert fit(rules, drawn(lambda a, b, c: a), ALONE).rule_model.parameters.combine == way


def test_copies_of_a_rule_are_redundant_and_do_not_add_up(load):
    rules = load(BITS + yes_if("a(1), b(1)", "b(1), a(1)", "a(V), b(V), V = 1"))
    model = fit(rules, drawn(lambda a, b, c: 0.8 * (a & b), 2000), ALONE)
    assert reasons(model) == ["tendency", "redundant", "redundant"]
    assert [finding.implied_by for finding in model.findings] == [None, 5, 5]
    assert chances(model, "yes", [1, 1, 0]) == pytest.approx([0.8], abs=0.03)


def test_special_cases_of_a_kept_rule_are_redundant(load):
    rules = load(BITS + yes_if("a(1), b(1)", "a(1), b(0), c(1)", "\\+ a(0)"))
    model = fit(rules, drawn(lambda a, b, c: a, 200), ALONE)
    assert reasons(model) == ["redundant", "redundant", "reliable"]


@pytest.mark.parametrize("count", [10, 200])
@pytest.mark.parametrize("head", ["sick", "target(yes)"])
def test_rules_that_the_data_cannot_tell_apart_are_not_all_lost(load, count, head):
    rules = BITS + "target(yes) :- sick.\n" * (head == "sick")
    examples = counted(([1, 1, 1], "yes", count), ([0, 0, 0], "no", count))
    model = fit(load(rules + yes_if("a(1)", "b(1)", "c(1)", head=head)), examples, ALONE)
    assert reasons(model) == ["reliable", "covered", "covered"]
    assert model.evaluate(examples).plain_accuracy == 1


def test_a_covered_rule_that_held_once_by_luck_is_not_kept(load):
    examples = counted(([1, 0, 0], "yes", 100), ([1, 1, 0], "yes", 1), ([0, 0, 0], "no", 100))
    model = fit(load(BITS + yes_if("a(1)", "b(1)")), examples, ALONE)
    assert reasons(model) == ["reliable", "too few"]


def test_a_wrong_branch_goes_with_its_helpers(load):
    rules = BITS + yes_if("a(1)", "risky") + yes_if("b(1)", "c(1)", head="risky")
    model = fit(load(rules), drawn(lambda a, b, c: a, 800), ALONE)
    assert reasons(model) == ["reliable", "wrong", "unreachable", "unreachable"]


def test_a_conflict_is_reported_and_settled_by_the_data(load, tmp_path):
    rules = BITS + yes_if("a(1)", head="target(fish)") + yes_if("b(1)", head="target(mammal)")
    groups = [([1, 0, 0], "fish", 150), ([0, 1, 0], "mammal", 150), ([1, 1, 0], "mammal", 160)]
    model = fit(load(rules), counted(*groups, ([0, 0, 0], "no", 150)), ALONE)
    assert [(c.lines, c.right) for c in model.report.conflicts] == [((5, 6), (0, 160))]
    assert chances(model, "mammal", [1, 1, 0]) > 0.95
    model.export(tmp_path / "plain.pl", plain=True)
    goal = "assertz(a(1)), assertz(b(1)), findall(Y, best_target(Y), Ys), print(Ys)"
    assert swipl(tmp_path / "plain.pl", goal) == "[mammal]"


def test_a_few_rows_count_for_what_they_are_worth(load, tmp_path):
    rules = load(BITS + yes_if("a(1)", "b(1)") + "0.8 :: target(yes) :- c(1).\n")
    examples = counted(([1, 0, 0], "yes", 4), ([0, 1, 0], "no", 4), ([0, 0, 0], "no", 6))
    model = fit(rules, examples, ALONE)
    assert model.predict(observed(np.eye(3), [None] * 3)).labels == ["yes", "no", "yes"]
    unseen = model.findings[2]
    assert (unseen.verdict, unseen.reason, unseen.weight) == ("undetermined", "unseen", 0.8)
    model.export(tmp_path / "plain.pl", plain=True)
    goal = "forall(clause(target(_), Body), print(Body))"
    assert swipl(tmp_path / "plain.pl", goal) == "a(1)c(1)"


def test_a_gap_says_what_the_labels_show_it_to(load, tmp_path):
    rules = load("symbol(level, number).\ndefault_target(no).\n" + yes_if("level(L), L > 6"))
    examples = counted(([8], "yes", 100), ([2], "no", 100), ([np.nan], "no", 200))
    model = fit(rules, examples, ALONE)
    model.export(tmp_path / "pruned.pl")
    for each in (model, Model.of_rules(Rules(tmp_path / "pruned.pl"))):
        high, empty = chances(each, "yes", [9], [np.nan])
        assert high > 0.95 > 0.05 > empty


def test_a_blank_among_ticks_stands_for_no(load):
    examples = drawn(lambda a, b, c: a, 800)
    examples.values[examples.values == 0] = np.nan
    model = fit(load(BITS + yes_if("a(1)", "b(1)")), examples, ALONE)
    assert reasons(model) == ["reliable", "wrong"]


def test_repeated_rows_are_neither_tested_on_nor_counted_again(cli):
    rules = "symbol(a, number).\nsymbol(b, number).\ndefault_target(no).\n"
    Path("rules.pl").write_text(rules + yes_if("a(A), A > 0.5"))
    table = np.random.default_rng(0).random((300, 3)).round(4)
    rows = [f"{a},{b},{'yes' if (a > 0.5) != (u < 0.15) else 'no'}\n" for a, b, u in table]
    Path("data.csv").write_text("a,b,target\n" + "".join(rows * 3))
    cli("train", "--kb", "rules.pl", "--data", "data.csv")
    result = json.loads(Path("runs/rules/result.json").read_text())
    assert result["accuracy"] == pytest.approx(0.85, abs=0.08)
    assert result["rules"][0]["verdict"] == "keep"


def test_rows_that_chance_repeats_stay_independent(load, tmp_path):
    rows = [f"{n % 2},{n // 2 % 2},0,{'yes' if n % 2 else 'no'}\n" for n in range(200)]
    (tmp_path / "data.csv").write_text("a,b,c,target\n" + "".join(rows))
    examples = read_table(tmp_path / "data.csv", load(BITS + yes_if("a(1)")))
    assert examples.counts.sum() == len(set(examples.clusters)) == 200


def test_labels_that_the_rules_spell_otherwise_are_refused(load):
    examples = counted(([1, 0, 0], "1", 50), ([0, 0, 0], "0", 50))
    with pytest.raises(AblError, match=r"labels 0.*1.*has yes.*no"):
        fit(load(BITS + yes_if("a(1)")), examples)


def test_a_group_column_with_two_values_keeps_the_baseline_and_is_named(cli):
    Path("rules.pl").write_text(BITS + yes_if("a(1)"))
    rows = [f"{n % 2},0,0,{'xy'[n // 100]},{'yes' if n % 2 else 'no'},{n}\n" for n in range(200)]
    Path("data.csv").write_text("a,b,c,group,target,note\n" + "".join(rows))
    shown = cli("train", "--kb", "rules.pl", "--data", "data.csv")
    assert json.loads(Path("runs/rules/result.json").read_text())["baseline_accuracy"] == 1
    assert "group" in shown.stderr
    assert "Nothing reads the column note." in shown.stdout
