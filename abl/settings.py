"""Everything about training that a user can choose."""

from dataclasses import dataclass
from typing import Literal

from abl.kb.errors import AblError

Objective = Literal["safe", "paper"]


@dataclass(frozen=True)
class Settings:
    """What is None is chosen from the data."""

    model: str = "lenet5"
    """A built-in network, `timm:NAME`, `hf:NAME` or `package.module:function`."""
    objective: Objective = "safe"
    sigma: float = 0.99
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    starts: int = 6
    """The most networks that race for the first steps."""
    augment: bool = True
    baseline: bool = True
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.sigma <= 1:
            raise AblError(f"sigma must be above 0 and at most 1, not {self.sigma}")
        if not 0 <= self.seed < 2**32:
            raise AblError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        for name in ("epochs", "batch_size", "learning_rate", "starts"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise AblError(f"{name.replace('_', ' ')} must be above 0, not {value}")
