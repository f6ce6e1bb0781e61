"""ABLSim's choice among revisions (Huang et al., NeurIPS 2021): images that get one label
should look alike. A beam search labels a group of examples together, one example at a time."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from abl.kb.arrays import Ints

GROUP = 128
BEAM = 600
CANDIDATES = 64
"""The most revisions of one example that are considered."""
CONFIDENCE = 0.04
"""Its share of the score. Similarity has the rest."""


def most_similar(candidates: list[Ints], log_p: Tensor, features: Tensor) -> Ints:
    """[example, symbol]: one of each example's `candidates`, which are [candidate, symbol].

    `features` is [example, symbol, feature], and zero where a symbol has no image.
    """
    examples, symbols, values = log_p.shape
    units = normalize(features.float(), dim=-1)
    order = sorted(range(examples), key=lambda example: len(candidates[example]))
    # Each beam holds its choices, and for each value the count and feature sum of its images.
    choices = torch.zeros(1, examples, dtype=torch.int64)
    counts, sums = torch.zeros(1, values), torch.zeros(1, values, units.shape[-1])
    squares, along, confidence = torch.zeros(1, values), torch.zeros(1, values), torch.zeros(1)
    total = torch.zeros(units.shape[-1])
    for example in order:
        own, new = torch.from_numpy(candidates[example]), units[example]
        member = (one_hot(own, values) * new.any(-1)[:, None]).float()
        added, total = member.mT @ new, total + new.sum(0)
        cosines = sums @ new.T
        crossed = torch.einsum("bvs,ksv->bkv", cosines, member)
        counts = (counts[:, None] + member.sum(1)).flatten(0, 1)
        squares = (squares[:, None] + 2 * crossed + added.square().sum(-1)).flatten(0, 1)
        along = ((along + cosines.sum(-1))[:, None] + added @ total).flatten(0, 1)
        likelihood = log_p[example, torch.arange(symbols), own].sum(1).float()
        confidence = (confidence[:, None] + likelihood).flatten()
        score = (1 - CONFIDENCE) * _standardised(similarity(counts, squares, along))
        best = (score + CONFIDENCE * _standardised(confidence)).topk(min(BEAM, len(score))).indices
        beam, choice = best // len(own), best % len(own)
        counts, squares, along = counts[best], squares[best], along[best]
        sums = sums.index_select(0, beam).add_(added.index_select(0, choice))
        choices, confidence = choices.index_select(0, beam), confidence[best]
        choices[:, example] = choice
    return np.array([own[n] for own, n in zip(candidates, choices[0].tolist(), strict=True)])


def similarity(counts: Tensor, squares: Tensor, along: Tensor) -> Tensor:
    """[labelling]: the mean over images of the mean cosine distance to images with another label,
    minus that to images with the same one.

    The arguments are [labelling, value]: how many images have the value, the squared length of
    the sum of their unit features, and that sum's product with the sum over all images.
    """
    images = counts.sum(1, keepdim=True)
    to_same = (counts - (squares - counts) / (counts - 1).clamp(min=1)) * (counts > 1)
    to_other = (counts - (along - squares) / (images - counts).clamp(min=1)) * (counts < images)
    return ((to_other - to_same) / images.clamp(min=1)).sum(1)


def _standardised(scores: Tensor) -> Tensor:
    return (scores - scores.mean()) / (scores.std(correction=0) + 1e-6)
