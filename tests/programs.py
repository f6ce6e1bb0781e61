"""Seeded random rule files, and their meaning by brute force over symbols and switches."""

import itertools
import random
from pathlib import Path

import numpy as np
import torch

from abl.kb.grounding import Worlds, answers
from abl.kb.rules import Rules

SIZES = [2, 3, 2, 3]
LABELS = ["0", "1", "2", "3", "9"]


def written(folder: Path, text: str, name: str = "rules.pl", *, trust: bool = False) -> Rules:
    (folder / name).write_text(text)
    return Rules(folder / name, trust=trust)


def random_program(seed: int, *, flat: bool) -> str:
    """A flat one has weights on target clauses only. The others have them anywhere."""
    rng = random.Random(seed)
    spare = [4]

    def weight(*, anywhere: bool = False) -> str:
        if (flat and not anywhere) or rng.random() < 0.4 or not spare[0] + 3 * anywhere > 0:
            return ""
        spare[0] -= 1
        return "0.5 :: "

    def literal(helpers: int) -> str:
        symbol = rng.randrange(len(SIZES))
        choices = [f"s({symbol}, {rng.randrange(SIZES[symbol])})", "fact"]
        choices += [f"test{n}" for n in range(helpers)] + [f"count({rng.randint(1, 3)}, 1)"]
        return rng.choice(["", "", "\\+ "]) + rng.choice(choices)

    def body(helpers: int) -> str:
        return ", ".join(literal(helpers) for _ in range(rng.randint(1, 2)))

    tabled = [name for name in ("count/2", "test0/0", "test1/0") if rng.random() < 0.7]
    lines = [f":- table {name}." for name in tabled]
    lines += [f"symbol(s({n}), {list(range(size))})." for n, size in enumerate(SIZES)]
    lines += ["default_target(0)."] * rng.randint(0, 1)
    lines += [f"{weight()}fact.", "count(-1, 0)."]
    lines += [f"{weight()}count(I, N) :- I >= 0, J is I - 1, count(J, M), s(I, V), N is M + V."]
    lines += [f"{weight()}test{n} :- {body(n)}." for n in range(2) for _ in range(2)]
    for _ in range(rng.randint(0, 2)):
        lines.append(f"{weight(anywhere=not flat)}inconsistent :- s(1, 2), {body(2)}.")
    for _ in range(rng.randint(1, 4)):
        label = rng.choice([f"Y = {rng.randrange(4)}", "s(3, Y)", "count(2, Y)", "s(_, Y)"])
        cut = ", !" * (rng.random() < 0.15)
        lines.append(f"{weight(anywhere=True)}target(Y) :- {body(2)}{cut}, {label}.")
    return "\n".join(lines) + "\n"


def random_inputs(seed: int, sizes: list[int], examples: int, rules: int):
    """Log probabilities and weights, with some of the weights at exactly 0 and 1."""
    generator = torch.Generator().manual_seed(seed)
    shape = (examples, len(sizes), max(sizes, default=0))
    logits = 2 * torch.randn(shape, generator=generator, dtype=torch.float64)
    for symbol, size in enumerate(sizes):
        logits[:, symbol, size:] = -torch.inf
    weights = torch.rand(rules, generator=generator, dtype=torch.float64)
    weights = (1.4 * weights - 0.2).clamp(0, 1)
    return logits.log_softmax(-1).requires_grad_(), weights.requires_grad_()


