"""Which tensors a parameter's state has, and converting other optimizers' state to those."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import _library, _rules
from ._errors import Group
from ._rules import MASTER, Moment
from ._tensors import (
    COMPLEX_TYPES,
    as_real,
    check_dense,
    check_readable,
    densified,
    is_shard,
    local,
    new_state,
    real_type,
)

State = dict[str, Any]

PACKED = "exp_avg_packed"
PAIR = ("exp_avg", "exp_avg_sq")

# PyTorch's type for each of Go's formats.
DTYPES = {name: torch.int16 if name == "packed" else getattr(torch, name) for name in _rules.FORMATS}
_FORMATS = {dtype: name for name, dtype in DTYPES.items()}

_KEYS = {PACKED, MASTER.key, *(moment.key for rule in _rules.RULES.values() for moment in rule.moments)}

# A float32 stops counting at 2^24, so from here on a count is a float64. walk/step.c has the same number.
_WIDE_COUNT = 2**23


@dataclass(frozen=True)
class Storage:
    """How an optimizer stores state."""

    rule: _rules.Rule
    moments: str
    master: bool
    initial: float = 0  # what a new moment holds

    def _layout(self, value: torch.dtype) -> _rules.Layout | None:
        return _rules.LAYOUTS.get((_FORMATS.get(real_type(value), ""), self.moments, self.master, self.rule.packs))

    def serves(self, value: torch.dtype) -> bool:
        return self._layout(value) is not None

    def arrays(self, value: torch.dtype) -> list[tuple[Moment, str]]:
        """Return all the tensors of state that a parameter of a type may have, each with its format."""
        layout = self._layout(value)
        if layout is None and _FORMATS.get(real_type(value)) in _rules.GRADIENTS:
            raise ValueError(f"it is {value}, which cannot have moments={self.moments!r} with master={self.master}")
        if layout is None:
            raise TypeError(f"it is {value}; simdop steps {', '.join(_rules.GRADIENTS)} and complex numbers")
        moments = [self.rule.moments[0]._replace(key=PACKED)] if layout.moments == "packed" else self.rule.moments
        arrays = [(moment, layout.moments) for moment in moments]
        return [*arrays, (MASTER, "float32")] if layout.has_master else arrays

    def types(self, value: torch.dtype, group: Group | None = None) -> dict[str, torch.dtype]:
        """Return the real type of each tensor that a step of a group uses, or with no group, that any may use."""
        arrays = self.arrays(value)
        return {m.key: DTYPES[name] for m, name in arrays if group is None or not m.option or group[m.option]}

    def optional_keys(self) -> set[str]:
        """Return the moments that are made once their option is on, and then kept."""
        return {moment.key for moment in self.rule.moments if moment.option}

    def lacking(self, state: State, p: Tensor, types: dict[str, torch.dtype]) -> State:
        """Return new tensors for those that a state lacks, or has in another type, as after model.double()."""
        made = {}
        if not _is_count(state.get("step")):
            made["step"] = new_count(_read_count(state, 0))
        for key, dtype in types.items():
            found = state.get(key)
            if found is None:
                _check_no_other_form(state, key)
                made[key] = self.new(key, p, dtype)
            elif isinstance(found, Tensor) and found.is_sparse:
                made[key] = converted(found, p, dtype, key)
            elif not isinstance(found, Tensor) or real_type(found.dtype) != dtype:
                made[key] = converted(check_dense(found, key), p, dtype, key)
        return made

    def new(self, key: str, p: Tensor, dtype: torch.dtype) -> Tensor:
        if key == MASTER.key:
            return converted(p, p, dtype, "value")
        moment = new_state(p, dtype)
        if self.initial:
            as_real(local(moment)).fill_(self.initial)
        return moment

    def adopted(self, state: State, p: Tensor) -> State:
        """Return a copy of any optimizer's state for p, stored in this way. It may lack optional moments."""
        state = {key: value for key, value in state.items() if value is not None}
        if not state or not self.serves(p.dtype):  # a step of such a parameter is refused, but it may be frozen
            return state
        types = self.types(p.dtype)
        if PACKED not in types:
            state = unpacked(state, p)
        elif all(key in state for key in PAIR):
            state = _packed(state, p)
        result = {key: value for key, value in state.items() if key not in _KEYS}  # which may be the user's own
        result["step"] = new_count(_read_count(state, 1))  # PyTorch's SGD keeps no count
        for key, dtype in types.items():
            if key in state:
                result[key] = converted(state[key], p, dtype, key)
            elif key == MASTER.key:
                result[key] = self.new(key, p, dtype)
            elif key not in self.optional_keys() and result["step"] > 0:
                raise ValueError(f"its state lacks {key}, and has {', '.join(map(str, state))}")
        return result


