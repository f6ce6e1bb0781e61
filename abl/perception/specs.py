"""Input specs: what one network reads, and all that differs between images, arrays and texts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn

from abl.data.examples import Examples, ImageFormat, Kind
from abl.data.images import ImageArray
from abl.kb.arrays import Ints
from abl.kb.errors import AblError, DataError
from abl.kb.rules import Rules
from abl.kb.values import listed
from abl.perception.architectures import Architecture, architecture
from abl.perception.augmentation import RandomAffine
from abl.perception.loader import Fetch, Source
from abl.perception.text import NGRAMS, TextFeatures, TextNetwork, default_text_model
from abl.progress import Progress
from abl.settings import Settings

WEIGHT_DECAY = 0.05
SCENE_SIDE = 96
"""A picture of many symbols is shrunk to the area of a square with this side."""
TEXT_PENALTY = 0.01
"""Times a text head's squared weights, against the summed loss of all the examples."""
FROZEN_RATE, ENCODER_RATE, HEAD_RATE = 0.5, 3e-5, 0.02
"""For a head on fixed features; and for a text's encoder and head while both are trained."""

ParameterGroup = dict[str, Any]
"""As `torch.optim` takes it. It may also give an `l2` penalty, as `TEXT_PENALTY` is."""


class Defaults(NamedTuple):
    """How a kind of network is trained unless the settings say otherwise."""

    items: int = 128
    """In a batch."""
    most_examples: int = 64
    epochs: int = 12
    least_steps: int = 1000


@dataclass(frozen=True)
class InputSpec(ABC):
    symbols: list[int]
    """Those that the network reads, as positions among the rule file's."""
    joint: bool
    """If set, they all come from one item, and each has a head. Otherwise each has an item of
    its own, and they share one head."""
    model: str
    shape: Sequence[int] = field(default=(), kw_only=True)
    """Of an item, if it is an array."""

    kind: ClassVar[Kind]

    @property
    def defaults(self) -> Defaults:
        return Defaults()

    def source(self, examples: Examples, device: torch.device, progress: Progress) -> Source:
        slots = examples.slots[:, self.symbols[:1] if self.joint else self.symbols]
        if (slots < 0).all():  # What is read in these blank items is never used.
            image, array = np.zeros((1, 1, 8, 8), np.uint8), np.zeros(self.shape)
            examples = replace(examples, images=ImageArray(image), arrays=[array], texts=[""])
        return Source(slots, partial(self.prepare, examples, device, progress), device)

    @abstractmethod
    def prepare(
        self, examples: Examples, device: torch.device, progress: Progress, slots: Ints
    ) -> Fetch:
        """Decode or encode the items in `slots`."""

    @abstractmethod
    def network(self, widths: Sequence[int], source: Source | None) -> nn.Module:
        """An untrained network with heads of these widths, their logits side by side. Without a
        `source` of training items, its weights are to come from a saved run."""

    def shaped(self, items: Tensor) -> Tensor:
        """[item, ...] as the network takes it."""
        return items

    def augmentation(self, shape: tuple[int, ...]) -> RandomAffine | None:
        return None

    @abstractmethod
    def parameter_groups(self, network: Any, rate: float | None) -> list[ParameterGroup]:
        """A `rate` of None is the one that suits the network."""

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