class BruteForce:
    """Runs the whole file as plain Prolog, once for every world and setting of the switches."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        sizes = [len(symbol.values) for symbol in rules.symbols] + [2] * len(rules.weighted)
        self.codes = np.array(list(itertools.product(*map(range, sizes)))).T
        outcome, leaves = answers(rules, "inconsistent", Worlds(self.codes))
        self.allowed = torch.tensor([not leaves[n].labels for n in outcome])
        outcome, leaves = answers(rules, "target", Worlds(self.codes))
        self.derived = [leaves[n].labels for n in outcome]

    def mass(self, log_p: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """[example, world]."""
        mass, symbols = self.allowed.double(), len(self.rules.symbols)
        for symbol in range(symbols):
            mass = mass * log_p[:, symbol, self.codes[symbol]].exp()
        for weight, on in zip(weights, self.codes[symbols:], strict=True):
            mass = mass * torch.where(torch.tensor(on == 1), weight, 1 - weight)
        return mass

    def sums(self, log_p: torch.Tensor, weights: torch.Tensor, labels: list[str]) -> torch.Tensor:
        """[(derived, nothing, allowed), example]."""
        mass = self.mass(log_p, weights)
        derives = torch.tensor([[label in found for found in self.derived] for label in labels])
        nothing = torch.tensor([not found for found in self.derived])
        return torch.stack([(mass * derives).sum(1), (mass * nothing).sum(1), mass.sum(1)])


PRELUDE = """\
symbol(s(I), Values) :- nth0(I, [[0, 1], [0, 1, 2], [0, 1], [0, 1, 2], [0, 1]], Values).
odd(X) :- X mod 2 =:= 1.
step(X, A, B) :- ( X > A -> B is X ; B is (A + X) mod 3 ).
total([], 0).
total([X|Xs], S) :- total(Xs, R), S is R + X.
top([], M, M).
top([X|Xs], M0, M) :- X > M0, !, top(Xs, X, M).
top([_|Xs], M0, M) :- top(Xs, M0, M).
sign(0, S) => S = 0.
sign(1, S) => S = 2.
ones(N) --> [1], ones(M), { N is M + 1 }.
ones(0) --> [].
:- table reach/2, upto/2.
arc(A, B) :- s(A, V), V > 0, B is (A + V) mod 5.
reach(A, B) :- arc(A, B).
reach(A, C) :- reach(A, B), reach(B, C).
upto(0, 0).
upto(I, N) :- I > 0, J is I - 1, upto(J, M), ( N = M ; s(I, V), N is M + V ).
"""

# A, B and C are numbers that are bound, and K and L lists. G is some goals, which bind X.
TESTS = """\
A < B | A =:= B | A == B | A \\== B | A = B | A \\= B | f(A, B) = f(C, 1) | odd(A) | ! | ! \
| \\+ (G) | \\+ \\+ (G, X > A) | forall((G), X >= A) | once((G)) | (G, ! ; odd(A)) | call((G, !)) \
| memberchk(A, L) | is_set(L) | L = [_, _|_] | L == K | L \\== K | reverse(L, L) \
| L \\= [] | maplist(=<(A), L) \
| reach(A, B) | \\+ reach(A, A) | (A > B -> ! ; true) | integer(A) | ignore((G, X > 1))"""
NUMBERS = """\
s(I, V) | s(I, V) | s(_, V) | s(A, V) | member(V, [A, B, A]) | member(V, L) | V is (A + B) mod 4 \
| V is 2 // A | (G -> V = X ; V = A) | (G *-> V = X ; V = A) | (V = A ; G, V = X) | H(A, V) \
| H(A, V) | sum_list(L, V) | max_list(L, V) | length(L, V) | foldl(step, L, A, V) | total(L, V) \
| top(L, A, V) | last(L, V) | nth0(A, L, V) | sign(A, V) | aggregate_all(count, (G), V) \
| aggregate_all(sum(X * A), (G), V) | aggregate_all(max(X), (G), V) | phrase(ones(V), L, _) \
| catch(V is 2 // A, _, V = 3) | between(A, 2, V) | once((between(0, inf, V), V > A)) \
| aggregate_all(min(X, f(X, A)), (G), min(_, f(V, _))) \
| aggregate_all(sum(X), upto(3, X), V) | T =.. [f, A, B], arg(2, T, V)"""
LISTS = """\
findall(X, (G), V) | findall(X, (G), V) | findall(X, s(_, X), V) | V = [A, B, C] \
| include(odd, L, V) | maplist(H, L, V) | sort(L, V) | msort(L, V) | sort(0, @>=, L, V) \
| reverse(L, V) | append(K, L, V) | append(V, _, L) | setof(X, Y^s(Y, X), V) \
| bagof(X, s(X, Y), V) | setof(X, reach(A, X), V) | maplist([X, Y]>>(Y is X + 1), L, V) \
| findall(X, (G), V, L) | subtract(L, [A], V)"""


def natural_program(seed: int, targets: int) -> str:
    """Cuts, negation, findall, duplicate answers, folds, errors and tables, nested at random."""
    rng, fresh = random.Random(seed), (f"V{n}" for n in itertools.count())

    def goals(numbers: list[str], lists: list[str], helpers: int, depth: int) -> tuple[str, str]:
        """Some goals, and a number that the last of them binds."""
        numbers, lists, made = [*numbers], [*lists], []
        for forms in [*rng.choices([TESTS, NUMBERS, LISTS], k=rng.randint(0, 2 * depth)), NUMBERS]:
            banned = "G" * (depth == 0) + "H" * (helpers == 0)
            form = rng.choice([f for f in forms.split(" | ") if not set(f) & set(banned)])
            names = {name: rng.choice([*numbers[-3:] * 3, "1"]) for name in "ABC"}
            names |= {name: rng.choice(lists[-2:]) for name in "KL"}
            names |= {name: next(fresh) for name in "TVXY"}
            names |= {"I": str(rng.randrange(5)), "H": f"h{rng.randrange(max(1, helpers))}"}
            if "G" in form:
                names["G"], names["X"] = goals(numbers, lists, helpers, depth - 1)
            made.append(form.translate(str.maketrans(names)))
            {TESTS: [], NUMBERS: numbers, LISTS: lists}[forms].append(names["V"])
        return ", ".join(made), numbers[-1]

    def body(number: str, helpers: int, depth: int) -> str:
        start = f"s({rng.randrange(5)}, P), findall(Q, (s(R, Q), R > {rng.randrange(4)}), Qs)"
        text, last = goals([number, "P"], ["Qs"], helpers, depth)
        return f"{start}, {text}, Out = {last}"

    lines = [
        f"{'0.5 :: ' * (n == clause == 0)}h{n}(In, Out) :- {body('In', n, 1)}."
        for n in range(2)
        for clause in range(2)
    ]
    lines += [f"target(Out) :- {body('0', 2, 2)}." for _ in range(targets)]
    return PRELUDE + "\n".join(lines) + "\n"
