"""A tensor steps as in PyTorch however it lies in memory, and a dense one costs neither a copy nor bytecode."""

import itertools
import sys

import pytest
import torch
from common import assert_equal, assert_near, with_grad
from simdop import optim
from tensor_kinds import LAYOUTS, Marked, Wrapping, reversed_order
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SHAPES = [(), (0,), (3, 0), (1,), (5, 7), (2, 1, 3, 1), (2,) * 9]


def bare(tensor):
    return tensor.detach().as_subclass(torch.Tensor).resolve_conj().resolve_neg()


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("role", ["value", "grad", "exp_avg", "max_exp_avg_sq", "step", "all"])
def test_any_layout_in_any_role(role, layout, dtype):
    def laid(tensor, its_role):
        return LAYOUTS[layout](tensor) if role in (its_role, "all") else tensor.clone()

    torch.manual_seed(0)
    theirs = [torch.randn(shape, dtype=dtype) for shape in SHAPES]
    ours = [laid(p, "value") for p in theirs]
    reference, optimizer = torch.optim.AdamW(theirs, 0.1, amsgrad=True), optim.AdamW(ours, 0.1, amsgrad=True)
    for step in range(4):
        for p, q in zip(ours, theirs, strict=True):
            q.grad = torch.randn_like(q)
            p.grad = laid(q.grad, "grad")
            if step == 2:
                optimizer.state[p] = {key: laid(bare(t), key) for key, t in optimizer.state[p].items()}
        reference.step()
        optimizer.step()
    for p, q in zip(ours, theirs, strict=True):
        assert_near(bare(p), q)
        assert_near({key: bare(t) for key, t in optimizer.state[p].items()}, reference.state[q])


@pytest.mark.parametrize("layout", ["gaps", "negated", "reversed"])
def test_bits_do_not_depend_on_how_gradient_and_state_lie(layout):
    def run(lay):
        torch.manual_seed(0)
        p = nn.Parameter(torch.randn(9, 70, 3).bfloat16().transpose(0, 1))
        optimizer = optim.AdamW([p], moments="bfloat16", master=False, max_norm=1)
        for _ in range(3):
            p.grad = lay(torch.randn_like(p))
            optimizer.step()
            optimizer.state[p] = {key: lay(t) for key, t in optimizer.state[p].items()}
        return p, optimizer.grad_norm

    assert_equal(run(LAYOUTS[layout]), run(torch.clone))


@pytest.mark.parametrize("dtype, flip", [(torch.float32, torch.Tensor._neg_view), (torch.complex64, torch.conj)])
def test_memory_that_passed_once_is_checked_again(dtype, flip):
    def run(module):
        p = nn.Parameter(torch.zeros(2, dtype=dtype))
        memory = torch.full_like(p, 1j if dtype.is_complex else 1)
        optimizer = module.SGD([p], lr=1, momentum=0.5)
        p.grad = memory.detach()
        optimizer.step()
        optimizer.step()
        p.grad = None  # so the next may get this one's address
        p.grad = flip(memory)
        optimizer.step()
        p.data = flip(p.data)
        optimizer.step()
        optimizer.state[p]["momentum_buffer"] = flip(optimizer.state[p]["momentum_buffer"])
        optimizer.step()
        return bare(p)

    assert_equal(run(optim), run(torch.optim))


def test_a_gradient_of_zeros_that_has_no_memory():
    for value in (torch.ones(3), torch.ones(6)[::2]):
        p = nn.Parameter(value)
        p.grad = torch._efficientzerotensor(3)
        optim.SGD([p], lr=1, weight_decay=0.25).step()
        assert p.tolist() == [0.75] * 3


@pytest.mark.skipif(not hasattr(torch, "_lazy_clone"), reason="this PyTorch has no copy on write")
def test_a_lazy_clone_keeps_its_numbers():
    p = with_grad(torch.zeros(3))
    optimizer = optim.SGD([p], lr=1, momentum=0.5)
    optimizer.step()
    optimizer.step()
    tensors = [p.detach(), *optimizer.state[p].values()]
    wanted, clones = [t.clone() for t in tensors], [torch._lazy_clone(t) for t in tensors]
    optimizer.step()
    assert_equal(clones, wanted)
    assert p.tolist() == [-4.25] * 3


