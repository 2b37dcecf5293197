"""No input crashes the interpreter, and no step leaks."""

import contextlib
import gc
import random
import sys
import weakref

import pytest
import torch
from common import assert_equal, with_grad
from simdop import optim
from tensor_kinds import LAYOUTS, WITHOUT_MEMORY, with_gaps, with_offset

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

REFUSALS = (TypeError, ValueError, RuntimeError)
JUNK = [None, "text", b"", -1, 0.5, 10**400, 1j, torch.nan, [], [1, 2, 3], {}, {1: 2}, (None, None), object(), int]


@pytest.mark.parametrize("size", [0, 1, -1])
@pytest.mark.parametrize("lay", [torch.clone, with_offset, with_gaps])
@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("key", ["value", "grad", "sum", "master", "step"])
def test_a_freed_or_shrunk_storage_is_refused(key, steps, lay, size):
    other, p = with_grad(torch.ones(8)), with_grad(lay(torch.ones(1000).bfloat16()))
    optimizer = optim.Adagrad([other, p])  # which has state before its first step
    p.grad = lay(p.grad)
    optimizer.state[p] = {name: lay(tensor) for name, tensor in optimizer.state[p].items()}
    for _ in range(steps):
        optimizer.step()
    before = other.clone()
    storage = ({"value": p, "grad": p.grad} | optimizer.state[p])[key].untyped_storage()
    storage.resize_(size % storage.nbytes())
    for _ in range(2):
        with pytest.raises(RuntimeError, match=f"parameter 1 of group 0: {key} has no memory"):
            optimizer.step()
    assert_equal(other, before)


@pytest.mark.parametrize("kind", WITHOUT_MEMORY)
@pytest.mark.parametrize("key", ["value", "grad", "exp_avg", "step"])
def test_a_tensor_that_has_no_memory_of_its_own(key, kind):
    class Holder(torch.nn.Parameter):
        grad = None  # which takes what PyTorch's own attribute refuses

    other, p = with_grad(torch.ones(8)), Holder(torch.ones(8))
    p.grad = torch.ones(8)
    optimizer = optim.AdamW([other, p])
    optimizer.step()
    before = other.clone()
    odd = WITHOUT_MEMORY[kind](torch.ones(() if key == "step" else 8))
    if key == "value":
        odd.__class__ = type("Holder", (type(odd),), {"grad": torch.ones(8)})
        optimizer.param_groups[0]["params"][1] = odd
    elif key == "grad":
        p.grad = odd
    else:
        optimizer.state[p][key] = odd
    try:
        optimizer.step()
    except REFUSALS as error:
        assert "parameter 1 of group 0" in str(error)
        assert_equal(other, before)
    else:
        assert kind in ("zero", "differentiated", "functional", "quantized")  # whose numbers PyTorch can read
        assert p.isfinite().all() and optimizer.state[other]["step"] == 2


@pytest.mark.parametrize("key", ["exp_avg", "step"])
def test_loading_a_freed_storage_is_refused(key):
    optimizer = optim.AdamW([with_grad(torch.ones(8))])
    optimizer.step()
    saved = optimizer.state_dict()
    saved["state"][0][key].untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match=f"{key} has no memory"):
        optim.AdamW([with_grad(torch.ones(8))]).load_state_dict(saved)


def damage(rng, optimizer, params):
    """Change one thing at random."""
    p = rng.choice(params)
    shape = rng.choice([p.shape, p.shape, p.shape, (), (0,), (7,), (3, 4)])
    dtype = rng.choice([p.dtype, p.dtype, torch.float32, torch.float64, torch.bfloat16, torch.complex64, torch.int16])
    tensor = rng.choice(list(LAYOUTS.values()))(torch.ones(shape, dtype=dtype))
    anything = rng.choice([tensor, tensor, rng.choice(params).data, rng.choice(JUNK)])
    state, group = optimizer.state[p], rng.choice(optimizer.param_groups)
    victim = rng.choice([p, p.grad, *state.values()])
    rng.choice(
        [
            lambda: setattr(p, "data", tensor),
            lambda: setattr(p, "grad", anything),
            lambda: setattr(p.grad, "data", tensor),
            lambda: state.update({rng.choice(list(state)): anything}),
            lambda: state.pop(rng.choice(list(state))),
            lambda: victim.untyped_storage().resize_(rng.choice([0, 4, 4096])),
            lambda: optimizer.state.update({rng.choice([p, "key"]): anything}),
            lambda: group.update({rng.choice(list(group)): anything}),
            lambda: group.pop(rng.choice(list(group))),
            lambda: group["params"].append(rng.choice([p, anything])),
            lambda: optimizer.param_groups.append(rng.choice([group, anything])),
        ]
    )()


