"""Everything about training that a user can choose."""

import math
import re
from dataclasses import dataclass
from typing import Literal, get_args

from abl.kb.errors import AblError

Objective = Literal["safe", "paper"]
Method = Literal["safe", "abl", "ablsim", "em"]
METHODS = get_args(Method)
_SKLEARN = re.compile(r"(?:^|;)\s*sklearn:")


@dataclass(frozen=True)
class Settings:
    """What is None is chosen from the data."""

    model: str = "auto"
    """A built-in network, `timm:NAME`, `hf:NAME`, `sklearn:NAME` or `package.module:function`.
    Inputs of several kinds take a list, as in `image=convnet;text=ngrams`."""
    objective: Objective = "safe"
    sigma: float = 0.99
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    starts: int = 20
    """The most networks that are started, of which the best is trained on."""
    augment: bool = True
    baseline: bool = True
    device: str = "auto"
    seed: int = 0
    method: Method = "safe"
    """Safe-ABL, or a kind of classic abductive learning."""
    fine_tune: bool = False
    """Whether a text's encoder is trained too."""
    repair: bool = False
    """Whether doubtful clauses may be edited, and new ones added."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise AblError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.method != "safe" and self.objective != "safe":
            raise AblError(f"the method '{self.method}' has no objective to choose")
        if self.method == "safe" and self.estimator is not None:
            raise AblError(
                "an estimator takes no gradients, so choose the method abl, ablsim or em"
            )
        if not 0 < self.sigma <= 1:
            raise AblError(f"sigma must be above 0 and at most 1, not {self.sigma}")
        if not 0 <= self.seed < 2**32:
            raise AblError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        for name in ("epochs", "batch_size", "learning_rate", "starts"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise AblError(f"{name.replace('_', ' ')} must be a number above 0, not {value}")

    @property
    def networks(self) -> str:
        """`model` without its scikit-learn classifier, which comes last."""
        return _SKLEARN.split(self.model, 1)[0]

    @property
    def estimator(self) -> str | None:
        """What follows `sklearn:` in `model`."""
        return next(iter(_SKLEARN.split(self.model, 1)[1:]), None)
