"""Training on two processes. They start once, run every check, and report on each."""

import contextlib
import copy
import datetime
import json
import os
import sys
import traceback
import warnings

import pytest
import torch
import torch.distributed.checkpoint as dcp
from common import assert_equal, assert_near, network, train
from simdop import optim
from torch import distributed, nn
from torch.distributed import fsdp
from torch.distributed._tensor import DeviceMesh, DTensor, Replicate, Shard, distribute_tensor
from torch.distributed.optim import ZeroRedundancyOptimizer

try:
    from torch.distributed.checkpoint import state_dict as states
    from torch.distributed.tensor import Partial
except ImportError:
    from torch.distributed._tensor.placement_types import _Partial as Partial

    states = None

CHECKS = {}


def check(is_possible=True, lack=""):
    def register(function):
        CHECKS[function.__name__] = function, None if is_possible else f"this PyTorch lacks {lack}"
        return function

    return register


needs_fully_shard = check(hasattr(fsdp, "fully_shard"), "fully_shard")
needs_states = check(states is not None, "get_state_dict")
needs_fsdp_1 = check(torch.__version__ >= "2.2", "FSDP on the CPU")


def own_steps(count=6, first=0):
    """Return steps whose data differ from the other rank's."""
    return range(2 * first + distributed.get_rank(), 2 * (first + count), 2)


def replicated_run(make):
    model = nn.parallel.DistributedDataParallel(network(), gradient_as_bucket_view=True)
    return train(model, make(model.parameters()), own_steps())


def sharded(model):
    return fsdp.fully_shard(model, mesh=DeviceMesh("cpu", [0, 1]))


def wrapped(model, **options):
    return fsdp.FullyShardedDataParallel(model, device_id=torch.device("cpu"), **options)


class Pair(nn.Module):
    """Its gradients are 3 and 4."""

    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def forward(self, x):
        return (3 * self.a + 4 * self.b) * x


@check()
def data_parallel(folder):
    assert_near(replicated_run(optim.AdamW), replicated_run(torch.optim.AdamW))
    model = nn.parallel.DistributedDataParallel(Pair())
    model(torch.ones(1)).backward()
    optim.SGD(model.parameters(), lr=1, max_norm=1).step()
    assert [p.item() for p in model.parameters()] == pytest.approx([-0.6, -0.8], abs=1e-6)


@check()
def zero_redundancy(folder):
    assert_near(replicated_run(lambda p: ZeroRedundancyOptimizer(p, optim.AdamW)), replicated_run(torch.optim.AdamW))


@check()
def zero_redundancy_keeps_small_moments_and_resumes(folder):
    def start():
        model = nn.parallel.DistributedDataParallel(network())
        return model, ZeroRedundancyOptimizer(model.parameters(), optim.AdamW, moments="bfloat16", seed=3)

    model, zero = start()
    train(model, zero, own_steps(3))
    assert {state["exp_avg"].dtype for state in zero.optim.state.values()} == {torch.bfloat16}
    zero.consolidate_state_dict()
    saved = [zero.state_dict() if distributed.get_rank() == 0 else None]
    distributed.broadcast_object_list(saved)
    resumed, other = start()
    resumed.load_state_dict(model.state_dict())
    other.load_state_dict(copy.deepcopy(saved[0]))  # since the wrapper keeps the very tensors
    assert_equal(train(resumed, other, own_steps(3, 3)), train(model, zero, own_steps(3, 3)))
    assert_equal(other.optim.state_dict()["state"], zero.optim.state_dict()["state"])


@check()
def zero_redundancy_refuses_what_it_would_get_wrong(folder):
    with pytest.raises(ValueError, match="max_norm.*clip_grad_norm_"):
        ZeroRedundancyOptimizer(Pair().parameters(), optim.SGD, lr=1, max_norm=1)
    with pytest.raises(ValueError, match="max_norm.*clip_grad_norm_"):
        ZeroRedundancyOptimizer([{"params": list(Pair().parameters())}], optim.SGD, lr=1, max_norm=1)
    with pytest.raises(ValueError, match="moments is 'bfloat16'"):
        ZeroRedundancyOptimizer([{"params": list(Pair().parameters()), "moments": "bfloat16"}], optim.AdamW)


@needs_fsdp_1
def fsdp_1(folder):
    wanted = replicated_run(torch.optim.AdamW)
    for use_orig_params in (False, True):
        model = wrapped(network(), use_orig_params=use_orig_params)
        train(model, optim.AdamW(model.parameters()), own_steps())
        with model.summon_full_params(model):
            assert_near(list(model.parameters()), wanted)


@needs_fsdp_1
def fsdp_1_refuses_max_norm(folder):
    for use_orig_params in (False, True):
        model = wrapped(Pair(), use_orig_params=use_orig_params)
        with pytest.raises(ValueError, match="max_norm.*FSDP"):
            optim.SGD(model.parameters(), lr=1, max_norm=1)
        optimizer = optim.SGD(model.parameters(), lr=1)
        with pytest.raises(ValueError, match="max_norm.*FSDP"):
            optimizer.max_norm = 1
        model(torch.ones(1)).backward()
        model.clip_grad_norm_(1)
        optimizer.step()
        with model.summon_full_params(model):
            assert [p.item() for p in model.parameters()] == pytest.approx([-0.6, -0.8], abs=1e-6)


