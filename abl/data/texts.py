"""The symbols that a table's `text` column gives outright. `docs/text.md` has the format."""

from collections.abc import Sequence

import numpy as np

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
