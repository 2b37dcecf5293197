"""Every configuration for the CPU that the installed PyTorch tests its own optimizers with."""

import copy
import re
import sys
import types
import unittest
import warnings

import pytest
import torch
from simdop import optim
from torch import nn

# PyTorch's testing package imports expecttest for a base class that is not used here.
sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
with torch.backends.__allow_nonbracketed_mutation(), torch.random.fork_rng():
    database = pytest.importorskip("torch.testing._internal.common_optimizers", reason="this PyTorch lacks optim_db")

# These are all the differences from the namesakes. The tests require each, and allow no other.
#
# - differentiable=True is refused, since autograd cannot see into the step.
# - lr and betas are read as numbers, and foreach is ignored. So TAKEN are no errors.
# - SGD's state has a step, since the noise of stochastic rounding depends on it.
# - State is always dense tensors, also SGD's buffer for sparse gradients and SparseAdam's step.
# - A 16-bit parameter has a float32 master and moments, so it follows the namesake's run in float32.
TAKEN = "as a Tensor is not supported .* foreach=True|either both floats or both Tensors"

INFOS = {info.optim_cls.__name__: info for info in database.optim_db if info.optim_cls.__name__ in optim.__all__}
CONFIGURATIONS = [
    pytest.param(name, given.kwargs, id=f"{name}, {given.desc}")
    for name, info in INFOS.items()
    for given in database._get_optim_inputs_including_global_cliquey_kwargs("cpu", torch.float32, info)
]
STEPPING = [case for case in CONFIGURATIONS if not case.values[1].get("differentiable")]
ERRORS = [
    pytest.param(name, error, id=f"{name}, {error.optimizer_error_input.desc}")
    for name, info in INFOS.items()
    for error in info.optim_error_inputs_func("cpu", torch.float32)
]


def numbers(variant, dtype):
    """Return a matrix, a vector and a scalar, which every type holds exactly."""
    generator = torch.Generator().manual_seed(variant)
    wide = torch.complex64 if dtype.is_complex else torch.float32
    drawn = (torch.randn(shape, generator=generator, dtype=wide) for shape in [(5, 7), (3,), ()])
    return [(x if dtype.is_complex else (x * 16).round() / 16).to(dtype) for x in drawn]


def start(module, name, options, dtype):
    params = [nn.Parameter(x) for x in numbers(0, dtype)]
    if module is torch.optim and dtype.is_complex:  # its fused steps refuse complex numbers
        options = options | {"fused": False}
    return params, getattr(module, name)(params, **copy.deepcopy(options))


def sparse(grad, step):
    """Return a gradient of some rows, each listed twice."""
    if grad.dim() == 0:
        return grad.to_sparse()
    rows = torch.arange(step % 2, len(grad), 2).repeat(2)
    return torch.sparse_coo_tensor(rows[None], grad[rows] / 2, grad.shape, check_invariants=True)


def run(params, optimizer, steps, is_sparse=False):
    for step in steps:
        for p, grad in zip(params, numbers(1 + step, params[0].dtype), strict=True):
            p.grad = sparse(grad, step) if is_sparse or isinstance(optimizer, torch.optim.SparseAdam) else grad
        if step == 1:
            params[1].grad = None
        optimizer.step()


def states(name, optimizer):
    """Return the states that both libraries have."""
    skipped = {"step"} if name == "SGD" else set()
    states = (optimizer.state.get(p, {}) for p in optimizer.param_groups[0]["params"])
    return [{key: torch.as_tensor(state[key] * 1.0).to_dense() for key in state.keys() - skipped} for state in states]


def test_all_namesakes_are_there():
    assert set(INFOS) == {name for name in optim.__all__ if hasattr(torch.optim, name)}


@pytest.mark.parametrize("name, options", STEPPING)
def test_steps(name, options):
    for dtype in (torch.float32, torch.float64, torch.complex64)[: 3 if INFOS[name].supports_complex else 2]:
        (ours, optimizer), (theirs, reference) = (start(m, name, options, dtype) for m in (optim, torch.optim))
        run(ours, optimizer, range(5))
        run(theirs, reference, range(5))
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(states(name, optimizer), states(name, reference))
        assert all("step" in optimizer.state[p] for p in ours)


