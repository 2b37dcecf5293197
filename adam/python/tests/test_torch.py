"""The optimizers beside their namesakes in torch.optim, and with the rest of PyTorch."""

import copy
import inspect
import pickle

import pytest
import torch
from common import assert_equal, assert_near, loss_of, network, train, with_grad
from simdop import optim
from torch import nn
from torch.optim import lr_scheduler

OPTIONS = [
    ("Adam", {}),
    ("Adam", dict(lr=0.01, betas=(0.8, 0.9), eps=1e-4, weight_decay=0.1)),
    ("Adam", dict(amsgrad=True, maximize=True, betas=(0.5, 0.5))),
    ("Adam", dict(weight_decay=0.5, decoupled_weight_decay=True, foreach=True)),
    ("AdamW", {}),
    ("AdamW", dict(lr=torch.tensor(0.01), weight_decay=0.5, amsgrad=True, maximize=True)),
    ("SGD", {}),
    ("SGD", dict(lr=0.1, momentum=0.9, weight_decay=0.1)),
    ("SGD", dict(lr=0.01, momentum=0.5, nesterov=True, maximize=True)),
    ("Adagrad", {}),
    ("Adagrad", dict(lr=0.1, weight_decay=0.1, initial_accumulator_value=0.5, eps=1e-3, maximize=True)),
]


def against_torch(script, name="AdamW", **options):
    """Check that a script, which gets a way to make an optimizer, ends on the same tensors with either."""
    ours, theirs = (script(lambda params, m=m: getattr(m, name)(params, **options)) for m in (optim, torch.optim))
    assert_near(ours, theirs)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD", "Adagrad"])
def test_signature(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters.values() for m in (optim, torch.optim))
    assert [(p.name, p.kind, p.default) for p in ours][:-4] == [(p.name, p.kind, p.default) for p in theirs]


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


def test_add_param_group():
    def script(make):
        model = network()
        optimizer = make(model[0].parameters())
        train(model, optimizer)
        optimizer.add_param_group({"params": model[2].parameters(), "lr": 0.1})
        return train(model, optimizer)

    against_torch(script)


def test_closure_and_hooks():
    def script(make):
        model, seen = network(), []
        optimizer = make(model.parameters())
        optimizer.register_step_pre_hook(lambda *_: seen.append(model[0].bias.clone()))
        optimizer.register_step_post_hook(lambda *_: seen.append(model[0].bias.clone()))

        def closure():
            loss = loss_of(model, 0)
            loss.backward()
            return loss

        with torch.no_grad():
            return [optimizer.step(closure), *seen]

    against_torch(script)


@pytest.mark.parametrize("unscale", [False, True])
def test_grad_scaler(unscale):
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


def test_max_norm():
    ours, theirs = network(), network()
    optimizer, reference = optim.SGD(ours.parameters(), lr=1, max_norm=0.1), torch.optim.SGD(theirs.parameters(), lr=1)
    norms = []
    reference.register_step_pre_hook(lambda *_: norms.append(nn.utils.clip_grad_norm_(theirs.parameters(), 0.1)))
    assert_near(train(ours, optimizer), train(theirs, reference))
    assert (optimizer.grad_norm, optimizer.skipped) == (pytest.approx(norms[-1].item(), rel=1e-5), False)
    ours[0].bias.grad[0] = torch.nan
    optimizer.step()
    assert optimizer.skipped
    assert_near(list(ours.parameters()), list(theirs.parameters()))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(duplicate):
    model = network(torch.bfloat16)
    optimizer = optim.AdamW(model.parameters(), moments="packed", master=False, max_norm=0.1, seed=3)
    train(model, optimizer)
    twin = duplicate((model, optimizer))
    assert_equal(train(*twin), train(model, optimizer))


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
@pytest.mark.parametrize("options", [{}, dict(moments="packed", max_norm=1)])
def test_strides_do_not_change_the_bits(layout, options):
    p = nn.Parameter(layout(torch.randn(2, 3, 4, 5)))
    q = nn.Parameter(p.detach().clone(memory_format=torch.contiguous_format))
    strides = p.stride()
    optimizers = [optim.AdamW([x], **options) for x in (p, q)]
    for step in range(4):
        q.grad = torch.randn(q.shape)
        p.grad = torch.empty_like(p).copy_(q.grad) if step % 2 else q.grad
        for optimizer in optimizers:
            optimizer.step()
    assert_equal(p, q)
    assert_equal(optimizers[0].state[p], optimizers[1].state[q])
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
