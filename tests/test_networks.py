"""Networks by name."""

import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from abl import networks
from abl.kb.errors import AblError
from abl.networks import BUILT_IN, Pretrained, architecture, runs_code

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
    monkeypatch.setattr(networks, "find_spec", lambda package: None)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("channels", [1, 3])
def test_built_in_networks(name, channels):
    chosen = architecture(name)
    images = torch.rand(2, channels, chosen.size, chosen.size)
    assert chosen.build(channels, 7)(images).shape == (2, 7)


def test_a_function_in_the_working_directory(own_module):
    path = list(sys.path)
    grey, wide = architecture("own_nets.small:grey"), architecture("own_nets.small:wide")
    assert (grey.size, wide.size) == (28, 40)
    assert wide.build(3, 4)(torch.rand(2, 3, 40, 40)).shape == (2, 4)
    network = grey.build(1, 5)
    assert network[2].training and network[2].num_batches_tracked == 0
    assert sys.path == path


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own_nets.large:grey", "No module named 'own_nets.large'"),
        ("own_nets.small:gray", "no attribute 'gray'"),
        ("own_nets/small.py:grey", "not package.module:function"),
        ("own_nets.small:nothing", "must return a torch.nn.Module, not NoneType"),
        ("own_nets.small:grey", r"given images \[2, 3, 28, 28\]"),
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
        architecture(name).build(3, 2)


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
    monkeypatch.setattr(networks, "find_spec", bool)
    chosen = architecture(name, pretrained=pretrained)
    chosen.build(1, 4)
    assert chosen.size == 96
    assert calls == [("tiny", {"pretrained": pretrained, "num_classes": 4})]
