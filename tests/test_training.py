"""Learning from images and labels alone: restarts, checkpoints, devices and the API."""

import itertools
import json
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from synthetic import SUMS, glyphs, pairs

import abl
from abl import Examples, Settings, fit
from abl.data.images import ImageArray
from abl.networks import lenet5
from abl.perception import loader
from abl.perception.architectures import BUILT_IN, Architecture
from abl.training import checkpoint, cuda_graph
from abl.training.with_rules import WithRules

QUICK = Settings(epochs=4, batch_size=16, starts=2, device="cpu")


def tensors(model):
    state = {**model.encoder.state_dict(), "weights": torch.tensor(model.rule_model.weights)}
    baseline = model.members.state_dict() if model.members else {}
    return state | {f"baseline.{name}": tensor for name, tensor in baseline.items()}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("objective", ["safe", "paper"])
def test_symbols_and_the_true_rule_are_learned_from_sums(load, tmp_path, objective, device):
    model = fit(load(SUMS), pairs(400), replace(QUICK, objective=objective, device=device))
    test = pairs(100, 1, reveal=True)
    scores = model.evaluate(test)
    assert (scores.accuracy, scores.symbol_accuracy) == (1, 1)
    assert [finding.verdict for finding in model.findings] == ["keep", "drop"]

    model.save(tmp_path / "run", test)
    again = abl.load(tmp_path / "run", device=device)
    assert (again.findings, again.evaluate(test)) == (model.findings, scores)
    assert again.predict(test).top(2) == model.predict(test).top(2)
    with pytest.raises(abl.AblError, match="holds an earlier run"):
        model.save(tmp_path / "run")


def test_true_readings_never_leak_into_predictions(load):
    model, test = fit(load(SUMS), pairs(100), replace(QUICK, epochs=1)), pairs(50, 1)
    misleading = replace(test, values=np.zeros_like(test.values))
    assert model.predict(misleading).top(3) == model.predict(test).top(3)


def test_two_exchanged_values_are_put_right(load, monkeypatch):
    """The only start is made to begin from a network that has 0 and 1 the wrong way round."""
    rules, alone = load(SUMS), replace(QUICK, baseline=False)
    confused, enter = fit(rules, pairs(400), alone).encoder, WithRules._untrained
    confused.readouts[0].rename([1, 0, 2])
    confused.readouts[0].matrix.mul_(50)

    def entering(self, number):
        learner = enter(self, number)
        learner.encoder.load_state_dict(confused.state_dict())
        return learner

    monkeypatch.setattr(WithRules, "_untrained", entering)
    frozen = replace(alone, epochs=1, learning_rate=1e-9)
    test = pairs(100, 1, reveal=True)
    assert fit(rules, pairs(400), replace(frozen, starts=1)).evaluate(test).symbol_accuracy < 0.5
    assert fit(rules, pairs(400), frozen).evaluate(test).symbol_accuracy == 1


def test_one_labelled_image_settles_a_shortcut(load):
    rules = load(
        "symbol(a, [0, 1]).\nsymbol(b, [0, 1]).\n0.5 :: target(Y) :- a(A), b(B), Y is A xor B."
    )
    bits = np.random.default_rng(0).integers(2, size=(300, 2))
    slots, targets = np.arange(600).reshape(-1, 2), [str(a ^ b) for a, b in bits]
    blind = Examples(np.full(bits.shape, np.nan), slots, targets, ImageArray(glyphs(bits.ravel())))
    settings = replace(QUICK, baseline=False, starts=4)
    assert (
        "cannot tell these values apart: 0 and 1"
        in fit(rules, blind, settings).facts["shortcuts"][0]
    )
    for naming in (bits, 1 - bits):
        values = blind.values.copy()
        values[0, 0] = naming[0, 0]
        model = fit(rules, replace(blind, values=values), settings)
        assert model.facts["shortcuts"] == []
        assert model.evaluate(replace(blind, values=naming * 1.0)).symbol_accuracy == 1


