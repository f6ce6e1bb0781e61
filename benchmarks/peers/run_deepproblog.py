"""DeepProbLog, from the package deepproblog, with exact inference and its circuit cache.

With --weights it also learns which rule to use. The choice is an annotated disjunction, because
independent weights would all rise to 1: nothing in its loss opposes a rule that derives more.

Two digits need `--problem addition-2`: their circuits take gigabytes and many minutes to compile.
"""

import sys
from functools import partial

import torch
from deepproblog.engines import ExactEngine
from deepproblog.model import Model
from deepproblog.network import Network
from deepproblog.optimizer import SGD
from deepproblog.query import Query
from problog.logic import Constant, Term
from shared import Trial, main
from torch import Tensor, nn

from abl import Examples
from abl.bench.cells import SUMS, Result

BATCH = 2
"""As in the package's MNIST example."""
WEIGHT_RATE = 1e-3
OPERATIONS = {2: ("add", "subtract", "multiply", "divide"), 4: ("add", "multiply")}
"""By the number of images, as in the rule files."""
PROGRAM = """
nn(reader, [X], D, [0,1,2,3,4,5,6,7,8,9]) :: digit(X, D).

result(add, A, B, Y) :- Y is A + B.
result(subtract, A, B, Y) :- Y is A - B.
result(multiply, A, B, Y) :- Y is A * B.
result(divide, A, B, Y) :- B > 0, A mod B =:= 0, Y is A // B.

target(L, R, Y) :- digit(L, A), digit(R, B), use(Rule), result(Rule, A, B, Y).
target(L1, L0, R1, R0, Y) :-
    number(L1, L0, A), number(R1, R0, B), use(Rule), result(Rule, A, B, Y).

number(Tens, Ones, N) :- digit(Tens, T), digit(Ones, O), N is 10 * T + O.
"""


class Learner:
    """It compiles a circuit for each label at once, so that no step's time includes that."""

    def __init__(
        self,
        uses: str,
        examples: Examples,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
    ) -> None:
        reader = Network(nn.Sequential(network, nn.Softmax(-1)), "reader", optimiser, batching=True)
        self.model, self.symbols = Model(PROGRAM + uses, [reader], load=False), examples.perceived
        self.model.set_engine(ExactEngine(self.model), cache=True)
        self.model.optimizer = SGD(self.model, WEIGHT_RATE)
        for label in sorted(set(filter(None, examples.targets))):
            self.model.solver.cache.get(self._query(0, label))

    def step(self, images: Tensor, targets: list[str]) -> None:
        model, pairs = self.model, ((e, n) for e in range(len(images)) for n in self.symbols)
        model.add_tensor_source(
            "batch", {(Constant(e), Constant(n)): images[e, n] for e, n in pairs}
        )
        model.optimizer.zero_grad()
        results = model.solve([self._query(*each) for each in enumerate(targets)])
        chances = torch.stack([p for result in results for p in result.result.values()])
        (-(chances + 1e-12).log().mean()).backward()
        model.optimizer.step()

    def _query(self, example: int, target: str) -> Query:
        images = {
            Term(f"image{n}"): Term("tensor", Term("batch", Constant(example), Constant(n)))
            for n in self.symbols
        }
        return Query(Term("target", *images, Constant(int(target))), images)


def train(trial: Trial, weighted: bool) -> Result:
    names = OPERATIONS[len(trial.given.rules.symbols)]
    if weighted:
        uses = "; ".join(f"t({1 / len(names)}) :: use({name})" for name in names) + "."
    else:
        uses = " ".join(f"use({name})." for name in names)
    learner = Learner(uses, trial.given.train, trial.network, trial.optimiser)
    for _, images, targets in trial.batches(BATCH):
        learner.step(images, targets)
    weights = learner.model.parameters
    return {"rule_weights": dict(zip(names, weights, strict=True))} if weighted else {}


if __name__ == "__main__":
    if weighted := "--weights" in sys.argv:
        sys.argv.remove("--weights")
    main(
        "deepproblog" + "-weights" * weighted,
        SUMS,
        partial(train, weighted=weighted),
        seconds=60,
        usual=1,
    )
