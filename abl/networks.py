"""Networks that read one image, by name.

Each takes floats from 0 to 1, [image, channel, row, column], and returns [image, output].
"""

import copy
import difflib
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from abl.kb.errors import AblError


@dataclass(frozen=True)
class Architecture:
    build: Callable[[int, int], nn.Module]
    """From the number of input channels and of outputs."""
    size: int
    """The side of the square images that it reads."""
    learning_rate: float = 3e-3
    stand_in: "Architecture | None" = None
    """If this takes no gradients, the network that the baseline uses in its place."""


def lenet5(channels: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, 6, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(6, 16, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(256, 120),
        nn.ReLU(),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, outputs),
    )


def convnet(channels: int, outputs: int) -> nn.Module:
    """Slower than LeNet-5, and more accurate."""

    def block(convolution: nn.Conv2d, *pool: nn.Module) -> list[nn.Module]:
        return [convolution, *pool, nn.BatchNorm2d(convolution.out_channels), nn.ReLU()]

    return nn.Sequential(
        *block(nn.Conv2d(channels, 32, 4, stride=2, padding=1, bias=False)),
        *block(nn.Conv2d(32, 32, 3, bias=False)),
        *block(nn.Conv2d(32, 64, 3, bias=False), nn.MaxPool2d(2)),
        *block(nn.Conv2d(64, 128, 3, bias=False)),
        nn.MaxPool2d(3),
        nn.Flatten(),
        nn.Linear(128, outputs),
    )


BUILT_IN = {"lenet5": Architecture(lenet5, 28), "convnet": Architecture(convnet, 28)}


def architecture(name: str, *, pretrained: bool = True) -> Architecture:
    """A built-in name, `timm:NAME`, `hf:NAME`, `sklearn:NAME` or `package.module:function`.

    Without `pretrained`, no weights are fetched: they are to come from a saved run.
    """
    source, _, rest = name.partition(":")
    if name in BUILT_IN:
        return BUILT_IN[name]
    if runs_code(name):
        return _from_function(source, rest)
    if source == "sklearn":
        from abl.perception.estimators import from_estimator, named

        return from_estimator(named(rest))
    if source == "timm" and rest:
        return _from_timm(rest, pretrained)
    if "/" in name or (source == "hf" and rest):
        repository = rest or name
        if repository.startswith("timm/"):
            return _from_timm(repository, pretrained)
        return _from_transformers(repository, pretrained)
    near = difflib.get_close_matches(name.lower(), BUILT_IN, n=1, cutoff=0.8)
    if not near and find_spec("timm") and import_extra("timm", "timm").is_model(name):
        return _from_timm(name, pretrained)
    raise AblError(
        f"there is no network called '{name}'{_suggest(near)}. Choose {', '.join(BUILT_IN)}, "
        "timm:NAME, hf:NAME or package.module:function."
    )


def runs_code(name: str) -> bool:
    """Whether this name has Python code of its own choosing imported and called."""
    return ":" in name and not name.startswith(("timm:", "hf:", "sklearn:"))