def test_random_damage_is_at_worst_an_exception():
    rng = random.Random(0)
    outcomes = []
    for _ in range(400):
        dtype = rng.choice([torch.float32, torch.bfloat16, torch.complex64])
        params = [with_grad(rng.choice([torch.clone, with_gaps])(torch.ones(3, 4, dtype=dtype))) for _ in range(3)]
        make = rng.choice([optim.AdamW, optim.Adagrad, optim.Lion, optim.SGD])
        optimizer = make(params, moments=rng.choice(["full", "bfloat16", "packed"]), max_norm=rng.choice([None, 1]))
        for _ in range(rng.randrange(2)):
            optimizer.step()
        for _ in range(3):
            with contextlib.suppress(Exception):
                damage(rng, optimizer, params)
            try:
                optimizer.step()
                outcomes.append("stepped")
            except (*REFUSALS, LookupError, AttributeError) as error:
                assert "part of the way" not in str(error)
                outcomes.append("refused")
    assert min(outcomes.count("stepped"), outcomes.count("refused")) > 200


def plain(optimizer, p):
    pass


def odd_gradient(optimizer, p):
    p.grad = with_gaps(p.grad)


def odd_value(optimizer, p):
    p.data = with_gaps(p.data)


def skipped(optimizer, p):
    del optimizer.state[p]
    p.grad.fill_(torch.inf)


def refused_tensor(optimizer, p):
    optimizer.state[p]["exp_avg"] = torch.ones(3)


def refused_group(optimizer, p):
    optimizer.param_groups[0]["betas"] = (0.9, "text")


def refused_by_go(optimizer, p):
    optimizer.state[p]["step"].fill_(-1)


PATHS = [plain, odd_gradient, odd_value, skipped, refused_tensor, refused_group, refused_by_go]


def on_path(path):
    """Return an optimizer, and a function that takes steps of it."""
    params = [with_grad(torch.ones(8)), with_grad(torch.ones(8))]
    optimizer = optim.AdamW(params, max_norm=1)
    optimizer.step()
    path(optimizer, params[1])

    def run(steps):
        refusals = 0
        for _ in range(steps):
            try:
                optimizer.step()
            except ValueError:
                refusals += 1
        assert refusals == (steps if path.__name__.startswith("refused") else 0)

    return optimizer, run


def growth(path, steps):
    """Return by how much some steps raise the number of Python's blocks, and any count of references."""
    optimizer, run = on_path(path)
    group = optimizer.param_groups[0]
    watched = [None, True, False, optimizer, optimizer.state, optimizer.param_groups, group, *group, *group.values()]
    watched += [*group["params"], *(p.grad for p in group["params"]), *optimizer.state.values()]
    watched += [item for state in optimizer.state.values() for pair in state.items() for item in pair]

    def measure():
        gc.collect()
        return sys.getallocatedblocks(), [sys.getrefcount(item) for item in watched]

    run(50)
    blocks, references = measure()
    run(steps)
    later_blocks, later_references = measure()
    return later_blocks - blocks, max(abs(b - a) for a, b in zip(references, later_references, strict=True))


@pytest.mark.parametrize("path", PATHS)
def test_steps_leak_nothing(path):
    steps = 1000
    assert max(growth(path, steps)) < steps / 2  # caches vary a little, and a leak is at least one for each step


@pytest.mark.parametrize("path", PATHS)
def test_nothing_keeps_a_gradient_or_dropped_state_alive(path):
    optimizer, run = on_path(path)
    gc.disable()  # memory must go at once
    try:
        run(2)
        tensors = [p.grad for p in optimizer.param_groups[0]["params"]]
        tensors += [tensor for state in optimizer.state.values() for tensor in state.values()]
        references = [weakref.ref(tensor) for tensor in tensors]
        del tensors
        optimizer.zero_grad()
        optimizer.state.clear()
        assert not any(reference() is not None for reference in references)
    finally:
        gc.enable()
