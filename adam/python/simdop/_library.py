"""The Go library, and the structs that its functions take. They mirror those in ../entry."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from ctypes import c_char, c_double, c_int64, c_uint64, c_void_p
from pathlib import Path

import torch

# Which of a parameter's arrays a column holds.
GRAD, VALUE, FIRST_MOMENT, SECOND_MOMENT, MAX_SECOND_MOMENT, MASTER = ROLES = range(6)

Name = c_char * 8


class Outcome(ctypes.Structure):
    _fields_ = [("status", c_int64), ("message", c_char * 1024)]


class Column(ctypes.Structure):
    _fields_ = [("dtype", Name), ("addresses", c_void_p)]


class Batch(ctypes.Structure):
    _fields_ = [
        ("hyper", c_double * 12),
        ("count", c_int64),
        ("indices", c_void_p),
        ("lengths", c_void_p),
        ("steps", c_void_p),
        ("columns", Column * len(ROLES)),
    ]


class StepRequest(ctypes.Structure):
    _fields_ = [
        ("outcome", Outcome),
        ("handle", c_void_p),
        ("rule", Name),
        ("max_norm", c_double),
        ("moments", c_int64),
        ("no_master", c_int64),
        ("seed", c_uint64),
        ("threads", c_int64),
        ("parallel", c_void_p),
        ("scale", c_double),
        ("count", c_int64),
        ("batches", ctypes.POINTER(Batch)),
        ("grad_norm", c_double),
        ("skipped", c_int64),
    ]


class RepackRequest(ctypes.Structure):
    _fields_ = [
        ("outcome", Outcome),
        ("unpack", c_int64),
        ("length", c_int64),
        ("m", c_void_p),
        ("v", c_void_p),
        ("pairs", c_void_p),
    ]


_IMPORTED_IN = os.getpid()


def call(function: str, request: StepRequest | RepackRequest) -> None:
    """Raise ValueError if Go refuses the request, and RuntimeError if it panics."""
    library, loaded_in = _load()
    if loaded_in != os.getpid():
        raise RuntimeError(
            "simdop cannot run in a process that was forked after its first use, since Go's threads are gone "
            'there; start the process with "spawn" or "forkserver"'
        )
    getattr(library, function)(ctypes.byref(request))
    if request.outcome.status != 0:
        kind = ValueError if request.outcome.status == 1 else RuntimeError
        raise kind(request.outcome.message.decode(errors="replace"))


class Session:
    """Go's side of one optimizer: a cache, which holds none of its numbers."""

    def __init__(self) -> None:
        self._handle: int | None = None

    def step(self, request: StepRequest) -> None:
        request.handle = self._handle
        # A forked child has lost the threads of OpenMP's team too.
        request.parallel = _openmp() if os.getpid() == _IMPORTED_IN else None
        request.threads = torch.get_num_threads()
        try:
            call("simdop_step", request)
        finally:
            self._handle = request.handle

    def __del__(self) -> None:
        if self._handle and not sys.is_finalizing():
            library, loaded_in = _load()
            if loaded_in == os.getpid():
                library.simdop_release(c_void_p(self._handle))


@functools.cache
def _load() -> tuple[ctypes.CDLL, int]:
    """Return the library, and the process that has loaded it."""
    path = Path(__file__).with_name("libsimdop.so")
    if not path.exists():
        raise ImportError(f"{path} is missing; install this package with pip, which builds it")
    with _keeping_file_limit():
        library = ctypes.CDLL(str(path))
        library.simdop_repack(ctypes.byref(RepackRequest()))  # a first call waits until Go has started
    return library, os.getpid()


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
def _openmp() -> int | None:
    """Return the address of GOMP_parallel in the OpenMP library that PyTorch itself uses, if it has one."""
    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(function, c_void_p).value if function else None
