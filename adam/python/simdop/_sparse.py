"""Sparse gradients: which optimizer takes them, and their rows as Go's table has them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from . import _state, _tensors
from ._errors import Group


class Rows(NamedTuple):
    """A gradient of some rows of a parameter's memory. They may repeat."""

    matrix: Tensor  # of real numbers
    numbers: Tensor  # one for each row of the matrix


class Sparsity(NamedTuple):
    """Which gradients an optimizer takes."""

    takes_dense: bool
    takes_sparse: bool

    def admitted(self, grad: Tensor, value: Tensor, group: Group) -> Tensor:
        """Return a gradient that the optimizer takes, and refuse any other as its namesake does."""
        if not is_sparse(grad):
            if not self.takes_dense:
                raise RuntimeError("grad is dense, and SparseAdam does not support dense gradients; use Adam")
            return grad
        if not self.takes_sparse:
            raise RuntimeError("grad is sparse, and this optimizer does not support sparse gradients; use SparseAdam")
        if group.get("weight_decay"):
            raise RuntimeError("weight_decay option is not compatible with sparse gradients")
        if grad.shape != value.shape:
            raise ValueError(f"grad has the shape {list(grad.shape)}, and the value has {list(value.shape)}")
        moves_every_row = group.get("momentum")
        return _tensors.densified(grad, "grad") if moves_every_row or value.numel() == 0 else grad


def is_sparse(grad: object) -> bool:
    return isinstance(grad, Tensor) and grad.is_sparse


def rows_of(grad: Tensor, value: Tensor) -> Rows:
    """Return a sparse gradient as rows of the value, whose elements count in their order in memory."""
    indices, entries = _tensors.sparse_parts(grad, "grad")
    entries = entries.to(_state.grad_type(value, entries)).resolve_conj().resolve_neg()
    matrix = _tensors.as_real(entries.contiguous())
    strides = _dense_strides(value)
    row_shape = value.shape[len(indices) :]
    row_length = math.prod(row_shape)

    starts = torch.zeros(indices.shape[1], dtype=torch.int64, device="cpu")
    for places, stride in zip(indices, strides, strict=False):
        starts.add_(places, alpha=stride)
    row_strides = zip(row_shape, strides[len(indices) :], entries.contiguous().stride()[1:], strict=True)
    if all(size == 1 or stride == wanted for size, stride, wanted in row_strides):
        return Rows(matrix.view(len(starts), math.prod(matrix.shape[1:])), starts.floor_divide_(row_length))

    # The rows are not consecutive in memory, as in a transposed table. So each element is a row.
    for size, stride in zip(row_shape, strides[len(indices) :], strict=True):
        starts = starts[..., None] + torch.arange(size, device="cpu") * stride
    return Rows(matrix.view(starts.numel(), 2 if value.is_complex() else 1), starts.view(-1))


def _dense_strides(value: Tensor) -> list[int]:
    """Return the strides that a value would have without any gaps."""
    strides = [0] * value.dim()
    stride = 1
    for dimension in reversed(_tensors.memory_order(value)):
        strides[dimension] = stride
        stride *= value.shape[dimension]
    return strides
