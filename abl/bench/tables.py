"""Finished cells as tables, beside the published figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from abl.bench.cells import BOARDS, EQUATIONS, LONG_SUMS, SUMS, WRONG_RULES, Results

MISSING = "-"


class Series(NamedTuple):
    """Where a row's or a curve's numbers are among the cells."""

    name: str
    method: str
    key: str
    published: Sequence[str] = (MISSING, MISSING)
    """In Table 1, for one digit and for two."""


TRUE_RULES = "true_rules_accuracy"
OURS = ("99.04 ± 0.11", "98.06 ± 0.14")
BASELINE = Series(
    "End-to-end baseline", "safe", "baseline_accuracy", ("96.78 ± 0.21", "60.46 ± 2.67")
)
RIVALS = (
    Series("LTN", "ltn", TRUE_RULES, ("79.01 ± 0.41", "53.43 ± 2.62")),
    Series("DeepProbLog", "deepproblog", TRUE_RULES, ("21.81 ± 7.12", "48.27 ± 0.52")),
    Series("DeepProbLog, learnable weights", "deepproblog-weights", TRUE_RULES),
    Series("ABL", "abl", TRUE_RULES, ("20.82 ± 0.94", "16.66 ± 0.85")),
    Series("ABLSim", "ablsim", TRUE_RULES, ("86.40 ± 9.72", "57.09 ± 0.55")),
)
UNAIDED = tuple(rival._replace(key="all_rules_accuracy") for rival in RIVALS)
SAFE = (
    Series("Safe-ABL, paper's objective", "paper", "accuracy", OURS),
    Series("Safe-ABL, default", "safe", "accuracy", OURS),
)
TABLE_2 = {
    "supervised": ("69.66 ± 0.83", "64.44 ± 1.60"),
    "pseudo-label": ("70.17 ± 0.80", "63.58 ± 1.39"),
    "tri-training": ("67.84 ± 1.26", "58.01 ± 1.90"),
    "ss-abl": ("70.48 ± 0.71", "64.18 ± 0.65"),
    "safe-abl": ("70.72 ± 0.42", "66.14 ± 1.32"),
}
RECORDS = dict(zip((*SUMS, *LONG_SUMS), ("99.04", "98.06", "94.0", "80.8", "37.8"), strict=True))
"""The paper's for one and two digits, and DeepProofLog's (AAAI 2026) with the correct rule."""


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        lines = [self.headers, ["---"] * len(self.headers), *self.rows]
        return f"## {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def spread(fractions: Sequence[float]) -> str:
    """Percent, as mean ± sample deviation (seeds)."""
    if not fractions:
        return MISSING
    deviation = f" ± {100 * stdev(fractions):.2f}" if len(fractions) > 1 else ""
    return f"{100 * fmean(fractions):.2f}{deviation} ({len(fractions)})"


def tables(results: Results) -> list[Table]:
    """Those that have any results."""
    boards = ["method", *(f"{wrong} wrong" for wrong in WRONG_RULES)]
    made = [
        Table(
            "Table 1: MNIST addition, accuracy. Rivals are tested with the true rule alone",
            ["method", "1 digit", "paper", "2 digits", "paper"],
            _table_1(results),
        ),
        Table(
            "Table 2: dispute focus, F1. The paper's data is private; ours is a stand-in",
            ["method", "micro", "paper", "macro", "paper"],
            _table_2(results),
        ),
        Table(
            "Figures 2 and 6: tic-tac-toe, accuracy. Rivals are tested with the rules as given",
            boards,
            _rows(results, BOARDS, (BASELINE, *UNAIDED, *SAFE)),
        ),
        Table(
            "The same networks, tested with the true rules alone",
            boards,
            _rows(results, BOARDS, (*RIVALS, SAFE[0]._replace(key=TRUE_RULES))),
        ),
        Table(
            "Seeds that keep the true rules and no other",
            ["method", "1 digit", "2 digits", *boards[1:]],
            _verdicts(results),
        ),
        Table(
            "Accuracy after longer training, with the wrong rules present",
            ["digits", "network", "sums", "published", "digits read", "validation"],
            _accuracy(results),
        ),
        Table(
            "Handwritten equations, trained on 5 to 8 marks and tested on 26",
            ["task", "equations", "marks read", "right table"],
            _equations(results),
        ),
    ]
    return [table for table in made if table.rows]


def _rows(results: Results, problems: Sequence[str], series: Sequence[Series]) -> list[list[str]]:
    rows = [
        [s.name, *(spread(results.values(problem, s.method, s.key)) for problem in problems)]
        for s in series
    ]
    return [row for row in rows if set(row[1:]) != {MISSING}]


def _table_1(results: Results) -> list[list[str]]:
    return [
        [name, one, series.published[0], two, series.published[1]]
        for series in (BASELINE, *RIVALS, *SAFE)
        for name, one, two in _rows(results, SUMS, [series])
    ]


def _table_2(results: Results) -> list[list[str]]:
    seeds, rows = results.values("legal", "text", "scores"), []
    for method in seeds[0] if seeds else ():
        published = TABLE_2.get(method.lower(), (MISSING, MISSING))
        micro, macro = (
            spread([seed[method][f"{m}_f1"] for seed in seeds]) for m in ("micro", "macro")
        )
        rows.append([method, micro, published[0], macro, published[1]])
    return rows


def _verdicts(results: Results) -> list[list[str]]:
    rows = []
    for series in SAFE:
        found = [results.values(p, series.method, "right_verdicts") for p in (*SUMS, *BOARDS)]
        if any(found):
            rows.append([series.name, *(_tally(each) for each in found)])
    return rows


def _tally(successes: Sequence[bool]) -> str:
    return f"{sum(successes)} of {len(successes)}" if successes else MISSING


def _equations(results: Results) -> list[list[str]]:
    return [
        [
            task,
            *(spread(results.values(task, "safe", key)) for key in ("accuracy", "symbol_accuracy")),
            _tally(results.values(task, "safe", "right_verdicts")),
        ]
        for task in EQUATIONS
        if results.of(task, "safe")
    ]


def _accuracy(results: Results) -> list[list[str]]:
    rows = []
    for problem, record in RECORDS.items():
        for network in ("lenet5", "convnet"):
            keys = ("accuracy", "symbol_accuracy", "validation_accuracy")
            sums, *rest = (spread(results.values(problem, network, key)) for key in keys)
            if sums != MISSING:
                rows.append([problem.partition("-")[2], network, sums, record, *rest])
    return rows
