"""GradScaler, alone and under wrappers."""

import pytest
import torch
from common import against_torch, assert_equal, loss_of, needs_torch, network
from simdop import optim
from torch import nn

pytestmark = needs_torch("2.3", "a GradScaler for the CPU")


class Forwarding:
    def __init__(self, optimizer):
        self.optimizer = optimizer

    def __getattr__(self, name):
        return getattr(self.optimizer, name)


def lightning_wrapper(optimizer):
    return pytest.importorskip("lightning.pytorch.core.optimizer").LightningOptimizer(optimizer)


def scaled_parameter(scaler, dtype=torch.float32, grad=0.5):
    p = nn.Parameter(torch.zeros(1, dtype=dtype))
    scaler.scale(p.float().sum() * grad).backward()
    return p


@pytest.mark.parametrize("unscale", [False, True])
def test_a_run_with_an_overflow(unscale):
    def script(make):
        model, scaler = network(), torch.amp.GradScaler("cpu", growth_interval=2)
        optimizer = make(model.parameters())
        for step in range(6):
            optimizer.zero_grad()
            scaler.scale(loss_of(model, step) * (torch.inf if step == 2 else 1)).backward()
            if unscale:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
        return [*model.parameters(), torch.tensor(scaler.get_scale())]

    against_torch(script, "SGD", lr=0.1, momentum=0.9)  # which, unlike Adam, shows a wrong scale


@pytest.mark.parametrize("fused", [None, True])
@pytest.mark.parametrize("wrap", [lambda optimizer: optimizer, Forwarding])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD", "Adagrad", "Lion"])
def test_hooks_and_wrappers_see_true_gradients(name, wrap, fused):
    scaler = torch.amp.GradScaler("cpu")
    p = scaled_parameter(scaler)
    optimizer = getattr(optim, name)([p], lr=1, fused=fused)
    optimizer.register_step_pre_hook(lambda *_: nn.utils.clip_grad_value_(p, 1))
    scaler.step(wrap(optimizer))
    assert p.grad == 0.5
    assert p.item() == pytest.approx(-0.5 if name == "SGD" else -1)


@pytest.mark.parametrize("grad, max_norm, wanted", [(0.5, None, -0.5), (0.5, 1, -0.5), (torch.inf, None, 0)])
def test_the_step_unscales_beside_a_float16_gradient(grad, max_norm, wanted):
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    params = [scaled_parameter(scaler, torch.float16, grad), scaled_parameter(scaler)]
    optimizer = optim.SGD(params, lr=1, max_norm=max_norm)
    scaler.step(optimizer)
    assert ([p.item() for p in params], optimizer.skipped) == ([wanted] * 2, wanted == 0)


@pytest.mark.parametrize("wrap", [Forwarding, lightning_wrapper])
def test_float16_gradients_under_a_wrapper_are_refused(wrap):
    """The scaler would leave its scale on the wrapper, where the step cannot see it."""
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    p = scaled_parameter(scaler, torch.float16)
    with pytest.raises(ValueError, match="unscale FP16 gradients"):
        scaler.step(wrap(optim.SGD([p], lr=1)))
    assert p == 0


def test_accelerate_sees_a_skipped_step():
    accelerate = pytest.importorskip("accelerate")
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)  # it is global
    accelerator = accelerate.Accelerator(cpu=True, mixed_precision="fp16")
    try:
        accelerator.scaler = torch.amp.GradScaler("cpu")  # it makes none on a CPU
        p = nn.Parameter(torch.zeros(1))
        optimizer = optim.SGD([p], lr=1)
        optimizer, schedule = accelerator.prepare(optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5))
        for grad, is_skipped, wanted in [(0.5, False, -0.5), (torch.inf, True, -0.5), (0.5, False, -0.75)]:
            optimizer.zero_grad()
            accelerator.backward(p.sum() * grad)
            optimizer.step()
            schedule.step()
            assert optimizer.step_was_skipped == is_skipped
            assert_equal(p.data, torch.tensor([wanted]))
    finally:
        accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
