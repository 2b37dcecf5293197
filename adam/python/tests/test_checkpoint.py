"""checkpoint.py, mostly with PyTorch's own optimizers."""

import contextlib
import copy
import inspect
import os
import tempfile
import unittest
import warnings
from pathlib import Path

import pytest
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from simdop import checkpoint, optim
from torch import nn

needs_fused = pytest.mark.skipif(
    "fused" not in inspect.signature(torch.optim.Adagrad).parameters, reason="this PyTorch fuses no step on the CPU"
)


def run(model: nn.Module, **options: bool) -> tuple[nn.Module, torch.optim.Adam]:
    return model, torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=0.1, **options)


def train(model: nn.Module, optimizer: torch.optim.Optimizer, x: torch.Tensor) -> None:
    for _ in range(3):
        optimizer.zero_grad()
        model(x).sin().sum().backward()
        optimizer.step()


def weight(*shape: int, dtype: torch.dtype = torch.float32) -> nn.Module:
    return nn.ParameterDict({"a": nn.Parameter(torch.ones(1)), "w": nn.Parameter(torch.ones(shape, dtype=dtype))})


def stepped(w: torch.Tensor, v: float = 0.25) -> dict[str, torch.Tensor]:
    """Return the file that simdop writes for weight() after 7 steps."""
    moments = {"w.exp_avg": torch.full(w.shape, 0.5), "w.exp_avg_sq": torch.full(w.shape, v)}
    return {"a": torch.zeros(1), "w": w, "w.step": torch.tensor(7)} | moments


