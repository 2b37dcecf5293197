"""DeepSpeed's CPU Adam op on simdop's kernel, so that nothing is compiled on first use.

Call install() before the first DeepSpeedCPUAdam is made. op also works without DeepSpeed.
"""

import functools
import importlib
import re
from collections.abc import Callable
from typing import NoReturn

import torch
from torch import Tensor

from . import _overlap, _rules, _tensors
from ._errors import Group
from ._session import Session
from ._sparse import Sparsity
from ._state import Storage

__all__ = ["install", "op"]

# An earlier one also copies parameters to the GPU in its op.
_OLDEST = (0, 14, 3)

# The float32 copies of float16 tensors have at most this many elements.
_PIECE = 1 << 20


def install() -> None:
    """Make DeepSpeed's CPUAdamBuilder().load() return op."""
    try:
        deepspeed = importlib.import_module("deepspeed")
    except ImportError as error:
        raise ImportError(f"simdop.deepspeed.install() needs DeepSpeed, which cannot be imported: {error}") from error
    version = getattr(deepspeed, "__version__", "")
    numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
    if any(numbers) and numbers < _OLDEST:  # a copy of the source says 0.0.0
        raise RuntimeError(f"DeepSpeed is {version}, and simdop serves {'.'.join(map(str, _OLDEST))} and later")
    try:
        builder = importlib.import_module("deepspeed.ops.op_builder").CPUAdamBuilder
        builder.load  # noqa: B018 - it must exist
    except (ImportError, AttributeError) as error:
        raise RuntimeError(f"DeepSpeed {version} has no CPUAdamBuilder.load for simdop to replace: {error}") from error
    builder.load = _load


def _load(builder: object, verbose: bool = False) -> "Op":
    return op


class Op:
    """The functions of DeepSpeed's op that DeepSpeedCPUAdam calls. Each returns 0, as there."""

    def __init__(self) -> None:
        self._is_decoupled: dict[int, bool] = {}  # by id; all else comes with each update

    def create_adam(
        self,
        id: int,
        lr: float = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0,
        adamw_mode: bool = True,
        should_log: bool = False,
    ) -> int:
        if should_log:
            print(f"Adam optimizer {id} runs on simdop's kernel, with adamw_mode={bool(adamw_mode)}")
        self._is_decoupled[id] = bool(adamw_mode)
        return 0

    def destroy_adam(self, id: int) -> int:
        self._is_decoupled.pop(id, None)
        return 0

    def adam_update(
        self,
        id: int,
        step: int,
        lr: float,
        beta1: float,
        beta2: float,
        eps: float,
        weight_decay: float,
        bias_correction: bool,
        param: Tensor,
        grad: Tensor,
        exp_avg: Tensor,
        exp_avg_sq: Tensor,
    ) -> int:
        """Take step number step, from 1, in place."""
        if id not in self._is_decoupled:
            raise ValueError(f"there is no optimizer {id}; call create_adam first")
        if not step >= 1:
            raise ValueError(f"step is {step}; it must be at least 1")
        group: Group = dict(lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay, amsgrad=False, maximize=False)
        group["decoupled_weight_decay"] = self._is_decoupled[id]
        group["NoBiasCorrection"] = not bias_correction
        _check_types(param, grad, exp_avg, exp_avg_sq)
        grad = _shaped_like(grad, param, "grad")
        exp_avg = _shaped_like(exp_avg, param, "exp_avg")
        exp_avg_sq = _shaped_like(exp_avg_sq, param, "exp_avg_sq")
        update = _update_float16 if param.dtype == torch.float16 else _update
        update(group, int(step), param, grad, exp_avg, exp_avg_sq)
        return 0

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(_refuse, name)


op = Op()


def _refuse(name: str, *args: object, **kwargs: object) -> NoReturn:
    raise NotImplementedError(
        f"simdop's CPU Adam op has no {name}, so it does not serve ZenFlow or SuperOffload; "
        "for those, leave out simdop.deepspeed.install()"
    )


def _check_types(param: Tensor, grad: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor) -> None:
    if param.dtype not in (torch.float32, torch.bfloat16, torch.float16):
        raise TypeError(f"param is {param.dtype}; it must be float32, bfloat16 or float16")
    if grad.dtype != param.dtype:
        raise TypeError(f"grad is {grad.dtype}, and must be {param.dtype} as param is")
    if exp_avg.dtype not in (torch.float32, param.dtype) or exp_avg_sq.dtype != exp_avg.dtype:
        found = f"exp_avg is {exp_avg.dtype} and exp_avg_sq is {exp_avg_sq.dtype}"
        raise TypeError(f"{found}; both must be float32, or {param.dtype} as param is")


def _shaped_like(tensor: Tensor, param: Tensor, what: str) -> Tensor:
    """DeepSpeed's op counts only elements."""
    if tensor.shape == param.shape:
        return tensor
    if tensor.numel() != param.numel():
        raise ValueError(f"{what} has {tensor.numel()} elements, and param has {param.numel()}")
    return _tensors.check_dense(tensor, what).detach().view(param.shape)


@functools.cache
def _session(moments: torch.dtype) -> Session:
    """Return the one session for a type of moments. It has the same seed in every process, and keeps no numbers."""
    adam = _rules.RULES["adam"]
    all_keyed = tuple(declared._replace(key=declared.key or declared.name) for declared in adam.hyperparameters)
    precision = "bfloat16" if moments == torch.bfloat16 else "full"
    storage = Storage(adam._replace(hyperparameters=all_keyed), precision, master=False)
    return Session(storage, seed=0, sparsity=Sparsity(takes_dense=True, takes_sparse=False))


def _update(group: Group, step: int, param: Tensor, grad: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor) -> None:
    alias = param.detach()  # so that the caller's own .grad stays as it is
    alias.grad = grad
    count = torch.scalar_tensor(step - 1, dtype=torch.float64, device="cpu")
    state = {alias: dict(step=count, exp_avg=exp_avg, exp_avg_sq=exp_avg_sq)}
    _session(exp_avg.dtype).step([group | dict(params=[alias], param_names=["param"])], state, None, 0, 1)


def _update_float16(group: Group, step: int, param: Tensor, grad: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor) -> None:
    """Step float32 copies a piece at a time, and round them to nearest. Go steps float16 only beside a master."""
    given = dict(param=param, grad=grad, exp_avg=exp_avg, exp_avg_sq=exp_avg_sq)
    tensors = {name: _tensors.check_dense(tensor, name).detach() for name, tensor in given.items()}
    claims = [_overlap.claim(tensor, (0, name)) for name, tensor in tensors.items() if tensor.numel() > 0]
    owners = _overlap.find(claims, torch.empty(0, 0, 2, dtype=torch.int64, device="cpu"))
    if owners:
        raise ValueError(f"{owners[0][1]} overlaps {owners[1][1]}; give each its own memory")

    flat = {name: tensor.contiguous().view(-1) for name, tensor in tensors.items()}
    written = ("param", "exp_avg", "exp_avg_sq")
    for first in range(0, param.numel(), _PIECE):
        pieces = {name: tensor[first : first + _PIECE] for name, tensor in flat.items()}
        wide = {name: piece.float() for name, piece in pieces.items()}  # which does not copy float32
        _update(group, step, **wide)
        for name in written:
            pieces[name].copy_(wide[name])
    for name in written:
        tensors[name].copy_(flat[name].view(param.shape))  # which does nothing if it was contiguous