@pytest.mark.parametrize("layout", ["plain", "gaps", "subclass"])
def test_autograd_sees_the_write(layout):
    p = LAYOUTS[layout](torch.ones(3)).detach().requires_grad_()
    p.grad = torch.ones(3)
    optimizer = optim.SGD([p], lr=1)
    for _ in range(2):
        loss = (p * p).sum()
        optimizer.step()
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            loss.backward()


@pytest.mark.parametrize("context", [torch.inference_mode, lambda: torch.device("meta")])
def test_a_step_in_another_mode(context):
    params = [with_grad(torch.zeros(3)), with_grad(torch.zeros(6)[::2])]
    optimizer = optim.SGD(params, lr=1, momentum=0.5)
    with context():
        optimizer.step()
    optimizer.step()
    assert [p.tolist() for p in params] == [[-2.5] * 3] * 2


def dense_parameters(dtype):
    values = [torch.ones(4, 5, 6, dtype=dtype).permute(order) for order in itertools.permutations(range(3))]
    values += [reversed_order(torch.ones(shape, dtype=dtype)) for shape in SHAPES]
    values.append(torch.ones(2, 3, 4, 5, dtype=dtype).to(memory_format=torch.channels_last))
    makers = (nn.Parameter, Marked, lambda value: value.as_subclass(Wrapping))
    params = [make(value.clone()) for value in values for make in makers]
    for p in params:
        p.grad = torch.ones_like(p)
    return params


STORAGES = [
    (torch.float32, {}),
    (torch.float32, dict(max_norm=1, moments="packed")),
    (torch.bfloat16, dict(max_norm=1, moments="bfloat16", amsgrad=True)),
    (torch.bfloat16, dict(master=False)),
    (torch.complex64, dict(max_norm=1)),
    (torch.complex64, dict(moments="packed")),
]


class Allocations(TorchDispatchMode):
    """Counts the bytes of the results that are no view of an argument. An older PyTorch's profiler miscounts them."""

    bytes = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and operation._schema.returns[0].alias_info is None:
            self.bytes += result.nbytes
        return result


def bytes_allocated(work):
    with Allocations() as allocations:
        work()
    return allocations.bytes


@pytest.mark.parametrize("dtype, options", STORAGES)
def test_a_dense_tensor_is_never_copied(dtype, options):
    def first_step_overhead(p):
        optimizer = optim.AdamW([p], **options)
        return bytes_allocated(optimizer.step) - sum(t.nbytes for t in optimizer.state[p].values())

    p = with_grad(reversed_order(torch.ones(10, 20, 30, dtype=dtype)))
    assert first_step_overhead(p) < 100

    optimizer = optim.AdamW(dense_parameters(dtype), **options)
    optimizer.step()
    assert bytes_allocated(optimizer.step) == 0
    optimizer.add_param_group({"params": [p]})
    optimizer.step()
    p.grad = p.grad.contiguous()
    assert bytes_allocated(optimizer.step) == p.nbytes  # of the one odd tensor


def python_calls(work):
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        work()
    finally:
        sys.setprofile(None)
    return len(events)


@pytest.mark.parametrize("dtype, options", STORAGES)
def test_a_dense_tensor_runs_no_bytecode(dtype, options):
    def calls(params):
        optimizer = optim.AdamW([{"params": [p]} for p in params], **options)
        optimizer.step()
        for p in params:
            p.grad = torch.ones_like(p)
        with torch.device("cpu"):  # which sends each of PyTorch's functions through Python
            return python_calls(optimizer.step)

    params = dense_parameters(dtype)
    assert calls(params) == calls(params[:1])


@pytest.mark.parametrize("name, options", [("AdamW", {}), ("SGD", dict(momentum=0.9, dampening=0.5)), ("Adagrad", {})])
def test_other_parameters_in_each_step(name, options):
    def run(module):
        torch.manual_seed(0)
        params = [nn.Parameter(lay(torch.randn(3, 4))) for lay in (torch.clone, LAYOUTS["gaps"], reversed_order) * 3]
        optimizer = getattr(module, name)([{"params": params[:4]}, {"params": params[4:]}], lr=0.1, **options)
        for _ in range(30):
            for p in params:
                p.grad = torch.randn(3, 4) if torch.rand(()) < 0.3 else None
            optimizer.step()
        return params

    assert_near(run(optim), run(torch.optim))
