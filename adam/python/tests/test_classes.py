"""The optimizers as Python classes: bases, arguments, subclasses and copies."""

import collections
import copy
import inspect
import pickle

import pytest
import torch
from common import against_torch, assert_equal, needs_torch, network, train, with_grad
from simdop import optim

NAMESAKES = ["Adam", "AdamW", "SGD", "Adagrad"]
ALL = [*NAMESAKES, "Lion"]


def settings(group):
    return {key: value for key, value in group.items() if key != "params"}


@pytest.mark.parametrize("name", NAMESAKES)
def test_bases(name):
    assert issubclass(getattr(optim, name), getattr(torch.optim, name))
    assert issubclass(getattr(optim, name), optim.Adam) == name.startswith("Adam")


@needs_torch("2.6", "some arguments")
@pytest.mark.parametrize("name", NAMESAKES)
def test_signature(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters.values() for m in (optim, torch.optim))
    assert [(p.name, p.kind, p.default) for p in ours][:-4] == [(p.name, p.kind, p.default) for p in theirs]


@pytest.mark.parametrize("name", NAMESAKES)
def test_defaults_and_groups(name):
    ours, theirs = (
        getattr(m, name)([{"params": with_grad(torch.ones(1)), "weight_decay": 0.5, "tag": "mine"}], lr=0.1)
        for m in (optim, torch.optim)
    )
    newer = {key: ours.defaults[key] for key in ("fused", "decoupled_weight_decay") if key in ours.defaults}
    assert ours.defaults == newer | theirs.defaults
    assert settings(ours.param_groups[0]) == newer | settings(theirs.param_groups[0])


ADAM = dict(lr=0.5, betas=(0.5, 0.25), eps=0.125, weight_decay=0.75, amsgrad=True, maximize=True, capturable=False)
SHARED = dict(maximize=True, differentiable=False, foreach=True, fused=True)


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("Adam", ADAM | SHARED | dict(decoupled_weight_decay=True)),
        ("AdamW", ADAM | SHARED),
        ("AdamW", dict(betas=(0, 0))),
        ("AdamW", dict(lr=torch.tensor([0.5]), betas=(torch.tensor(0.5), 0.25), foreach=True)),
        ("SGD", dict(lr=0.5, momentum=0.25, dampening=0, weight_decay=torch.tensor(0.5), nesterov=True) | SHARED),
        ("SGD", {}),
        ("Adagrad", dict(lr=0.5, lr_decay=0, weight_decay=0.25, initial_accumulator_value=2, eps=0.125) | SHARED),
        ("Lion", dict(lr=0.5, betas=(0.5, 0.25), weight_decay=0.75, foreach=True, fused=True)),
    ],
)
def test_every_argument_is_taken_and_kept(name, arguments):
    p = with_grad(torch.ones(1))
    optimizer = getattr(optim, name)([p], **arguments, moments="bfloat16", master=False, max_norm=2, seed=2**64 - 1)
    optimizer.step()
    assert p != 1
    assert {key: optimizer.param_groups[0][key] for key in arguments} == arguments


@pytest.mark.parametrize("sequence", [list, collections.UserList, torch.tensor])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "Lion"])
def test_betas_become_a_tuple(name, sequence):
    """A configuration's own kind of sequence would keep torch.load from reading the state_dict."""
    assert getattr(optim, name)([torch.ones(1)], betas=sequence([0.5, 0.25])).param_groups[0]["betas"] == (0.5, 0.25)


@pytest.mark.parametrize("name", ALL)
def test_foreach_and_fused_change_no_bit(name):
    def run(**options):
        model = network()
        return train(model, getattr(optim, name)(model.parameters(), **options))

    assert_equal(run(foreach=True), run())
    assert_equal(run(fused=True), run())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("name", ALL)
def test_copies(name, duplicate):
    model = network(torch.bfloat16)
    optimizer = getattr(optim, name)(model.parameters(), lr=0.01, moments="packed", master=False, max_norm=0.1, seed=3)
    train(model, optimizer, after=torch.optim.lr_scheduler.StepLR(optimizer, 4).step)
    twin = duplicate((model, optimizer))
    assert_equal(train(*twin), train(model, optimizer))


def test_a_pickle_names_no_private_class():
    """So a later release can read it."""
    assert b"simdop._" not in pickle.dumps(optim.Adagrad([torch.ones(1)]))


@pytest.mark.parametrize("name", NAMESAKES)
def test_a_subclass(name):
    def script(make):
        model = network()
        base = type(make(model.parameters()))

        class Halving(base):
            def __init__(self, params):
                super().__init__(params, lr=0.1)
                self._step_supports_amp_scaling = False

            def add_param_group(self, param_group):
                super().add_param_group(param_group | {"factor": 0.5})

            @torch.no_grad()
            def step(self, closure=None):
                super().step(closure)
                for group in self.param_groups:
                    group["lr"] *= group["factor"]

        optimizer, resumed = Halving(model.parameters()), Halving(model.parameters())
        train(model, optimizer, range(2))
        resumed.load_state_dict(optimizer.state_dict())
        return train(model, resumed, range(2, 4))

    against_torch(script, name, lr=1)
