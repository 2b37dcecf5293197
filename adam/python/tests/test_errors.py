"""Bad input is an exception that names the cause, and changes nothing."""

import mmap

import pytest
import torch
from common import assert_equal, needs_torch, with_grad
from simdop import optim
from torch import nn


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("AdamW", dict(lr=-1), "Invalid learning rate: -1"),
        ("AdamW", dict(lr=-1e-20), "Invalid learning rate"),
        ("AdamW", dict(lr=torch.inf), "lr is inf"),
        ("AdamW", dict(betas=(0.9, 1)), "Invalid beta parameter at index 1"),
        ("AdamW", dict(betas=(0.9,)), "betas is .* two numbers"),
        ("AdamW", dict(eps=torch.nan), "Invalid epsilon value: nan"),
        ("AdamW", dict(eps=0), "eps is 0; it must be at least 1e-16"),
        ("AdamW", dict(capturable=True), "capturable"),
        ("AdamW", dict(differentiable=True), "differentiable"),
        ("AdamW", dict(moments="int8"), "moments is 'int8'"),
        ("AdamW", dict(moments="packed", amsgrad=True), "amsgrad"),
        ("AdamW", dict(max_norm=0), "max_norm is 0"),
        ("AdamW", dict(seed=-1), "seed is -1"),
        ("SGD", dict(momentum=0.9, dampening=1.5), "dampening is 1.5"),
        ("SGD", dict(nesterov=True), "Nesterov momentum requires"),
        ("Adagrad", dict(lr_decay=-0.1), "Invalid lr_decay"),
        ("Lion", dict(lr=-1e-20), "lr is -1e-20"),
        ("Lion", dict(lr=torch.ones(2)), "lr must be 1-element"),
        ("Lion", dict(betas=(0.9, 1)), r"betas\[1\] is 1"),
    ],
)
def test_options(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(optim, name)([nn.Parameter(torch.ones(1))], **options)


@pytest.mark.parametrize(
    "key, value, message",
    [
        ("lr", -1e-11, "lr is -1e-11"),
        ("lr", "0.1", "lr is '0.1'"),
        ("lr", None, "lr is None"),
        ("betas", 0.9, "betas is 0.9"),
        ("differentiable", True, "differentiable is True"),
        ("moments", "bfloat16", "moments is 'bfloat16'.*whole optimizer"),
        ("master", False, "master is False.*whole optimizer"),
        ("seed", 1, "seed is 1.*whole optimizer"),
        ("max_norm", 2, "max_norm is in a parameter group"),
        ("max_norm", 1, "max_norm is in a parameter group"),  # also if it is the optimizer's own
    ],
)
def test_groups(key, value, message):
    p, q = with_grad(torch.ones(1)), with_grad(torch.ones(1))
    with pytest.raises(ValueError, match=message):
        optim.AdamW([{"params": [p], key: value}], max_norm=1)

    optimizer = optim.AdamW([p], max_norm=1)
    with pytest.raises(ValueError, match=message):
        optimizer.add_param_group({"params": [q], key: value})
    assert len(optimizer.param_groups) == 1

    optimizer.add_param_group({"params": [q]})
    optimizer.param_groups[1][key] = value
    with pytest.raises(ValueError, match=message):
        optimizer.step()
    assert (p, q) == (1, 1)
    assert not optimizer.state


def test_a_group_cannot_have_nesterov_with_dampening():
    with pytest.raises(ValueError, match="nesterov is True and dampening is 0.5, which do not go together"):
        optim.SGD([{"params": torch.ones(1), "dampening": 0.5}], momentum=0.9, nesterov=True)


def put(key, make):
    return lambda p, state, other: state.update({key: make(p, state, other)})


@pytest.mark.parametrize(
    "damage, message",
    [
        (put("exp_avg", lambda p, *_: torch.zeros(3)), r"exp_avg has the shape \[3\]"),
        (put("exp_avg", lambda p, *_: torch.zeros(8).int()), "exp_avg is torch.int32"),
        (put("exp_avg", lambda p, *_: torch.zeros(8, device="meta")), "exp_avg is on meta"),
        (put("exp_avg", lambda p, *_: torch.zeros(1).expand(8)), "exp_avg is expanded"),
        (put("exp_avg", lambda *_: [0] * 8), "exp_avg is a list"),
        (put("exp_avg", lambda p, *_: p.data), "overlap"),
        (put("exp_avg", lambda p, state, _: state["exp_avg_sq"]), "overlap"),
        (put("step", lambda *_: torch.tensor(-1.0)), "step is -1"),
        (put("step", lambda *_: torch.tensor(0.5)), "step is 0.5"),
        (lambda p, _, other: setattr(p, "data", other.data.as_strided([8], [1], 1)), "overlap"),
        (lambda p, *_: setattr(p, "data", torch.ones(9)), r"grad has the shape \[8\]"),
        (lambda p, *_: setattr(p, "grad", p.grad.to_sparse()), "grad is sparse"),
        (lambda p, *_: p.untyped_storage().resize_(0), "value has no memory"),
        (lambda p, *_: p.grad.untyped_storage().resize_(4), "grad has no memory"),
    ],
)
def test_tensors(damage, message):
    other, p = with_grad(torch.ones(9)[:8]), with_grad(torch.ones(8))
    optimizer = optim.AdamW([{"params": [other, p], "param_names": ["other", "p"]}])
    optimizer.step()
    before = other.clone()
    damage(p, optimizer.state[p], other)
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message) as error:
        optimizer.step()
    assert "'p'" in str(error.value)
    assert_equal(other, before)
    assert optimizer.state[other]["step"] == 1


@pytest.mark.parametrize(
    "value, options, message",
    [
        (torch.ones(2, device="meta"), {}, "on meta"),
        pytest.param(torch.ones(2).to(torch.float8_e5m2), {}, "float8", marks=needs_torch("2.2", "filling float8")),
        (torch.ones(2).double(), dict(moments="packed"), "float64"),
        (torch.ones(2).half(), dict(master=False), "float16"),
    ],
)
def test_parameters(value, options, message):
    optimizer = optim.AdamW([with_grad(torch.ones(1)), with_grad(value)], **options)
    with pytest.raises((ValueError, TypeError, RuntimeError), match=f"parameter 1 of group 0.*{message}"):
        optimizer.step()
    assert not optimizer.state


@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
@pytest.mark.parametrize("length", [1024, 1 << 20])  # on one thread and on several
def test_a_panic_is_an_exception(length):
    read_only = mmap.mmap(-1, 4 * length, access=mmap.ACCESS_READ)
    p = with_grad(torch.frombuffer(read_only, dtype=torch.float32))
    optimizer = optim.SGD([p], lr=1)
    with pytest.raises(RuntimeError, match="failed part of the way"):
        optimizer.step()
    p.data = torch.zeros(length)
    optimizer.step()
    assert_equal(p.data, -p.grad)
