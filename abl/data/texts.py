"""The symbols that a table's `text` column gives outright. `docs/text.md` has the format."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abl.data.examples import Examples
from abl.data.phrases import mentioned
from abl.kb.arrays import Floats
from abl.kb.regex import matched
from abl.kb.rules import Rules


def fill_text_tests(rules: Rules, documents: Sequence[str], values: Floats) -> None:
    """Set what mentions/1 and matches/1 read, in `values` [symbol, example]."""
    index = {text: position for position, text in enumerate(dict.fromkeys(documents))}
    codes = np.array([index[text] for text in documents])
    for predicate, test in (("mentions/2", mentioned), ("matches/2", matched)):
        own = [n for n, s in enumerate(rules.symbols) if s.is_phrase and s.predicate == predicate]
        if own:
            values[own] = test(list(index), [rules.symbols[n].argument for n in own])[codes].T


def with_phrases(examples: Examples, rules: Rules) -> Examples:
    """Examples for a version of their rule file that asks for other phrases, which come last."""
    if not examples.documents:
        return examples
    fixed = max((n + 1 for n, s in enumerate(rules.symbols) if not s.is_phrase), default=0)
    padding = ((0, 0), (0, len(rules.symbols) - fixed))
    values = np.pad(examples.values[:, :fixed], padding)
    fill_text_tests(rules, examples.documents, values.T)
    slots = np.pad(examples.slots[:, :fixed], padding, constant_values=-1)
    return replace(examples, values=values, slots=slots)
