"""The networks in a run folder of format 1, as the present classes describe and name them."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from abl.kb.rules import Rules
from abl.settings import Settings
from abl.tensorfile import within

Saved = tuple[dict[str, Any], dict[str, Tensor]]
"""A description and tensors."""


def from_format_1(
    rules: Rules, saved: Mapping[str, Any], tensors: Mapping[str, Tensor], settings: Settings
) -> dict[str, Saved]:
    """What `Encoder.restored` takes, under `encoder`, and what `DataOnlyNetwork.restored` takes,
    under `data_only`, if the run has them. `saved` is its model.json."""
    if within(tensors, "readers."):
        return _of_texts(saved["perceived"], tensors, settings)
    if not saved["images"]:
        return {}
    perceived, model = saved["perceived"], settings.networks or "lenet5"
    shared = {"kind": "image", "joint": False, "format": saved["images"], "processor": False}
    networks = [
        {**shared, "symbols": [perceived[position] for position in group], "model": model}
        for group in rules.sharing(perceived)
    ]
    state = within(tensors, "perception.")
    for name in [name for name in state if settings.estimator and name.endswith(".pixels")]:
        stem = name.removesuffix("pixels")
        state[f"{stem}rows"] = state.pop(name)
        state[f"{stem}labels"] = state[f"{stem}labels"][:, None]
    found: dict[str, Saved] = {}
    found["encoder"] = {"networks": networks, "estimator": settings.estimator}, state
    if state := within(tensors, "baseline."):
        shape = {
            "outputs": len(saved["classes"]),
            "members": False,
            "columns": len(state["centre"]),
        }
        renamed = {re.sub("^perception", "encoder", name): t for name, t in state.items()}
        found["data_only"] = ({"networks": networks, **shape}, renamed)
    return found


def _of_texts(
    symbols: list[int], tensors: Mapping[str, Tensor], settings: Settings
) -> dict[str, Saved]:
    def state(reader: str, prefix: str, outputs: int) -> dict[str, Tensor]:
        own = within(tensors, f"readers.{reader}.")
        return {f"{prefix}networks.0.{name}": tensor for name, tensor in own.items()} | {
            f"{prefix}readouts.0.matrix": torch.eye(outputs),
            f"{prefix}readouts.0.shift": torch.zeros(outputs),
        }

    spec = {"kind": "text", "symbols": symbols, "joint": True, "model": settings.model}
    description = {"networks": [{**spec, "fine_tune": settings.fine_tune}], "estimator": None}
    found: dict[str, Saved] = {"encoder": (description, state("rules", "", 2 * len(symbols)))}
    if within(tensors, "readers.baseline."):
        shape = {"outputs": len(symbols), "members": True, "columns": None}
        found["data_only"] = (description | shape, state("baseline", "encoder.", len(symbols)))
    return found
