"""The code length of the labels, in nats, given the labels that a hard program derives.

Rows that derive the same set of labels form a group, whose labels are coded by a Dirichlet-
multinomial that leans to that set. So a rule need only raise the odds, and each new kind of
conflict pays for its own rates. A group whose own labels are rarer than their base rate gets no
credit, since it is coded with the rows that derive nothing, and it pays for the shortfall.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, rel_entr

from abl.data.examples import Examples
from abl.kb.arrays import Bools, Floats, Ints, distinct
from abl.kb.rules import Rules
from abl.repair.logic import Rows, as_bools

DERIVED, OTHERS = 2.0, 0.5
"""The Dirichlet prior: a count for each derived label, and one that the others share."""


class Labels(NamedTuple):
    codes: Ints
    """[row]: positions in `names`, or -1 for a row that has no say."""
    names: list[str]
    default: int | None
    derivable: Ints
    """The position of each label that the logic may derive, or -1 if no row has it."""

    @classmethod
    def of(cls, rules: Rules, examples: Examples, heard: Ints, derived: Sequence[str]) -> "Labels":
        names, codes = commonest(examples), np.full(len(examples), -1)
        index: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        codes[heard] = [index.get(examples.targets[n], -1) for n in heard.tolist()]
        derivable = np.array([index.get(label, -1) for label in derived], int)
        return cls(codes, names, index.get(rules.default), derivable)


def commonest(examples: Examples) -> list[str]:
    return [label for label, _ in Counter(filter(None, examples.targets)).most_common()]


def groups_of(labels: Labels, *outcomes: Sequence[Rows]) -> tuple[list[Ints], Bools]:
    """For each outcome, the group of each row. And [group, label]: what it derives. The first group
    derives nothing."""
    count = len(labels.codes)
    bits = [
        np.concatenate([[False], *(as_bools(each, count) for each in rows)]) if any(rows) else None
        for rows in zip(*outcomes, strict=True)
    ]
    group: Ints = np.zeros(1 + count * len(outcomes), int)
    for number, own in enumerate(own for own in bits if own is not None):
        group = group * 2 + own
        group = distinct(group)[1] if number % 8 == 7 else group
    keys, group = distinct(group)
    member = np.zeros(len(keys), int)
    member[group] = np.arange(len(group))
    derives = np.zeros((len(keys), len(labels.names) + 1), bool)
    for label, each in zip(labels.derivable, bits, strict=True):
        derives[:, label] |= False if each is None else each[member]
    return np.split(group[1:], len(outcomes)), derives[:, :-1]


class Score:
    """Of the ways to switch one clause on in some rows and off in the rest. `off` and `on` are the
    rows of each derivable label at the two extremes."""

    def __init__(self, labels: Labels, off: Sequence[Rows], on: Sequence[Rows]) -> None:
        (before, after), derives = groups_of(labels, off, on)
        codes, size = labels.codes, len(labels.names)
        self.leans = derives.copy()
        self.leans[0] = np.arange(size) == labels.default
        self.derives, self.prior = derives, np.where(self.leans, DERIVED, OTHERS / max(1, size - 1))
        self.prior[0] = np.maximum(self.prior[0], 0.5 * min(1, 10 / size))
        self.cells = before * size + codes, after * size + codes
        self.base = np.bincount(self.cells[0][codes >= 0], minlength=derives.size)
        self.base_rates = derives @ np.bincount(codes[codes >= 0], minlength=size) / self.base.sum()
        self.at_stake: Bools = (before != after) & (codes >= 0)
        """[row]: the clause changes what is derived."""

        # A row's fit is the share that its label has among the derived ones, less any wrong claim.
        claims = self.leans.sum(1, keepdims=True)
        fit = np.where(self.leans, 1 / claims.clip(min=1), -0.01 * claims).ravel()
        self.change = np.where(self.at_stake, fit[self.cells[1]] - fit[self.cells[0]], 0)
        self.helped = self.change > 0
        rates = self.base.reshape(derives.shape) + self.prior
        log_rates = np.log(rates / rates.sum(1, keepdims=True)).ravel()
        self.gains: Floats = self.at_stake * (log_rates[self.cells[1]] - log_rates[self.cells[0]])
        """[row]: what switching it on would save, if the groups kept their rates."""

    def length(self, chosen: Ints) -> float:
        """With the clause on in these rows, which must be at stake."""
        left, joined = (np.bincount(c[chosen], minlength=len(self.base)) for c in self.cells)
        counts = (self.base - left + joined).reshape(self.prior.shape)
        sizes, right = counts.sum(1), (counts * self.derives).sum(1)
        expected = sizes * self.base_rates
        perverse = right < expected - 1e-9
        shortfall = rel_entr(right, expected) + rel_entr(sizes - right, sizes - expected)
        counts[0] += counts[perverse].sum(0)
        counts[perverse] = 0
        totals = self.prior.sum(1)
        whole = gammaln(totals + counts.sum(1)) - gammaln(totals)
        each = gammaln(self.prior + counts) - gammaln(self.prior)
        return float(whole.sum() - each.sum() + shortfall[perverse].sum())
