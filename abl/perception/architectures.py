"""Networks by name: built in, pretrained, or a function of the user's."""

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

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor, nn

from abl.kb.errors import AblError
from abl.networks import SceneNet, Shape, convnet, lenet5, mlp
from abl.tensors import constant


@dataclass(frozen=True)
class Architecture:
    build: Callable[[Shape, int, bool], nn.Module]
    """From the shape of an item, the number of outputs, and whether to fetch pretrained weights."""
    size: int | None = None
    """The side of the square images that it reads, or None if it takes any shape."""
    learning_rate: float = 3e-3
    process: Callable[[Image], NDArray[np.float32]] | None = None
    """Its own way from a picture to its input, [1, channel, row, column]."""


BUILT_IN = {
    "lenet5": Architecture(lambda shape, outputs, _: lenet5(shape[0], outputs), 28),
    "convnet": Architecture(lambda shape, outputs, _: convnet(shape[0], outputs), 28),
    "scenenet": Architecture(lambda shape, outputs, _: SceneNet(shape, outputs)),
    "mlp": Architecture(lambda shape, outputs, _: mlp(shape, outputs)),
}


def architecture(name: str, *, arrays: bool = False, processor: bool = True) -> Architecture:
    """A built-in name, `timm:NAME`, `hf:NAME` or `package.module:function`.

    Without `processor`, a Hugging Face network is fed as in runs of format 1.
    """
    source, _, rest = name.partition(":")
    if runs_code(name):
        return _from_function(source, rest)
    if arrays and name != "mlp":
        raise AblError(f"'{name}' cannot read arrays; choose mlp or package.module:function")
    if name in BUILT_IN:
        return BUILT_IN[name]
    if source == "timm" and rest:
        return _from_timm(rest)
    if "/" in name or (source == "hf" and rest):
        repository = rest or name
        if repository.startswith("timm/"):
            return _from_timm(repository)
        return _from_transformers(repository, processor)
    near = difflib.get_close_matches(name.lower(), BUILT_IN, n=1, cutoff=0.8)
    if not near and find_spec("timm") and import_extra("timm", "timm").is_model(name):
        return _from_timm(name)
    raise AblError(
        f"there is no network called '{name}'{_suggest(near)}. Choose {', '.join(BUILT_IN)}, "
        "timm:NAME, hf:NAME or package.module:function."
    )


def runs_code(name: str) -> bool:
    """Whether this name has Python code of its own choosing imported and called."""
    return ":" in name and not name.startswith(("timm:", "hf:", "sklearn:"))


class Pretrained(nn.Module):
    """A network that was trained on RGB with this mean and deviation."""

    def __init__(self, network: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.network = network
        self.mean, self.std = (
            constant(np.reshape(v, (-1, 1, 1)), torch.float32) for v in (mean, std)
        )

    def forward(self, images: Tensor) -> Tensor:
        output = self.network((images.expand(-1, 3, -1, -1) - self.mean) / self.std)
        return output if isinstance(output, Tensor) else output.logits


TIMM_RATE, TRANSFORMERS_RATE = 1e-4, 2e-5
"""For pretrained weights. DINOv2 collapses at the first."""


def _from_timm(name: str) -> Architecture:
    timm, name = import_extra("timm", "timm"), name.removeprefix("timm/")
    if ":" in name or not timm.is_model(name):
        near = difflib.get_close_matches(name, timm.list_models())
        raise AblError(f"timm has no network called '{name}'{_suggest(near)}")
    with blaming(f"timm:{name}"):
        config = timm.get_pretrained_cfg(name)

    def build(shape: Shape, outputs: int, pretrained: bool) -> nn.Module:
        with blaming(f"timm:{name}"):
            network = timm.create_model(name, pretrained=pretrained, num_classes=outputs)
        return Pretrained(network, config.mean, config.std)

    return Architecture(build, config.input_size[-1], TIMM_RATE)


def _from_transformers(name: str, processor: bool) -> Architecture:
    transformers = import_extra("transformers", "hf")
    # A configuration may name code to fetch, for the model or for its attention.
    no_code = {"trust_remote_code": False, "attn_implementation": "eager"}
    with blaming(f"hf:{name}"):
        config = transformers.AutoConfig.from_pretrained(name, **no_code)
        if type(config) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
            raise AblError(f"hf:{name} is a {config.model_type} model, which classifies no images")
        if processor:
            size, mean, std = None, [0.0], [1.0]
            own = transformers.AutoImageProcessor.from_pretrained(
                name, backend="pil", trust_remote_code=False
            )
        else:
            options, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
            size, mean, std = _format_1_inputs(options, config)

    def process(picture: Image) -> NDArray[np.float32]:
        pixels = own(picture.convert("RGB"), return_tensors="np")["pixel_values"]
        return np.asarray(pixels, np.float32)

    def build(shape: Shape, outputs: int, pretrained: bool) -> nn.Module:
        classifier = transformers.AutoModelForImageClassification
        sized = copy.deepcopy(config)
        with blaming(f"hf:{name}"), hushing(transformers.logging):
            sized.num_labels = outputs
            if pretrained:
                network = classifier.from_pretrained(
                    name, config=sized, ignore_mismatched_sizes=True, **no_code
                )
            else:
                network = classifier.from_config(sized, **no_code)
        return Pretrained(network.float().train(), mean, std)

    return Architecture(build, size, TRANSFORMERS_RATE, process if processor else None)


def _format_1_inputs(options: dict[str, Any], config: Any) -> tuple[int, list[float], list[float]]:
    """The side, mean and deviation that format 1 took from an image processor's options."""
    size = options.get("do_center_crop") and options.get("crop_size")
    size = size or options.get("size") or getattr(config, "image_size", 224)
    if isinstance(size, dict):
        size = size.get("height") or size.get("shortest_edge") or 224
    if not options.get("do_normalize", True):
        return size, [0.0], [1.0]
    return size, options.get("image_mean", [0.5]), options.get("image_std", [0.5])


def _from_function(module: str, attribute: str) -> Architecture:
    name = f"{module}:{attribute}"
    if not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise AblError(f"'{name}' is not package.module:function; for nets/my.py, say nets.my")
    with blaming(name), _importing_from_here():
        imported = importlib.import_module(module.removesuffix(".py"))
        function: Any = reduce(getattr, attribute.split("."), imported)
        wanted = inspect.signature(function).parameters
    size = getattr(function, "size", None if "shape" in wanted else 28)
    if size is not None and (not isinstance(size, int) or size < 1):
        raise AblError(f"{name}: its size must be the side of its images in pixels, not {size!r}")

    def build(shape: Shape, outputs: int, pretrained: bool) -> nn.Module:
        offered = {"channels": shape[0], "shape": shape}
        with blaming(name), _importing_from_here():
            network = function(outputs, **{key: offered[key] for key in offered if key in wanted})
        if not isinstance(network, nn.Module):
            raise AblError(f"{name} must return a torch.nn.Module, not {type(network).__name__}")
        modes = [(part, part.training) for part in network.modules()]
        with blaming(f"{name}, given inputs {[2, *shape]}"), torch.no_grad():
            network.eval()(torch.zeros(2, *shape))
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
    """Transformers warns at length that the last layer is new, which is what we ask for. And its
    progress bars would cut through ours."""
    verbosity = logging.get_verbosity()
    logging.disable_progress_bar()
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
