"""A table and a rule file that call the labels by different names."""

from abl.inference.base import Engine
from abl.kb.errors import DataError
from abl.kb.rules import Rules
from abl.kb.values import listed
from abl.rules.grounding import Grounding
from abl.targets import Labels, Target


def refuse_other_spellings(rules: Rules, engine: Engine | Grounding | None, labels: Labels) -> None:
    """Refuse examples of which no rule could give a single one its label, unless they all have
    the default. Every rule would be dropped, for a fault that is not the rules'. Without an
    `engine`, only the labels that the rules name are known."""
    if rules.parts and not rules.is_set:
        return
    derivable = (engine.members if rules.is_set else engine.labels or ()) if engine else ()
    ours = [label for label in dict.fromkeys([*rules.labels, *derivable]) if label != rules.default]
    target = Target.of(rules)
    theirs = {piece for label in set(labels) if label is not None for piece in target.pieces(label)}
    if ours and theirs.isdisjoint(ours) and theirs - {rules.default}:
        known = ours if rules.default is None else [*ours, rules.default]
        raise DataError(
            f"the examples have the labels {listed(sorted(theirs))}, but {rules.path} has "
            f"{listed(known)}; spell them alike"
        )
