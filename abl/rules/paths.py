"""The quickest way to ground a rule file for some examples, and to weigh it."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from abl.data.examples import Examples
from abl.inference.base import Engine
from abl.inference.choice import engine_for
from abl.inference.completions import complete
from abl.kb.arrays import Floats, Ints, Prior
from abl.kb.matrices import WORLD_LIMIT, domain_sizes, is_flat
from abl.kb.rules import Rules
from abl.kb.theory import doubtful_names, theory_of
from abl.progress import Progress, silent
from abl.rules.flat import FlatLikelihood
from abl.rules.grounding import Grounding, observed_values
from abl.rules.layered import LayeredGrounding, LayeredLikelihood
from abl.rules.likelihood import Likelihood
from abl.targets import Coded

COMPILED_COMPLETIONS = 50_000
"""A circuit pays for every distinct row at every evaluation, so it gets fewer than matrices do."""


def ground(
    rules: Rules,
    examples: Examples,
    perceived: Sequence[int],
    log_p: Tensor | None,
    gaps: list[Prior],
    frequencies: list[Prior] | None = None,
    progress: Progress = silent,
) -> Grounding:
    """`log_p` is None if all symbols are observed. `frequencies` says what each of those is
    overall, which matters only to soft constraints."""
    log_p = torch.zeros(len(examples), 0, 0).double() if log_p is None else log_p
    values, flat = observed_values(rules, examples, perceived), is_flat(rules)
    budget = WORLD_LIMIT // 4 // math.prod(domain_sizes(rules, perceived))
    layered = not (flat or perceived or "inconsistent" in doubtful_names(rules))
    table = complete(values, gaps, budget if flat or layered else COMPILED_COMPLETIONS)
    theory = theory_of(rules, table.contexts, ["inconsistent"]) if layered else None
    if layered and not theory:
        table = complete(values, gaps, COMPILED_COMPLETIONS)

    @cache
    def engine() -> Engine:
        found = engine_for(rules, perceived, table.contexts, frequencies or gaps, progress=progress)
        return found.to(log_p.device)

    fields = (rules, examples, perceived, log_p, gaps, table, engine)
    if theory:
        return LayeredGrounding(*fields, theory)
    engine()
    return Grounding(*fields)


def likelihood_for(grounding: Grounding, coded: Coded, heard: Ints, counts: Floats) -> Likelihood:
    if isinstance(grounding, LayeredGrounding):
        return LayeredLikelihood(grounding, coded, heard, counts)
    flat = grounding.static and not grounding.rules.cutting
    return (FlatLikelihood if flat else Likelihood)(grounding, coded, heard, counts)
