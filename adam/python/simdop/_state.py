"""Which tensors a parameter's state has, and converting other optimizers' state to those."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import _library
from ._library import FIRST_MOMENT, MASTER, MAX_SECOND_MOMENT, SECOND_MOMENT
from ._tensors import as_real, local, new_state, real_type

State = dict[str, Any]

PRECISIONS = ("full", "bfloat16", "packed")  # in the order of Go's constants
PACKED = "exp_avg_packed"
PAIR = ("exp_avg", "exp_avg_sq")
OPTIONAL_MOMENTS = ("max_exp_avg_sq", "momentum_buffer")  # each is made once its option is on, and then kept

# The role that each tensor of state has in Go, under any rule.
ROLES = {
    "exp_avg": FIRST_MOMENT,
    "momentum_buffer": FIRST_MOMENT,
    PACKED: FIRST_MOMENT,
    "exp_avg_sq": SECOND_MOMENT,
    "sum": SECOND_MOMENT,
    "max_exp_avg_sq": MAX_SECOND_MOMENT,
    "master": MASTER,
}


@dataclass(frozen=True)
class Storage:
    """How an optimizer stores state."""

    moments: str
    master: bool

    def types(self, moments: tuple[str, ...], value: torch.dtype) -> dict[str, torch.dtype]:
        """Return the real type of each tensor of state, given a rule's moments and a parameter's type."""
        value = real_type(value)
        if self.moments == "packed" and moments[:2] == PAIR:
            types = {PACKED: torch.int16}
        elif self.moments == "full":
            types = dict.fromkeys(moments, torch.promote_types(value, torch.float32))
        else:
            types = dict.fromkeys(moments, torch.bfloat16)
        if self.master and value in (torch.bfloat16, torch.float16):
            types["master"] = torch.float32
        return types


def new_count(count: float = 0) -> Tensor:
    return torch.tensor(count, dtype=torch.float32, device="cpu")


def converted(source: Any, p: Tensor, dtype: torch.dtype, key: str) -> Tensor:
    """Return a copy of a tensor of p's state in a real type, rounded to nearest."""
    if not isinstance(source, Tensor):
        raise TypeError(f"{key} is a {type(source).__name__}, and must be a tensor")
    result = new_state(p, dtype)
    found, wanted = as_real(local(source.detach()).resolve_conj()), as_real(local(result))
    if found.shape != wanted.shape:
        raise ValueError(f"{key} has the shape {list(found.shape)}, and the parameter needs {list(wanted.shape)}")
    if found.is_floating_point() != wanted.is_floating_point():
        raise TypeError(f"{key} is {source.dtype}, which does not convert to {dtype}")
    wanted.copy_(found)
    return result


def unpacked(state: State, p: Tensor) -> State:
    """Return a state in which packed moments are replaced by two in float32."""
    if PACKED not in state:
        return state
    pairs = local(converted(state[PACKED], p, torch.int16, PACKED)).cpu().contiguous()
    m, v = (torch.empty(pairs.shape, dtype=torch.float32, device="cpu") for _ in PAIR)
    _repack(True, m, v, pairs)
    plain = {key: value for key, value in state.items() if key != PACKED}
    return plain | {key: converted(moment, p, torch.float32, key) for key, moment in zip(PAIR, (m, v), strict=True)}


def _packed(state: State, p: Tensor) -> State:
    m, v = (as_real(local(converted(state[key], p, torch.float32, key))).cpu().contiguous() for key in PAIR)
    pairs = torch.empty(m.shape, dtype=torch.int16, device="cpu")
    _repack(False, m, v, pairs)
    return {key: value for key, value in state.items() if key not in PAIR} | {PACKED: pairs}


def _repack(unpack: bool, m: Tensor, v: Tensor, pairs: Tensor) -> None:
    request = _library.RepackRequest(unpack=unpack, length=pairs.numel())
    request.m, request.v, request.pairs = m.data_ptr(), v.data_ptr(), pairs.data_ptr()
    _library.call("simdop_repack", request)


def adopted(state: State, p: Tensor, types: dict[str, torch.dtype]) -> State:
    """Return a copy of any optimizer's state for p, in the given types. It may lack optional moments or a master."""
    state = {key: value for key, value in state.items() if value is not None}
    if not state:
        return {}
    if PACKED not in types:
        state = unpacked(state, p)
    elif all(key in state for key in PAIR):
        state = _packed(state, p)
    result = {key: value for key, value in state.items() if key not in ROLES}  # which may be the user's own
    result["step"] = new_count(float(state.get("step", 1)))  # PyTorch's SGD keeps no count
    for key, dtype in types.items():
        if key in state:
            result[key] = converted(state[key], p, dtype, key)
        elif key not in {*OPTIONAL_MOMENTS, "master"} and result["step"] > 0:
            raise ValueError(f"its state lacks {key}, and has {', '.join(map(str, state))}")
    return result