class PaddedLion(torch.optim.Optimizer):
    """Has a second moment that it never uses, as DeepSpeed's Lion does."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model.parameters(), {})


class HelperTest(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.path = str(self.folder / "run")
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("error", checkpoint.IncompleteWarning)

    def assert_equal(self, got: object, want: object) -> None:
        torch.testing.assert_close(got, want, rtol=0, atol=0)

    def assert_resumes(self, model: nn.Module, x: torch.Tensor, **options: bool) -> None:
        unbroken, resumed = run(model, **options), run(copy.deepcopy(model), **options)
        train(*unbroken, x)
        checkpoint.save(*unbroken, self.path)
        checkpoint.load(*resumed, self.path)
        with open(self.path, "r+b") as file:  # nothing may still be mapped to it
            file.write(bytes(os.path.getsize(self.path)))
        train(*unbroken, x)
        train(*resumed, x)
        self.assert_equal(resumed[0].state_dict(), model.state_dict())
        self.assert_equal(resumed[1].state_dict()["state"], unbroken[1].state_dict()["state"])

    def assert_refused(self, model: nn.Module, file: dict[str, torch.Tensor], words: str, **options: bool) -> None:
        save_file(file, self.path)
        before, (_, optimizer) = copy.deepcopy(model.state_dict()), run(model, **options)
        with self.assertRaisesRegex((KeyError, ValueError, checkpoint.IncompleteWarning), words) as caught:
            checkpoint.load(model, optimizer, self.path)
        self.assertLess(len(str(caught.exception)), 1000)
        self.assert_equal(model.state_dict(), before)
        self.assertFalse(optimizer.state)

    def test_another_rules_state_is_refused(self) -> None:
        file = {"a": torch.zeros(1), "w": torch.ones(2), "w.sum": torch.ones(2), "w.step": torch.tensor(7)}
        self.assert_refused(weight(2), file, "state of adagrad, and the optimizer is adam")

    def test_batch_norm_resumes_in_every_type(self) -> None:
        for dtype in (torch.float32, torch.float64, torch.bfloat16):
            model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4, momentum=None)).to(dtype)
            self.assert_resumes(model, torch.randn(8, 3, dtype=dtype), amsgrad=True)

    @needs_fused
    def test_channels_last_resumes_fused(self) -> None:
        model = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.assert_resumes(model, torch.randn(2, 3, 5, 5), fused=True)

    def test_frozen_and_tied_layers_resume(self) -> None:
        model = nn.Sequential(nn.Linear(3, 3).requires_grad_(False), nn.Linear(3, 3), nn.Linear(3, 3))
        model[2].weight = model[1].weight
        self.assert_resumes(model, torch.randn(8, 3))

    def test_tied_weight_has_one_value_under_either_name(self) -> None:
        model = weight(1)
        model.w = model.a
        checkpoint.save(*run(model), self.path)
        self.assertEqual(list(load_file(self.path)), ["a"])
        self.assert_refused(model, {"a": torch.zeros(1), "w": torch.ones(1)}, "ties 'a', 'w'")
        save_file({"w": torch.zeros(1)}, self.path)
        checkpoint.load(*run(model), self.path)
        self.assert_equal(model.a, torch.zeros(1))

    def test_views_and_expanded_buffers(self) -> None:
        model, flat = nn.Linear(2, 2), torch.arange(4.0)
        for name, view in {"whole": flat, "part": flat[1:], "wide": torch.ones(1).expand(3)}.items():
            model.register_buffer(name, view)
        self.assert_resumes(model, torch.randn(8, 2))
        checkpoint.save(*run(model), self.path)
        self.assert_refused(model, load_file(self.path) | {"wide": torch.zeros(3)}, "expanded")

    def test_float16_moments(self) -> None:
        w = torch.ones(2, dtype=torch.float16)
        self.assert_refused(weight(2, dtype=w.dtype), stepped(w, 1e-9), "'w.exp_avg_sq' would underflow")
        self.assert_refused(weight(2, dtype=w.dtype), stepped(w, 1e9), "cannot hold")
        save_file(stepped(w, 2**-24), self.path)  # as PyTorch itself can have them
        model, optimizer = run(weight(2, dtype=w.dtype))
        checkpoint.load(model, optimizer, self.path)
        self.assert_equal(optimizer.state[model.get_parameter("w")]["exp_avg_sq"], w * 2**-24)

    def test_master_counts_only_where_it_rounds_to_its_value(self) -> None:
        file = stepped(torch.tensor([0.0, 1.0], dtype=torch.bfloat16)) | {"w.master": torch.full((2,), 0.999)}
        self.assert_refused(weight(2, dtype=torch.bfloat16), file, "rounded.*'w'")
        model = weight(2)
        checkpoint.load(*run(model), self.path)
        self.assert_equal(model.w, torch.tensor([0.0, 0.999]))

    def test_master_without_moments(self) -> None:
        value = torch.tensor([2.0, 1.0], dtype=torch.bfloat16)
        save_file({"a": torch.zeros(1), "w": value, "w.master": torch.tensor([0.0, 0.999])}, self.path)
        model, optimizer = run(weight(2))
        checkpoint.load(model, optimizer, self.path)
        self.assert_equal(model.w, torch.tensor([2.0, 0.999]))
        self.assertFalse(optimizer.state)

    def test_state_at_count_zero_is_kept(self) -> None:
        save_file(stepped(torch.ones(1)) | {"w.step": torch.tensor(0)}, self.path)
        model, optimizer = run(weight(1))
        checkpoint.load(model, optimizer, self.path)
        state = {key: t.item() for key, t in optimizer.state[model.get_parameter("w")].items()}
        self.assertEqual(state, {"exp_avg": 0.5, "exp_avg_sq": 0.25, "step": 0})

    def test_state_moves_to_the_device(self) -> None:
        save_file(stepped(torch.ones(2)), self.path)
        for capturable, device in ((False, "cpu"), (True, "meta")):
            model, optimizer = run(weight(2).to("meta"), capturable=capturable)
            checkpoint.load(model, optimizer, self.path)
            devices = {key: t.device.type for key, t in optimizer.state[model.get_parameter("w")].items()}
            self.assertEqual(devices, {"exp_avg": "meta", "exp_avg_sq": "meta", "step": device})

    def test_lion_with_unused_state(self) -> None:
        model, resumed = weight(2), weight(2)
        lion, other = PaddedLion(model), PaddedLion(resumed)
        moment = torch.tensor([0.5, -2.0])
        state = lion.state[model.get_parameter("w")]
        state.update(step=7, exp_avg=moment, exp_avg_sq=torch.zeros(2))
        checkpoint.save(model, lion, self.path)
        self.assertEqual(set(load_file(self.path)), {"a", "w", "w.step", "w.exp_avg"})
        checkpoint.load(resumed, other, self.path)
        self.assert_equal(other.state[resumed.get_parameter("w")], {"step": torch.tensor(7.0), "exp_avg": moment})

        state.update(exp_avg_sq=torch.ones(2), note="text")
        with pytest.warns(checkpoint.IncompleteWarning, match="lion has no use.*'w.exp_avg_sq', 'w.note'"):
            checkpoint.save(model, lion, self.path)
        checkpoint.load(resumed, other, self.path)

    def test_only_a_second_moment_that_was_written_tells_adam_from_lion(self) -> None:
        model = weight(2)
        lion = PaddedLion(model)
        save_file(stepped(torch.ones(2)), self.path)
        self.assertRaisesRegex(ValueError, "state of adam", checkpoint.load, model, lion, self.path)
        save_file(stepped(torch.ones(2), v=0.0), self.path)
        checkpoint.load(model, lion, self.path)
        self.assert_equal(lion.state[model.get_parameter("w")]["exp_avg"], torch.full((2,), 0.5))

    def test_sgd_resumes_with_and_without_momentum(self) -> None:
        self.assert_sgd_resumes()

    @needs_fused
    def test_sgd_resumes_fused(self) -> None:
        self.assert_sgd_resumes(fused=True)

    def assert_sgd_resumes(self, **options: bool) -> None:
        for momentum in (0, 0.9):
            model, resumed, x = nn.Linear(3, 2, bias=False), nn.Linear(3, 2, bias=False), torch.randn(8, 3)
            sgd, other = (torch.optim.SGD(m.parameters(), 0.1, momentum, **options) for m in (model, resumed))
            train(model, sgd, x)
            sgd.state[model.weight].setdefault("momentum_buffer", None)  # as older versions have it
            checkpoint.save(model, sgd, self.path)
            self.assertEqual(sorted(load_file(self.path)), ["weight", "weight.momentum_buffer"] if momentum else ["weight"])
            checkpoint.load(resumed, other, self.path)
            train(model, sgd, x)
            train(resumed, other, x)
            self.assert_equal(resumed.weight, model.weight)

    def test_a_moment_whose_option_is_off_is_saved_and_loaded(self) -> None:
        for make, option, key in (
            (lambda m: torch.optim.SGD(m.parameters(), 0.1, momentum=0.9), "momentum", "momentum_buffer"),
            (lambda m: torch.optim.Adam(m.parameters(), amsgrad=True), "amsgrad", "max_exp_avg_sq"),
        ):
            model, resumed = nn.Linear(3, 2), nn.Linear(3, 2)
            optimizer, other = make(model), make(resumed)
            train(model, optimizer, torch.ones(3))
            optimizer.param_groups[0][option] = other.param_groups[0][option] = 0
            checkpoint.save(model, optimizer, self.path)
            checkpoint.load(resumed, other, self.path)
            self.assert_equal(other.state[resumed.weight][key], optimizer.state[model.weight][key])

    def test_a_buffer_that_no_step_has_made_is_not_dampened(self) -> None:
        def step(model: nn.Module, optimizer: torch.optim.Optimizer) -> list[float]:
            model.w.grad = torch.ones_like(model.w)
            optimizer.step()
            return model.w.tolist()

        model = weight(2)
        sgd = optim.SGD(model.parameters(), lr=1, dampening=0.5)
        step(model, sgd)
        sgd.param_groups[0]["momentum"] = 0.5
        checkpoint.save(model, sgd, self.path)
        with safe_open(self.path, "pt") as file:
            self.assertEqual(file.metadata(), {"simdop.unmade": '{"w": ".momentum_buffer"}'})
            self.assert_equal(file.get_tensor("w.momentum_buffer"), torch.zeros(2))
        for module in (optim, torch.optim):
            resumed = weight(2)
            other = module.SGD(resumed.parameters(), lr=1, momentum=0.5, dampening=0.5)
            checkpoint.load(resumed, other, self.path)
            self.assertEqual(other.state[resumed.w], {"step": 1})
            checkpoint.save(resumed, other, self.path)
            self.assertEqual([step(resumed, other), step(resumed, other)], [[-1, -1], [-2, -2]])

        file = load_file(self.path)
        save_file(file, self.path)  # with no mark, the zeros are a buffer
        checkpoint.load(model, sgd, self.path)
        self.assertEqual(step(model, sgd), [-0.5, -0.5])
        for mark in ("{", "[]", '{"w": 1}'):
            save_file(file, self.path, {"simdop.unmade": mark})
            self.assertRaisesRegex(ValueError, "corrupt.*simdop.unmade", checkpoint.load, model, sgd, self.path)

    def test_amsgrad_that_was_turned_on_after_the_last_step(self) -> None:
        model, resumed = nn.Linear(3, 2), nn.Linear(3, 2)
        optimizer, other = optim.Adam(model.parameters()), optim.Adam(resumed.parameters(), amsgrad=True)
        train(model, optimizer, torch.ones(3))
        optimizer.param_groups[0]["amsgrad"] = True
        checkpoint.save(model, optimizer, self.path)
        checkpoint.load(resumed, other, self.path)
        train(model, optimizer, torch.ones(3))
        train(resumed, other, torch.ones(3))
        self.assert_equal(other.state_dict()["state"], optimizer.state_dict()["state"])

    def test_large_counts_survive(self) -> None:
        for count in (2**24 - 1, 2**24 + 1, 2**40 + 1):
            model = weight(2)
            optimizer = optim.Adam(model.parameters())
            save_file(stepped(torch.ones(2)) | {"w.step": torch.tensor(count)}, self.path)
            checkpoint.load(model, optimizer, self.path)
            model.w.grad = torch.ones(2)
            optimizer.step()
            optimizer.step()
            for form in (torch.clone, int, float):
                optimizer.state[model.w]["step"] = form(optimizer.state[model.w]["step"])
                checkpoint.save(model, optimizer, self.path)
                self.assertEqual(load_file(self.path)["w.step"].item(), count + 2)

    def test_a_negated_view_is_saved_with_its_numbers(self) -> None:
        model = nn.ParameterDict({"w": nn.Parameter(torch.ones(2)._neg_view())})
        checkpoint.save(*run(model), self.path)
        self.assert_equal(load_file(self.path)["w"], -torch.ones(2))

    def test_sgd_refuses_other_state(self) -> None:
        model = weight(2)
        sgd = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        save_file(stepped(torch.ones(2)), self.path)
        self.assertRaisesRegex(ValueError, "of adam, and the optimizer is sgd", checkpoint.load, model, sgd, self.path)
        file = {"a": torch.zeros(1), "w": torch.ones(2), "w.step": torch.tensor(7)}
        save_file(file, self.path)
        self.assertRaisesRegex(KeyError, "lacks 'w.momentum_buffer'", checkpoint.load, model, sgd, self.path)
        self.assertRaises(KeyError, checkpoint.load, model, torch.optim.ASGD(model.parameters()), self.path)
        self.assert_refused(model, file | {"w.momentum_buffer": torch.ones(2)}, "of sgd, and the optimizer is adam")

    def test_load_forgets_later_state(self) -> None:
        model, optimizer = run(nn.Linear(2, 2))
        checkpoint.save(model, optimizer, self.path)
        train(model, optimizer, torch.ones(2))
        checkpoint.load(model, optimizer, self.path)
        self.assertFalse(optimizer.state)

    def test_shapes_may_merge_dimensions(self) -> None:
        for shape in ((24,), (2, 12), (1, 2, 3, 4)):
            save_file(stepped(torch.arange(24.0).reshape(shape)), self.path)
            model = weight(2, 3, 4)
            checkpoint.load(*run(model), self.path)
            self.assert_equal(model.w, torch.arange(24.0).reshape(2, 3, 4))

    def test_refusals(self) -> None:
        good = stepped(torch.zeros(2, 3))
        for words, change in {
            r"'w' has the shape \[3, 2\]": {"w": torch.zeros(3, 2)},
            "'w.exp_avg' has the shape": {"w.exp_avg": torch.zeros(2)},
            "'w' is torch.int8": {"w": torch.zeros(2, 3, dtype=torch.int8)},
            "no step count": {"w.step": torch.tensor(1.5)},
            "no place.*'xxx": {"x" * 100_000: torch.zeros(1)},
        }.items():
            self.assert_refused(weight(2, 3), good | change, words)
        for name in ("w", "w.exp_avg", "w.exp_avg_sq", "w.step"):
            self.assert_refused(weight(2, 3), {k: t for k, t in good.items() if k != name}, f"lacks.*'{name}'")
        self.assert_refused(weight(2, 3), good, "lacks 'w.max_exp_avg_sq'", amsgrad=True)
        Path(self.path).write_bytes(b"no checkpoint")
        self.assertRaises(SafetensorError, checkpoint.load, *run(weight(1)), self.path)

    def test_file_without_buffers_loads_with_a_warning(self) -> None:
        model = nn.BatchNorm1d(2)
        buffers = [name for name, _ in model.named_buffers()]
        checkpoint.save(*run(model), self.path, omit=buffers)
        self.assertEqual(set(load_file(self.path)), {"weight", "bias"})
        checkpoint.load(*run(model), self.path, omit=buffers)
        nn.init.zeros_(model.weight)
        with pytest.warns(checkpoint.IncompleteWarning, match="lacks these buffers.*running_mean"):
            checkpoint.load(*run(model), self.path)
        self.assert_equal(model.weight, torch.ones(2))

    def test_what_cannot_be_saved_is_named(self) -> None:
        model, optimizer = run(weight(2))
        model.register_buffer("edges", torch.eye(2).to_sparse())
        optimizer.add_param_group({"params": [nn.Parameter(torch.ones(1))]})
        with pytest.warns(checkpoint.IncompleteWarning, match=r"'edges', 'param_groups\[1\]\[0\]'"):
            checkpoint.save(model, optimizer, self.path)
        before, model = Path(self.path).read_bytes(), weight(2)
        model.w = nn.Parameter(torch.ones(2).to_sparse())
        self.assertRaisesRegex(ValueError, "'w' has no dense data", checkpoint.save, *run(model), self.path)
        self.assertRaisesRegex(ValueError, "'w' is sparse", checkpoint.load, *run(model), self.path)
        self.assertEqual(Path(self.path).read_bytes(), before)

    @unittest.skipUnless(os.name == "posix", "needs links, modes and named pipes")
    def test_kinds_of_path(self) -> None:
        link, pipe = self.folder / "link", self.folder / "pipe"
        link.symlink_to("run")
        checkpoint.save(*run(weight(1)), str(link))
        os.chmod(self.path, 0o464)
        checkpoint.save(*run(weight(2)), str(link))
        self.assertEqual((len(load_file(self.path)["w"]), os.stat(self.path).st_mode & 0o777), (2, 0o464))
        os.mkfifo(pipe)
        for function in (checkpoint.save, checkpoint.load):
            self.assertRaisesRegex(OSError, "not a regular file", function, *run(weight(1)), str(pipe))
        self.assertEqual(sorted(os.listdir(self.folder)), ["link", "pipe", "run"])

    @unittest.skipUnless(os.name == "posix", "needs links")
    def test_a_file_that_a_cache_shares_is_refused(self) -> None:
        for folder in ("repo/blobs", "repo/snapshots/a", "moved/snapshots/a", "disk", ".dvc/cache", "own/blobs"):
            (self.folder / folder).mkdir(parents=True)
        files = [self.folder / name for name in ("repo/blobs/0a1b", "disk/0a1b", ".dvc/cache/0a1b", "own/blobs/0a1b")]
        for file in files:
            file.write_text("old")
        for link, target in {
            "repo/snapshots/a/model": "../../blobs/0a1b",
            "chained": "repo/snapshots/a/model",
            "moved/blobs": "../disk",
            "moved/snapshots/a/model": "../../blobs/0a1b",
            "tracked": ".dvc/cache/0a1b",
            "latest": "own/blobs/0a1b",
        }.items():
            (self.folder / link).symlink_to(target)
        for name in ("repo/snapshots/a/model", "chained", "repo/blobs/0a1b", "moved/snapshots/a/model", "tracked"):
            self.assertRaisesRegex(OSError, "cache's file", checkpoint.save, *run(weight(1)), str(self.folder / name))
        checkpoint.save(*run(weight(1)), str(self.folder / "latest"))
        self.assertEqual([file.read_bytes() == b"old" for file in files], [True, True, True, False])