@dataclass(frozen=True)
class ImageSpec(InputSpec):
    format: ImageFormat
    processor: bool = True
    """Whether a Hugging Face network is fed by its own image processor. In format 1 none was."""

    kind = "image"

    @cached_property
    def architecture(self) -> Architecture:
        return architecture(self.model, processor=self.processor)

    def prepare(
        self, examples: Examples, device: torch.device, progress: Progress, slots: Ints
    ) -> Fetch:
        images, process = examples.images, self.architecture.process
        assert images
        if process:
            fit = _letterboxed if self.joint else lambda picture: picture
            return lambda chosen: np.concatenate(
                [process(fit(images.picture(slot))) for slot in slots[chosen]]
            )
        pixels = images.pixels(self.format, slots)
        return lambda chosen: np.asarray(pixels[slots[chosen]])

    def network(self, widths: Sequence[int], source: Source | None) -> nn.Module:
        shape, size = self.format.shape, self.architecture.size
        shape = (shape[0], size, size) if size else shape
        network = self.architecture.build(shape, sum(widths), source is not None)
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]

    def shaped(self, items: Tensor) -> Tensor:
        if (size := self.architecture.size) and items.shape[2:] != (size, size):
            items = nn.functional.interpolate(items, (size, size), mode="bilinear")
        return items.contiguous(memory_format=torch.channels_last)

    def augmentation(self, shape: tuple[int, ...]) -> RandomAffine:
        return RandomAffine(shape, self.format.ink and not self.architecture.process)

    def parameter_groups(self, network: Any, rate: float | None) -> list[ParameterGroup]:
        rate = rate or self.architecture.learning_rate
        if not self.architecture.process:
            return [parameter_group(network, rate)]
        # A Transformers model's new layers have everything to learn, so they take the usual rate.
        backbone = network.network.base_model
        new = nn.ModuleList(part for part in network.network.children() if part is not backbone)
        return [parameter_group(backbone, rate), parameter_group(new, Architecture.learning_rate)]


@dataclass(frozen=True)
class ArraySpec(InputSpec):
    kind = "array"

    def prepare(
        self, examples: Examples, device: torch.device, progress: Progress, slots: Ints
    ) -> Fetch:
        return lambda chosen: examples.stacked(slots[chosen], tuple(self.shape))

    def network(self, widths: Sequence[int], source: Source | None) -> nn.Module:
        network = architecture(self.model, arrays=True).build(tuple(self.shape), sum(widths), True)
        return nn.Sequential(Standardise(self.shape, source), network)

    def parameter_groups(self, network: Any, rate: float | None) -> list[ParameterGroup]:
        return [parameter_group(network, rate or Architecture.learning_rate)]


class Standardise(nn.Module):
    """Each number as a z-score among the training items, clipped to `LIMIT` either way."""

    LIMIT = 5

    def __init__(self, shape: Sequence[int], source: Source | None) -> None:
        super().__init__()
        variance, mean = source.moments if source else (torch.ones(shape), torch.zeros(shape))
        self.centre = nn.Buffer(mean.clone())
        self.scale = nn.Buffer(variance.sqrt().where(variance > 0, 1))

    def forward(self, arrays: Tensor) -> Tensor:
        return ((arrays - self.centre) / self.scale).clamp(-self.LIMIT, self.LIMIT)


@dataclass(frozen=True)
class TextSpec(InputSpec):
    fine_tune: bool
    whole: bool = False
    """See `TextFeatures`. A run that does not say read only the start of a long text."""

    kind = "text"

    @property
    def defaults(self) -> Defaults:
        return Defaults(16, 16, 5, 1000) if self.fine_tune else Defaults(128, 128, 5, 300)

    @cached_property
    def features(self) -> TextFeatures:
        return TextFeatures(self.model, self.fine_tune, self.whole)

    def prepare(
        self, examples: Examples, device: torch.device, progress: Progress, slots: Ints
    ) -> Fetch:
        encoded = self.features.inputs([examples.texts[slot] for slot in slots], device, progress)
        return lambda chosen: encoded[chosen]

    def network(self, widths: Sequence[int], source: Source | None) -> nn.Module:
        encoder = self.features.network() if self.fine_tune else None
        network = TextNetwork(self.features.width, widths, encoder)
        if source and not encoder:
            network.centre_on(*source.moments)
        return network

    def parameter_groups(self, network: Any, rate: float | None) -> list[ParameterGroup]:
        head = {**parameter_group(network.head, HEAD_RATE), "weight_decay": 0, "l2": TEXT_PENALTY}
        if not self.fine_tune:
            return [{**head, "lr": rate or FROZEN_RATE}]
        return [head, parameter_group(network.encoder, rate or ENCODER_RATE)]


