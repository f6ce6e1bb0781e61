"""Classic abductive learning, ABLSim and EM, on sums of three kinds of blot."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import abl
from abl.data.images import ImageArray
from abl.inference.choice import Engines
from abl.perception.estimators import named
from abl.training import checkpoint
from abl.training.revision import Reviser
from abl.training.similarity import most_similar

SYMBOLS = "symbol(left, [0, 1, 2]).\nsymbol(right, [0, 1, 2]).\n"
SUM = "0.5 :: target(Y) :- left(A), right(B), Y is A + B.\n"
PRODUCT = "0.5 :: target(Y) :- left(A), right(B), Y is A * B.\n"
NEXT = "inconsistent :- left(A), right(B), B =\\= (A + 1) mod 3.\n"
BLOTS = np.kron(np.random.default_rng(0).random((3, 1, 4, 4)) > 0.6, np.ones((7, 7))) * 150


@pytest.fixture
def rules_of(tmp_path):
    def load(text):
        (tmp_path / "kb.pl").write_text(SYMBOLS + text)
        return abl.Rules(tmp_path / "kb.pl")

    return load


def examples_of(digits, *, reveal=False):
    noise = np.random.default_rng(len(digits)).integers(0, 100, (digits.size, 1, 28, 28))
    return abl.Examples(
        digits * (1.0 if reveal else np.nan),
        np.arange(digits.size).reshape(digits.shape),
        [str(total) for total in digits.sum(1)],
        ImageArray((BLOTS[digits.ravel()] + noise).astype(np.uint8)),
    )


def settings(method, **others):
    return abl.Settings(**{"method": method, "baseline": False, "device": "cpu", **others})


DIGITS = np.random.default_rng(1).integers(3, size=(300, 2))
TRAIN, TEST = examples_of(DIGITS), examples_of(DIGITS[:60], reveal=True)


@pytest.mark.parametrize("method", ["abl", "ablsim"])
def test_a_network_learns_until_nothing_needs_a_revision(rules_of, method):
    chosen = settings(method, epochs=10, batch_size=16, starts=2, augment=False)
    model = abl.fit(rules_of(SUM), TRAIN, chosen)
    assert model.evaluate(TEST).symbol_accuracy > 0.95
    assert " 0 still need a revision" in model.facts["outcome"]


def test_em_teaches_an_estimator_and_weighs_the_rules(rules_of):
    model = abl.fit(rules_of(SUM + PRODUCT), TRAIN, settings("em"), estimator=LogisticRegression())
    assert model.evaluate(TEST).symbol_accuracy > 0.95
    kept, dropped = model.history["rules"][-1]["weights"]
    assert kept > 0.9 > 0.1 > dropped
    assert [finding.verdict for finding in model.findings] == ["keep", "drop"]


def test_constraints_alone_teach_what_a_fitted_classifier_lacks(rules_of):
    """It takes many a 2 for a 1, but the pairs can only be 0 1, 1 2 and 2 0."""
    pairs = np.column_stack([DIGITS[:, 0], (DIGITS[:, 0] + 1) % 3])
    unlabelled = replace(examples_of(pairs), targets=[None] * len(pairs))
    rows, digits = unlabelled.images.array.reshape(-1, 784) / 255, pairs.ravel()
    first = RidgeClassifier().fit(rows, np.where((digits == 2) & (np.arange(600) < 330), 1, digits))
    assert (first.predict(rows) == digits).mean() < 0.9
    model = abl.fit(rules_of(NEXT + SUM), unlabelled, settings("abl"), estimator=first)
    assert model.evaluate(TEST).symbol_accuracy > 0.95
    assert model.findings[0].verdict == "undetermined"
    assert len(model.explain(unlabelled.take(np.arange(2)))) == 2


def test_it_says_when_no_revision_exists(rules_of):
    rules, quick = rules_of(SUM), settings("abl", model="sklearn:GaussianNB", epochs=1)
    some = abl.fit(rules, replace(TRAIN, targets=["9"] * 5 + TRAIN.targets[5:]), quick)
    assert "No revision exists for" in some.facts["outcome"]
    with pytest.raises(abl.AblError, match="no revision exists"):
        never = rules_of(
            SUM + "inconsistent :- left(2), right(2).\ntarget(4) :- left(2), right(2)."
        )
        abl.fit(never, replace(TRAIN, targets=["4"] * len(TRAIN)), quick)
    with pytest.raises(abl.AblError, match="nothing to revise by"):
        abl.fit(rules, replace(TRAIN, targets=[None] * len(TRAIN)), quick)


def test_a_run_refits_its_estimator_instead_of_unpickling_it(rules_of, tmp_path):
    rules, chosen = rules_of(SUM), settings("abl", epochs=1, baseline=True)
    model = abl.fit(rules, TRAIN, chosen, estimator=LogisticRegression(C=0.5))
    model.save(tmp_path / "run")
    assert abl.load(tmp_path / "run").predict(TEST).top(2) == model.predict(TEST).top(2)
    pipeline = make_pipeline(StandardScaler(), GaussianNB())
    abl.fit(rules, TRAIN, replace(chosen, baseline=False), estimator=pipeline).save(
        tmp_path / "own"
    )
    with pytest.raises(abl.AblError, match="no pickle"):
        abl.load(tmp_path / "own")


@pytest.mark.parametrize("text", ["", "PCA", "SVC(1)", "SVC(C=int())", "SVC(colour=1)", "SVC("])
def test_only_plain_classifiers_are_named(text):
    with pytest.raises(abl.AblError):
        named(text)


@pytest.mark.parametrize("kind", ["matrices", "circuit"])
def test_the_revision_is_the_likeliest_of_the_smallest(rules_of, kind):
    engine = getattr(Engines(rules_of(SUM + PRODUCT), [0, 1], np.zeros((30, 0))), kind)()
    targets = [str(n % 6) for n in range(30)]
    log_p = torch.tensor(np.random.default_rng(0).normal(size=(30, 2, 3))).log_softmax(-1)
    found = Reviser(engine, targets, np.ones(2, bool)).candidates(log_p, np.arange(30))
    for own, target, revision in zip(log_p.numpy(), targets, found, strict=True):
        ranked = sorted(
            ((own.argmax(1) != (a, b)).sum(), -own[0, a] - own[1, b], [a, b])
            for a, b in itertools.product(range(3), repeat=2)
            if int(target) in (a + b, a * b)
        )
        assert revision.tolist() == [best for *_, best in ranked[:1]]


def test_the_beam_finds_the_labelling_with_the_best_similarity(monkeypatch):
    monkeypatch.setattr("abl.training.similarity.CONFIDENCE", 0)
    random = np.random.default_rng(0)
    features, candidates = random.normal(size=(4, 2, 5)), random.integers(3, size=(4, 3, 2))
    units = features.reshape(8, 5) / np.linalg.norm(features.reshape(8, 5), axis=1, keepdims=True)
    distance = 1 - units @ units.T

    def score(labelling):
        same = np.equal.outer(np.ravel(labelling), np.ravel(labelling))
        masks = (~same, same & ~np.eye(8, dtype=bool))
        other, own = ((distance * m).sum(1) / m.sum(1).clip(min=1) for m in masks)
        return (other - own).mean()

    found = most_similar(list(candidates), torch.zeros(4, 2, 3), torch.tensor(features))
    assert score(found) == pytest.approx(max(map(score, itertools.product(*candidates))))


@pytest.mark.parametrize(
    ("method", "model"), [("abl", "auto"), ("ablsim", "auto"), ("em", "sklearn:GaussianNB")]
)
def test_every_method_restarts_and_resumes(rules_of, tmp_path, monkeypatch, method, model):
    monkeypatch.setattr(checkpoint, "INTERVAL", -1)
    monkeypatch.setattr(checkpoint, "PATIENCE", -1)
    chosen = settings(method, model=model, epochs=5, batch_size=16, starts=2, augment=False)
    rules, train, stages = rules_of(SUM), TRAIN.take(np.arange(100)), []

    def interrupt(title, done, total, note):
        stages.append(title)
        if title == "Training with the rules" and done:
            assert done < total
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        abl.fit(rules, train, chosen, progress=interrupt, checkpoints=tmp_path)
    assert "Racing starts" in stages
    stages.clear()
    resumed = abl.fit(
        rules, train, chosen, progress=lambda title, *_: stages.append(title), checkpoints=tmp_path
    )
    assert "Racing starts" not in stages
    assert torch.equal(resumed.encoder.read(TEST), abl.fit(rules, train, chosen).encoder.read(TEST))
