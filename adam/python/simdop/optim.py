"""Optimizers that take the place of torch.optim's on the CPU.

Each has the arguments of its namesake; foreach and fused are ignored. Four more hold for the whole optimizer:

    moments    "full", "bfloat16" or "packed": how they are stored
    master     False keeps no float32 copy of bfloat16 parameters, and rounds them stochastically
    max_norm   clips the gradients' norm as clip_grad_norm_ does, and skips a step in which it is not finite
    seed       of stochastic rounding

After a step, grad_norm is the norm before clipping, if max_norm is set, and skipped says whether it was skipped.
"""

from typing import Any

from torch import Tensor

from ._optimizer import Optimizer, Params
from ._step import Group

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Lion"]


class Adam(Optimizer):
    """torch.optim.Adam."""

    _rule = b"adam"

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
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
        defaults = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, amsgrad=amsgrad, maximize=maximize)
        defaults |= dict(foreach=foreach, capturable=capturable, differentiable=differentiable, fused=fused)
        defaults["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, defaults, moments, master, max_norm, seed)

    def _hyperparameters(self, group: Group) -> tuple[Any, ...]:
        beta1, beta2 = group["betas"]
        flags = self._is_decoupled(group), group["amsgrad"], group["maximize"]
        return group["lr"], beta1, beta2, group["eps"], group["weight_decay"], *flags

    def _is_decoupled(self, group: Group) -> bool:
        return group["decoupled_weight_decay"]

    def _moments(self, group: Group) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq") if group["amsgrad"] else ("exp_avg", "exp_avg_sq")


class AdamW(Adam):
    """torch.optim.AdamW, and DeepSpeedCPUAdam's formula."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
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
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
            moments=moments,
            master=master,
            max_norm=max_norm,
            seed=seed,
        )

    def _is_decoupled(self, group: Group) -> bool:
        return True  # as in PyTorch, also after loading the state of an Adam


class SGD(Optimizer):
    """torch.optim.SGD, with no dampening."""

    _rule = b"sgd"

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
        defaults = dict(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay, nesterov=nesterov)
        ignored = dict(foreach=foreach, fused=fused)
        defaults |= dict(maximize=maximize, differentiable=differentiable)
        super().__init__(params, defaults | ignored, moments, master, max_norm, seed)

    def _hyperparameters(self, group: Group) -> tuple[Any, ...]:
        return group["lr"], group["momentum"], group["weight_decay"], group["nesterov"], group["maximize"]

    def _moments(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()


class Adagrad(Optimizer):
    """torch.optim.Adagrad, with no lr_decay."""

    _rule = b"adagrad"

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
        if not initial_accumulator_value >= 0:
            raise ValueError(f"initial_accumulator_value is {initial_accumulator_value}; it must be at least 0")
        defaults: Group = dict(lr=lr, lr_decay=lr_decay, eps=eps, weight_decay=weight_decay, maximize=maximize)
        defaults |= dict(foreach=foreach, differentiable=differentiable, fused=fused)
        defaults["initial_accumulator_value"] = initial_accumulator_value
        super().__init__(params, defaults, moments, master, max_norm, seed)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        # PyTorch's Adagrad has state from the start, and needs it in a state_dict.
        for p in param_group["params"]:
            for key in ("step", "sum"):
                dtype = self._state_types(param_group, p)["sum"]
                self.state[p][key] = self._new_state(key, dtype, param_group, p)

    def _hyperparameters(self, group: Group) -> tuple[Any, ...]:
        return group["lr"], group["eps"], group["weight_decay"], group["maximize"]

    def _moments(self, group: Group) -> tuple[str, ...]:
        return ("sum",)

    def _initial_moment(self, group: Group) -> float:
        return group["initial_accumulator_value"]


class Lion(Optimizer):
    """Lion, of "Symbolic Discovery of Optimization Algorithms" (Chen and others, 2023)."""

    _rule = b"lion"

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-4,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.99),
        weight_decay: float = 0,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
        moments: str = "full",
        master: bool = True,
        max_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(params, dict(lr=lr, betas=betas, weight_decay=weight_decay), moments, master, max_norm, seed)

    def _hyperparameters(self, group: Group) -> tuple[Any, ...]:
        beta1, beta2 = group["betas"]
        return group["lr"], beta1, beta2, group["weight_decay"]

    def _moments(self, group: Group) -> tuple[str, ...]:
        return ("exp_avg",)
