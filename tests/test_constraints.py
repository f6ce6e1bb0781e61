"""Soft constraints against enumeration of every world and every setting of the switches.

The oracle shares no code with the engines, nor Prolog. Three symbols are perceived, and a fourth
is observed. The label is the sum of the first two.
"""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from abl import AbductionLoss, Examples
from abl.inference.choice import engine_for
from abl.rules.background import first_estimate
from abl.rules.paths import ground, likelihood_for
from abl.rules.prior import WEIGHTS
from abl.targets import Target

WORLDS = list(itertools.product(range(3), repeat=3))
OBSERVED = np.array([[0.0], [1.0], [2.0], [1.0]])
LABELS = ["2", "1", "2", "3"]
PRIOR = (np.arange(3.0), np.array([0.5, 0.3, 0.2]))
ROWS = np.arange(4)


class Oracle:
    """Constraint 0 is trusted, 1 to 3 are weighted, and 4 calls a weighted helper."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.bodies = [
            [(s, random.integers(3), n == 0 or random.random() < 0.6) for s in symbols]
            for n in range(5)
            for symbols in [random.permutation(4)[: 3 if n == 0 else 2]]
        ]
        self.weights = torch.tensor(random.uniform(0.1, 0.95, 4).round(2), requires_grad=True)
        self.log_p = torch.tensor(random.normal(size=(4, 3, 3))).log_softmax(-1).requires_grad_()

    @property
    def source(self):
        bodies = [
            ", ".join("\\+ " * (not wanted) + f"s({s}, {value})" for s, value, wanted in body)
            for body in self.bodies
        ]
        heads = ["inconsistent"] * 3 + ["odd"]
        weighted = zip(self.weights.tolist(), heads, bodies[1:], strict=True)
        return "\n".join(
            [
                "symbol(s(I), [0, 1, 2]) :- between(0, 3, I).",
                "target(Y) :- s(0, A), s(1, B), Y is A + B.",
                f"inconsistent :- {bodies[0]}.\ninconsistent :- odd.",
                *(f"{weight} :: {head} :- {body}." for weight, head, body in weighted),
            ]
        )

    def allowed(self, world, weights):
        """A(z): the chance of the switches under which no constraint fires."""
        fires = [all((world[s] == v) == wanted for s, v, wanted in body) for body in self.bodies]
        chance = weights.new_zeros(())
        for on in itertools.product([False, True], repeat=4):
            if not any(f and switch for f, switch in zip(fires, [True, *on], strict=True)):
                chance = chance + torch.where(torch.tensor(on), weights, 1 - weights).prod()
        return chance

    def masses(self, log_p, observed, weights):
        """[world]: p(z) A(z)."""
        each = (
            log_p[range(3), z].sum().exp() * self.allowed((*z, observed), weights) for z in WORLDS
        )
        return torch.stack(list(each))

    def table(self, weights):
        """[example, world], and whether that world gives the example its label."""
        masses = [
            self.masses(*row, weights) for row in zip(self.log_p, OBSERVED[:, 0], strict=True)
        ]
        fits = [[z[0] + z[1] == int(label) for z in WORLDS] for label in LABELS]
        return torch.stack(masses), torch.tensor(fits)

    def log_likelihood(self, weights):
        """[example]. Z takes each symbol at its overall frequency."""
        overall, (masses, fits) = self.log_p.detach().exp().mean(0).log(), self.table(weights)
        each = zip(*PRIOR, strict=True)
        normaliser = sum(share * self.masses(overall, v, weights).sum() for v, share in each)
        return ((masses * fits).sum(1) / normaliser).log()


@pytest.fixture(params=range(3))
def case(request, load):
    oracle = Oracle(request.param)
    rules = load(oracle.source)
    return oracle, AbductionLoss(
        rules, slack=0, engine=engine_for(rules, range(3), OBSERVED, [PRIOR])
    )


def test_the_likelihood_and_its_gradients(case):
    oracle, loss = case
    found = -loss.equation_4(oracle.log_p, oracle.weights, loss.encode(LABELS, ROWS))
    expected = oracle.log_likelihood(oracle.weights)
    torch.testing.assert_close(found, expected)
    inputs = [oracle.log_p, oracle.weights]
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), inputs) for x in (found, expected)))


def test_the_posterior_with_a_label_and_without(case):
    oracle, loss = case
    masses, fits = oracle.table(oracle.weights.detach())
    values = torch.nn.functional.one_hot(torch.tensor(WORLDS)).double()
    for labels, own in ((LABELS, masses * fits), ([None] * 4, masses)):
        posterior = loss.explaining(oracle.log_p, loss.encode(labels, ROWS))
        torch.testing.assert_close(posterior.log_partition, own.sum(1).log())
        shares = own / own.sum(1, keepdim=True)
        torch.testing.assert_close(posterior.marginals, torch.einsum("ew,wsv->esv", shares, values))


def test_predictions(case):
    oracle, loss = case
    masses = oracle.table(oracle.weights)[0].detach().numpy()
    sums = np.eye(5)[[z[0] + z[1] for z in WORLDS]]
    found = loss.predictions(oracle.log_p.detach(), ROWS, oracle.weights.tolist())
    expected = masses @ sums / masses.sum(1, keepdims=True)
    np.testing.assert_allclose(found.dense(list("01234")), expected, atol=1e-7)


def test_the_curves_by_which_rules_are_weighed(case):
    oracle, rules = case[0], case[1].rules
    values = np.column_stack([np.full((4, 3), np.nan), OBSERVED])
    examples = Examples(values, np.where(np.isnan(values), 0, -1), LABELS)
    grounding = ground(rules, examples, range(3), oracle.log_p.detach(), [PRIOR])
    likelihood = likelihood_for(grounding, Target.of(rules).code(LABELS), ROWS, np.ones(4))
    first = first_estimate(likelihood)
    likelihood.reset(replace(first, weights=oracle.weights.detach().numpy(), noise=0.0))
    some = [0, len(WEIGHTS) // 2, len(WEIGHTS) - 3]
    for rule in range(4):
        moved = (
            oracle.weights.detach().index_fill(0, torch.tensor(rule), w) for w in WEIGHTS[some]
        )
        expected = np.array([oracle.log_likelihood(weights).sum().item() for weights in moved])
        found = likelihood.curve(likelihood.effect(rule))[some]
        np.testing.assert_allclose(found - found[0], expected - expected[0], atol=2e-3)