def test_augmentation_is_dropped_where_a_small_shift_changes_the_symbol(load, tmp_path):
    """Even if the second attempt is interrupted."""

    def ruled(count, seed):
        examples = pairs(count, seed, reveal=True)
        images = np.random.default_rng(seed).integers(0, 60, (2 * count, 1, 28, 28), np.uint8)
        images[np.arange(2 * count), 0, 13 + examples.values.ravel().astype(int), 4:24] = 255
        return replace(examples, images=ImageArray(images))

    def interrupt(title, done, *_):
        if title.endswith("unaugmented") and done:
            raise KeyboardInterrupt

    train = replace(ruled(600, 0), values=np.full((600, 2), np.nan))
    with pytest.raises(KeyboardInterrupt):
        fit(load(SUMS), train, QUICK, progress=interrupt, checkpoints=tmp_path)
    model = fit(load(SUMS), train, QUICK, checkpoints=tmp_path)
    scores = model.evaluate(ruled(100, 1))
    assert (scores.rules_accuracy, scores.baseline_accuracy) == (1, 1)
    assert model.history["rules"][-1]["accuracy"] < 0.9
    assert "did harm" in model.facts["outcome"]


def test_observed_perceived_empty_and_unlabelled_cells_mix(load):
    rules = load(SUMS.replace("Y is A + B", "bonus(C), Y is A + B + C") + "symbol(bonus, [0, 10]).")
    plain, random = pairs(500, reveal=True), np.random.default_rng(1)
    bonus = random.integers(2, size=500)
    targets = [
        str(int(total) + 10 * extra) for total, extra in zip(plain.targets, bonus, strict=True)
    ]
    slots = np.column_stack([plain.slots, np.full(500, -1)])
    test = replace(
        plain, values=np.column_stack([plain.values, bonus]), slots=slots, targets=targets
    )
    values, slots = test.values.copy(), slots.copy()
    values[20:, :2], values[::9, 2], slots[10:40, 0] = np.nan, np.nan, -1
    train = replace(test, values=values, slots=slots, targets=[None] * 50 + targets[50:])
    model = fit(rules, train, QUICK)
    assert model.evaluate(test).rules_accuracy == 1
    assert [finding.verdict for finding in model.findings] == ["keep", "drop"]


@pytest.mark.parametrize(
    "stage", ["Racing starts", "Training with the rules", "Training on the data alone"]
)
def test_an_interrupted_run_ends_as_an_unbroken_one(load, tmp_path, monkeypatch, stage):
    monkeypatch.setattr(checkpoint, "INTERVAL", -1)
    monkeypatch.setattr(checkpoint, "PATIENCE", -1)
    rules, examples, settings = load(SUMS), pairs(100), replace(QUICK, epochs=8)

    def interrupt(title, done, total, note):
        if title == stage and done >= total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(rules, examples, settings, progress=interrupt, checkpoints=tmp_path / "saved")
    steps = []
    resumed = fit(
        rules,
        examples,
        settings,
        progress=lambda *at: steps.append(at),
        checkpoints=tmp_path / "saved",
    )
    assert (next(done for title, done, *_ in steps if title == stage) > 0) == (
        stage != "Racing starts"
    )
    torch.testing.assert_close(
        tensors(resumed), tensors(fit(rules, examples, settings)), rtol=0, atol=0
    )


def test_a_damaged_or_foreign_checkpoint_is_not_used(load, tmp_path):
    rules, settings = load(SUMS), replace(QUICK, epochs=1, baseline=False)
    expected = tensors(fit(rules, pairs(60), settings, checkpoints=tmp_path))
    (path,) = tmp_path.glob("*.checkpoint")
    other = tensors(fit(rules, pairs(60, 1), settings, checkpoints=tmp_path))
    torch.testing.assert_close(other, tensors(fit(rules, pairs(60, 1), settings)), rtol=0, atol=0)
    content = path.read_bytes()
    path.write_bytes(content[:50_000] + bytes(10_000) + content[60_000:])
    found = tensors(fit(rules, pairs(60), settings, checkpoints=tmp_path))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_streamed_images_train_as_resident_ones_do(load, monkeypatch):
    rules, settings = load(SUMS), replace(QUICK, epochs=1)
    resident = tensors(fit(rules, pairs(60), settings))
    monkeypatch.setattr(loader, "DEVICE_BYTES", 0)
    torch.testing.assert_close(tensors(fit(rules, pairs(60), settings)), resident, rtol=0, atol=0)


