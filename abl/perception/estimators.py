"""A scikit-learn classifier in the place of a network.

No pickle is ever written. A run keeps the classifier's name and the images and labels that it
was last fitted on, and opening the run fits it again.
"""

import ast
import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import all_estimators
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from abl.kb.errors import AblError
from abl.networks import BUILT_IN, Architecture

FLOOR = 1e-3
"""Added to each probability, so that the rules can overrule a classifier that is certain."""


class Estimator(nn.Module):
    """Reads an image as one row of pixels from 0 to 1. Until it is fitted, it has no opinion."""

    def __init__(self, template: Any, outputs: int) -> None:
        super().__init__()
        self.template, self.outputs = template, outputs
        self.fitted: Any = None
        self.positions: list[int] = []
        """Of each of the fitted classifier's classes, among the symbol's values."""
        self.pixels: Tensor = nn.Buffer(torch.zeros(0, 0, dtype=torch.uint8))
        self.labels: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int64))
        self.register_load_state_dict_pre_hook(_refit)  # type: ignore[no-untyped-call]

    def adopt(self, values: Sequence[str]) -> None:
        """Start from the classifier as it came, if it came fitted."""
        try:
            check_is_fitted(self.template)
        except NotFittedError:
            return
        classes = [str(name) for name in self.template.classes_]
        if strangers := sorted(set(classes) - set(values)):
            raise AblError(f"the fitted classifier's class {strangers[0]} is no value of a symbol")
        self.fitted = copy.deepcopy(self.template)
        self.positions = [values.index(name) for name in classes]

    def fit(self, pixels: Tensor, labels: Tensor) -> None:
        """`pixels` is [image, pixel] in bytes."""
        self.pixels, self.labels = pixels, labels
        fitted = clone(self.template) if len(labels.unique()) > 1 else DummyClassifier()
        parameters = fitted.get_params().items()
        unseeded = [key for key, v in parameters if key.endswith("random_state") and v is None]
        fitted.set_params(**dict.fromkeys(unseeded, 0))
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.fitted = fitted.fit(pixels.cpu().numpy() / np.float32(255), labels.tolist())
        except (ValueError, TypeError) as error:
            raise AblError(f"{type(fitted).__name__} cannot be fitted: {error}") from error
        self.positions = list(fitted.classes_)

    def forward(self, images: Tensor) -> Tensor:
        p = np.full((len(images), self.outputs), FLOOR)
        if self.fitted is not None:
            try:
                p[:, self.positions] += self._probabilities(images.flatten(1).cpu().numpy())
            except ValueError as error:
                raise AblError(f"{type(self.fitted).__name__} cannot predict: {error}") from error
        return images.new_tensor(np.log(p))

    def _probabilities(self, rows: Any) -> Any:
        if hasattr(self.fitted, "predict_proba"):
            return self.fitted.predict_proba(rows)
        if hasattr(self.fitted, "decision_function"):
            scores = self.fitted.decision_function(rows)
            return softmax(scores if scores.ndim == 2 else np.outer(scores, [-1, 1]), axis=1)
        return self.fitted.predict(rows)[:, None] == self.fitted.classes_


def _refit(module: Estimator, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    module.fit(state[f"{prefix}pixels"], state[f"{prefix}labels"])


def from_estimator(template: Any) -> Architecture:
    if not all(hasattr(template, name) for name in ("fit", "predict", "get_params")):
        raise AblError(f"{type(template).__name__} is not a scikit-learn classifier")
    lenet5 = BUILT_IN["lenet5"]
    return Architecture(lambda _, n: Estimator(template, n), lenet5.size, stand_in=lenet5)


def named(text: str) -> Any:
    """The classifier for `SVC` or `SVC(C=10)`. The text is parsed and never run."""
    classifiers = dict(all_estimators("classifier"))
    try:
        call = ast.parse(text if "(" in text else f"{text}()", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            options = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
            return classifiers[ast.unparse(call.func)](**options)
    except (SyntaxError, ValueError, KeyError):
        pass
    except TypeError as error:
        raise AblError(f"sklearn:{text}: {error}") from None
    raise AblError(
        f"cannot build sklearn:{' '.join(text.split())}. It must be a classifier of scikit-learn "
        "with plain keyword arguments, as in sklearn:SVC(C=10). Any other works through "
        "abl.fit(..., estimator=...), but its run can only export rules, since no pickle is kept."
    )
