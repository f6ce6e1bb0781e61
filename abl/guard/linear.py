"""Multinomial logistic regression, with its penalty chosen on held-out examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from abl import metrics
from abl.guard.folds import Table, Trial
from abl.kb.arrays import Floats

PENALTIES = 4.0 ** np.arange(4, -5, -1)
"""Times half the squared coefficients, against the summed log-loss."""
BIAS_PENALTY = 0.1
"""It leaves a label that no example has some probability."""


@dataclass(frozen=True)
class Linear:
    coefficients: Floats
    """[feature and then the bias, class]."""

    @classmethod
    def tuned(cls, trials: Sequence[Trial], classes: int) -> tuple[float, list["Linear"]]:
        """The best penalty, and each trial's model. Penalties fall until that does harm."""
        models: list[Linear | None] = [None] * len(trials)
        best: tuple[float, float, list[Linear]] = (np.inf, 0, [])
        for penalty in PENALTIES.tolist():
            fitted = [
                cls.fit(t.taught, classes, penalty, m) for t, m in zip(trials, models, strict=True)
            ]
            chances = (
                t.held_out.of_answers(m.probabilities(t.held_out.inputs))
                for t, m in zip(trials, fitted, strict=True)
            )
            loss = float(np.concatenate([*map(metrics.log_loss, chances)]).mean())
            if loss > best[0] + 1e-3:
                break
            models, best = list(fitted), (loss, penalty, fitted) if loss < best[0] - 1e-4 else best
        return best[1:]

    @classmethod
    def fit(
        cls, table: Table, classes: int, penalty: float, start: "Linear | None" = None
    ) -> "Linear":
        inputs, answers, given, _ = table
        counts = (np.ones(len(answers)) if given is None else given).astype(np.float32)
        transposed, truth = inputs.T, np.asfortranarray(answers[:, None] == np.arange(classes))
        penalties = np.append(np.full(inputs.shape[1], penalty), BIAS_PENALTY)[:, None]
        # Each coefficient is scaled by its curvature at the start, which speeds L-BFGS up.
        squares = np.append(counts @ (inputs * inputs), counts.sum())
        scale = (squares[:, None] / (4 * classes) + penalties) ** -0.5

        def cost(flat: Floats) -> tuple[float, Floats]:
            model = cls(flat.reshape(-1, classes) * scale)
            log_p, shrink = log_softmax(model._logits(inputs), 1), penalties * model.coefficients
            errors = ((np.exp(log_p) - truth) * counts[:, None]).astype(np.float32)
            gradient = np.vstack([transposed @ errors, errors.sum(0)]) + shrink
            loss = (shrink * model.coefficients).sum() / 2 - ((log_p * truth).sum(1) * counts).sum(
                dtype=float
            )
            return loss, (gradient * scale).ravel()

        first = start.coefficients / scale if start else np.zeros((len(scale), classes))
        options = {"maxiter": 100, "ftol": 1e-5, "maxcor": 5}
        found = minimize(cost, first.ravel(), jac=True, method="L-BFGS-B", options=options)
        return cls(found.x.reshape(-1, classes) * scale)

    def probabilities(self, inputs: Any) -> Floats:
        probabilities: Floats = softmax(self._logits(inputs).astype(float), 1)
        return probabilities

    def stored(self) -> NDArray[Any]:
        return self.coefficients

    def _logits(self, inputs: Any) -> Floats:
        coefficients = self.coefficients.astype(np.float32)
        # Sums over a few classes are several times faster if each class lies in one piece.
        return np.asfortranarray(inputs @ coefficients[:-1] + coefficients[-1])
