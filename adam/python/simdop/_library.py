"""Loading the Go library."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from ctypes import c_double, c_int64, c_size_t, c_void_p
from pathlib import Path

import torch

from . import _walk

_is_child = False  # this process was forked after the import
_has_lost_go = False  # and after Go had started


def _note_fork() -> None:
    global _is_child, _has_lost_go
    _is_child = True
    _has_lost_go = _load.cache_info().currsize > 0


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)


def library() -> ctypes.CDLL:
    """Return the library, which this process may call."""
    if _has_lost_go:
        raise RuntimeError(
            "simdop cannot run in a process that was forked after its first use, since Go's threads are gone "
            'there; start the process with "spawn" or "forkserver"'
        )
    return _load()


def is_forked() -> bool:
    return _has_lost_go


@functools.cache
def _load() -> ctypes.CDLL:
    with _keeping_file_limit():
        loaded = ctypes.CDLL(str(Path(__file__).with_name("libsimdop.so")))
        loaded.simdop_open.restype = c_size_t
        loaded.simdop_close.argtypes = [c_size_t]
        loaded.simdop_pack.restype = c_double
        loaded.simdop_pack.argtypes = loaded.simdop_unpack.argtypes = [c_int64, c_void_p, c_void_p, c_void_p]
        loaded.simdop_close(loaded.simdop_open())  # a first call waits until Go has started
    _walk.start(torch, _address(loaded.simdop_step))
    return loaded


def _address(function: object) -> int:
    return ctypes.cast(function, c_void_p).value or 0  # type: ignore[arg-type]


@contextlib.contextmanager
def _keeping_file_limit() -> Iterator[None]:
    """Undo what Go does when it starts: it raises the process's limit on open files."""
    if sys.platform == "win32":
        yield
    else:
        import resource

        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        yield
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@functools.cache
def openmp() -> int:
    """Return the address of GOMP_parallel in the OpenMP library that PyTorch itself uses, or else 0."""
    if _is_child:  # a forked child has lost the threads of OpenMP's team
        return 0
    return _address(getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None))
