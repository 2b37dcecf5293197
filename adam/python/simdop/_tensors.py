"""Checking tensors, and finding the addresses that Go may use."""

import sys
from typing import Any

import torch
from torch import Tensor

# The types that Go has, as safetensors spells them. int16 holds packed moments.
GO_TYPES = {
    torch.float32: b"F32",
    torch.float64: b"F64",
    torch.bfloat16: b"BF16",
    torch.float16: b"F16",
    torch.int16: b"I16",
}
# Go steps a complex number as two real ones, as PyTorch does.
REAL_TYPES = {torch.complex32: torch.float16, torch.complex64: torch.float32, torch.complex128: torch.float64}
COMPLEX_TYPES = {real: complex_type for complex_type, real in REAL_TYPES.items()}


def real_type(dtype: torch.dtype) -> torch.dtype:
    return REAL_TYPES.get(dtype, dtype)


def is_sharded(tensor: Tensor) -> bool:
    """Report whether a tensor is a DTensor. If its module has not been imported, none exists."""
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(tensor, getattr(module, "DTensor", ()))


def local(tensor: Tensor) -> Tensor:
    """Return this process's shard of a DTensor, or any other tensor itself."""
    return tensor.to_local() if is_sharded(tensor) else tensor  # type: ignore[attr-defined]


def as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def new_state(p: Tensor, dtype: torch.dtype) -> Tensor:
    """Return zeros of a real type for each real number of p, with its strides and its sharding."""
    if not p.is_complex():
        return torch.zeros_like(p, dtype=dtype, requires_grad=False)
    if dtype in COMPLEX_TYPES:
        return torch.zeros_like(p, dtype=COMPLEX_TYPES[dtype], requires_grad=False)
    return torch.zeros((*p.shape, 2), dtype=dtype, device=p.device)


def types_of(tensors: list[Tensor]) -> set[torch.dtype]:
    return {tensor.dtype for tensor in tensors}


def addresses_of(tensors: list[Tensor], known: list[int]) -> list[int]:
    """Return the addresses of tensors that are ordinary and have their memory on the CPU, or else [].

    known has the addresses that passed in the step before, for which the slowest test is not repeated.
    """
    if not {Tensor, torch.nn.Parameter}.issuperset(map(type, tensors)):
        return []
    try:
        addresses = list(map(Tensor.data_ptr, tensors))
    except RuntimeError:  # one has no memory of its own, as when it is sparse
        return []
    is_plain = addresses == known or all(map(_is_plain_memory, tensors, addresses))
    return addresses if is_plain else []


def _is_plain_memory(tensor: Tensor, address: int) -> bool:
    """Report whether a contiguous tensor's numbers are at its address. A storage can be shrunk under it."""
    end = (tensor.storage_offset() + tensor.numel()) * tensor.element_size()
    has_memory = tensor.numel() == 0 or address != 0 and end <= tensor.untyped_storage().nbytes()
    return tensor.is_cpu and has_memory and not tensor.is_neg()


def check_dense(tensor: Any, what: str) -> Tensor:
    """Return the local part of a tensor that is dense and on the CPU."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{what} is a {type(tensor).__name__}, and must be a tensor")
    tensor = local(tensor)
    if tensor.layout != torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else str(tensor.layout).removeprefix("torch.")
        raise RuntimeError(f"{what} is {kind}; simdop takes only dense tensors, so use to_dense() or SparseAdam")
    if not tensor.is_cpu:
        raise RuntimeError(f"{what} is on {tensor.device}; simdop steps only tensors on the CPU")
    if tensor.numel() > 0 and not _has_memory(tensor):
        raise RuntimeError(f"{what} has no memory for its {tensor.numel()} elements; its storage may have been freed")
    return tensor


def _has_memory(tensor: Tensor) -> bool:
    last = tensor.storage_offset() + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    try:
        storage = tensor.untyped_storage()
        is_real = storage.device.type == "cpu" and storage.data_ptr() != 0
    except RuntimeError:  # a subclass that only wraps other tensors
        return False
    return is_real and (last + 1) * tensor.element_size() <= storage.nbytes()


def check_writable(tensor: Tensor, what: str) -> None:
    if any(step == 0 and n > 1 for n, step in zip(tensor.shape, tensor.stride(), strict=True)):
        raise ValueError(f"{what} is expanded, so its elements overlap; clone it")


def memory_order(tensor: Tensor) -> list[int]:
    """Return the dimensions from the outermost in memory to the innermost."""
    return sorted(range(tensor.dim()), key=lambda d: -tensor.stride(d))


class Staging:
    """Contiguous stand-ins for the tensors that Go cannot use where they are."""

    def __init__(self) -> None:
        self._copies: list[Tensor] = []  # which must live until Go returns
        self._written: list[tuple[Tensor, Tensor]] = []

    def address(self, tensor: Tensor, written: bool) -> int:
        if tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
            return tensor.data_ptr()
        copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor)
        self._copies.append(copy)
        if written:
            self._written.append((tensor, copy))
        return copy.data_ptr()

    def write_back(self) -> None:
        with torch.inference_mode():  # which may write to any tensor
            for tensor, copy in self._written:
                tensor.copy_(copy)
