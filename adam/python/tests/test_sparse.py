"""Sparse gradients."""

import copy

import pytest
import torch
from common import assert_equal, assert_near
from simdop import checkpoint, optim
from tensor_kinds import reversed_order, with_gaps
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TAKERS = [
    ("SparseAdam", dict(lr=0.01, eps=0.01)),  # with which it shows where eps is added
    ("Adagrad", dict(lr=0.1, lr_decay=0.1, initial_accumulator_value=0.5)),
    ("SGD", dict(lr=0.1, maximize=True)),
    ("SGD", dict(lr=0.1, momentum=0.9, dampening=0.2)),
    ("SGD", dict(lr=0.1, momentum=0.9, nesterov=True)),
]


def sparse(indices, values, shape):
    return torch.sparse_coo_tensor(torch.as_tensor(indices, dtype=torch.int64), values, shape, check_invariants=False)


def random_grad(shape, sparse_dims, count):
    indices = [torch.randint(size, (count,)).tolist() for size in shape[:sparse_dims]]
    return sparse(torch.tensor(indices).view(sparse_dims, count), torch.randn(count, *shape[sparse_dims:]), shape)


@pytest.mark.parametrize("name, options", TAKERS)
@pytest.mark.parametrize("lay", [torch.clone, reversed_order, with_gaps])
@pytest.mark.parametrize("shape, sparse_dims", [((9, 37), 1), ((9, 5), 2), ((4, 3, 5), 1), ((4, 3, 5), 2), ((7,), 1), ((1, 6, 1), 1)])
def test_any_shape_and_layout_with_repeats_and_with_no_rows(name, options, lay, shape, sparse_dims):
    def run(module, lay):
        torch.manual_seed(0)
        p = nn.Parameter(lay(torch.randn(shape)))
        optimizer = getattr(module, name)([p], **options)
        for count in (0, 12, 3, 0, 1, 12):
            p.grad = random_grad(shape, sparse_dims, count)
            optimizer.step()
        assert name == "SGD" or optimizer.state[p]["step"] == 6
        return p.detach()

    assert_near(run(optim, lay), run(torch.optim, torch.clone))


def recommender(dtype=torch.float32, is_sparse=True):
    torch.manual_seed(0)
    return nn.Sequential(nn.EmbeddingBag(5000, 64, sparse=is_sparse), nn.Linear(64, 1)).to(dtype)


def train(model, optimizer, steps, before_step=lambda: None):
    for step in steps:
        optimizer.zero_grad()
        rows = torch.randint(5000, (512, 8), generator=torch.Generator().manual_seed(step))  # enough for two threads
        model(rows).square().mean().backward()
        before_step()
        optimizer.step()
    return list(model.parameters())


@pytest.mark.parametrize("name, options", TAKERS[1:])
def test_a_model_with_dense_gradients_too(name, options):
    ours, theirs = recommender(), recommender()
    train(ours, getattr(optim, name)(ours.parameters(), **options), range(4))
    train(theirs, getattr(torch.optim, name)(theirs.parameters(), **options), range(4))
    assert_near(list(ours.parameters()), list(theirs.parameters()))


@pytest.mark.parametrize("name, options", TAKERS[1:])
def test_max_norm_counts_the_summed_rows(name, options):
    ours, theirs = recommender(), recommender(is_sparse=False)
    optimizer = getattr(optim, name)(ours.parameters(), **options, max_norm=0.01)
    norms = []
    train(ours, optimizer, range(3))
    reference = getattr(torch.optim, name)(theirs.parameters(), **options)
    train(theirs, reference, range(3), lambda: norms.append(nn.utils.clip_grad_norm_(theirs.parameters(), 0.01)))
    assert optimizer.grad_norm == pytest.approx(norms[-1].item(), rel=1e-5)
    assert_near(list(ours.parameters()), list(theirs.parameters()))