def grad_type(value: Tensor, grad: Tensor) -> torch.dtype:
    """Return the type in which Go reads a gradient: its own if it can, and else the widest that it can."""
    if grad.is_complex() != value.is_complex() or not real_type(grad.dtype).is_floating_point:
        raise TypeError(f"it is {value.dtype}, and its gradient is {grad.dtype}")
    if grad.dtype == value.dtype:
        return grad.dtype
    widest = DTYPES[_rules.GRADIENTS[_FORMATS[real_type(value.dtype)]][-1]]
    return COMPLEX_TYPES[widest] if grad.is_complex() else widest


def check_clippable(p: Tensor) -> None:
    if is_shard(p):
        raise ValueError(
            "max_norm would see only this process's shard of a DTensor, or of a parameter under FSDP; "
            "call clip_grad_norm_ instead"
        )


def new_count(count: float) -> Tensor:
    is_wide = count >= _WIDE_COUNT or torch.get_default_dtype() == torch.float64
    return torch.tensor(count, dtype=torch.float64 if is_wide else torch.float32, device="cpu")


def _read_count(state: State, default: float) -> float:
    count = state.get("step")
    if count is None:
        return default
    if isinstance(count, Tensor):
        check_readable(count, "step")
        count = count.detach()
    try:
        return float(count)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise ValueError(f"step must be one number: {error}") from None


def _is_count(count: Any) -> bool:
    """Report whether Go can count in place."""
    if type(count) is not Tensor or count.dim() > 1 or count.numel() != 1 or count.is_neg() or not count.is_cpu:
        return False
    check_dense(count, "step")
    return count.dtype == torch.float64 or count.dtype == torch.float32 and count.item() < _WIDE_COUNT


def _check_no_other_form(state: State, missing: str) -> None:
    """Refuse to start moments from zero beside those of another precision, which would be ignored."""
    others = {PACKED: PAIR, **dict.fromkeys(PAIR, (PACKED,))}.get(missing, ())
    if any(key in state for key in others):
        raise ValueError(
            f"its state has {others[0]}, where this optimizer needs {missing}; load_state_dict converts it"
        )


def converted(source: Any, p: Tensor, dtype: torch.dtype, key: str) -> Tensor:
    """Return a copy of a tensor of p's state in a real type, rounded to nearest."""
    if not isinstance(source, Tensor):
        raise TypeError(f"{key} is a {type(source).__name__}, and must be a tensor")
    if source.is_sparse:  # as PyTorch's SGD makes its buffer from a sparse gradient
        source = densified(source, key)
    check_readable(source, key)
    result = new_state(p, dtype)
    found, wanted = as_real(local(source.detach()).resolve_conj()), as_real(local(result))
    if found.shape != wanted.shape:
        raise ValueError(f"{key} has the shape {list(found.shape)}, and the parameter needs {list(wanted.shape)}")
    is_widened = key == PACKED and found.dtype == torch.float32  # as state_dict gives that of a shard
    if found.is_floating_point() != wanted.is_floating_point() and not is_widened:
        raise TypeError(f"{key} is {source.dtype}, which does not convert to {dtype}")
    wanted.copy_(found)
    return result


def unpacked(state: State, p: Tensor) -> State:
    """Return a state in which packed moments are replaced by two in float32."""
    if PACKED not in state:
        return state
    pairs = local(converted(state[PACKED], p, torch.int16, PACKED)).cpu().contiguous()
    m, v = (torch.empty(pairs.shape, dtype=torch.float32, device="cpu") for _ in PAIR)
    _library.library().simdop_unpack(pairs.numel(), m.data_ptr(), v.data_ptr(), pairs.data_ptr())
    plain = {key: value for key, value in state.items() if key != PACKED}
    return plain | {key: converted(moment, p, torch.float32, key) for key, moment in zip(PAIR, (m, v), strict=True)}


def _packed(state: State, p: Tensor) -> State:
    m, v = (as_real(local(converted(state[key], p, torch.float32, key))).cpu().contiguous() for key in PAIR)
    pairs = torch.empty(m.shape, dtype=torch.int16, device="cpu")
    too_large = _library.library().simdop_pack(pairs.numel(), m.data_ptr(), v.data_ptr(), pairs.data_ptr())
    if too_large:
        raise ValueError(f"{PAIR[1]} has {too_large:g}, which packed moments cannot hold")
    return {key: value for key, value in state.items() if key not in PAIR} | {PACKED: pairs}