def parameter_group(module: nn.Module, rate: float) -> ParameterGroup:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    return {"params": parameters, "lr": rate, "weight_decay": WEIGHT_DECAY}


def restored_spec(description: dict[str, Any]) -> InputSpec:
    """The inverse of `InputSpec.describe`."""
    fields = dict(description)
    if (kind := fields.pop("kind")) == "image":
        return ImageSpec(**{**fields, "format": ImageFormat(**fields["format"])})
    return ArraySpec(**fields) if kind == "array" else TextSpec(**fields)


def choose_specs(rules: Rules, examples: Examples, settings: Settings) -> list[InputSpec]:
    """One spec for each network that these examples need."""
    perceived, specs = examples.perceived, list[InputSpec]()
    models = _models(settings.networks, {examples.kind(index) for index in perceived})
    for group in rules.sharing(perceived):
        symbols = [perceived[position] for position in group]
        joint, slots = rules.symbols[symbols[0]].input is not None, examples.slots[:, symbols]
        if not joint:
            _check_sharing(rules, examples, symbols)
        elif (slots != slots[:, :1]).any():
            raise DataError("the symbols of one symbol_input/2 column must have the same slots")
        model = models.get(kind := examples.kind(symbols[0]))
        if kind == "text":
            texts = [examples.texts[slot] for slot in slots[:1000, 0]]
            model = model or default_text_model(texts)
            specs.append(TextSpec(symbols, joint, model, settings.fine_tune, whole=True))
        elif kind == "array":
            shape = np.shape(examples.arrays[slots[slots >= 0][0]])
            specs.append(ArraySpec(symbols, joint, model or "mlp", shape=shape))
        else:
            assert examples.images
            model = model or ("scenenet" if joint else "lenet5")
            size = (chosen := architecture(model)).size
            format = examples.images.format(size or SCENE_SIDE, slots, square=bool(size))
            if not chosen.process:  # A broken file among the test rows must not wait for the end.
                examples.images.pixels(format)
            specs.append(ImageSpec(symbols, joint, model, format))
    return specs


def _models(text: str, kinds: set[Kind]) -> dict[str, str]:
    """From `image=convnet;text=ngrams`. A name by itself is for the first kind that is present."""
    models = {}
    first = next(kind for kind in ("image", "array", "text") if kind in kinds)
    for part in filter(None, map(str.strip, text.split(";"))):
        named = re.fullmatch(r"(image|array|text)\s*=\s*(.*)", part)
        kind, name = named.groups() if named else ("text" if part == NGRAMS else first, part)
        if kind not in kinds:
            raise AblError(f"the model {name} is for {kind}s, but no symbol is read from one")
        if name != "auto":
            models[kind] = name
    return models


def _check_sharing(rules: Rules, examples: Examples, symbols: list[int]) -> None:
    """One network needs items of one kind, and can read only one value in each."""
    names, slots = [rules.symbols[index].name for index in symbols], examples.slots[:, symbols]
    if len({examples.kind(index) for index in symbols}) > 1:
        raise DataError(
            f"{listed(names)} share a network, but some have images and some arrays; give each "
            "kind its own with symbol_network(Name, Network)"
        )
    columns: dict[bytes, list[str]] = {}
    for name, column in zip(names, slots[(slots >= 0).all(1)].T, strict=True):
        if (column != column[:1]).any():  # One file throughout may be a sign that never changes.
            columns.setdefault(column.tobytes(), []).append(name)
    for same in (same for same in columns.values() if len(same) > 1):
        raise DataError(
            f"{listed(same)} have the same {examples.kind(symbols[0])} in every row and share a "
            "network, so they would always be read alike. Keep one column, and declare "
            f"symbol_input(Name, Column) for them in {rules.path}."
        )


def _letterboxed(picture: Image.Image) -> Image.Image:
    """Padded to a square, since many processors would crop away the ends of an oblong scene."""
    return ImageOps.pad(picture, (max(picture.size),) * 2)
