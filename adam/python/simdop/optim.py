"""Optimizers that take the place of torch.optim's on the CPU.

Each is a subclass of its namesake, and has its arguments; foreach and fused are ignored.
Four more hold for the whole optimizer:

    moments    "full", "bfloat16" or "packed": how they are stored
    master     False keeps no float32 copy of bfloat16 parameters, and rounds them stochastically
    max_norm   clips the gradients' norm as clip_grad_norm_ does, and skips a step in which it is not finite
    seed       of stochastic rounding

After a step, grad_norm is the norm before clipping, if max_norm is set, and skipped says whether it was skipped.
"""

from typing import Any

import torch
from torch import Tensor

from ._errors import Group
from ._optimizer import Optimizer, Params
from ._sparse import Sparsity

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Lion", "SparseAdam"]

Betas = tuple[float | Tensor, float | Tensor]


class Adam(Optimizer, torch.optim.Adam):
    """torch.optim.Adam."""

    _rule = "adam"

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
        moments: str = "full",
        master: bool = True,
        max_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        defaults: Group = dict(lr=lr, betas=_pair(betas), eps=eps, weight_decay=weight_decay, amsgrad=amsgrad)
        defaults |= dict(maximize=maximize, foreach=foreach, capturable=capturable, differentiable=differentiable)
        defaults |= dict(fused=fused, decoupled_weight_decay=decoupled_weight_decay)
        self._start(defaults, moments, master, max_norm, seed)
        torch.optim.Adam.__init__(self, params, lr, _floats(betas), eps, weight_decay)


class AdamW(Adam, torch.optim.AdamW):
    """torch.optim.AdamW, and DeepSpeedCPUAdam's formula."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        moments: str = "full",
        master: bool = True,
        max_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        defaults: Group = dict(lr=lr, betas=_pair(betas), eps=eps, weight_decay=weight_decay, amsgrad=amsgrad)
        defaults |= dict(maximize=maximize, foreach=foreach, capturable=capturable, differentiable=differentiable)
        defaults |= dict(fused=fused, decoupled_weight_decay=True)
        self._start(defaults, moments, master, max_norm, seed)
        torch.optim.AdamW.__init__(self, params, lr, _floats(betas), eps, weight_decay)

    def _loaded_group(self, saved: Group) -> Group:
        return super()._loaded_group(saved) | {"decoupled_weight_decay": True}  # also from an Adam, as in PyTorch


class SparseAdam(Optimizer, torch.optim.SparseAdam):
    """torch.optim.SparseAdam."""

    _rule = "sparse_adam"
    _sparsity = Sparsity(takes_dense=False, takes_sparse=True)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
        *,
        moments: str = "full",
        master: bool = True,
        max_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        self._start(dict(betas=_pair(betas)), moments, master, max_norm, seed)
        torch.optim.SparseAdam.__init__(self, params, lr, _floats(betas), eps, maximize)

    def state_dict(self) -> dict[str, Any]:
        """Return the state with each count as an int. From a tensor, the namesake would work in float32."""
        saved = super().state_dict()
        for key, state in saved["state"].items():
            if "step" in state:
                saved["state"][key] = state | {"step": int(state["step"])}
        return saved


class SGD(Optimizer, torch.optim.SGD):
    """torch.optim.SGD."""

    _rule = "sgd"
    _sparsity = Sparsity(takes_dense=True, takes_sparse=True)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
        moments: str = "full",
        master: bool = True,
        max_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        defaults = dict(maximize=maximize, foreach=foreach, differentiable=differentiable, fused=fused)
        self._start(defaults, moments, master, max_norm, seed)
        torch.optim.SGD.__init__(self, params, lr, momentum, dampening, weight_decay, nesterov)


class Adagrad(Optimizer, torch.optim.Adagrad):
    """torch.optim.Adagrad."""

    _rule = "adagrad"
    _sparsity = Sparsity(takes_dense=True, takes_sparse=True)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        moments: str = "full",
        master: bool = True,
        max_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        defaults = dict(foreach=foreach, maximize=maximize, differentiable=differentiable, fused=fused)
        self._start(defaults, moments, master, max_norm, seed, initial_accumulator_value)
        torch.optim.Adagrad.__init__(self, params, lr, lr_decay, weight_decay, initial_accumulator_value, eps)
        for p in self._parameters():
            self._make_state(p)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        for p in param_group["params"] if self.state else ():  # else the constructor is about to make it
            self._make_state(p)

    def share_memory(self) -> None:
        """Move each sum to shared memory, and each master with it."""
        for p in self._parameters():
            state = self.state.get(p, {})
            for key in state.keys() & {"sum", "master"}:
                state[key].share_memory_()

    def _make_state(self, p: Tensor) -> None:
        """Give p all its state from the start, as the namesake does. Distributed checkpoints load only what exists."""
        if self._storage.serves(p.dtype):
            self.state[p] = self._storage.lacking({}, p, self._storage.types(p.dtype))


class Lion(Optimizer):
    """Lion, of "Symbolic Discovery of Optimization Algorithms" (Chen and others, 2023)."""

    _rule = "lion"

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-4,
        betas: Betas = (0.9, 0.99),
        weight_decay: float = 0,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
        moments: str = "full",
        master: bool = True,
        max_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        if isinstance(lr, Tensor) and lr.numel() != 1:
            raise ValueError("Tensor lr must be 1-element")
        if not lr >= 0:
            raise ValueError(f"lr is {lr}; it must be at least 0")
        defaults = dict(lr=lr, betas=_pair(betas), weight_decay=weight_decay, foreach=foreach, fused=fused)
        self._start({}, moments, master, max_norm, seed)
        super().__init__(params, defaults)


def _pair(betas: Betas) -> Betas:
    """Return betas as a group holds them. A configuration file gives a list, or a sequence of its own."""
    if len(betas) < 2:
        raise ValueError(f"betas is {betas!r}; it must be two numbers")
    for i, beta in enumerate(betas):
        if isinstance(beta, Tensor) and beta.numel() != 1:
            raise ValueError(f"Tensor betas[{i}] must be 1-element")
    return betas[0], betas[1]


def _floats(betas: Betas) -> tuple[float, float]:
    """Return betas for the namesake to check. Some of its versions refuse integers, or tensors."""
    return float(betas[0]), float(betas[1])