class Pretrained(nn.Module):
    """A network that was trained on RGB with this mean and deviation."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.network = network
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.tensor(values).float().view(-1, 1, 1), False)

    def forward(self, images: Tensor) -> Tensor:
        output = self.network((images.expand(-1, 3, -1, -1) - self.mean) / self.std)
        return output if isinstance(output, Tensor) else output.logits


FINE_TUNING_RATE = 1e-4


def _from_timm(name: str, pretrained: bool) -> Architecture:
    timm, name = import_extra("timm", "timm"), name.removeprefix("timm/")
    if ":" in name or not timm.is_model(name):
        near = difflib.get_close_matches(name, timm.list_models())
        raise AblError(f"timm has no network called '{name}'{_suggest(near)}")
    with blaming(f"timm:{name}"):
        config = timm.get_pretrained_cfg(name)

    def build(channels: int, outputs: int) -> nn.Module:
        with blaming(f"timm:{name}"):
            network = timm.create_model(name, pretrained=pretrained, num_classes=outputs)
        return Pretrained(network, config.mean, config.std)

    return Architecture(build, config.input_size[-1], FINE_TUNING_RATE)


def _from_transformers(name: str, pretrained: bool) -> Architecture:
    transformers = import_extra("transformers", "hf")
    # A configuration may name code to fetch, for the model or for its attention.
    no_code = {"trust_remote_code": False, "attn_implementation": "eager"}
    with blaming(f"hf:{name}"):
        config = transformers.AutoConfig.from_pretrained(name, **no_code)
        if type(config) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
            raise AblError(f"hf:{name} is a {config.model_type} model, which classifies no images")
        inputs, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    size = inputs.get("do_center_crop") and inputs.get("crop_size")
    size = size or inputs.get("size") or getattr(config, "image_size", 224)
    if isinstance(size, dict):
        size = size.get("height") or size.get("shortest_edge") or 224
    mean, std = inputs.get("image_mean", [0.5]), inputs.get("image_std", [0.5])
    if not inputs.get("do_normalize", True):
        mean, std = [0.0], [1.0]

    def build(channels: int, outputs: int) -> nn.Module:
        classifier = transformers.AutoModelForImageClassification
        shape = copy.deepcopy(config)
        with blaming(f"hf:{name}"), hushing(transformers.logging):
            shape.num_labels = outputs
            if pretrained:
                network = classifier.from_pretrained(
                    name, config=shape, ignore_mismatched_sizes=True, **no_code
                )
            else:
                network = classifier.from_config(shape, **no_code)
        return Pretrained(network.float().train(), mean, std)

    return Architecture(build, size, FINE_TUNING_RATE)


def _from_function(module: str, attribute: str) -> Architecture:
    name = f"{module}:{attribute}"
    if not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise AblError(f"'{name}' is not package.module:function; for nets/my.py, say nets.my")
    with blaming(name), _importing_from_here():
        imported = importlib.import_module(module.removesuffix(".py"))
        function: Any = reduce(getattr, attribute.split("."), imported)
        takes_channels = "channels" in inspect.signature(function).parameters
    size = getattr(function, "size", 28)
    if not isinstance(size, int) or size < 1:
        raise AblError(f"{name}: its size must be the side of its images in pixels, not {size!r}")

    def build(channels: int, outputs: int) -> nn.Module:
        with blaming(name), _importing_from_here():
            network = function(outputs, **({"channels": channels} if takes_channels else {}))
        if not isinstance(network, nn.Module):
            raise AblError(f"{name} must return a torch.nn.Module, not {type(network).__name__}")
        modes = [(part, part.training) for part in network.modules()]
        with blaming(f"{name}, given images [2, {channels}, {size}, {size}]"), torch.no_grad():
            network.eval()(torch.zeros(2, channels, size, size))
        for part, training in modes:
            part.training = training
        return network

    return Architecture(build, size)


def import_extra(package: str, extra: str) -> Any:
    if not find_spec(package):
        raise AblError(
            f'this network needs {package}. In your clone of Safe-ABL: pip install ".[{extra}]"'
        )
    with blaming(f"{package} does not import (do torch and torchvision match?)"):
        return importlib.import_module(package)


def _suggest(near: Sequence[str]) -> str:
    return f" (is it {' or '.join(near)}?)" if near else ""


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Others' code fails in ways of its own: no connection, no such model, a wrong shape."""
    try:
        yield
    except AblError:
        raise
    except Exception as error:
        raise AblError(f"{culprit}: {type(error).__name__}: {error}") from error


@contextmanager
def hushing(logging: Any) -> Iterator[None]:
    """Transformers warns at length that the last layer is new, which is what we ask for."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


@contextmanager
def _importing_from_here() -> Iterator[None]:
    sys.path.insert(0, here := os.getcwd())
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(here)
