"""How well a run's weights tell the flipped terms from the others."""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

SEEN = 5


def score(folder: Path, run: Path) -> None:
    flipped = np.array(json.loads((folder / "flipped.json").read_text()))
    rules = json.loads((run / "result.json").read_bytes())["rules"]
    weight, support, verdict = (
        np.array([rule[field] for rule in rules]) for field in ("weight", "support", "verdict")
    )
    seen, unseen = support >= SEEN, support == 0
    print(f"Seen at least {SEEN} times: {seen.sum()} terms, {flipped[seen].sum()} of them flipped.")
    print(f"AUROC {roc_auc_score(flipped[seen], -weight[seen]):.3f}")
    for name, chosen in (("Flipped", seen & flipped), ("Others", seen & ~flipped)):
        counts = zip(*np.unique(verdict[chosen], return_counts=True), strict=True)
        print(f"{name}: {', '.join(f'{count} {kind}' for kind, count in counts)}.")
    undetermined = (verdict[unseen] == "undetermined").sum()
    print(f"Never seen: {unseen.sum()} terms, {undetermined} of them undetermined.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what build.py wrote")
    parser.add_argument("run", type=Path)
    score(**vars(parser.parse_args()))
