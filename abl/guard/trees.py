"""LightGBM's gradient-boosted trees, with their number chosen on held-out examples."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse

from abl.guard.folds import Table, Trial
from abl.kb.arrays import Floats
from abl.kb.errors import AblError

if TYPE_CHECKING:
    from lightgbm import Booster  # Slow to import.

MOST_ROUNDS, MOST_TREES = 400, 2400
PATIENCE, PROGRESS = 12, 2e-4
"""Boosting ends once so many rounds have not lowered the held-out log-loss by so much."""


@dataclass(frozen=True)
class Trees:
    text: str
    """In LightGBM's own format, which holds no code."""
    smoothing: float = 0.0
    """The share of each prediction that goes to all classes alike, for those never seen."""

    @classmethod
    def tuned(cls, trials: Sequence[Trial], classes: int) -> tuple[int, list["Trees"]]:
        """The best number of rounds, and each trial's model. All trials grow in step."""
        boosters = [_booster(trial.taught, classes, trial.held_out) for trial in trials]
        best, rounds = np.inf, 1
        for done in range(1, int(np.clip(MOST_TREES // classes, 10, MOST_ROUNDS)) + 1):
            stuck = [booster.update() for booster in boosters]
            loss = np.mean([score for b in boosters for _, _, score, *_ in b.eval_valid()] or [0])
            if loss < best - PROGRESS:
                best, rounds = float(loss), done
            if all(stuck) or done >= rounds + PATIENCE:
                break
        pairs = zip(boosters, trials, strict=True)
        return rounds, [cls._of(booster, trial.taught, rounds) for booster, trial in pairs]

    @classmethod
    def fit(cls, table: Table, classes: int, rounds: float) -> "Trees":
        booster = _booster(table, classes)
        for _ in range(int(rounds)):
            booster.update()
        return cls._of(booster, table, int(rounds))

    @classmethod
    def _of(cls, booster: "Booster", table: Table, rounds: int) -> "Trees":
        return cls(booster.model_to_string(rounds), 0.5 / (len(table.answers) + 1))

    def probabilities(self, inputs: Any) -> Floats:
        p = np.asarray(self._booster.predict(_matrix(inputs), predict_disable_shape_check=True))
        p = np.column_stack([1 - p, p]) if p.ndim == 1 else p
        smoothed: Floats = (1 - self.smoothing) * p + self.smoothing / p.shape[1]
        return smoothed

    def stored(self) -> NDArray[Any]:
        return np.frombuffer(json.dumps([self.text, self.smoothing]).encode(), np.uint8).copy()

    @classmethod
    def restored(cls, stored: NDArray[Any]) -> "Trees":
        return cls(*json.loads(stored.tobytes()))

    @cached_property
    def _booster(self) -> "Booster":
        import lightgbm

        try:
            return lightgbm.Booster(model_str=self.text)
        except lightgbm.basic.LightGBMError as error:
            raise AblError(f"the run's trees are damaged ({error})") from None


def _booster(table: Table, classes: int, held_out: Table | None = None) -> "Booster":
    """Small tables get small trees. On a long one, fewer and larger steps do as well."""
    import lightgbm

    count = len(table.answers)
    parameters = {
        "objective": "binary" if classes == 2 else "multiclass",
        "num_class": 1 if classes == 2 else classes,
        "learning_rate": float(np.clip(count / 3e6, 0.1, 0.25)),
        "num_leaves": int(np.clip(count // 60, 4, 31)),
        "min_data_in_leaf": int(np.clip(count // 200, 2, 20)),
        "min_data_in_bin": 1,
        "lambda_l2": 1.0,
        "max_cat_to_onehot": 1 << 30,  # A split sets one value against the rest.
        "feature_pre_filter": False,
        "force_row_wise": True,
        "deterministic": True,
        "num_threads": 1 if count < 10_000 else 0,
        "verbosity": -1,
    }
    inputs, categories = _matrix(table.inputs), list(range(table.categories))
    taught = lightgbm.Dataset(
        inputs, table.answers, categorical_feature=categories, params=parameters
    )
    booster = lightgbm.Booster(parameters, taught)
    if held_out is not None and len(held_out.answers):
        booster.add_valid(
            taught.create_valid(_matrix(held_out.inputs), held_out.answers, params=parameters),
            "held",
        )
    return booster


def _matrix(inputs: Any) -> Any:
    return csr_matrix(inputs) if issparse(inputs) else inputs
