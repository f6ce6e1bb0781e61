"""Training on short inputs and predicting on long ones."""

from dataclasses import replace
from typing import TYPE_CHECKING

from torch import nn

from abl.data.examples import Examples
from abl.kb.matrices import domain_sizes
from abl.networks import Architecture
from abl.perception import Perception

if TYPE_CHECKING:
    from abl.model import Model


def widened(model: "Model", examples: Examples) -> "Model":
    """`model`, made to read also the symbols that had no images in training but share a network
    with some that did. Its baseline has no place for them, so the rules then predict alone."""
    rules, trained, before = model.rules, model.perception, model.eyes.perceived
    perceived = sorted({*before, *examples.perceived})
    if trained is None or perceived == before or perceived[-1] >= len(rules.symbols):
        return model
    groups = [{perceived[position] for position in group} for group in rules.sharing(perceived)]
    if len(groups) > len(trained.groups):
        return model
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