@needs_fsdp_1
def fsdp_1_refuses_max_norm_of_an_earlier_optimizer(folder):
    for make in (optim.SGD, optim.Adagrad):
        pair = Pair()
        optimizer = make(pair.parameters(), lr=1, max_norm=1)
        wrapped(pair, use_orig_params=True)(torch.ones(1)).backward()
        with pytest.raises(ValueError, match="max_norm.*FSDP"):
            optimizer.step()


@needs_fsdp_1
def fsdp_1_gathers_and_resumes(folder):
    """With use_orig_params, PyTorch gathers all the moments of a parameter on the CPU into one buffer, its own too."""
    for options in (dict(moments="packed"), dict(moments="bfloat16"), {}):
        model, resumed = (wrapped(network(torch.bfloat16)) for _ in range(2))
        optimizer, other = (optim.AdamW(m.parameters(), **options) for m in (model, resumed))
        train(model, optimizer, own_steps(3))
        whole = model.optim_state_dict(model, optimizer)
        assert whole["state"]["0.weight"]["master"].shape == (20, 6)
        resumed.load_state_dict(model.state_dict())
        other.load_state_dict(resumed.optim_state_dict_to_load(resumed, other, whole))
        assert_equal(train(resumed, other, own_steps(3, 3)), train(model, optimizer, own_steps(3, 3)))
        assert_equal(other.state_dict()["state"], optimizer.state_dict()["state"])


@needs_fully_shard
def fully_shard(folder):
    model = sharded(network())
    before, after = optim.AdamW(model.parameters()), optim.AdamW(model.parameters())
    train(model, before, own_steps(3))
    after.load_state_dict(before.state_dict())
    assert_near([p.full_tensor() for p in train(model, after, own_steps(3, 3))], replicated_run(torch.optim.AdamW))
    for p in model.parameters():
        assert after.state[p]["exp_avg"].placements == p.placements
    with pytest.raises(ValueError, match="max_norm.*DTensor"):
        optim.AdamW(model.parameters(), max_norm=1)

    packed = optim.AdamW(model.parameters(), moments="packed")
    packed.load_state_dict(after.state_dict())
    packed.step()
    assert packed.state[model[2].bias]["exp_avg_packed"].to_local().shape == (2 - distributed.get_rank(),)


def local_state(optimizer):
    params = optimizer.param_groups[0]["params"]
    tensors = [{"value": p.detach()} | optimizer.state[p] for p in params]
    return [{key: t.to_local() if isinstance(t, DTensor) else t for key, t in each.items()} for each in tensors]


@needs_fully_shard
def fully_shard_gathers_and_resumes(folder):
    whole = states.StateDictOptions(full_state_dict=True)
    for moments, key in (("packed", "exp_avg_packed"), ("bfloat16", "exp_avg")):
        model, resumed = (sharded(network(torch.bfloat16)) for _ in range(2))
        optimizer, other = (optim.AdamW(m.parameters(), moments=moments) for m in (model, resumed))
        train(model, optimizer, own_steps(3))
        weights, state = states.get_state_dict(model, optimizer, options=whole)
        assert state["state"]["0.weight"][key].shape == (20, 6)
        states.set_state_dict(resumed, other, model_state_dict=weights, optim_state_dict=state, options=whole)
        train(model, optimizer, own_steps(3, 3))
        train(resumed, other, own_steps(3, 3))
        assert_equal(local_state(other), local_state(optimizer))


def save(model, optimizer, path):
    weights, state = states.get_state_dict(model, optimizer)
    dcp.save({"model": weights, "optimizer": state}, checkpoint_id=path)


def load(model, optimizer, path):
    """The manual has these lines."""
    weights, state = states.get_state_dict(model, optimizer)
    planner = dcp.DefaultLoadPlanner(allow_partial_load=True)
    dcp.load({"model": weights, "optimizer": state}, checkpoint_id=path, planner=planner)
    states.set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=state)


def load_strictly(model, optimizer, path):
    weights, state = states.get_state_dict(model, optimizer)
    dcp.load({"model": weights, "optimizer": state}, checkpoint_id=path)
    states.set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=state)


def untrained():
    model = network(torch.bfloat16)
    for p in model.parameters():
        nn.init.ones_(p)
    return model


@needs_states
def adagrad_keeps_its_master_through_a_checkpoint(folder):
    def start():
        model = nn.ParameterList([torch.ones(1, dtype=torch.bfloat16)])
        return model, optim.Adagrad(model.parameters(), lr=0.003)

    def step(model, optimizer):
        model[0].grad = torch.ones_like(model[0])
        optimizer.step()

    unbroken, resumed = start(), start()
    step(*unbroken)
    save(*unbroken, folder)
    load_strictly(*resumed, folder)
    for _ in range(3):
        step(*unbroken)
        step(*resumed)
    assert_equal(local_state(resumed[1]), local_state(unbroken[1]))
    assert local_state(resumed[1])[0]["master"].item() == pytest.approx(0.99165, abs=1e-5)


