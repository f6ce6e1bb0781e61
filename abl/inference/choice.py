"""Ground a rule file for some examples, with the engine that suits them."""

import contextlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from abl.inference.base import Engine
from abl.inference.circuit import CircuitEngine
from abl.inference.completions import complete
from abl.inference.constraints import Constraints
from abl.inference.matrix import MatrixEngine
from abl.inference.top_k import TopKEngine
from abl.kb.arrays import Floats, Ints, Prior, distinct_rows
from abl.kb.compilation.choice import can_list, no_circuit, prefers_matrices
from abl.kb.compilation.compiler import Circuit, compile_circuit
from abl.kb.errors import ApproximationWarning, RuleError, TooLarge
from abl.kb.matrices import WORLD_LIMIT, domain_sizes, indicator_matrices
from abl.kb.rules import Rules
from abl.progress import Progress, silent


def engine_for(
    rules: Rules,
    perceived: Sequence[int] | None = None,
    observed: Floats | None = None,
    priors: Sequence[Prior] = (),
    *,
    as_printed: bool = False,
    progress: Progress = silent,
) -> Engine:
    """The matrices for a flat list of alternatives that can be enumerated, else a circuit, else
    a search.

    `observed` is [row, symbol that is not perceived], with NaN for an empty cell, which is
    summed over under that symbol's prior. By default all symbols are perceived.
    """
    engines = Engines(
        rules,
        range(len(rules.symbols)) if perceived is None else perceived,
        np.zeros((1, 0)) if observed is None else observed,
        priors,
        progress,
    )
    worlds = math.prod(engines.sizes)
    if as_printed and rules.default is not None:
        if not can_list(rules, worlds):
            raise RuleError(
                f"{rules.path}: with default_target/1, the paper's objective needs the indicator "
                "matrices, which cannot hold these rules; use the objective 'safe'"
            )
        return engines.matrices(as_printed=True)
    if prefers_matrices(rules, worlds, engines.compiled):
        with contextlib.suppress(TooLarge):
            return engines.matrices()
    try:
        return engines.circuit()
    except TooLarge as excess:
        return engines.search(str(excess))


def announced(engine: Engine) -> Engine:
    """Before training: warn if the engine is approximate, and refuse a search that the file did
    not ask for, since from an untrained network it would find nothing."""
    if engine.refusal:
        raise TooLarge(no_circuit(engine.refusal))
    if engine.approximation:
        warnings.warn(engine.approximation, ApproximationWarning, stacklevel=3)
    return engine


@dataclass(frozen=True)
class Engines:
    """Each engine for the same rules and table. The exact ones may raise `TooLarge`."""

    rules: Rules
    perceived: Sequence[int]
    observed: Floats
    priors: Sequence[Prior] = ()
    progress: Progress = silent

    @property
    def sizes(self) -> list[int]:
        return domain_sizes(self.rules, self.perceived)

    def matrices(self, *, as_printed: bool = False) -> Engine:
        budget = WORLD_LIMIT // 4 // math.prod(self.sizes)
        table = complete(self.observed, list(self.priors), budget)
        matrices = indicator_matrices(self.rules, self.perceived, table.contexts)
        if as_printed:
            matrices = matrices.as_printed(self.rules.default)
        return MatrixEngine(matrices, self.sizes, table, self.rules.default)

    def compiled(self) -> Circuit:
        if isinstance(self._compiled, TooLarge):
            raise self._compiled
        return self._compiled

    def circuit(self) -> Engine:
        circuit, context, constraints = self.compiled(), self._contexts[1], None
        with contextlib.nullcontext() if circuit.soft else contextlib.suppress(TooLarge):
            constraints = self._constraints()
        return CircuitEngine(self.rules, circuit, self.sizes, context, constraints)

    def search(self, obstacle: str) -> Engine:
        constraints = None
        with contextlib.suppress(TooLarge):
            constraints = self._constraints()
        return TopKEngine(
            self.rules, self.perceived, self.observed, self.priors, obstacle, constraints
        )

    @cached_property
    def _contexts(self) -> tuple[Floats, Ints]:
        return distinct_rows(self.observed)

    @cached_property
    def _compiled(self) -> Circuit | TooLarge:
        try:
            return self._compile(self._contexts[0], targets=True)
        except TooLarge as excess:
            return excess

    def _constraints(self) -> Constraints | None:
        """If they are soft. They are compiled for a row in which every cell is empty."""
        helpers = [c for c in self.rules.weighted if not c.predicate.startswith("target/")]
        if not (helpers and self.rules.defining("inconsistent/0")):
            return None
        blank = np.full((1, self.observed.shape[1]), np.nan)
        circuit = self._compile(blank, targets=False)
        inputs = len(self.sizes) * max(self.sizes, default=0)
        return Constraints(circuit, inputs) if circuit.soft else None

    def _compile(self, contexts: Floats, *, targets: bool) -> Circuit:
        stage = "Compiling the rules" if targets else "Compiling the constraints"
        return compile_circuit(
            self.rules,
            self.perceived,
            contexts,
            self.priors,
            targets=targets,
            watch=partial(self.progress, stage),
        )
