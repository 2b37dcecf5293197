"""What the native walk asks of Python: state that is missing, and stand-ins for tensors that are not plain."""

from collections.abc import Callable, MutableMapping
from typing import Any, NoReturn, TypeAlias

import torch
from torch import Tensor

from . import _errors, _overlap, _sparse, _state, _tensors
from ._errors import Group
from ._state import State, Storage

_REFUSALS = (TypeError, ValueError, RuntimeError)

Gradient: TypeAlias = Tensor | _sparse.Rows


class Staging:
    """Serves one step. It changes nothing: the walk makes the calls in commits once Go has stepped.

    Those calls must run no bytecode. A signal's handler, such as that of Ctrl-C, then sees the whole step or none.
    """

    def __init__(
        self,
        storage: Storage,
        sparsity: _sparse.Sparsity,
        fixed: Group,
        groups: list[Group],
        state: MutableMapping[Tensor, State],
        clips: bool,
    ) -> None:
        self._storage = storage
        self._sparsity = sparsity
        self._fixed = fixed
        self._groups = groups
        self._state = state
        self._clips = clips
        self.commits: list[tuple[Callable[[Any, Any], object], object, object]] = []
        self.newcomers: list[Tensor] = []  # the parameters that had no state, and now have an empty one
        self._new_state: dict[int, State] = {}  # by the id of a parameter, which may be listed twice
        self._copies: dict[object, Tensor] = {}  # by the memory that they stand for
        self._claims: list[_overlap.Claim] = []

    def refuse_group(self, number: int) -> NoReturn:
        raise _errors.of_group(self._groups[number], self._storage.rule, self._fixed)

    def refuse_moved(self, index: int) -> NoReturn:
        raise _errors.about(self._groups, index, RuntimeError("one of its tensors was given other memory during the step"))

    def gradient(self, index: int, group: Group, p: Tensor, grad: Tensor) -> Gradient:
        """Return a stand-in for the gradient of a plain parameter."""
        try:
            admitted = self._sparsity.admitted(grad, p, group)
            if _sparse.is_sparse(admitted):
                return _sparse.rows_of(admitted, p)
            dense = _checked_grad(admitted, p, p)
            dtype = _state.grad_type(p, dense)
            if admitted is not grad and dense.stride() == p.stride():  # it was made just now
                return dense.to(dtype)
            return torch.empty_strided(p.shape, p.stride(), dtype=dtype, device="cpu").copy_(dense)
        except _REFUSALS as error:
            raise _errors.about(self._groups, index, error) from None

    def parameter(self, index: int, group: Group, p: Tensor, grad: Tensor) -> tuple[Tensor, Gradient, State, bool]:
        """Return stand-ins for a value, its gradient and its state, and whether an optional moment is new."""
        try:
            return self._parameter(index, group, p, grad)
        except _REFUSALS as error:
            raise _errors.about(self._groups, index, error) from None

    def _parameter(self, index: int, group: Group, p: Tensor, grad: Tensor) -> tuple[Tensor, Gradient, State, bool]:
        if self._clips:
            _state.check_clippable(p)
        value = _tensors.check_dense(p, "value")
        _tensors.check_unexpanded(value, "value")  # before state of its size is made
        types = self._storage.types(value.dtype, group)
        order = _tensors.memory_order(value)  # which noise and the norm's rounding follow
        flat_grad = self._flat_grad(self._sparsity.admitted(grad, value, group), p, value, order)
        state, has_new_moment = self._whole_state(p, types)

        stand_ins = {"step": state["step"]}
        for key in types:
            tensor = _tensors.check_dense(_tensors.placed_like(state[key], p, key), key)
            _check_shape(tensor, value, key)
            stand_ins[key] = self._flat(tensor, order, (index, key))
        if value is not p:  # the walk raises only the version of the DTensor
            self.commits.append((Tensor.copy_, value.detach(), value.detach()))
        return self._flat(value, order, (index, "value")), flat_grad, stand_ins, has_new_moment

    def _flat_grad(self, grad: Tensor, p: Tensor, value: Tensor, order: list[int]) -> Gradient:
        if _sparse.is_sparse(grad):
            return _sparse.rows_of(grad, value)
        grad = _checked_grad(grad, p, value)
        return self._flat(grad.to(_state.grad_type(value, grad)), order, None)

    def _whole_state(self, p: Tensor, types: dict[str, torch.dtype]) -> tuple[State, bool]:
        """Return p's state as it will be with all that the step needs, and whether an optional moment is new."""
        state = self._state.get(p)
        if state is None:
            self.newcomers.append(p)
            state = self._state[p] = {}
        if not isinstance(state, dict):
            raise TypeError(f"its state is a {type(state).__name__}, and must be a dict")
        new = self._new_state.setdefault(id(p), {})
        made = self._storage.lacking(state | new, p, types)
        if made:
            new |= made
            self.commits.append((type(state).update, state, made))
        has_new_moment = any(state.get(key) is None for key in made.keys() & self._storage.optional_keys())
        return state | new, has_new_moment

    def _flat(self, tensor: Tensor, order: list[int], owner: tuple[int, str] | None) -> Tensor:
        """Return a tensor's real numbers in an order of dimensions. If it has an owner, the step writes them."""
        tensor = _tensors.ordinary(tensor)
        tensor = tensor.permute([*order, *range(len(order), tensor.dim())])
        if not tensor.is_contiguous() or tensor.is_neg() or tensor.is_conj():
            tensor = self._copy_to_write(tensor, owner) if owner else _copy(tensor)
        return _tensors.as_real(tensor).view(-1)

    def _copy_to_write(self, tensor: Tensor, owner: tuple[int, str]) -> Tensor:
        """Return a copy that is written back. Two parameters over the same memory get the same copy."""
        _tensors.check_unexpanded(tensor, owner[1])
        memory = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, tensor.is_neg(), tensor.is_conj()
        if memory not in self._copies:
            self._copies[memory] = _copy(tensor)
            self.commits.append((Tensor.copy_, tensor, self._copies[memory]))
            if tensor.numel() > 0:
                self._claims.append(_overlap.claim(tensor, owner))
        return self._copies[memory]

    def check_originals(self, extents: bytearray, roles: int) -> None:
        """Refuse a tensor that is written back and overlaps anything. extents are those of all that Go gets."""
        if self._claims:
            owners = _overlap.find(self._claims, torch.frombuffer(extents, dtype=torch.int64).view(-1, roles, 2))
            if owners:
                raise _errors.overlap(self._groups, *owners)

    def forget_unstepped(self) -> None:
        """Take back the empty states of a step that has failed, or was skipped."""
        for p in self.newcomers:
            if not self._state.get(p):
                self._state.pop(p, None)


def _copy(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor)


def _checked_grad(grad: Tensor, p: Tensor, value: Tensor) -> Tensor:
    if type(grad) is not Tensor or value is not p:
        grad = _tensors.placed_like(grad, p, "grad")
    if type(grad) is Tensor and grad._is_zerotensor():  # autograd's zeros that have no memory
        grad = torch.zeros_like(grad)
    grad = _tensors.check_dense(grad, "grad")
    _check_shape(grad, value, "grad")
    return grad.detach()


def _check_shape(tensor: Tensor, value: Tensor, what: str) -> None:
    """Refuse a tensor that has not a real number for each of value's."""
    found, wanted = ([*t.shape, 2] if t.is_complex() else list(t.shape) for t in (tensor, value))
    if found != wanted:
        raise ValueError(f"{what} has the shape {list(tensor.shape)}, and the value has {list(value.shape)}")
