"""One step: checking its tensors, and describing them to Go."""

import struct
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from types import NoneType
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from . import _library, _state, _tensors
from ._library import GRAD, VALUE
from ._state import State

if TYPE_CHECKING:
    from ._optimizer import Optimizer

Group = dict[str, Any]


@dataclass
class Batch:
    """The parameters that have a gradient, of one group and of the same types."""

    group: Group
    indices: list[int] = field(default_factory=list)  # among all the optimizer's parameters
    params: list[Tensor] = field(default_factory=list)
    grads: list[Tensor] = field(default_factory=list)


@dataclass
class Column:
    """One tensor of each parameter of a batch."""

    key: str
    dtype: torch.dtype  # the real type
    tensors: list[Tensor]
    addresses: list[int] = field(default_factory=list)


class Step:
    """One step in the making. It keeps alive all that Go gets an address of."""

    def __init__(self, optimizer: "Optimizer") -> None:
        self.optimizer = optimizer
        self.addresses: dict[tuple[int, str], list[int]] = {}
        self._staging = _tensors.Staging()
        self._alive: list[object] = []
        self._new_state: list[tuple[Tensor, str]] = []
        self._values: list[Tensor] = []  # the parameters, and the local shards of DTensors

    def describe(self, batch: Batch) -> _library.Batch:
        described = self.optimizer._describe_group(batch.group)
        columns = self._columns(batch)
        lengths = self._find_plain(batch, columns) or self._find_any(batch, columns)
        counts, *arrays = columns
        described.count = len(lengths)
        described.indices = self._numbers(batch.indices)
        described.lengths = self._numbers(lengths)
        described.steps = self._numbers(counts.addresses)
        for column in arrays:
            role = {"value": VALUE, "grad": GRAD, **_state.ROLES}[column.key]
            described.columns[role] = _library.Column(_tensors.GO_TYPES[column.dtype], self._numbers(column.addresses))
        self._alive.append(columns)
        self._values += batch.params
        return described

    def _numbers(self, numbers: list[int]) -> int:
        """Return the address of a copy of some integers."""
        copy = array("q", struct.pack(f"{len(numbers)}q", *numbers))  # faster than array's own loop
        self._alive.append(copy)
        return copy.buffer_info()[0]

    def _columns(self, batch: Batch) -> list[Column]:
        """Return a batch's step counts, values, gradients and state. Make the state that is missing."""
        optimizer, first = self.optimizer, batch.params[0]
        with optimizer._naming(batch.indices[0]):
            value_type, grad_type = _checked_types(first, batch.grads[0])
        states = list(map(optimizer.state.__getitem__, batch.params))
        self._new_state += [(p, "") for p, state in zip(batch.params, states, strict=True) if not state]
        types = {"step": torch.float32} | optimizer._state_types(batch.group, first)
        counts, *state = (Column(key, dtype, self._state(batch, states, key, dtype)) for key, dtype in types.items())
        return [counts, Column("value", value_type, batch.params), Column("grad", grad_type, batch.grads), *state]

    def _state(self, batch: Batch, states: list[State], key: str, dtype: torch.dtype) -> list[Tensor]:
        tensors = [state.get(key) for state in states]
        missing = [i for i, tensor in enumerate(tensors) if tensor is None]
        for i in missing:
            p = batch.params[i]
            with self.optimizer._naming(batch.indices[i]):
                _tensors.check_dense(p, "value")
                _check_no_other_form(states[i], key)
                tensors[i] = states[i][key] = self.optimizer._new_state(key, dtype, batch.group, p)
            self._new_state.append((p, key))
        return tensors  # type: ignore[return-value]

    def _find_plain(self, batch: Batch, columns: list[Column]) -> list[int]:
        """Give the columns their addresses if all tensors are plain. Return the lengths, or else []."""
        if batch.params[0].is_complex():
            return []
        lengths = list(map(Tensor.numel, batch.params))
        for column in columns:
            key, tensors = (batch.indices[0], column.key), column.tensors
            column.addresses = _tensors.addresses_of(tensors, self.optimizer._known_addresses.get(key, []))
            if not column.addresses or not _is_plain(column, lengths):
                return []
            self.addresses[key] = column.addresses
        return lengths

    def _find_any(self, batch: Batch, columns: list[Column]) -> list[int]:
        """Give the columns their addresses one tensor at a time, or say what is wrong. Return the lengths."""
        counts, *arrays = columns
        for column in columns:
            column.addresses = []
        # Noise and the norm's rounding depend on the order of the elements, which is then the logical one.
        storage = self.optimizer._storage
        any_order = self.optimizer.max_norm is None and storage == _state.Storage("full", True)
        lengths = []
        for i, p in enumerate(batch.params):
            with self.optimizer._naming(batch.indices[i]):
                value = _tensors.check_dense(p, "value")
                if _tensors.is_sharded(p):
                    self._check_sharded(p, [column.tensors[i] for column in arrays])
                    self._values.append(value)
                order = _tensors.memory_order(value) if any_order else list(range(value.dim()))
                counts.addresses.append(self._count_address(p, counts.tensors[i]))
                for column in arrays:
                    tensor = _checked_like(value, column.tensors[i], column)
                    tensor = tensor.permute([*order, *range(len(order), tensor.dim())])
                    column.addresses.append(self._staging.address(tensor, written=column.key != "grad"))
            lengths.append(value.numel() * (2 if value.is_complex() else 1))
        return lengths

    def _check_sharded(self, p: Any, tensors: list[Any]) -> None:
        if self.optimizer.max_norm is not None:
            raise ValueError("max_norm would see only this shard of a DTensor; call clip_grad_norm_ instead")
        if any(getattr(tensor, "placements", None) != p.placements for tensor in tensors):
            raise ValueError(f"its gradient and state must be DTensors with its own placements, {p.placements}")

    def _count_address(self, p: Tensor, count: Any) -> int:
        """Take a step count of any type, as other optimizers leave them."""
        if not _tensors.addresses_of([count], []) or not _is_plain(Column("step", torch.float32, [count]), []):
            count = self.optimizer.state[p]["step"] = _state.new_count(float(count))
        return count.data_ptr()

    def take_back_new_state(self) -> None:
        state = self.optimizer.state
        for p, key in reversed(self._new_state):
            if key:
                del state[p][key]
            else:
                state.pop(p, None)

    def finish(self) -> None:
        self._staging.write_back()
        _increment_versions(self._values)  # autograd cannot see a write through an address


