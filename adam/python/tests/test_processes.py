"""Threads, forks, and training on two processes."""

import ctypes
import os
import subprocess
import sys

import pytest
import torch
from common import assert_equal, assert_near, network, train, with_grad
from simdop import _library, optim
from torch import distributed


def large_step():
    p = with_grad(torch.arange(1e6))
    optim.AdamW([p], moments="packed", max_norm=1).step()
    return p


def test_any_threads_give_the_same_bits(monkeypatch):
    wanted, threads = large_step(), torch.get_num_threads()
    try:
        for count in (1, 5):
            torch.set_num_threads(count)
            assert_equal(large_step(), wanted)
        monkeypatch.setattr(_library, "openmp", lambda: 0)
        assert_equal(large_step(), wanted)
    finally:
        torch.set_num_threads(threads)


def test_a_step_uses_pytorchs_team(monkeypatch):
    if not _library.openmp():
        pytest.skip("this PyTorch has no GOMP_parallel")
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
    real, asked = signature(_library.openmp()), []
    spy = signature(lambda member, data, threads, flags: asked.append(threads) or real(member, data, threads, flags))
    monkeypatch.setattr(_library, "openmp", lambda: ctypes.cast(spy, ctypes.c_void_p).value)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    large_step()
    assert set(asked) == {3}


FORKS = """
import os, resource, torch
from simdop import optim

def in_child(work):
    if os.fork() == 0:
        try:
            print(work(), flush=True)
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

def step():
    p = torch.nn.Parameter(torch.ones(1000))
    p.grad = torch.ones(1000)
    optim.SGD([p], lr=0.5).step()
    return p[0].item()

resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
in_child(step)
print(step(), resource.getrlimit(resource.RLIMIT_NOFILE), flush=True)
in_child(step)
print(sum(torch.utils.data.DataLoader(range(4), num_workers=1)).item(), step())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_forks_and_limits():
    lines = subprocess.check_output([sys.executable, "-W", "ignore", "-c", FORKS], text=True, timeout=300).splitlines()
    assert lines[:2] == ["0.5", "0.5 (200, 300)"]
    assert '"spawn"' in lines[2]
    assert lines[3] == "6 0.5"


def rank_main(rank, rendezvous):
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import init_device_mesh

    distributed.init_process_group("gloo", init_method=f"file://{rendezvous}", rank=rank, world_size=2)
    steps = range(rank, 12, 2)  # each rank has its own data

    def replicated(module):
        model = torch.nn.parallel.DistributedDataParallel(network(), gradient_as_bucket_view=True)
        return train(model, module.AdamW(model.parameters()), steps)

    wanted = replicated(torch.optim)
    assert_near(replicated(optim), wanted)

    model = fully_shard(network(), mesh=init_device_mesh("cpu", (2,)))
    before, after = optim.AdamW(model.parameters()), optim.AdamW(model.parameters())
    train(model, before, steps[:3])
    after.load_state_dict(before.state_dict())
    assert_near([p.full_tensor() for p in train(model, after, steps[3:])], wanted)
    for p in model.parameters():
        assert after.state[p]["exp_avg"].placements == p.placements
    with pytest.raises(ValueError, match="max_norm.*DTensor"):
        optim.AdamW(model.parameters(), max_norm=1).step()

    packed = optim.AdamW(model.parameters(), moments="packed")
    packed.load_state_dict(after.state_dict())
    packed.step()
    assert packed.state[model[2].bias]["exp_avg_packed"].to_local().shape == (2 - rank,)
    distributed.destroy_process_group()


def test_two_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.multiprocessing.spawn(rank_main, (tmp_path / "rendezvous",), nprocs=2)
