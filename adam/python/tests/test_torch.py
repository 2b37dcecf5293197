"""The optimizers beside their namesakes in torch.optim, and with the rest of PyTorch."""

import copy

import pytest
import torch
from common import against_torch, assert_equal, assert_near, loss_of, needs_torch, network, train, with_grad
from simdop import optim
from torch import nn
from torch.optim import lr_scheduler

OPTIONS = [
    ("Adam", {}),
    ("Adam", dict(lr=0.01, betas=(0.8, 0.9), eps=1e-4, weight_decay=0.1)),
    ("Adam", dict(amsgrad=True, maximize=True, betas=(0.5, 0.5))),
    pytest.param(
        "Adam",
        dict(weight_decay=0.5, decoupled_weight_decay=True, foreach=True),
        marks=needs_torch("2.6", "decoupled_weight_decay"),
    ),
    ("AdamW", {}),
    ("AdamW", dict(lr=torch.tensor(0.01), weight_decay=0.5, amsgrad=True, maximize=True)),
    ("SGD", dict(lr=1e-3)),
    ("SGD", dict(lr=0.1, momentum=0.9, dampening=0.5)),
    ("SGD", dict(lr=0.1, momentum=0.9, weight_decay=0.1)),
    ("SGD", dict(lr=0.01, momentum=0.5, nesterov=True, maximize=True)),
    ("Adagrad", {}),
    ("Adagrad", dict(lr_decay=0.1)),
    ("Adagrad", dict(lr=0.1, weight_decay=0.1, initial_accumulator_value=0.5, eps=1e-3, maximize=True)),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("name, options", OPTIONS)
def test_options(name, options, dtype):
    def script(make):
        model = network(dtype)
        return train(model, make(model.parameters()))

    against_torch(script, name, **options)


@pytest.mark.parametrize("name, options", OPTIONS)
@pytest.mark.parametrize("first, second", [(optim, torch.optim), (torch.optim, optim)])
def test_state_dict_goes_both_ways(name, options, first, second, tmp_path):
    model, unbroken = network(), network()
    before, after = (getattr(m, name)(model.parameters(), **options) for m in (first, second))
    train(model, before, range(3))
    torch.save(before.state_dict(), tmp_path / "state")
    after.load_state_dict(torch.load(tmp_path / "state", weights_only=True))
    wanted = train(unbroken, getattr(torch.optim, name)(unbroken.parameters(), **options))
    assert_near(train(model, after, range(3, 6)), wanted)


@pytest.mark.parametrize("lr", [0.01, torch.tensor(0.01)])
@pytest.mark.parametrize(
    "schedule",
    [
        lambda o: lr_scheduler.StepLR(o, 2),
        lambda o: lr_scheduler.CosineAnnealingLR(o, 6),
        lambda o: lr_scheduler.OneCycleLR(o, 0.05, total_steps=7),
    ],
)
@pytest.mark.parametrize("name, options", [("AdamW", {}), ("SGD", dict(momentum=0.9))])
def test_schedulers(name, options, schedule, lr):
    def run(module):
        model = network()
        optimizer = getattr(module, name)(model.parameters(), lr=copy.deepcopy(lr), **options)
        return train(model, optimizer, after=schedule(optimizer).step)

    assert_near(run(optim), run(torch.optim))


@pytest.mark.parametrize(
    "name, options, wanted",
    [
        ("SGD", dict(momentum=0.9, dampening=0.5), [-1, -2.4, -4.16]),
        ("Adagrad", dict(lr_decay=0.1), [-1, -1.6428, -2.1239]),
    ],
)
def test_dampening_and_lr_decay(name, options, wanted):
    p = with_grad(torch.zeros(1))
    optimizer = getattr(optim, name)([p], lr=1, **options)
    for value in wanted:
        optimizer.step()
        assert p.item() == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("nesterov, dampening", [(False, 0), (False, 0.5), (False, 1), (True, 0)])
def test_momentum_that_is_turned_on_and_off(nesterov, dampening):
    """With no momentum, nesterov does nothing. The first step with a buffer is not dampened."""

    def script(make):
        model = network()
        optimizer = make([{"params": model.parameters(), "momentum": 0, "dampening": dampening}])
        momenta = iter([0, 0.5, 0.9, 0, 0.9, 0.9])
        return train(model, optimizer, after=lambda: optimizer.param_groups[0].update(momentum=next(momenta)))

    against_torch(script, "SGD", lr=0.1, momentum=0.9, nesterov=nesterov)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD", "Adagrad", "Lion"])
def test_a_schedule_that_ends_just_below_zero(name):
    p = with_grad(torch.ones(1))
    optimizer, resumed = (getattr(optim, name)([p], lr=1e-3) for _ in range(2))
    schedule = lr_scheduler.LinearLR(optimizer, end_factor=0, total_iters=4)
    for _ in range(4):
        optimizer.step()
        schedule.step()
    assert optimizer.param_groups[0]["lr"] < 0
    before = p.clone()
    optimizer.step()
    resumed.load_state_dict(optimizer.state_dict())
    resumed.step()
    assert_equal(p, before)
    assert resumed.state[p]["step"] == 6


def test_add_param_group():
    def script(make):
        model = network()
        optimizer = make(model[0].parameters())
        train(model, optimizer)
        optimizer.add_param_group({"params": model[2].parameters(), "lr": 0.1})
        return train(model, optimizer)

    against_torch(script)


def test_closure_and_hooks():
    p, seen = nn.Parameter(torch.tensor(3.0)), []
    optimizer = optim.SGD([p], lr=0.25)
    optimizer.register_step_pre_hook(lambda *_: seen.append(p.item()))
    optimizer.register_step_post_hook(lambda *_: seen.append(p.item()))

    def closure():
        loss = p * p
        loss.backward()
        return loss

    with torch.no_grad():
        assert optimizer.step(closure) == 9
    assert seen == [3, 1.5]


def test_max_norm():
    ours, theirs = network(), network()
    optimizer, reference = optim.SGD(ours.parameters(), lr=1, max_norm=0.1), torch.optim.SGD(theirs.parameters(), lr=1)
    for step in range(6):
        reference.zero_grad()
        loss_of(theirs, step).backward()
        norm = nn.utils.clip_grad_norm_(theirs.parameters(), 0.1)
        reference.step()
    assert_near(train(ours, optimizer), list(theirs.parameters()))
    assert (optimizer.grad_norm, optimizer.skipped) == (pytest.approx(norm.item(), rel=1e-5), False)
    ours[0].bias.grad[0] = torch.nan
    optimizer.step()
    assert optimizer.skipped
    assert_near(list(ours.parameters()), list(theirs.parameters()))


@pytest.mark.parametrize(
    "layout",
    [
        lambda x: x.contiguous(memory_format=torch.channels_last),
        lambda x: x.transpose(0, 3),
        lambda x: x[:, ::2],
        lambda x: x[:0],
        lambda x: x[1, 1, 1, 1],
    ],
)
@pytest.mark.parametrize(
    "dtype, options",
    [(torch.float32, {}), (torch.float32, dict(moments="packed", max_norm=1)), (torch.bfloat16, dict(master=False))],
)
def test_the_bits_are_those_of_the_array_as_it_lies(layout, dtype, options):
    """That holds whatever the strides of the gradient or the state, and through a resume with the same strides."""
    torch.manual_seed(0)
    p = nn.Parameter(layout(torch.randn(2, 3, 4, 5).to(dtype)))
    strides = p.stride()
    order = sorted(range(p.dim()), key=lambda d: -strides[d])

    def as_it_lies(x):
        return x.detach().permute(order).flatten().clone()

    flat = nn.Parameter(as_it_lies(p))
    optimizer, reference = (optim.AdamW([x], lr=0.1, **options) for x in (p, flat))
    for step in range(6):
        grad = torch.randn(p.shape).to(dtype)
        p.grad = torch.empty_like(p).copy_(grad) if step % 2 else grad
        flat.grad = as_it_lies(grad)
        optimizer.step()
        reference.step()
        if step == 1:
            optimizer.state[p] = {key: x.contiguous() for key, x in optimizer.state[p].items()}
        if step == 3:
            saved, optimizer = optimizer.state_dict(), optim.AdamW([p], **options)
            optimizer.load_state_dict(saved)
    assert_equal(as_it_lies(p), flat)
    moments = {key: x if key == "step" else as_it_lies(x) for key, x in optimizer.state[p].items()}
    assert_equal(moments, reference.state[flat])
    assert p.stride() == strides


def test_tied_and_unused_parameters():
    def script(make):
        model = network()
        model.extend([nn.Linear(3, 3), nn.Linear(3, 3)])
        model[4].weight = model[3].weight
        unused = nn.Parameter(torch.ones(2))
        optimizer = make([*model.parameters(), unused])
        train(model, optimizer)
        assert unused not in optimizer.state
        return [*model.parameters(), unused]

    against_torch(script)


def test_steps_during_the_backward_pass():
    def script(make):
        model = network()
        optimizers = {p: make([p]) for p in model.parameters()}
        for p in model.parameters():
            p.register_post_accumulate_grad_hook(lambda p: optimizers[p].step() or optimizers[p].zero_grad())
        for step in range(4):
            loss_of(model, step).backward()
        return list(model.parameters())

    against_torch(script)


def test_autograd_sees_a_step():
    p = with_grad(torch.ones(3))
    loss = (p * p).sum()
    optim.AdamW([p]).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_offloading_wrappers():
    """ZeRO puts flat partitions in place of the parameters, shows one group at a time, and swaps state's memory."""

    def script(make):
        optimizer = make([{"params": nn.Parameter(torch.ones(1)), "lr": lr} for lr in (0.1, 0.2)])
        groups, flat = optimizer.param_groups, [with_grad(torch.arange(n * 1.0)) for n in (5, 9)]
        for _ in range(3):
            for group, p in zip(groups, flat, strict=True):
                group["params"], optimizer.param_groups = [p], [group]
                optimizer.step()
                group["params"], optimizer.param_groups = [], groups
                p.data, p.grad = p.data.clone(), p.sin().detach()
                optimizer.state[p]["exp_avg"].data = optimizer.state[p]["exp_avg"].clone()
            optimizer.step()
        return flat

    against_torch(script)
