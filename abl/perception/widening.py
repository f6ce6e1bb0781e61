"""Training on short inputs and predicting on long ones."""

from dataclasses import replace
from typing import TYPE_CHECKING

from torch import nn

from abl.data.examples import Examples
from abl.guard.choice import HAIR
from abl.kb.errors import DataError
from abl.kb.matrices import domain_sizes
from abl.networks import Architecture
from abl.perception.encoder import Perception

if TYPE_CHECKING:
    from abl.model import Model


def stands_alone(model: "Model") -> bool:
    """Whether the rules by themselves did about as well as the data alone, or better."""
    if model.rules_share in (0, 1):
        return bool(model.rules_share)
    seen = model.facts["validation"]
    return bool(seen["rules_accuracy"] >= seen["baseline_accuracy"] - HAIR)


def widened(model: "Model", examples: Examples, *, vetted: bool = True) -> "Model":
    """`model`, made to read also the symbols that had no images in training but share a network
    with some that did. Its baseline has no place for them, so the rules then predict alone.
    If `vetted`, they must be fit to."""
    rules, trained, before = model.rules, model.perception, model.eyes.perceived
    perceived = sorted({*before, *examples.perceived})
    if trained is None or perceived == before or perceived[-1] >= len(rules.symbols):
        return model
    groups = [{perceived[position] for position in group} for group in rules.sharing(perceived)]
    if len(groups) > len(trained.groups):
        return model
    if vetted and not stands_alone(model):
        name = rules.symbols[min({*perceived} - {*before})].name
        raise DataError(
            f"{name} had no images in training, so only the rules could read it, and they did "
            "worse than the data alone; train on examples of this length"
        )
    firsts = [before[group[0]] for group in trained.groups]
    order = [next(n for n, first in enumerate(firsts) if first in group) for group in groups]
    networks = (trained.networks[number] for number in order)
    perception = Perception(
        rules, perceived, Architecture(lambda *_: next(networks), trained.size), 0
    )
    perception.readouts = nn.ModuleList(trained.readouts[number] for number in order)
    observed = [index for index in range(len(rules.symbols)) if index not in before]
    return replace(
        model,
        eyes=replace(model.eyes, perceived=perceived, sizes=domain_sizes(rules, perceived)),
        perception=perception.to(model.eyes.device),
        priors=[
            p for index, p in zip(observed, model.priors, strict=True) if index not in perceived
        ],
        baseline=None,
        rules_share=1.0,
    )
