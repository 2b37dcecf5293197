"""DeepSpeed's op: by itself, under a mock of DeepSpeed's builder, and under DeepSpeed where that can be imported."""

import importlib.util
import itertools
import sys
import types

import pytest
import simdop.deepspeed
import torch
from common import assert_equal, assert_near, network, train
from simdop import optim
from simdop.deepspeed import op
from tensor_kinds import reversed_order, with_gaps

ADAM, ADAMW = 100, 101  # ids
LR, BETAS, EPS, DECAY = 0.01, (0.8, 0.95), 1e-3, 0.1
TYPES = [(torch.float32,) * 2, *((p, m) for p in (torch.bfloat16, torch.float16) for m in (torch.float32, p))]


@pytest.fixture(autouse=True)
def optimizers():
    assert op.create_adam(ADAM, 1, 0.5, 0.5, 1, 1, False, False) == 0
    op.create_adam(ADAMW, 1, 0.5, 0.5, 1, 1, True, False)
    yield
    op.destroy_adam(ADAM)
    op.destroy_adam(ADAMW)


def tensors(shape=(33, 35), dtype=torch.float32, moments=torch.float32):
    generator = torch.Generator().manual_seed(0)
    p, g, m, v = (torch.randn(shape, generator=generator) for _ in range(4))
    return [p.to(dtype), g.to(dtype), m.to(moments), v.square().to(moments)]


def update(arrays, id=ADAMW, step=3, corrects=True):
    assert op.adam_update(id, step, LR, *BETAS, EPS, DECAY, corrects, *arrays) == 0
    return arrays


def formula(arrays, id, step, corrects):
    p, g, m, v = (t.double() for t in arrays)
    adjusted = g + DECAY * p if id == ADAM else g
    m = BETAS[0] * m + (1 - BETAS[0]) * adjusted
    v = BETAS[1] * v + (1 - BETAS[1]) * adjusted**2
    bias1, bias2 = (1 - beta**step if corrects else 1 for beta in BETAS)
    decayed = p if id == ADAM else p * (1 - LR * DECAY)
    return [decayed - LR * m / bias1 / ((v / bias2).sqrt() + EPS), g, m, v]


@pytest.mark.parametrize("dtype, moments", TYPES)
def test_the_formula(dtype, moments, monkeypatch):
    monkeypatch.setattr(simdop.deepspeed, "_PIECE", 500)
    for arguments in itertools.product((ADAM, ADAMW), (1, 7, 2**31), (True, False)):
        arrays = tensors(dtype=dtype, moments=moments)
        wanted = formula(arrays, *arguments)
        for got, want in zip(update(arrays, *arguments), wanted, strict=True):
            unit = max(torch.finfo(got.dtype).eps, 1e-6)
            torch.testing.assert_close(got.double(), want, rtol=unit, atol=unit / 8)


@pytest.mark.parametrize("dtype, moments", TYPES[:3])
def test_the_bits_are_those_of_the_optimizer(dtype, moments):
    """test_go.py holds those to Go's."""
    p, g, m, v = tensors((400_000,), dtype, moments)
    twin = torch.nn.Parameter(p.clone())
    twin.grad = g
    precision = "bfloat16" if moments == torch.bfloat16 else "full"
    optimizer = optim.AdamW([twin], LR, BETAS, EPS, DECAY, moments=precision, master=False)
    for step in (1, 2, 3):
        update([p, g, m.mul_(step > 1), v.mul_(step > 1).abs_()], step=step)
        optimizer.step()
    assert_equal([p, m, v], [twin.detach(), optimizer.state[twin]["exp_avg"], optimizer.state[twin]["exp_avg_sq"]])


@pytest.mark.parametrize("dtype, moments", TYPES)
def test_a_result_depends_on_nothing_but_the_arguments(dtype, moments):
    first = update(tensors(dtype=dtype, moments=moments))
    for other in TYPES:
        update(tensors((5,), *other), ADAM, step=9, corrects=False)
    op.create_adam(7, 0.5, 0.1, 0.2, 0.3, 0.4, True, False)
    assert_equal(update(tensors(dtype=dtype, moments=moments), id=7), first)
    op.destroy_adam(7)
    assert first[0].grad is None


@pytest.mark.parametrize("moments", [torch.float32, torch.bfloat16])
def test_bfloat16_weights_move_by_less_than_their_last_bit(moments):
    p, g = torch.ones(2, 16384, dtype=torch.bfloat16)
    m, v = torch.zeros(2, 16384, dtype=moments)
    for step in range(1, 1001):
        op.adam_update(ADAMW, step, 1e-4, 0.9, 0.999, 1e-8, 0, True, p, g, m, v)
    assert p.float().mean().item() == pytest.approx(0.9, abs=0.002)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("lay", [reversed_order, with_gaps, torch.flatten])