@needs_fully_shard
def our_checkpoints_resume_exactly(folder):
    makers = [
        lambda p: optim.AdamW(p, amsgrad=True),
        lambda p: optim.AdamW(p, moments="packed"),
        lambda p: optim.SGD(p, 0.1, momentum=0.9, dampening=0.5, master=False),
        optim.Adagrad,
        optim.Lion,
    ]
    for i, make in enumerate(makers):
        model, resumed = sharded(network(torch.bfloat16)), sharded(untrained())
        optimizer, other = make(model.parameters()), make(resumed.parameters())
        train(model, optimizer, own_steps(2))
        save(model, optimizer, folder / str(i))
        (load if i == 0 else load_strictly)(resumed, other, folder / str(i))
        train(model, optimizer, own_steps(2, 2))
        train(resumed, other, own_steps(2, 2))
        assert_equal(local_state(other), local_state(optimizer))


@needs_states
def the_manuals_lines_load_pytorchs_checkpoints(folder):
    runs = [("AdamW", {}, {}), ("SGD", {}, {}), ("SGD", dict(momentum=0.9), {}), ("Adagrad", {}, {})]
    runs.append(("AdamW", {}, dict(moments="bfloat16")))
    for i, (name, options, ours) in enumerate(runs):
        model, resumed, direct = network(torch.bfloat16), untrained(), untrained()
        theirs = getattr(torch.optim, name)(model.parameters(), lr=0.01, **options)
        train(model, theirs, range(3))
        save(model, theirs, folder / str(i))
        optimizer, reference = (getattr(optim, name)(m.parameters(), **options, **ours) for m in (resumed, direct))
        load(resumed, optimizer, folder / str(i))
        direct.load_state_dict(model.state_dict())
        reference.load_state_dict(theirs.state_dict())
        assert_equal(train(resumed, optimizer, [3]), train(direct, reference, [3]))
        torch.testing.assert_close(list(resumed.parameters()), train(model, theirs, [3]), rtol=0, atol=0.01)


@check()
def distributed_tensors_of_any_placement(folder):
    mesh = DeviceMesh("cpu", [0, 1])
    partial = Partial()

    def compare(name, placement, grad_placement, rows):
        torch.manual_seed(0)
        whole = nn.Parameter(torch.randn(rows, 4))
        p = nn.Parameter(distribute_tensor(whole.detach().clone(), mesh, [placement]))
        optimizer, reference = getattr(optim, name)([p], lr=0.1), getattr(torch.optim, name)([whole], lr=0.1)
        for _ in range(3):
            whole.grad = torch.randn(rows, 4)
            if grad_placement is partial:
                share = whole.grad * (0.25, 0.75)[distributed.get_rank()]
                p.grad = DTensor.from_local(share, mesh, [partial], run_check=False)
            else:
                p.grad = distribute_tensor(whole.grad, mesh, [grad_placement])
            optimizer.step()
            reference.step()
        optimizer.load_state_dict(optimizer.state_dict())
        assert p.placements[0] == placement
        assert_near(p.detach().to_local(), distribute_tensor(whole.detach(), mesh, [placement]).to_local())

    placements = [(Replicate(), partial), (Replicate(), Replicate()), (Shard(0), Shard(0)), (Shard(1), Replicate())]
    for placement, grad_placement in placements:
        compare("AdamW", placement, grad_placement, rows=5)
        compare("SGD", placement, grad_placement, rows=1)  # which leaves a rank an empty shard


def rank_main(rank, folder):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    timeout = datetime.timedelta(seconds=10)  # for a rank whose partner has failed a check
    distributed.init_process_group("gloo", f"file://{folder / 'rendezvous'}", timeout, world_size=2, rank=rank)
    failures = {}
    for name, (function, lack) in CHECKS.items():
        try:
            if not lack:
                function(folder / name)
        except (Exception, dcp.CheckpointException, pytest.fail.Exception):  # noqa: BLE001 - each is reported
            failures[name] = traceback.format_exc()
    (folder / f"{rank}.json").write_text(json.dumps(failures))
    with contextlib.suppress(RuntimeError):  # a failed check may have closed the connection
        distributed.barrier()
    os._exit(0)  # since the destructor of a gloo group can deadlock


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        torch.multiprocessing.spawn(rank_main, (folder,), nprocs=2)
    return json.loads((folder / "1.json").read_text()) | json.loads((folder / "0.json").read_text())


@pytest.mark.parametrize("name", CHECKS)
def test_on_two_ranks(name, failures):
    if lack := CHECKS[name][1]:
        pytest.skip(lack)
    if name in failures:
        pytest.fail(failures[name], pytrace=False)
