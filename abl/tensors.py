"""Small torch helpers that every layer of the package may use."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl.kb.errors import AblError


def constant(array: Any, dtype: torch.dtype = torch.int64) -> Tensor:
    """A buffer that moves with its module and stays out of its state dict."""
    return nn.Buffer(torch.as_tensor(np.asarray(array)).to(dtype), persistent=False)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise AblError(f"the device must be auto, cpu, cuda or cuda:N, not '{name}'")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise AblError(f"torch finds no device '{name}'; `abl doctor` says why")
    return torch.device(name)
