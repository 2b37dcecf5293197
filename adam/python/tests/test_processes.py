"""Threads and forks."""

import ctypes
import os
import re
import subprocess
import sys

import pytest
import torch
from common import assert_equal, with_grad
from simdop import _library, optim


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


BOUND = """
import os, time, torch
from simdop import optim

torch.set_num_threads(2)
p = torch.nn.Parameter(torch.ones(1000))
p.grad = torch.ones(1000)
optim.AdamW([p]).step()
print(len(os.sched_getaffinity(0)), flush=True)
os.write(2, b"stepped")
time.sleep(0.5)  # for Go's next report
"""


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two CPUs")
def test_go_uses_every_thread_though_openmp_has_bound_the_first():
    env = os.environ | {"OMP_PROC_BIND": "close", "OMP_PLACES": "threads", "GODEBUG": "schedtrace=20"}
    env.pop("GOMAXPROCS", None)
    run = subprocess.run([sys.executable, "-c", BOUND], env=env, capture_output=True, text=True, timeout=300, check=True)
    if run.stdout != "1\n":
        pytest.skip("this PyTorch's OpenMP has not bound the first thread")
    assert re.findall(r"gomaxprocs=(\d+)", run.stderr.partition("stepped")[2])[-1] == "2"
