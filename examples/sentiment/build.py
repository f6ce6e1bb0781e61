"""Write AFINN as weighted rules, some with their polarity flipped, and the reviews as a table."""

import argparse
import csv
import io
import json
import random
import zipfile
from pathlib import Path

from abl import AblError
from abl.data.download import fetch

AFINN = (
    "AFINN-en-165.txt",
    "3a06ace6047b203fc1adff0dd3d498ff68528d9206b84242fbce4fc2083a389b",
    ["https://raw.githubusercontent.com/fnielsen/afinn/master/afinn/data/"],
)
ARCHIVE = (
    "sentiment+labelled+sentences.zip",
    "afc26626d710899948693e1a61405dce197f57ffa719fa1130d346b4cc095343",
    ["https://archive.ics.uci.edu/static/public/331/"],
)
REVIEWS = {
    "amazon_cells_labelled.txt": "47003fc0a0d4840b00e96e715b6189bad09e7443a3da41c4cbe12ffc79f86ae3",
    "imdb_labelled.txt": "aef2e49e3da25714d61175e3a6e68eeef74a20a2f914318dc3be9947ea86512d",
    "yelp_labelled.txt": "c76468b7b5c6e56a0804d728345c5f84aa2142ddb214420f61cc9cfd4c00d2ea",
}
POLARITY = ("negative", "positive")


def lexicon() -> dict[str, bool]:
    """Whether each term is positive."""
    entries = (
        line.split("\t") for line in fetch("sentiment_lexicons", *AFINN).decode().split("\n")
    )
    return {entry[0]: int(entry[1]) > 0 for entry in entries if entry[0] and int(entry[1])}


def reviews(name: str) -> list[tuple[str, str]]:
    try:
        content = fetch("sentiment_sentences", name, REVIEWS[name], [])
    except AblError:  # Not unpacked on this machine.
        archive = zipfile.ZipFile(io.BytesIO(fetch("sentiment_sentences", *ARCHIVE)))
        content = archive.read(f"sentiment labelled sentences/{name}")
    lines = (line.rpartition("\t") for line in content.decode().split("\n") if line)
    return [(text.strip(), POLARITY[int(label)]) for text, _, label in lines]


def build(folder: Path, share: float, seed: int) -> None:
    positive = lexicon()
    flipped = set(random.Random(seed).sample(sorted(positive), round(share * len(positive))))
    rules = [
        f"0.5 :: target({POLARITY[good != (term in flipped)]}) :- "
        f"mentions({json.dumps(term, ensure_ascii=False)}).\n"
        for term, good in positive.items()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "lexicon.pl").write_text("".join(rules), "utf-8")
    (folder / "flipped.json").write_text(json.dumps([term in flipped for term in positive]))
    with (folder / "reviews.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [row for name in REVIEWS for row in reviews(name)]
        csv.writer(file).writerows([("text", "target"), *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--flip", type=float, default=0.3, help="the share of terms to flip")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        build(arguments.folder, arguments.flip, arguments.seed)
    except AblError as error:
        raise SystemExit(str(error)) from None
