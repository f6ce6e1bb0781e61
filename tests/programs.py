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