def test_training_leaves_the_callers_random_numbers_alone(load):
    before = torch.get_rng_state()
    fit(load(SUMS), pairs(40), replace(QUICK, epochs=1, baseline=False))
    assert torch.equal(torch.get_rng_state(), before)


TWO_PROCESSES = """
import sys, numpy, torch, abl
from dataclasses import replace
from synthetic import pairs
from abl.training.distributed import joined

with joined("cpu") as processes:
    grounded, branch = [], abl.Rules.branch
    abl.Rules.branch = lambda *request: grounded.append(1) or branch(*request)
    settings = abl.Settings(epochs=1, batch_size=16, starts=1, device="cpu", learning_rate=1e-4)
    model = abl.fit(abl.Rules(sys.argv[1], trust=True), pairs(200), settings)
    with open(f"{sys.argv[1]}.{processes.rank}", "w") as file:
        print(model.history["rules"][-1]["weights"], file=file)
    torch.save(model.encoder.state_dict(), f"{sys.argv[1]}.{processes.rank}.pt")
    assert bool(grounded) == (processes.rank == 0)

    codes = pairs(100, reveal=True)
    arrays = replace(pairs(100), images=None, arrays=numpy.eye(3)[codes.values.astype(int).ravel()])
    for method, network in [("ablsim", "auto"), ("em", "auto"), ("em", "sklearn:GaussianNB")]:
        chosen = replace(settings, method=method, model=network, baseline=False)
        read = abl.fit(abl.Rules(sys.argv[1]), arrays, chosen).encoder.read(arrays)
        assert torch.equal(read, processes.once(lambda: read))
"""


def test_two_processes_train_as_one_does_on_the_same_global_batches(load, tmp_path, monkeypatch):
    rules = load(SUMS)
    (tmp_path / "both.py").write_text(TWO_PROCESSES)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    subprocess.run(
        [sys.executable, *launch, tmp_path / "both.py", rules.path], check=True, timeout=240
    )
    settings = replace(QUICK, epochs=1, starts=1, learning_rate=1e-4)
    alone = fit(rules, pairs(200), settings)
    for rank in range(2):
        state = torch.load(f"{rules.path}.{rank}.pt")
        torch.testing.assert_close(state, alone.encoder.state_dict(), rtol=0, atol=2e-5)
        weights = json.loads(Path(f"{rules.path}.{rank}").read_text())
        assert weights == pytest.approx(alone.history["rules"][-1]["weights"], abs=2e-4)


@pytest.mark.gpu
def test_a_step_is_captured_unless_it_waits_and_the_results_are_the_same(load, monkeypatch):
    def waiting(shape, outputs, pretrained):
        network = lenet5(shape[0], outputs)
        network.register_forward_hook(lambda _, __, out: out if out.sum().isfinite() else None)
        return network

    def counting(shape, outputs, pretrained):
        """Its outputs change sign now and then, by a count that a graph would freeze."""
        network, calls = lenet5(shape[0], outputs), itertools.count()
        network.register_forward_hook(lambda _, __, out: out * (-1) ** math.isqrt(next(calls)))
        return network

    replays, start = [], cuda_graph.CudaGraphStep.__init__
    monkeypatch.setattr(
        cuda_graph.CudaGraphStep,
        "__init__",
        lambda r, *a, **k: replays.append(r) or start(r, *a, **k),
    )
    monkeypatch.setitem(BUILT_IN, "waiting", Architecture(waiting, 28))
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    settings = replace(QUICK, device="cuda", starts=1, baseline=False, learning_rate=1e-4)
    settings = replace(settings, epochs=8)
    eager = fit(load(SUMS), pairs(200), replace(settings, model="waiting"))
    assert not any(r.graph for r in replays)
    replays.clear()
    monkeypatch.setitem(BUILT_IN, "counting", Architecture(counting, 28))
    fit(load(SUMS), pairs(200), replace(settings, model="counting"))
    assert replays and not any(r.graph for r in replays)
    replays.clear()
    captured = fit(load(SUMS), pairs(200), settings)
    assert all(r.graph for r in replays)
    torch.testing.assert_close(tensors(captured), tensors(eager), rtol=0, atol=1e-4)
