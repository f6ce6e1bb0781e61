"""Sentences of divorce judgments, each with any of 20 labels: CAIL2019's element recognition.

It stands in for the paper's dispute focuses, whose data is not published.
"""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from abl.data.examples import Examples
from abl.data.tables import read_table
from abl.kb.errors import DataError
from abl.kb.files import cache_folder
from abl.kb.parts import NONE
from abl.kb.rules import Rules
from abl.tasks.task import Task

FILE = "data_small_selected.json"
LABELLED, UNLABELLED = 1000, 2000
NAMES = (
    "children", "custody", "joint_property", "child_support", "real_estate", "separation",
    "second_suit", "monthly_support", "divorce_granted", "joint_debt", "premarital_property",
    "statutory_divorce", "neglect", "child_outside_marriage", "assistance", "agreement_breach",
    "damages", "two_years_apart", "child_with_other", "personal_property",
)  # fmt: skip
"""Of the data's DV1 to DV20."""


def legal(rules: Rules, seed: int = 0) -> Task:
    parts = tables(seed)
    unlabelled = parts["unlabelled"].with_columns(target=pl.lit(None, pl.String))
    training = pl.concat([parts["labelled"], unlabelled])
    return Task(as_examples(training, rules), as_examples(parts["test"], rules))


def tables(seed: int) -> dict[str, pl.DataFrame]:
    """Every third document is for testing. The seed deals out the others: `labelled`, then
    `unlabelled`, and the rest are `spare`. No document or sentence is in two parts."""
    sentences = _sentences().unique("text", keep="first", maintain_order=True)
    testing = pl.col("group") % 3 == 2
    documents = sentences.filter(~testing).partition_by("group")
    rest = pl.concat(documents[n] for n in np.random.default_rng(seed).permutation(len(documents)))
    parts = {"test": sentences.filter(testing)}
    for name, count in (("labelled", LABELLED), ("unlabelled", UNLABELLED)):
        parts[name] = rest.head(count)
        rest = rest.join(parts[name], "group", "anti", maintain_order="left")
    return {**parts, "spare": rest}


def as_examples(table: pl.DataFrame, rules: Rules) -> Examples:
    """Read as a user's table is."""
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(path := Path(folder, "legal.parquet"))
        return read_table(path, rules)


def _sentences() -> pl.DataFrame:
    folders = [cache_folder() / "data" / "divorce"]
    if own := os.environ.get("ABL_DATA_DIR"):
        folders.insert(0, Path(own, "divorce"))
    if not (path := next((f / FILE for f in folders if (f / FILE).is_file()), None)):
        raise DataError(
            f"the legal data has no licence, so it is not downloaded for you. Get data/divorce/"
            f"{FILE} from https://github.com/HuiResearch/cail2019_track2 and put it in "
            f"{folders[-1]}, or in $ABL_DATA_DIR/divorce."
        )
    try:
        documents = map(json.loads, path.read_bytes().splitlines())
        rows = [
            _row(number, entry) for number, entries in enumerate(documents) for entry in entries
        ]
    except (ValueError, LookupError, TypeError):
        raise DataError(f"{path} is not the CAIL2019 divorce file") from None
    return pl.DataFrame(rows, ["group", "text", "target"], orient="row")


def _row(document: int, entry: dict[str, Any]) -> tuple[int, str, str]:
    names = [NAMES[int(label.removeprefix("DV")) - 1] for label in entry["labels"]]
    return document, entry["sentence"].strip(), ";".join(names) or NONE
