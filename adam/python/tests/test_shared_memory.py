"""Parameters that share memory step in turn as in PyTorch, or are refused with nothing changed."""

import random

import pytest
import torch
from common import assert_equal, assert_near, with_grad
from simdop import optim
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore:optimizer contains a parameter group with duplicate")


def test_a_parameter_that_is_listed_twice():
    p = with_grad(torch.ones(1))
    optimizer = optim.AdamW([p, p])
    optimizer.step()
    assert p.item() == pytest.approx(0.99798, abs=1e-6)
    assert [state["step"] for state in optimizer.state.values()] == [2]


def test_a_tied_weight_that_a_load_has_split():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[1].weight = model[0].weight
    model.load_state_dict(dict.fromkeys(["0.weight", "1.weight"], torch.ones(1, 1)), assign=True)
    optimizer = optim.AdamW(model.parameters())
    for p in model.parameters():
        p.grad = torch.ones(1, 1)
    optimizer.step()
    assert model[0].weight.item() == pytest.approx(0.99798, abs=1e-6)
    assert [state["step"] for state in optimizer.state.values()] == [1, 1]


def views(*makers):
    return lambda base: [nn.Parameter(make(base)) for make in makers]


SHARING = {
    "thrice": lambda base: [nn.Parameter(base)] * 3,
    "twice with gaps": lambda base: [nn.Parameter(base[:, ::2])] * 2,
    "tied": views(lambda b: b, lambda b: b),
    "tied with gaps": views(lambda b: b[:, ::2], lambda b: b[:, ::2]),
    "tied and transposed": views(lambda b: b, lambda b: b.t()),
    "interleaved": views(lambda b: b[:, ::2], lambda b: b[:, 1::2]),
    "columns": views(lambda b: b[:, :2], lambda b: b[:, 2:3], lambda b: b[:, 3:]),
    "a row in a gap": views(lambda b: b[::2], lambda b: b[1]),
    "woven": views(lambda b: b.as_strided((3, 2), (2, 3))),
}


@pytest.mark.parametrize("name, options", [("AdamW", {}), ("SGD", dict(momentum=0.9, dampening=0.5)), ("Adagrad", {})])
@pytest.mark.parametrize("sharing", SHARING)
def test_each_entry_steps_in_turn(sharing, name, options):
    def run(module):
        torch.manual_seed(0)
        base = torch.randn(4, 6)
        params = SHARING[sharing](base)
        optimizer = getattr(module, name)(params, lr=0.1, weight_decay=0.1, **options)
        for _ in range(3):
            for p in params:
                p.grad = torch.randn(p.shape)
            optimizer.step()
        return base

    if name == "SGD" and sharing in ("thrice", "twice with gaps"):
        options = dict(momentum=0)  # PyTorch makes a first buffer for each entry, and keeps only the last
    assert_near(run(optim), run(torch.optim))


def test_parameters_are_tied_and_untied_between_steps():
    p, q = with_grad(torch.zeros(3)), with_grad(torch.zeros(3))
    optimizer = optim.SGD([p, q], lr=1)
    optimizer.step()
    q.data = p.data
    optimizer.step()
    q.data = p.data.clone()
    q.grad = p.grad
    optimizer.step()
    assert p.tolist() == q.tolist() == [-4] * 3


@pytest.mark.parametrize(
    "make, culprits",
    [
        (views(lambda b: b[0:6:2], lambda b: b[2:8:2]), (0, 1)),
        (views(lambda b: b[0:6:2], lambda b: b[1:7:2], lambda b: b[2:8:2]), (0, 2)),
        (views(lambda b: b[0::2], lambda b: b[1::2], lambda b: b[3:4]), (1, 2)),
        (views(lambda b: b[::2], lambda b: b), (0, 1)),
        (views(lambda b: b[:5], lambda b: b[4:]), (0, 1)),
        (views(lambda b: b, lambda b: b._neg_view()), (0, 1)),
        (views(lambda b: b.unfold(0, 3, 2)), (0,)),
        (views(lambda b: b[:1].expand(4)), (0,)),
    ],
)
def test_a_partial_overlap_is_refused(make, culprits):
    base = torch.zeros(8)
    params = make(base)
    for p in params:
        p.grad = torch.ones(p.shape)
    optimizer = optim.SGD(params, lr=1, momentum=0.9)
    with pytest.raises(ValueError, match="overlap") as error:
        optimizer.step()
    assert tuple(i for i in range(3) if f"parameter {i} " in str(error.value)) == culprits
    assert not base.any()
    assert not optimizer.state


def test_random_views_step_right_or_are_refused_with_cause():
    rng = random.Random(0)
    stepped = 0
    for _ in range(400):
        base = torch.zeros(64)
        places = [
            ([rng.randint(1, 3) for _ in range(2)], [rng.randint(1, 7) for _ in range(2)], rng.randint(0, 30))
            for _ in range(rng.randint(1, 3))
        ]
        params = [nn.Parameter(base.as_strided(*place)) for place in places]
        for p in params:
            p.grad = torch.ones(p.shape)
        indices = torch.cat([torch.arange(64).as_strided(*place).flatten() for place in places])
        uses = torch.bincount(indices, minlength=64).float()
        try:
            optim.SGD(params, lr=1).step()
        except ValueError:
            assert uses.max() > 1 and not base.any(), places
        else:
            assert_equal(base, -uses)
            stepped += 1
    assert 100 < stepped < 400
