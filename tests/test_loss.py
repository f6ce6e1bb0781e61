"""The loss against a brute-force float64 reference that shares no code with it, nor Prolog."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import SUMS

from abl import AbductionLoss, AblError, Rules
from abl.inference import contraction
from abl.inference.choice import engine_for
from abl.kb.bridge import LIBRARY

SIZES = (2, 3, 3)
WORLDS = list(itertools.product(*map(range, SIZES)))
LABELS = ["0", "1", "2", "3", "7"]


@dataclass(frozen=True)
class Clause:
    tests: list[tuple[int, int, bool]]
    heads: tuple[str, ...]
    weight: float | None
    cut: bool

    @property
    def body(self):
        goals = [("" if wanted else "\\+ ") + f"s({i}, {v})" for i, v, wanted in self.tests]
        return ", ".join(["true", *goals])

    def applies(self, z):
        return all((z[i] == v) == wanted for i, v, wanted in self.tests)

    def labels(self, z):
        values = {"A": z[1], "A + B": z[1] + z[2]}
        return {str(values.get(head, head)) for head in self.heads} if self.applies(z) else set()

    def __str__(self):
        weight = "" if self.weight is None else f"{self.weight} :: "
        return (
            f"{weight}target(Y) :- {self.body}{', !' * self.cut}, s(1, A), s(2, B), "
            f"member(E, [{', '.join(self.heads)}]), Y is E."
        )


conditions = st.integers(0, 2).flatmap(
    lambda i: st.tuples(st.just(i), st.integers(0, SIZES[i] - 1), st.booleans())
)


def clauses(cuts):
    return st.builds(
        Clause,
        st.lists(conditions, max_size=2),
        st.lists(st.sampled_from(["0", "1", "A", "A + B"]), min_size=1, max_size=2).map(tuple),
        st.sampled_from([0.0, 0.2, 0.5, 0.7, 0.9, 1.0, None]),
        st.sampled_from([False, False, cuts]),
    )


class Reference:
    def __init__(self, program, banned, default):
        self.program, self.default = program, default
        self.worlds = [z for z in WORLDS if not (z[0] == 1 and banned.applies(z))]
        self.weighted = [n for n, clause in enumerate(program) if clause.weight is not None]

    def outcomes(self, z, w):
        """The probability and the derived labels of every setting of the switches."""
        for switches in itertools.product([False, True], repeat=len(w)):
            on, derived = dict(zip(self.weighted, switches, strict=True)), set()
            for number, clause in enumerate(self.program):
                if on.get(number, True):
                    derived |= clause.labels(z)
                    if clause.cut and clause.applies(z):
                        break
            yield torch.where(torch.tensor(switches, dtype=torch.bool), w, 1 - w).prod(), derived

    def tables(self, w, y):
        """For each z: s(z, y), none(z), and the sum of s over all labels."""
        rows = [
            sum(p * w.new_tensor([y in found, not found, len(found)]) for p, found in outcomes)
            for outcomes in (self.outcomes(z, w) for z in self.worlds)
        ]
        return torch.stack(rows).T

    def as_printed(self, w, y):
        """Eq. 1 for the default label: a rule is consistent if it derives no other."""
        q = []
        for z in self.worlds:
            other = [bool(clause.labels(z) - {y}) for clause in self.program]
            trusted = [n for n in range(len(other)) if n not in self.weighted]
            consistent = w.new_tensor([not other[n] for n in self.weighted])
            certain = not len(w) or any(y in self.program[n].labels(z) for n in trusted)
            s = 1 - (1 - consistent * w).prod() * (not certain)
            q.append(s * (not any(other[n] for n in trusted)))
        return torch.stack(q)

    def loss(self, logits, w, y, objective, sigma, slack, fallback):
        p = [row[:size].softmax(0) for row, size in zip(logits, SIZES, strict=True)]
        joint = torch.stack([math.prod(p[i][v] for i, v in enumerate(z)) for z in self.worlds])
        fixed = {i: int(row.argmax()) for i, row in enumerate(p) if row.max() > sigma}
        left = torch.tensor([all(z[i] == v for i, v in fixed.items()) for z in self.worlds])
        s, none, total = self.tables(w, y)
        likelihood = (s + fallback * (none + slack)) / (total + none + slack)
        if objective == "paper":
            q = strict = self.as_printed(w, y) if y == self.default else s
        else:
            q = (s + fallback * (none + slack)).detach()
            strict = s + (y == self.default) * (none + slack)
        if (joint * strict)[left].sum() <= 5 * slack:
            left = torch.ones_like(left)
        if q[left].sum() == 0:
            return 0 * (joint.sum() + w.sum()), True
        loss = -((joint * q)[left].sum() / q[left].sum()).log()
        if objective == "safe":
            loss = loss - (joint.detach() * likelihood).sum().log()
        return loss, bool(strict.sum() <= 5 * slack)


@pytest.mark.parametrize(("objective", "slack"), [("safe", 0.0), ("safe", 0.013), ("paper", 0.0)])
@settings(max_examples=12)
@given(data=st.data())
def test_loss_and_gradients_equal_brute_force(tmp_path_factory, objective, slack, data):
    default = data.draw(st.sampled_from([None, "0"]))
    cuts = objective == "safe" or default is None
    program = data.draw(st.lists(clauses(cuts), min_size=1, max_size=4))
    banned = data.draw(clauses(False))
    path = tmp_path_factory.mktemp("random") / "rules.pl"
    lines = [f"symbol(s({i}), {list(range(size))})." for i, size in enumerate(SIZES)]
    lines += [f"inconsistent :- s(0, 1), {banned.body}.", *map(str, program)]
    path.write_text("\n".join(lines + ["default_target(0)."] * bool(default)))
    with pytest.MonkeyPatch.context() as patch:  # Both forms of every sum get their turn.
        patch.setattr(contraction, "GATHER_COST", data.draw(st.sampled_from([0, 10**6])))
        patch.setattr(contraction.Incidence, "DENSE_LIMIT", data.draw(st.sampled_from([0, 10**6])))
        # With an engine of the caller's, a label may be one that no rule gives.
        engine = engine_for(rules := Rules(path), as_printed=objective == "paper")
        ours = AbductionLoss(rules, objective=objective, sigma=0.8, slack=slack, engine=engine)

    generator = torch.Generator().manual_seed(data.draw(st.integers(0, 99)))
    logits = 2 * torch.randn(len(LABELS), 3, 3, generator=generator, dtype=torch.float64)
    inputs = [logits.requires_grad_(), ours.weights]
    reference, losses, unexplained = Reference(program, banned, default), [], 0
    for row, y in zip(logits, LABELS, strict=True):
        fallback = (1 - slack if y == default else slack * 0.01) if default else 0.005 * (slack > 0)
        loss, lost = reference.loss(row, ours.weights, y, objective, 0.8, slack, fallback)
        losses.append(loss)
        unexplained += lost
    expected, found = torch.stack(losses).mean(), ours(logits, LABELS)

    assert found.item() == pytest.approx(expected.item(), abs=1e-9)
    assert ours.unexplained.item() == unexplained
    gradients = [torch.autograd.grad(x, inputs, materialize_grads=True) for x in (found, expected)]
    for one, other in zip(*gradients, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-7, atol=1e-8, equal_nan=False)


@pytest.mark.parametrize("objective", ["safe", "paper"])
def test_an_example_that_nothing_explains_is_counted_and_gives_no_nan(load, objective):
    rules = load(SUMS)
    loss = AbductionLoss(rules, objective=objective, engine=engine_for(rules))
    logits = (300 * torch.randn(3, 2, 3)).requires_grad_()
    value = loss(logits, ["2", "99", "cat"])
    value.backward()
    assert loss.unexplained == 2
    assert all(x.isfinite().all() for x in (value, logits.grad, loss.weights.grad))


def test_weights_are_clamped_after_a_step(load):
    loss = AbductionLoss(load(SUMS))
    loss.weights.data = torch.tensor([1.3, -0.2], dtype=torch.float64)
    loss(torch.zeros(1, 2, 3), [2])
    assert loss.weights.tolist() == [1, 0]


def test_pruning_leaves_the_explanations_that_agree_with_sure_symbols(load):
    loss = AbductionLoss(load(SUMS))
    sure, unsure = [0.0, 9.0, 0.0], [0.0, 0.0, 0.0]
    log_p = loss.log_probabilities(torch.tensor([[unsure, unsure], [sure, unsure], [sure, sure]]))
    # 3 is 1 + 2 or 2 + 1. Two sure ones leave neither, so both come back.
    assert loss.explanation_counts(log_p, loss.encode([3, 3, 3])).tolist() == [2, 1, 2]


def test_an_unlabelled_example_is_asked_to_satisfy_the_trusted_rules(load):
    loss = AbductionLoss(load(SUMS + "inconsistent :- left(X), right(X)."))
    assert loss(torch.zeros(1, 2, 3), [None]).item() == pytest.approx(-math.log(6 / 9))


def test_logits_may_come_one_symbol_at_a_time_and_labels_as_a_tensor(load):
    loss, logits = AbductionLoss(load(SUMS)), torch.randn(4, 2, 3)
    assert loss(logits.unbind(1), torch.tensor([0, 1, 2, 4])) == loss(logits, ["0", 1, 2.0, 4])
    with pytest.raises(AblError, match=r"must be \[example, 2 symbols, 3 values\]"):
        loss(torch.zeros(4, 6), [0] * 4)


@pytest.mark.parametrize("name", ["tictactoe", "addition", "addition2"])
@pytest.mark.parametrize("objective", ["safe", "paper"])
def test_a_step_never_needs_a_value_on_the_host(name, objective):
    """Meta tensors have shapes but no values, so what would wait for a GPU raises here."""
    rules = Rules(LIBRARY / f"{name}.pl")
    loss = AbductionLoss(rules, objective=objective).to("meta")
    logits = torch.zeros(2, *loss.anything.shape, device="meta", requires_grad=True)
    loss(logits, loss.encode(["win", "lose"] if name == "tictactoe" else [7, 0])).backward()
    assert logits.grad.shape == logits.shape
    assert loss.weights.grad.shape == (len(rules.weighted),)
