"""What difference each rule of a compiled program makes to the labels."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, hstack
from torch import Tensor

from abl.inference.base import Effects
from abl.inference.heads import Heads
from abl.kb.arrays import Bools, Floats, Ints


def label_effects(
    heads: Heads, posterior: Callable[[Tensor], csr_array], on: Bools, switches: Ints, codes: Ints
) -> Effects:
    """`posterior` gives [example, head] for some weights, and `codes` is [example, part].

    A target clause's effect follows from the patterns. Each rule in `switches` is turned the
    other way instead. An example counts once, however many of its parts a rule changes.
    """
    chances = posterior(heads.sure.new_tensor(on))
    fired, held = _of_target_clauses(heads, chances, on, codes)
    if len(switches):
        reached = _reached(heads, chances, on, codes.shape[1])
        changes = np.zeros((2, len(codes), len(switches)))
        for column, rule in enumerate(switches.tolist()):
            turned = on ^ (np.arange(len(on)) == rule)
            chances = posterior(heads.sure.new_tensor(turned))
            other = _reached(heads, chances, turned, codes.shape[1])
            with_it, without = (reached, other) if on[rule] else (other, reached)
            changes[:, :, column] = _compare(with_it, without, codes, heads.not_given)
        order = np.arange(len(on))
        order[switches] = len(on) + np.arange(len(switches))
        fired = hstack([fired, csr_array(changes[0])], "csr")[:, order]
        held = hstack([held, csr_array(changes[1])], "csr")[:, order]
    if heads.parts:
        shrink = fired.copy()
        shrink.data = 1 / shrink.data.clip(min=1)
        held = csr_array(held.multiply(shrink))
    fired.data = fired.data.clip(max=1)
    return Effects(fired, held)


def _of_target_clauses(heads: Heads, chances: csr_array, on: Bools, codes: Ints) -> Effects:
    listed = chances.tocoo()
    example, head = listed.coords
    code = codes[example, heads.part.cpu().numpy()[head]]
    pattern = heads.pattern.cpu().numpy()[head]
    of_label, decisive = heads.cases.of_label, heads.decisive(on)
    given, known = code != heads.not_given, code < heads.unknown
    patterns = csr_array(
        (listed.data[given], (example[given], pattern[given])), (len(codes), len(of_label))
    )
    their_cases = csr_array(
        (np.ones(len(heads.listed[0])), (heads.listed[0], of_label[heads.listed])),
        (len(of_label), decisive.shape[0]),
    )
    own_cases = csr_array(
        (listed.data[known], (example[known], of_label[pattern[known], code[known]])),
        (len(codes), decisive.shape[0]),
    )
    return Effects(patterns @ (their_cases @ decisive), own_cases @ decisive)


def _reached(heads: Heads, chances: csr_array, on: Bools, parts: int) -> Floats:
    """[example, part, code]: the chance that the rules in `on` reach this value."""
    outcomes = heads.outcomes(heads.sure.new_tensor(on), divided=False)
    listed = outcomes[heads.pattern.cpu().numpy()].tocoo()
    head, code = listed.coords
    column = heads.part.cpu().numpy()[head] * outcomes.shape[1] + code
    spread = csr_array((listed.data, (head, column)), (listed.shape[0], parts * outcomes.shape[1]))
    reached: Floats = (chances @ spread).toarray().reshape(-1, parts, outcomes.shape[1])
    return reached


def _compare(with_it: Floats, without: Floats, codes: Ints, not_given: int) -> Floats:
    """[(fired, held), example]. A rule holds if it gains the label, or only drops a rival."""
    own = (np.arange(not_given + 1) == codes[..., None]) & (codes[..., None] < not_given - 1)
    gain = with_it - without
    rivals = np.where(own, 0, gain)
    rid = -rivals.min(-1) - rivals.max(-1) + (gain * own).min(-1)
    both = np.stack([np.abs(gain).max(-1), np.maximum((gain * own).sum(-1), rid).clip(min=0)])
    total: Floats = (both * (both > 1e-9) * (codes != not_given)).sum(-1)
    return total