@pytest.mark.parametrize("which", range(4))
def test_any_strides_and_any_shape_of_as_many_elements(dtype, lay, which):
    arrays = tensors(dtype=dtype)
    arrays[which] = lay(arrays[which])
    assert_equal([t.flatten() for t in update(arrays)], [t.flatten() for t in update(tensors(dtype=dtype))])


def freed(tensor):
    tensor = tensor.clone()
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    "change, message",
    [
        (lambda p, g, m, v: (p.double(), g.double(), m, v), "param is torch.float64"),
        (lambda p, g, m, v: (p, g.bfloat16(), m, v), "grad is torch.bfloat16"),
        (lambda p, g, m, v: (p, g, m.bfloat16(), v.bfloat16()), "exp_avg is torch.bfloat16"),
        (lambda p, g, m, v: (p, g, m, v[1:]), "exp_avg_sq has 1120 elements"),
        (lambda p, g, m, v: (p, g, m, m), "exp_avg.* overlaps .*exp_avg"),
        (lambda p, g, m, v: (p, g, freed(m), v), "exp_avg has no memory"),
        (lambda p, g, m, v: (p, g, m, v.to("meta")), "exp_avg_sq is on meta"),
    ],
)
def test_bad_tensors_change_nothing(dtype, change, message):
    arrays = tensors(dtype=dtype)
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        update(change(*arrays))
    assert_equal(arrays, tensors(dtype=dtype))


def test_other_errors():
    with pytest.raises(ValueError, match="no optimizer 5"):
        update(tensors(), id=5)
    with pytest.raises(ValueError, match="step is 0"):
        update(tensors(), step=0)
    with pytest.raises(ValueError, match="lr is -1"):
        op.adam_update(ADAM, 1, -1, *BETAS, EPS, 0, True, *tensors())
    with pytest.raises(NotImplementedError, match="adam_rollback.*SuperOffload"):
        op.adam_rollback(ADAM)


def mock_deepspeed(monkeypatch, version, **builders):
    monkeypatch.setitem(sys.modules, "deepspeed", types.SimpleNamespace(__version__=version))
    monkeypatch.setitem(sys.modules, "deepspeed.ops.op_builder", types.SimpleNamespace(**builders))


@pytest.mark.parametrize("version", ["0.14.3", "0.19.6+abc123", "1.0.0", "0.0.0"])
def test_install_twice(version, monkeypatch):
    base = type("OpBuilder", (), {"load": lambda self: "compiled"})
    adam, lion = type("CPUAdamBuilder", (base,), {}), type("CPULionBuilder", (base,), {})
    mock_deepspeed(monkeypatch, version, CPUAdamBuilder=adam)
    for _ in range(2):
        simdop.deepspeed.install()
        assert (adam().load(), adam().load(verbose=True), lion().load()) == (op, op, "compiled")


def test_install_says_what_is_wrong(monkeypatch):
    mock_deepspeed(monkeypatch, "0.14.2")
    with pytest.raises(RuntimeError, match="0.14.2, and simdop serves 0.14.3"):
        simdop.deepspeed.install()
    mock_deepspeed(monkeypatch, "2.0.0")
    with pytest.raises(RuntimeError, match="2.0.0 has no CPUAdamBuilder"):
        simdop.deepspeed.install()
    monkeypatch.setitem(sys.modules, "deepspeed", None)
    with pytest.raises(ImportError, match="needs DeepSpeed"):
        simdop.deepspeed.install()


@pytest.mark.skipif(importlib.util.find_spec("deepspeed") is None, reason="needs DeepSpeed")
@pytest.mark.parametrize("name", ["Adam", "AdamW"])
def test_deepspeeds_own_optimizer(name):
    import simdop.deepspeed

    simdop.deepspeed.install()  # before the first DeepSpeedCPUAdam is made

    from deepspeed.ops.adam import DeepSpeedCPUAdam

    ours, theirs = network(), network()
    optimizer = DeepSpeedCPUAdam(ours.parameters(), weight_decay=0.1, adamw_mode=name == "AdamW")
    assert optimizer.ds_opt_adam is op
    assert_near(train(ours, optimizer), train(theirs, getattr(torch.optim, name)(theirs.parameters(), weight_decay=0.1)))
