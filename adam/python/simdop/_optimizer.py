"""What all the optimizers share. It stands before a class of PyTorch's among the bases, and takes over its step."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import torch
from torch import Tensor

from . import _errors, _rules, _state, _tensors
from ._errors import Group
from ._session import Session
from ._sparse import Sparsity
from ._state import State

Params = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]

# The arguments that hold for the whole optimizer. A wrapper may have copied them into the groups that it saved.
_WHOLE_OPTIMIZER = ("moments", "master", "max_norm", "seed")


class _UnscalesInStep:
    """Asks GradScaler to leave unscaling to the step, but only for float16 gradients, which it would refuse.

    The scaler then sets its scale on the object that it was given. If that is a wrapper which forwards only reads,
    the step would never see the scale. So a wrapper gets no for an answer, and the scaler refuses the gradients.
    """

    def __get__(self, optimizer: "Optimizer | None", _: type | None = None) -> bool:
        is_forwarded = sys._getframe(1).f_code.co_name in ("__getattr__", "__getattribute__")
        if optimizer is None or is_forwarded or "_session" not in vars(optimizer):  # Lightning's wrapper is a subclass
            return False
        return any(p.grad is not None and p.grad.dtype == torch.float16 for p in optimizer._parameters())


class Optimizer(torch.optim.Optimizer):
    """A subclass names its rule, and calls _start and then the constructor of its namesake."""

    _rule: ClassVar[str]  # as Go names it
    _sparsity: ClassVar[Sparsity] = Sparsity(takes_dense=True, takes_sparse=False)
    _step_supports_amp_scaling = _UnscalesInStep()

    def _start(
        self, defaults: Group, moments: str, master: bool, max_norm: float | None, seed: int, initial: float = 0
    ) -> None:
        """Take the arguments that the namesake must not see, or lacks in some versions."""
        if moments not in _rules.PRECISIONS:
            raise ValueError(f"moments is {moments!r}; it must be one of {', '.join(map(repr, _rules.PRECISIONS))}")
        if not 0 <= seed < 2**64:
            raise ValueError(f"seed is {seed}; it must be from 0 to below 2**64")
        self._arguments: Group = dict(moments=moments, master=bool(master), seed=int(seed), initial=initial)
        self._open(**self._arguments)
        self._given_defaults = defaults
        self.max_norm = max_norm
        self.grad_norm = 0.0  # of the last step, before clipping; only taken with max_norm
        self.skipped = False  # the last step found a gradient that is not finite, and changed nothing

    def _open(self, moments: str, master: bool, seed: int, initial: float) -> None:
        """Make what a pickle leaves out, since it holds only for this process and this release."""
        self._storage = _state.Storage(_rules.RULES[self._rule], moments, master, initial)
        self._session = Session(self._storage, seed, self._sparsity)

    @property
    def max_norm(self) -> float | None:
        return self._max_norm

    @max_norm.setter
    def max_norm(self, max_norm: float | None) -> None:
        if max_norm is not None:
            if not max_norm > 0:
                raise ValueError(f"max_norm is {max_norm}; it must be positive, or None for no clipping")
            for p in self._parameters() if hasattr(self, "param_groups") else ():
                _state.check_clippable(p)
            max_norm = min(float(max_norm), sys.float_info.max)
        self._max_norm = max_norm

    def _parameters(self) -> list[Tensor]:
        return [p for group in self.param_groups for p in group["params"]]

    def __getstate__(self) -> dict[str, Any]:
        ours = ("_arguments", "_max_norm", "grad_norm", "skipped")
        return super().__getstate__() | {name: getattr(self, name) for name in ours}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._open(**self._arguments)

    def add_param_group(self, param_group: Group) -> None:
        self.defaults |= self.__dict__.pop("_given_defaults", {})  # the constructor is adding its first group
        super().add_param_group(param_group)
        try:
            if param_group.get("capturable"):  # no step checks it, since torch.compile may turn it on
                raise ValueError("capturable is True, and simdop supports only False")
            self._session.validate([param_group])
            for p in param_group["params"] if self.max_norm is not None else ():
                _state.check_clippable(p)
        except Exception:
            self.param_groups.pop()
            raise

    @staticmethod
    def profile_hook_step(func: Callable[..., Any]) -> Callable[..., Any]:
        """Hide step from torch.compile, with the wrapper that runs its hooks. Each frame it saw would be a break."""
        step = torch.compiler.disable(torch.optim.Optimizer.profile_hook_step(func))
        for mark in ("_torchdynamo_orig_callable", "get_compiler_config"):
            vars(step).pop(mark, None)  # with which torch.compile(optimizer.step) fails in older versions
        return step

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. Return the closure's loss, if there is one."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if getattr(self, "found_inf", False):  # set by GradScaler, as is grad_scale
            self.grad_norm, self.skipped = math.inf, True
            return loss
        scale = getattr(self, "grad_scale", None)
        self._session.step(self.param_groups, self.state, self, self._max_norm or 0, 1 if scale is None else scale)
        return loss

    def state_dict(self) -> dict[str, Any]:
        saved = super().state_dict()
        if self._storage.moments == "packed" and any(map(_tensors.is_shard, self._parameters())):
            # Neither gloo nor NCCL can gather int16, and FSDP 1 takes no integers. A float32 holds each exactly.
            for key, state in saved["state"].items():
                if _state.PACKED in state:
                    saved["state"][key] = state | {_state.PACKED: state[_state.PACKED].float()}
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load the state of one of these optimizers or of PyTorch's, and convert its moments to our precision."""
        with self.register_load_state_dict_pre_hook(Optimizer._convert):  # which runs after the user's hooks
            super().load_state_dict(state_dict)

    def _convert(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Return a state_dict for the base class to load.

        That would round the state under a parameter's number to the parameter's type, and keeps any other as it is.
        So each state goes under the parameter itself.
        """
        groups = [self._loaded_group(group) for group in saved["param_groups"]]
        if [len(group["params"]) for group in groups] != [len(group["params"]) for group in self.param_groups]:
            return saved  # which the base class refuses
        self._session.validate(groups)
        keys = [key for group in groups for key in group["params"]]
        states = {}
        for index, (p, key) in enumerate(zip(self._parameters(), keys, strict=True)):
            try:
                state = self._adopted(saved["state"].get(key, {}), p)
            except (TypeError, ValueError, RuntimeError) as error:
                raise _errors.about(self.param_groups, index, error) from None
            if state:
                states[p] = state
        others = {key: saved["state"][key] for key in saved["state"].keys() - set(keys)}
        return {**saved, "state": states | others, "param_groups": groups}

    def _loaded_group(self, saved: Group) -> Group:
        group = self.defaults | {key: value for key, value in saved.items() if key not in _WHOLE_OPTIMIZER}
        if group.get("capturable"):  # it was saved on a GPU, or under torch.compile
            group["capturable"] = False
        return group

    def _adopted(self, state: State, p: Tensor) -> State:
        """Return a copy of any optimizer's state for p, as this one stores it. checkpoint.py calls this too."""
        with torch.no_grad():
            return self._storage.adopted(state, p)

    def _unpacked(self, state: State, p: Tensor) -> State:
        """Return a state of p with no packed moments, for checkpoint.py."""
        with torch.no_grad():
            return _state.unpacked(state, p)
