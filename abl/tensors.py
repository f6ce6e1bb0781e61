"""Small torch helpers that every layer of the package may use."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl.kb.errors import AblError


def constant(array: Any, dtype: torch.dtype = torch.int64) -> Tensor:
    """A buffer that moves with its module and stays out of its state dict."""
    return nn.Buffer(torch.as_tensor(np.asarray(array)).to(dtype), persistent=False)


@cache
def gpu_works() -> bool:
    """Whether a kernel runs. torch also lists a card that its build has no code for."""
    if not torch.cuda.is_available():
        return False
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        fault = str(error).partition("\n")[0]
        warnings.warn(
            f"using the CPU, since the GPU fails ({fault}); see `abl doctor`", stacklevel=1
        )
        return False
    return True


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if gpu_works() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise AblError(f"the device must be auto, cpu, cuda or cuda:N, not '{name}'")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise AblError(f"torch finds no device '{name}'; `abl doctor` says why")
    return torch.device(name)