def batches_of(group: Group, first: int) -> list[Batch]:
    """Sort a group's parameters that have a gradient by their types. first is the index of its first among all."""
    params = list(group["params"])
    grads = [p.grad for p in params]
    indices = list(range(first, first + len(params)))
    if NoneType not in set(map(type, grads)) and len(_tensors.types_of(params + grads)) == 1:
        return [Batch(group, indices, params, grads)]  # the usual case, in half the time
    by_types: dict[tuple[torch.dtype, torch.dtype], Batch] = defaultdict(lambda: Batch(group))
    for index, p, grad in zip(indices, params, grads, strict=True):
        if grad is not None:
            batch = by_types[p.dtype, grad.dtype]
            batch.indices.append(index)
            batch.params.append(p)
            batch.grads.append(grad)
    return list(by_types.values())


def _is_plain(column: Column, lengths: list[int]) -> bool:
    """Report whether a column's tensors are contiguous, with its type and the values' lengths.

    This is most of a step's time in Python. So each test is one loop in C, and none repeats what a batch implies.
    """
    tensors = column.tensors
    if column.key not in ("value", "grad") and _tensors.types_of(tensors) != {column.dtype}:
        return False
    if column.key == "step":
        return set(map(Tensor.numel, tensors)) == {1}
    has_lengths = column.key == "value" or list(map(Tensor.numel, tensors)) == lengths
    return has_lengths and all(map(Tensor.is_contiguous, tensors))


def _checked_types(p: Tensor, grad: Tensor) -> tuple[torch.dtype, torch.dtype]:
    """Return the real types of a parameter and its gradient."""
    value_type = _tensors.real_type(p.dtype)
    if not value_type.is_floating_point or value_type not in _tensors.GO_TYPES:
        raise TypeError(f"it is {p.dtype}; simdop steps float32, float64, bfloat16, float16 and complex numbers")
    is_mixed = p.dtype in (torch.bfloat16, torch.float16) and grad.dtype == torch.float32
    if grad.dtype != p.dtype and not is_mixed:
        raise TypeError(f"it is {p.dtype}, and its gradient is {grad.dtype}")
    return value_type, _tensors.real_type(grad.dtype)


def _checked_like(value: Tensor, tensor: object, column: Column) -> Tensor:
    """Return the local part of a tensor that has a number of the column's type for each of value's."""
    checked = _tensors.check_dense(tensor, column.key)
    if _tensors.real_type(checked.dtype) != column.dtype:
        raise TypeError(f"{column.key} is {checked.dtype}, and must be {column.dtype}; load_state_dict converts state")
    found, wanted = ([*t.shape, 2] if t.is_complex() else list(t.shape) for t in (checked, value))
    if found != wanted:
        raise ValueError(f"{column.key} has the shape {list(checked.shape)}, and the value has {list(value.shape)}")
    if column.key != "grad":
        _tensors.check_writable(checked, column.key)
    return checked


def _check_no_other_form(state: State, missing: str) -> None:
    """Refuse to start moments from zero beside those of another precision, which would be ignored."""
    others = {_state.PACKED: _state.PAIR, **dict.fromkeys(_state.PAIR, (_state.PACKED,))}.get(missing, ())
    if any(key in state for key in others):
        raise ValueError(
            f"its state has {others[0]}, where this optimizer needs {missing}; load_state_dict converts it"
        )


def _increment_versions(tensors: list[Tensor]) -> None:
    increment: Any = torch.autograd.graph.increment_version
    if torch.__version__ >= "2.5":
        increment(tensors)
    else:
        for tensor in tensors:
            increment(tensor)
