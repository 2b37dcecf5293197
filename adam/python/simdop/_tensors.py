"""Checking tensors, and finding the part of one that is in this process."""

import sys
from typing import Any

import torch
from torch import Tensor

# Go steps a complex number as two real ones, as PyTorch does.
REAL_TYPES = {torch.complex32: torch.float16, torch.complex64: torch.float32, torch.complex128: torch.float64}
COMPLEX_TYPES = {real: complex_type for complex_type, real in REAL_TYPES.items()}


def real_type(dtype: torch.dtype) -> torch.dtype:
    return REAL_TYPES.get(dtype, dtype)


def as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def is_distributed(tensor: object) -> bool:
    """Report whether a tensor is a DTensor. If its module has not been imported, none exists."""
    modules = (sys.modules.get(name) for name in ("torch.distributed.tensor", "torch.distributed._tensor"))
    return any(isinstance(tensor, getattr(module, "DTensor", ())) for module in modules)


def is_shard(p: Tensor) -> bool:
    """Report whether other processes may hold other parts of a parameter: it is a DTensor, or FSDP 1 has wrapped it."""
    is_wrapped = getattr(p, "_is_flat_param", False) or getattr(p, "_fsdp_flattened", False)
    return is_distributed(p) or is_wrapped and torch.distributed.get_world_size() > 1


def local(tensor: Any) -> Tensor:
    """Return this process's part of a DTensor, or any other tensor itself."""
    if type(tensor) is Tensor or not is_distributed(tensor):
        return tensor
    with torch.no_grad():
        part = tensor.to_local()
    if hasattr(part, "trigger_wait"):  # it wraps a tensor that a collective may still be writing
        part.trigger_wait()
        return part.elem
    return part


def placed_like(tensor: Any, p: Any, what: str) -> Any:
    """Return a gradient or a tensor of state with the placements of p, if either is a DTensor."""
    if is_distributed(tensor) != is_distributed(p):
        raise ValueError(f"{what} must be a DTensor if the parameter is one, and only then")
    if not is_distributed(p):
        return tensor
    if any(placement.is_partial() for placement in p.placements):
        raise ValueError("it is a Partial DTensor, of which no process holds any whole number")
    if tensor.placements == p.placements:
        return tensor
    if what != "grad":
        raise ValueError(f"{what} must have the parameter's own placements, {p.placements}")
    return tensor.detach().redistribute(p.device_mesh, p.placements)


def new_state(p: Tensor, dtype: torch.dtype) -> Tensor:
    """Return zeros of a real type for each real number of p, with its strides and its sharding."""
    if not p.is_complex():
        return torch.zeros_like(p, dtype=dtype, requires_grad=False)
    if dtype in COMPLEX_TYPES:
        return torch.zeros_like(p, dtype=COMPLEX_TYPES[dtype], requires_grad=False)
    return torch.zeros_like(torch.view_as_real(p.detach().resolve_conj()), dtype=dtype)


def check_dense(tensor: Any, what: str) -> Tensor:
    """Return the local part of a tensor that is not sparse, and has its memory on the CPU."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{what} is a {type(tensor).__name__}, and must be a tensor")
    tensor = local(tensor)
    if tensor.layout != torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else str(tensor.layout).removeprefix("torch.")
        raise RuntimeError(f"{what} is {kind}; use to_dense()")
    if not tensor.is_cpu:
        raise RuntimeError(f"{what} is on {tensor.device}; simdop steps only tensors on the CPU")
    if tensor.numel() > 0 and not _has_memory(tensor):
        cause = "its storage was freed or shrunk, or it only stands for another tensor"
        raise RuntimeError(f"{what} has no memory for its {tensor.numel()} elements; {cause}")
    return tensor


def sparse_parts(tensor: Tensor, what: str) -> tuple[Tensor, Tensor]:
    """Return the indices and values of a sparse tensor. PyTorch does not check the indices, and may crash on them."""
    indices, values = check_dense(tensor._indices(), what), check_dense(tensor._values(), what)
    for dimension, places in enumerate(indices if indices.numel() > 0 else ()):
        for place in map(int, places.aminmax()):
            if not 0 <= place < tensor.shape[dimension]:
                raise ValueError(f"{what} has the index {place} in dimension {dimension}, whose size is {tensor.shape[dimension]}")
    return indices, values


def densified(tensor: Tensor, what: str) -> Tensor:
    """Return a sparse tensor as a dense one. Repeats of a 16-bit type are summed in float32."""
    sparse_parts(tensor, what)
    return tensor.detach().to(torch.promote_types(tensor.dtype, torch.float32)).to_dense()


def check_readable(tensor: Tensor, what: str) -> None:
    """Refuse a tensor of any device or class whose storage was freed or shrunk. PyTorch may crash on reading it."""
    part = local(tensor)
    if type(part) in (Tensor, torch.nn.Parameter) and part.is_cpu and part.layout == torch.strided:
        check_dense(part, what)


def check_unexpanded(tensor: Tensor, what: str) -> None:
    repeats = any(stride == 0 and size > 1 for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    if repeats and tensor.numel() > 0:
        raise ValueError(f"{what} is expanded, so its elements overlap; clone it")


def span(tensor: Tensor) -> int:
    """Return the bytes from a tensor's first element to the end of its last."""
    last = 0
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        last += (size - 1) * stride
    return (last + 1) * tensor.element_size()


def _has_memory(tensor: Tensor) -> bool:
    try:
        storage = tensor.untyped_storage()
        is_real = storage.device.type == "cpu" and storage.data_ptr() != 0
    except RuntimeError:  # a subclass that only wraps other tensors
        return False
    return is_real and tensor.storage_offset() * tensor.element_size() + span(tensor) <= storage.nbytes()


def ordinary(tensor: Tensor) -> Tensor:
    """Return a tensor over the same memory that has no subclass, needs no gradient, and may be written."""
    if type(tensor) in (Tensor, torch.nn.Parameter) and not tensor.is_inference():
        return tensor.detach()
    alias = torch.empty(0, dtype=tensor.dtype, device="cpu")
    alias.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
    alias = alias._neg_view() if tensor.is_neg() else alias
    return alias.conj() if tensor.is_conj() else alias


def memory_order(tensor: Tensor) -> list[int]:
    """Return the dimensions from the outermost in memory to the innermost."""
    return sorted(range(tensor.dim()), key=lambda d: -tensor.stride(d))
