"""Safe-ABL from a notebook: frames, rules in a string, and the scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import abl

RULES = """
0.5 :: target(1) :- age(A), A > 60.
0.5 :: target(1) :- tag('<b>').
default_target(0).
"""
SYMBOLS = "symbol(age, number).\nsymbol(tag, ['<b>', plain]).\n"
AGES = np.random.default_rng(0).permutation(100)
X = pd.DataFrame({"Age": AGES, "tag": np.where(AGES % 3, "<b>", "plain")})
Y = (AGES > 60).astype(int)


@pytest.fixture(scope="module")
def fitted():
    return abl.RuleClassifier(RULES).fit(X, Y)


def test_symbols_come_from_the_columns_which_are_found_by_name(fitted):
    assert [(f.line, f.verdict) for f in fitted.findings_] == [(2, "keep"), (3, "drop")]
    assert (fitted.score(X, Y), list(fitted.feature_names_in_)) == (1, ["Age", "tag"])
    p = fitted.predict_proba(X)
    assert_allclose(p.sum(1), 1)
    assert_allclose(fitted.predict_proba(pl.DataFrame(X[["tag", "Age"]].to_dict("list"))), p)
    assert_allclose(pickle.loads(pickle.dumps(fitted)).predict_proba(X), p)
    assert not hasattr(clone(fitted), "findings_")


def test_without_rules_they_are_learned_from_nothing():
    learned = abl.RuleClassifier(baseline=False).fit(X, Y)
    ((finding,), (edit,)) = learned.findings_, learned.edits_
    assert (finding.clause[:17], edit.old, learned.score(X, Y)) == ("target(1) :- age(", None, 1)
    assert "Repaired: a new rule" in learned.model_._repr_html_()
    assert pickle.loads(pickle.dumps(learned)).score(X, Y) == 1


def test_an_unseen_category_counts_as_empty_and_is_named(fitted):
    with pytest.warns(abl.DataWarning, match="1 of 2 rows .* row 1, column tag: 'new'"):
        labels = fitted.predict(pd.DataFrame({"Age": [3, 90], "tag": ["plain", "new"]}))
    assert labels.tolist() == [0, 1]


def test_a_notebook_shows_the_rules_as_text(fitted):
    for html in (fitted.model_._repr_html_(), fitted._repr_mimebundle_()["text/html"]):
        assert "1 kept, 1 dropped" in html
        assert "tag(&#39;&lt;b&gt;&#39;)" in html


@pytest.mark.parametrize(
    ("words", "y"),
    [
        (("false", "true"), Y > 0),
        (("0", "1"), pd.Series(Y, dtype="Int64")),
        (("'NA'", "old"), pl.Series(np.where(Y, "Old", "NA"))),
    ],
)
def test_labels_keep_their_type(words, y):
    rules = RULES.replace("(0)", f"({words[0]})").replace("(1)", f"({words[1]})")
    labels = abl.RuleClassifier(rules, baseline=False).fit(X, y).predict(X).tolist()
    given = y.to_list() if hasattr(y, "to_list") else y.tolist()
    assert list(map(repr, labels)) == list(map(repr, given))


def test_a_pipeline_is_cross_validated_with_an_array_in_the_symbols_order(tmp_path):
    (tmp_path / "rules.pl").write_text(SYMBOLS + RULES)
    steps = [
        SimpleImputer(strategy="most_frequent"),
        abl.RuleClassifier(tmp_path / "rules.pl", baseline=False),
    ]
    assert_array_equal(cross_val_score(make_pipeline(*steps), X.astype(object), Y, cv=2), 1)


@pytest.mark.parametrize(
    ("rules", "table", "y", "message"),
    [
        (7, X, Y, "rules must be a text, a file's path or an abl.Rules, not int"),
        ("gone.pl", X, Y, "gone.pl: No such file"),
        (RULES, "data.csv", Y, "Expected 2D array"),
        (RULES, X, Y[1:], "X has 100 rows, but y has 99"),
        (RULES, X, [None, *"ab" * 49, "a"], "y is NaN or missing in row 0"),
        (RULES, X, AGES / 7, "Unknown label type"),
        (SYMBOLS + RULES, X.to_numpy()[:, :1], Y, "1 columns without names, but .* reads 2"),
        (RULES, X, np.where(Y, "yes", "no"), "spell them alike"),
    ],
)
def test_what_cannot_be_fitted_gets_an_abl_error(rules, table, y, message):
    with pytest.raises(abl.AblError, match=message):
        abl.RuleClassifier(rules, baseline=False).fit(table, y)


def test_fit_takes_a_frame_and_the_model_remembers_its_target(tmp_path):
    rules, frame = abl.Rules.from_text(SYMBOLS + RULES), X.assign(old=Y)
    abl.fit(rules, frame, abl.Settings(baseline=False), target="old").save(tmp_path / "run", frame)
    model = abl.load(tmp_path / "run")
    assert model.evaluate(frame).accuracy == 1
    assert model.predict(X).labels == list(map(str, Y))
    for call, message in [
        (lambda: abl.fit(rules, "data.csv"), "not str; read a file with abl.read_table"),
        (lambda: abl.fit("rules.pl", frame), "must be an abl.Rules, not str"),
        (lambda: abl.fit(rules, frame, {"seed": 1}), "must be an abl.Settings, not dict"),
        (lambda: abl.fit(rules, frame), "in Python with target="),
        (lambda: model.predict([[1, "plain"]]), "not list"),
        (lambda: abl.Rules(RULES), "use Rules.from_text"),
        (lambda: abl.Rules(frame), "not from DataFrame"),
    ]:
        with pytest.raises(abl.AblError, match=message):
            call()


def test_a_repaired_rule_recurs_though_each_fold_gives_it_another_threshold():
    settings, frame = abl.Settings(repair=True, baseline=False), X.assign(target=Y)
    rules = abl.Rules.from_text(f"{SYMBOLS}default_target(0).")
    model = abl.cross_validate(rules, frame, settings, folds=2)
    assert (len(model.edits), model.facts["folds"]["verdicts"]) == (1, [{"keep": 2}])


QUICK_CHECKS = {
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_no_attributes_set_in_init",
    "check_estimators_unfitted",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_complex_data",
    "check_estimators_empty_data_messages",
    "check_classifiers_regression_target",
    "check_supervised_y_no_nan",
    "check_requires_y_none",
    "check_fit1d",
    "check_n_features_in_after_fitting",
}
"""The others fit many times over. `benchmarks/estimator_checks.py` runs them all."""


def test_scikit_learns_own_checks():
    pairs = estimator_checks_generator(abl.RuleClassifier(repair=False, baseline=False))
    chosen = [(own, check) for own, check in pairs if check.func.__name__ in QUICK_CHECKS]
    assert len(chosen) > 10
    for own, check in chosen:
        check(own)