@pytest.mark.parametrize("name, options", TAKERS)
@pytest.mark.parametrize("first, second", [(optim, torch.optim), (torch.optim, optim)])
@pytest.mark.parametrize("is_through_a_file", [False, True])
def test_state_goes_both_ways(name, options, first, second, is_through_a_file, tmp_path):
    def start(module):
        model = recommender()
        return model, getattr(module, name)(model[0].parameters(), **options)

    model, before = start(first)
    train(model, before, range(2))
    after = getattr(second, name)(model[0].parameters(), **options)
    if is_through_a_file:
        checkpoint.save(model[0], before, tmp_path / "run")
        checkpoint.load(model[0], after, tmp_path / "run")
    else:
        after.load_state_dict(copy.deepcopy(before.state_dict()))
    if second is torch.optim and options.get("nesterov"):  # as the manual says
        state = after.state[model[0].weight]
        state["momentum_buffer"] = state["momentum_buffer"].to_sparse(1)
    assert_near(train(model, after, range(2, 4)), train(*start(torch.optim), range(4)))


@pytest.mark.parametrize("options", [{}, dict(moments="packed"), dict(moments="bfloat16", master=False)])
def test_bfloat16_moves_only_the_listed_rows(options):
    p = nn.Parameter(torch.ones(4, 4096, dtype=torch.bfloat16))
    optimizer = optim.SparseAdam([p], lr=1e-3, **options)
    for _ in range(100):
        p.grad = sparse([[2, 2]], torch.ones(2, 4096, dtype=torch.bfloat16), p.shape)
        optimizer.step()
    assert p[2].float().mean().item() == pytest.approx(0.9, abs=0.003)
    assert (p[[0, 1, 3]] == 1).all()


def test_a_gradient_may_be_sparse_in_one_step_and_dense_in_the_next():
    def run(module):
        torch.manual_seed(0)
        p = nn.Parameter(torch.randn(6, 4))
        optimizer = module.Adagrad([p])
        for sparse_dims in (1, 0, 2, 1, 0):
            p.grad = random_grad(p.shape, sparse_dims, 5) if sparse_dims else torch.randn(6, 4)
            optimizer.step()
        return p

    assert_near(run(optim), run(torch.optim))


def freed_values():
    grad = sparse([[0]], torch.ones(1, 3), (4, 3))
    grad._values().untyped_storage().resize_(0)
    return grad


@pytest.mark.parametrize("name, options", TAKERS)
@pytest.mark.parametrize("steps", [0, 1])
@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: sparse([[1, 4]], torch.ones(2, 3), (4, 3)), "index 4 in dimension 0, whose size is 4"),
        (lambda: sparse([[-1]], torch.ones(1, 3), (4, 3)), "index -1 in dimension 0"),
        (lambda: sparse([[0], [3]], torch.ones(1), (4, 3)), "index 3 in dimension 1"),  # which is in the next row
        (freed_values, "no memory"),
    ],
)
def test_a_bad_gradient_changes_nothing(name, options, steps, make, message):
    params = [nn.Parameter(torch.ones(4, 3)) for _ in range(2)]
    optimizer = getattr(optim, name)(params, **options)
    for p in params:
        p.grad = random_grad(p.shape, 1, 2)
    for _ in range(steps):
        optimizer.step()
    before = copy.deepcopy((params, optimizer.state_dict()["state"]))
    params[1].grad = make()
    with pytest.raises((ValueError, RuntimeError), match=f"parameter 1 of group 0: grad has .*{message}"):
        optimizer.step()
    assert_equal((params, optimizer.state_dict()["state"]), before)


@pytest.mark.parametrize("steps", [0, 1])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "Lion", "SparseAdam"])
def test_the_other_kind_of_gradient_is_refused(name, steps):
    p = nn.Parameter(torch.ones(4, 3))
    taken, refused = torch.ones(4, 3), torch.ones(4, 3).to_sparse()
    if name == "SparseAdam":
        taken, refused = refused, taken
    optimizer = getattr(optim, name)([p])
    for _ in range(steps):
        p.grad = taken
        optimizer.step()
    p.grad = refused
    with pytest.raises(RuntimeError, match="does not support (sparse|dense) gradients"):
        optimizer.step()
