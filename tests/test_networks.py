"""Networks by name."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from synthetic import SUMS
from torch import nn

import abl
from abl.data.examples import ImageFormat
from abl.kb.errors import AblError
from abl.perception import architectures
from abl.perception.architectures import BUILT_IN, Pretrained, architecture, runs_code
from abl.perception.encoder import Encoder
from abl.runs.migration import _image_networks

MODULE = """
from torch import nn

def grey(outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, outputs), nn.BatchNorm1d(outputs))

def wide(outputs, channels):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * 40 * 40, outputs))

wide.size = 40

def nothing(outputs):
    pass
"""


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    (tmp_path / "own_nets").mkdir()
    (tmp_path / "own_nets" / "small.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    yield
    for name in ("own_nets", "own_nets.small"):
        sys.modules.pop(name, None)


@pytest.fixture
def no_extras(monkeypatch):
    monkeypatch.setattr(architectures, "find_spec", lambda package: None)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("channels", [1, 3])
def test_built_in_networks(name, channels):
    chosen = architecture(name)
    shape = (channels, chosen.size or 9, chosen.size or 50)
    assert chosen.build(shape, 7, True)(torch.rand(2, *shape)).shape == (2, 7)


def test_a_function_in_the_working_directory(own_module):
    path = list(sys.path)
    grey, wide = architecture("own_nets.small:grey"), architecture("own_nets.small:wide")
    assert (grey.size, wide.size) == (28, 40)
    assert wide.build((3, 40, 40), 4, True)(torch.rand(2, 3, 40, 40)).shape == (2, 4)
    network = grey.build((1, 28, 28), 5, True)
    assert network[2].training and network[2].num_batches_tracked == 0
    assert sys.path == path


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own_nets.large:grey", "No module named 'own_nets.large'"),
        ("own_nets.small:gray", "no attribute 'gray'"),
        ("own_nets/small.py:grey", "not package.module:function"),
        ("own_nets.small:nothing", "must return a torch.nn.Module, not NoneType"),
        ("own_nets.small:grey", r"given inputs \[2, 3, 28, 28\]"),
        ("LeNet", r"no network called 'LeNet' \(is it lenet5\?\)"),
        ("resnet18", "timm:NAME"),
        ("timm:resnet18", r'pip install "\.\[timm\]"'),
        ("timm/resnet18.a1_in1k", r'pip install "\.\[timm\]"'),
        ("hf:timm/resnet18.a1_in1k", r'pip install "\.\[timm\]"'),
        ("hf:microsoft/resnet-50", r'pip install "\.\[hf\]"'),
        ("microsoft/resnet-50", r'pip install "\.\[hf\]"'),
    ],
)
def test_faults_are_named(own_module, no_extras, name, message):
    with pytest.raises(AblError, match=message):
        architecture(name).build((3, 28, 28), 2, True)


def test_only_functions_run_code():
    assert runs_code("nets:build") and runs_code("timm.models:resnet18")
    assert not any(map(runs_code, ["lenet5", "timm:resnet18", "hf:a/b", "a/b", "resnet18"]))


def test_grey_images_become_normalised_rgb():
    network = Pretrained(nn.Flatten(), mean=[0.5, 0.25, 0], std=[0.5, 0.25, 2])
    assert network(torch.ones(1, 1, 1, 1)).tolist() == [[1, 3, 0.5]]


@pytest.mark.parametrize("name", ["timm:tiny", "timm/tiny", "tiny"])
@pytest.mark.parametrize("pretrained", [True, False])
def test_what_timm_is_asked_for(monkeypatch, name, pretrained):
    calls = []
    timm = SimpleNamespace(
        is_model="tiny".__eq__,
        get_pretrained_cfg=lambda _: SimpleNamespace(input_size=(3, 96, 96), mean=[0], std=[1]),
        create_model=lambda name, **options: calls.append((name, options)) or nn.Identity(),
    )
    monkeypatch.setitem(sys.modules, "timm", timm)
    monkeypatch.setattr(architectures, "find_spec", bool)
    chosen = architecture(name)
    chosen.build((1, 96, 96), 4, pretrained)
    assert chosen.size == 96
    assert calls == [("tiny", {"pretrained": pretrained, "num_classes": 4})]


TINY = {
    "MobileViT": {
        "hidden_sizes": [8, 8, 8],
        "neck_hidden_sizes": [8] * 7,
        "num_attention_heads": 1,
    },
    "EfficientNet": {"width_coefficient": 0.05, "depth_coefficient": 0.05, "hidden_dim": 64},
}


@pytest.mark.parametrize("family", TINY)
def test_a_hugging_face_network_is_fed_by_its_own_processor(load, tmp_path, family):
    """MobileViT takes BGR without normalising, and EfficientNet normalises twice."""
    transformers, folder = pytest.importorskip("transformers"), tmp_path / "model"
    config = getattr(transformers, f"{family}Config")(image_size=32, **TINY[family])
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(folder)
    sides = {"height": 32, "width": 32}
    size = {"shortest_edge": 40} if family == "MobileViT" else sides
    processor = getattr(transformers, f"{family}ImageProcessorPil")(size=size, crop_size=sides)
    processor.save_pretrained(folder)
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 255, (50, 70, 3), np.uint8))
    picture.save(tmp_path / "a.png")
    (tmp_path / "data.csv").write_text("left,right,target\n" + "a.png,1,2\n" * 4)
    rules, name = load(SUMS), f"hf:{folder}"
    examples = abl.read_table(tmp_path / "data.csv", rules)
    settings = abl.Settings(name, epochs=1, batch_size=2, starts=1, baseline=False, device="cpu")
    model = abl.fit(rules, examples, settings)

    def fed(encoder):
        seen = []
        encoder.networks[0].network.register_forward_pre_hook(lambda _, x: seen.append(x[0][:1]))
        encoder.read(examples)
        return seen[0]

    assert torch.equal(fed(model.encoder), processor(picture, return_tensors="pt").pixel_values)
    model.save(tmp_path / "run")
    assert abl.load(tmp_path / "run").predict(examples).top(3) == model.predict(examples).top(3)

    format = {"size": 32, "channels": 3, "ink": False}
    tensors = {f"perception.{name}": t for name, t in model.encoder.state_dict().items()}
    ((_, *parts),) = _image_networks(rules, {"perceived": [0], "images": format}, tensors, settings)
    old = Encoder.restored(rules, *parts, "cpu", False)
    pixels = torch.from_numpy(examples.images.pixels(ImageFormat(**format))) / 255
    torch.testing.assert_close(fed(old), (pixels - 0.5) / 0.5)
