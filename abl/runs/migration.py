"""A run of format 1, as the present format would hold a model that gives the same labels."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from abl.guard.mixture import DATA, MIXTURE, RULES
from abl.guard.trees import Trees
from abl.kb.arrays import Floats, Ints
from abl.kb.parameters import Parameters
from abl.kb.rules import Rules
from abl.rules import gaps
from abl.settings import Settings
from abl.tensorfile import within

FALLBACK_LABELS = 32

Json = dict[str, Any]
Tensors = dict[str, Tensor]
Networks = Iterator[tuple[str, Json, Tensors]]
"""The name, description and state of the encoder and, if there is one, of the data alone."""


def from_format_1(
    rules: Rules, result: Json, saved: Json, tensors: Tensors
) -> tuple[Json, Json, Tensors]:
    """From its result.json, model.json and tensors to ours."""
    description = {"vocabulary": saved["classes"] or rules.labels, "facts": saved["facts"]}
    settings, migrated, baseline = Settings(**result["settings"]), Tensors(), None
    if saved["perceived"]:
        networks = _image_networks if saved["images"] else _text_networks
        for name, shape, state in networks(rules, saved, tensors, settings):
            description[name] = shape
            migrated |= {f"{name}.{key}": tensor for key, tensor in state.items()}
        baseline = "network" if "network" in description else None
    elif trees := within(tensors, "baseline."):
        baseline, arrays = "trees", {name: tensor.numpy() for name, tensor in trees.items()}
        migrated["table.trees.0"] = torch.tensor(Trees(_as_lightgbm(**arrays)).stored())

    share, old = result["rules_share"], result.get("thresholds", {})
    shares = {RULES: {RULES: 1.0}, MIXTURE: {RULES: 1.0}}
    if baseline:
        blend = {name: own for name, own in ((RULES, share), (baseline, 1 - share)) if own}
        shares |= {DATA: {baseline: 1.0}, MIXTURE: blend}
    thresholds = {RULES: "rules", DATA: "baseline", MIXTURE: "rules" if share else "baseline"}
    mixture = {
        "shares": shares,
        "thresholds": {s: old[was] for s, was in thresholds.items() if old},
    }
    parameters = asdict(_parameters(rules, result, saved))
    return {**result, **parameters, "mixture": mixture, "conflicts": []}, description, migrated


def _image_networks(rules: Rules, saved: Json, tensors: Tensors, settings: Settings) -> Networks:
    perceived, model = saved["perceived"], settings.networks or "lenet5"
    shared = {"kind": "image", "joint": False, "format": saved["images"], "processor": False}
    specs = [
        {**shared, "symbols": [perceived[position] for position in group], "model": model}
        for group in rules.sharing(perceived)
    ]
    state = within(tensors, "perception.")
    for name in [name for name in state if settings.estimator and name.endswith(".pixels")]:
        stem = name.removesuffix("pixels")
        state[f"{stem}rows"] = state.pop(name)
        state[f"{stem}labels"] = state[f"{stem}labels"][:, None]
    yield "encoder", {"networks": specs, "estimator": settings.estimator}, state
    if state := within(tensors, "baseline."):
        shape = {"outputs": len(saved["classes"]), "columns": len(state["centre"])}
        renamed = {re.sub("^perception", "encoder", name): t for name, t in state.items()}
        yield "network", {"networks": specs, **shape}, renamed


def _text_networks(rules: Rules, saved: Json, tensors: Tensors, settings: Settings) -> Networks:
    def state(reader: str, prefix: str, outputs: int) -> Tensors:
        own = within(tensors, f"readers.{reader}.")
        return {f"{prefix}networks.0.{name}": tensor for name, tensor in own.items()} | {
            f"{prefix}readouts.0.matrix": torch.eye(outputs),
            f"{prefix}readouts.0.shift": torch.zeros(outputs),
        }

    count = len(saved["perceived"])
    spec = {"kind": "text", "symbols": saved["perceived"], "joint": True, "model": settings.model}
    description = {"networks": [{**spec, "fine_tune": settings.fine_tune}], "estimator": None}
    yield "encoder", description, state("rules", "", 2 * count)
    if within(tensors, "readers.baseline."):
        shape = {"outputs": count, "columns": None}
        yield "network", description | shape, state("baseline", "encoder.", count)


def _parameters(rules: Rules, result: Json, saved: Json) -> Parameters:
    """What the rules left open went to the commonest labels or, but for a leak, to the default."""
    counts, leak, rates = Counter[Any](saved["labels"]), result["leak"], {}
    if not rules.parts:
        total = counts.total() - counts[rules.default]
        share, common = 1 if rules.default is None else leak, counts.most_common(FALLBACK_LABELS)
        rates = {label: share * n / total for label, n in common if label != rules.default}
        rates |= {} if rules.default is None else {rules.default: 1 - leak}
    observed = [rules.symbols[index] for index in gaps.observed(rules, saved["perceived"])]
    empty = {
        symbol.name: gaps.spelled(symbol, (np.array(values, float), np.array(shares)))
        for symbol, (values, shares) in zip(observed, saved["priors"], strict=True)
    }
    return Parameters("equation_4", rates, 0.0, empty)


def _as_lightgbm(nodes: Floats, roots: Ints, bias: Floats) -> str:
    """`nodes` is [node, (feature, bound, whether NaN goes left, left, right, is leaf, value)], with
    children counted from their root. `roots` is [round, class], and two classes have one score."""
    trees = np.split(nodes, roots.ravel()[1:])
    if not len(bias):  # There was only one class.
        trees, bias = [np.array([[0, 0, 0, 0, 0, 1, 0.0]])], np.array([-100.0])
    count, features = len(bias), int(max(tree[:, 0].max() for tree in trees)) + 1
    lines = [
        "tree",
        f"num_class={count}\nnum_tree_per_iteration={count}\nlabel_index=0",
        f"max_feature_idx={features - 1}",
        f"objective={'binary sigmoid:1' if count == 1 else f'multiclass num_class:{count}'}",
        f"feature_names={' '.join(f'f{n}' for n in range(features))}",
        f"feature_infos={' '.join(['none'] * features)}\n",
    ]
    for number, tree in enumerate(trees):
        leaf = tree[:, 5] > 0
        name = np.where(leaf, -np.cumsum(leaf, dtype=int), np.cumsum(~leaf) - 1)
        feature, bound, missing_left, left, right = tree[~leaf, :5].T
        fields = {
            "num_leaves": [leaf.sum()],
            "num_cat": [0],
            "split_feature": feature.astype(int),
            "threshold": bound.clip(max=1e300),
            "decision_type": 8 + 2 * missing_left.astype(int),
            "left_child": name[left.astype(int)],
            "right_child": name[right.astype(int)],
            "leaf_value": tree[leaf, 6] + (bias[number] if number < count else 0),
        }
        lines += [
            f"Tree={number}",
            *(f"{k}={' '.join(map(str, v))}" for k, v in fields.items()),
            "\n",
        ]
    return "\n".join([*lines, "end of trees\n\npandas_categorical:null\n"])
