"""The limit of a step: the fastest of several loops that move its bytes, on its arrays and its threads."""

import ctypes
import functools
import itertools
import os
import shlex
import subprocess
import tempfile
from ctypes import POINTER, c_bool, c_int64, c_void_p
from pathlib import Path

import torch
from measure import Step, fastest
from simdop import _library
from torch import Tensor

FINALISTS = 3
STRIDES = (16, 64, 512)
PREFETCHES = ((0, 0), (512, 0), (2048, 0), (512, 4096))


class Array(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("element_bytes", c_int64), ("is_written", c_bool))


class Pass(ctypes.Structure):
    _fields_ = (
        ("arrays", POINTER(Array)),
        *((name, c_int64) for name in ("array_count", "length", "stride", "near", "far", "threads")),
    )


@functools.cache
def _loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = os.path.join(folder, "limit.so")
        compiler = shlex.split(os.environ.get("CC", "cc"))
        subprocess.run([*compiler, "-O3", "-shared", "-fPIC", Path(__file__).with_suffix(".c"), "-o", library], check=True)
        return ctypes.CDLL(library)


def _fastest_passes(read: list[Tensor], written: list[Tensor]) -> list[Step]:
    arrays = [Array(t.data_ptr(), t.element_size(), i >= len(read)) for i, t in enumerate(read + written)]
    table = (Array * len(arrays))(*arrays)
    candidates: list[Step] = []
    for stride, (near, far) in itertools.product(STRIDES, PREFETCHES):
        one = Pass(table, len(arrays), read[0].numel(), stride, near, far, torch.get_num_threads())
        candidates.append(functools.partial(_loops().run, ctypes.pointer(one), c_void_p(_library.openmp())))
    return fastest(candidates, FINALISTS)


def _run_both(first: Step, second: Step) -> None:
    first()
    second()


def limits_of(optimizer: torch.optim.Optimizer, clips: bool) -> list[Step]:
    """Return a few loops, of which the fastest is the limit. The optimizer has one parameter, and has taken a step."""
    ((p, state),) = optimizer.state.items()
    updates = _fastest_passes([p.grad], [p, *(tensor for tensor in state.values() if tensor.dim() > 0)])
    if not clips:
        return updates
    norm, *_ = _fastest_passes([p.grad], [])
    return [functools.partial(_run_both, norm, update) for update in updates]
