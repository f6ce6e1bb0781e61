"""`AbductionLoss` in a user's loop: labels as programs hold them, and what comes out of logits."""

import numpy as np
import pytest
import torch
from synthetic import SUMS

from abl import AbductionLoss, AblError

TENTHS = """
symbol(S, Ds) :- member(S, [tens, units]), numlist(0, 9, Ds).
target(Y) :- tens(A), units(B), Y is (10 * A + B) / 10.0.
"""
SETS = """
symbol(S, [0, 1]) :- member(S, [rain, sun]).
target_parts(set).
0.5 :: target(umbrella) :- rain(1).
0.5 :: target(hat) :- sun(1).
0.5 :: target(hat) :- rain(1).
"""


def sure(values, size):
    return 12.0 * torch.eye(size)[torch.as_tensor(values)]


@pytest.mark.parametrize("held_as", [torch.as_tensor, np.asarray, np.ndarray.tolist])
def test_every_float32_label_finds_its_explanation(load, held_as):
    loss, numbers = AbductionLoss(load(TENTHS)), np.arange(100)
    labels = held_as((numbers / 10).astype(np.float32))
    readings = loss.posterior(torch.zeros(100, 2, 10), labels).most_probable
    assert (readings @ torch.tensor([10, 1])).tolist() == numbers.tolist()


def test_labels_are_spelled_as_in_a_table(load):
    loss, logits = AbductionLoss(load(SUMS)), torch.randn(4, 2, 3)
    assert loss(logits, ["3.0", " 2", 1.0, np.nan]) == loss(logits, [3, 2, 1, None])
    assert loss.unexplained == 0


def test_a_set_may_be_a_multi_hot_row_a_list_or_a_text(load):
    loss, logits = AbductionLoss(load(SETS)), torch.randn(3, 2, 2)
    assert loss.members == ["umbrella", "hat"]
    expected = loss(logits, ["umbrella;hat", "hat", "none"])
    rows = torch.tensor([[1, 1], [0, 1], [0, 0]])
    forms = [rows, rows.float(), rows.bool().numpy(), rows.tolist(), list(rows)]
    for labels in (*forms, [["Hat", "umbrella"], {"hat"}, []]):
        assert loss(logits, labels) == expected


@pytest.mark.parametrize(
    ("source", "label", "message"),
    [
        (SUMS, 99, "could ever give the label 99; they give 0, 1, 2"),
        (SUMS, "cat", "could ever give the label cat"),
        (SETS, ["hat", "boots"], "could ever give the label hat;boots"),
        (SETS, np.array([1, 0, 0]), "a 0 or a 1 for each of umbrella, hat"),
    ],
)
def test_a_label_that_no_rule_could_give_is_an_error(load, source, label, message):
    loss = AbductionLoss(load(source))
    with pytest.raises(AblError, match=message):
        loss(torch.zeros(1, *loss.anything.shape), [label])


def test_label_probabilities_and_the_most_probable_reading(load):
    loss = AbductionLoss(load(SUMS.replace("0.5", "1.0", 1).replace("0.5", "0.0")))
    p = torch.tensor([[[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]], dtype=torch.float64)
    found = loss.predict(p.log()).dense(list("01234"))[0]
    np.testing.assert_allclose(found, np.convolve(*p[0]), atol=1e-9)
    assert loss.posterior(p.log()).most_probable.tolist() == [[0, 2]]
    posterior = loss.posterior(p.log(), [1])
    assert posterior.exact and posterior.most_probable.tolist() == [[0, 1]]
    assert posterior.marginals[0, 0].tolist() == pytest.approx([10 / 13, 3 / 13, 0])


def test_no_rule_is_kept_that_holds_only_by_unlikely_readings(load):
    """A network that leans a little towards whatever would make the product."""
    labels = np.random.default_rng(0).choice([1, 2, 4], 2000)
    factors = np.column_stack([1 + (labels > 1), 1 + (labels > 2)])
    loss = AbductionLoss(
        load(SUMS.replace("0.5 :: target(Y) :- left(A), right(B), Y is A + B.", ""))
    )
    (finding,) = loss.findings(sure(factors, 3) / 12, labels)
    assert finding.evidence > 100 and finding.verdict == "undetermined"


def test_verdicts_come_from_the_logits_of_all_examples(load):
    digits = np.random.default_rng(0).integers(3, size=(200, 2))
    findings = AbductionLoss(load(SUMS)).findings(sure(digits, 3), torch.tensor(digits.sum(1)))
    assert [finding.reason for finding in findings] == ["reliable", "wrong"]
    bits, loss = torch.tensor(digits % 2), AbductionLoss(load(SETS))
    assert [f.verdict for f in loss.findings(sure(bits, 2), bits)] == ["keep", "keep", "drop"]
    loss.weights.data = torch.tensor([1.0, 1.0, 0.0]).double()
    assert loss.predict(sure([[1, 0], [0, 0]], 2)).labels == ["umbrella", "none"]
