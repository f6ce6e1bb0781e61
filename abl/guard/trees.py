"""The baseline for tables: scikit-learn's gradient-boosted trees, kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from abl.kb.arrays import Floats, Ints

FIELDS = ("feature_idx", "num_threshold", "missing_go_to_left", "left", "right", "is_leaf", "value")


@dataclass(frozen=True)
class Trees:
    """No pickle is needed to store them, and no particular scikit-learn to open them."""

    nodes: Floats
    """[node, field]. A node's children are counted from the root of its tree."""
    roots: Ints
    """[round, class]."""
    bias: Floats
    """[class]. Two classes have one score between them, and a single class has none."""

    @classmethod
    def fit(cls, features: Floats, classes: Ints, seed: int) -> "Trees":
        from sklearn.ensemble import HistGradientBoostingClassifier

        if (count := classes.max() + 1) == 1:
            return cls(np.zeros((0, len(FIELDS))), np.zeros((0, 0), int), np.zeros(0))
        leaf = int(np.clip(len(classes) // 200, 2, 20))
        # A column that is nearly all 0 or all 1, as most of a lexicon's are, cannot fill a leaf.
        varied = np.minimum((features != 0).sum(0), (features != 1).sum(0)) >= leaf
        varied &= (~np.isnan(features)).sum(0) >= leaf  # Nor can one that is nearly all empty.
        columns = np.union1d([0], np.flatnonzero(varied))
        model = HistGradientBoostingClassifier(
            max_iter=int(np.clip(2000 // count, 20, 200)),
            min_samples_leaf=leaf,
            l2_regularization=1.0,
            early_stopping=bool(
                len(classes) >= max(1000, 20 * count) and np.bincount(classes).min() > 1
            ),
            tol=1e-4,
            random_state=seed,
        ).fit(features[:, columns], classes)
        trees = [tree.nodes for level in model._predictors for tree in level]
        joined, sizes = np.concatenate(trees), np.array([len(tree) for tree in trees])
        bias = model._baseline_prediction.ravel()
        nodes = np.stack([joined[field] for field in FIELDS], 1, dtype=float)
        nodes[:, 0] = columns[joined["feature_idx"]]
        return cls(nodes, (np.cumsum(sizes) - sizes).reshape(-1, len(bias)), bias)

    def probabilities(self, features: Floats) -> Floats:
        """[example, class]."""
        nodes, columns = self.nodes.tolist(), np.ascontiguousarray(features.T, float)
        scores = np.tile(self.bias, (len(features), 1))
        for (_, column), root in np.ndenumerate(self.roots):
            added, pending = np.empty(len(features)), [(0.0, np.arange(len(features)))]
            while pending:
                node, rows = pending.pop()
                feature, bound, missing_left, left, right, leaf, value = nodes[root + int(node)]
                if leaf:
                    added[rows] = value
                elif len(rows):
                    seen = columns[int(feature)].take(rows)
                    to_left = ~(seen > bound) if missing_left else seen <= bound
                    pending += [(left, rows.compress(to_left)), (right, rows.compress(~to_left))]
            scores[:, column] += added
        if len(self.bias) < 2:
            scores = np.pad(scores, ((0, 0), (1, 0)))
        probabilities: Floats = softmax(scores, axis=1)
        return probabilities
