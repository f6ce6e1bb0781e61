"""Ground a rule file for some examples, with the engine that suits them."""

import math
from collections.abc import Sequence

import numpy as np

from abl.engines.base import Engine
from abl.engines.completions import Prior, complete
from abl.engines.matrix import MatrixEngine
from abl.kb.arrays import Floats
from abl.kb.errors import RuleError
from abl.kb.matrices import WORLD_LIMIT, domain_sizes, indicator_matrices, is_flat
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
    """`observed` is [row, symbol that is not perceived], with NaN for an empty cell, which is
    summed over under that symbol's prior. By default all symbols are perceived."""
    free = range(len(rules.symbols)) if perceived is None else perceived
    sizes = domain_sizes(rules, free)
    if not is_flat(rules):
        clause = next((c for c in rules.weighted if c.predicate != "target/1"), rules.weighted[0])
        raise RuleError(
            f"{rules.place(clause.file, clause.line)}: a weight may sit only on a target/1 "
            "clause that no other clause calls"
        )
    budget = WORLD_LIMIT // 4 // math.prod(sizes)
    table = complete(np.zeros((1, 0)) if observed is None else observed, list(priors), budget)
    matrices = indicator_matrices(rules, free, table.contexts)
    if as_printed:
        matrices = matrices.as_printed(rules.default)
    return MatrixEngine(matrices, sizes, table, rules.default)
