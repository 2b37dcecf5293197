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

_IMPORTED_IN = os.getpid()
_loaded_in: int | None = None  # the process in which Go has started


def library() -> ctypes.CDLL:
    """Return the library, which this process may call."""
    if is_forked():
        raise RuntimeError(
            "simdop cannot run in a process that was forked after its first use, since Go's threads are gone "
            'there; start the process with "spawn" or "forkserver"'
        )
    return _load()


def is_forked() -> bool:
    return _loaded_in is not None and _loaded_in != os.getpid()


@functools.cache
def _load() -> ctypes.CDLL:
    global _loaded_in
    with _keeping_file_limit():
        loaded = ctypes.CDLL(str(Path(__file__).with_name("libsimdop.so")))
        _loaded_in = os.getpid()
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
    if os.getpid() != _IMPORTED_IN:  # a forked child has lost the threads of OpenMP's team
        return 0
    return _address(getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None))