@pytest.mark.parametrize("name, options", [case for case in STEPPING if INFOS[case.values[0]].supports_sparse])
def test_sparse_steps(name, options):
    ours, optimizer = start(optim, name, options, torch.float32)
    theirs, reference = start(torch.optim, name, options | {"fused": False}, torch.float32)
    if options.get("weight_decay"):
        for pair in (ours, optimizer), (theirs, reference):
            with pytest.raises(RuntimeError, match="sparse"):
                run(*pair, range(1), is_sparse=True)
        return
    run(ours, optimizer, range(5), is_sparse=True)
    run(theirs, reference, range(5), is_sparse=True)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(states(name, optimizer), states(name, reference))


@pytest.mark.parametrize("name", [n for n, info in INFOS.items() if info.supports_sparse or info.only_supports_sparse_grads])
def test_rosenbrock_with_one_coordinate_at_a_time(name):
    options, schedules = INFOS[name].metadata_for_sparse

    def descend(module):
        p = nn.Parameter(torch.tensor([1.5, 1.5], dtype=torch.float64))
        optimizer = getattr(module, name)([p], **options)
        schedulers = [make(optimizer) for make in schedules]
        for step in range(200):
            loss = (1 - p[0]) ** 2 + 100 * (p[1] - p[0] ** 2) ** 2
            slope = torch.autograd.grad(loss, p)[0][step % 2]
            p.grad = torch.sparse_coo_tensor([[step % 2] * 2], torch.stack([slope / 4, slope * 3 / 4]), [2], check_invariants=True)
            optimizer.step()
            for scheduler in schedulers:
                scheduler.step(*[loss.item()] * isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau))
        return p

    torch.testing.assert_close(descend(optim), descend(torch.optim))


@pytest.mark.parametrize("name, options", STEPPING)
def test_steps_in_16_bits(name, options):
    theirs, reference = start(torch.optim, name, options, torch.float32)
    run(theirs, reference, range(5))
    for dtype in (torch.bfloat16, torch.float16):
        ours, optimizer = start(optim, name, options, dtype)
        run(ours, optimizer, range(5))
        masters = [optimizer.state[p]["master"] for p in ours]
        torch.testing.assert_close(masters, theirs)
        assert all(torch.equal(p, master.to(dtype)) for p, master in zip(ours, masters, strict=True))


@pytest.mark.parametrize("name, options", STEPPING)
def test_state_dict_goes_both_ways(name, options):
    wanted, unbroken = start(torch.optim, name, options, torch.float32)
    run(wanted, unbroken, range(5))
    for first, second in [(optim, torch.optim), (torch.optim, optim)]:
        params, before = start(first, name, options, torch.float32)
        run(params, before, range(2))
        after = getattr(second, name)(params)  # so that the options have to come with the state
        after.load_state_dict(copy.deepcopy(before.state_dict()))
        run(params, after, range(2, 5))
        torch.testing.assert_close(params, wanted)
        torch.testing.assert_close(states(name, after), states(name, unbroken))
        assert before.defaults == unbroken.defaults
        assert after.state_dict()["param_groups"] == unbroken.state_dict()["param_groups"]


@pytest.mark.parametrize("name, options", [case for case in CONFIGURATIONS if case.values[1].get("differentiable")])
def test_differentiable(name, options):
    with pytest.raises(ValueError, match="differentiable is True"):
        start(optim, name, options, torch.float32)


@pytest.mark.parametrize("name, error", ERRORS)
def test_errors(name, error):
    given = error.optimizer_error_input

    def attempt():
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            params = [nn.Parameter(torch.ones(1))] if given.params is None else given.params
            getattr(optim, name)(params, **given.kwargs).step()

    if re.search(TAKEN, error.error_regex):
        attempt()
    else:
        with pytest.raises(error.error_type, match=error.error_regex):
            attempt()
