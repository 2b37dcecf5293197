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
from ._state import State

Params = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]

# The arguments that hold for the whole optimizer. A wrapper may have copied them into the groups that it saved.
_WHOLE_OPTIMIZER = ("moments", "master", "max_norm", "seed")


class Optimizer(torch.optim.Optimizer):
    """A subclass names its rule, and calls _start and then the constructor of its namesake."""

    _rule: ClassVar[str]  # as Go names it

    def _start(
        self, defaults: Group, moments: str, master: bool, max_norm: float | None, seed: int, initial: float = 0
    ) -> None:
        """Take the arguments that the namesake must not see, or lacks in some versions."""
        if moments not in _rules.PRECISIONS:
            raise ValueError(f"moments is {moments!r}; it must be one of {', '.join(map(repr, _rules.PRECISIONS))}")
        if not 0 <= seed < 2**64:
            raise ValueError(f"seed is {seed}; it must be from 0 to below 2**64")
        self._storage = _state.Storage(_rules.RULES[self._rule], moments, bool(master), initial)
        self._seed = int(seed)
        self._session = Session(self._storage, self._seed)
        self._given_defaults = defaults
        self.max_norm = max_norm
        self.grad_norm = 0.0  # of the last step, before clipping; only taken with max_norm
        self.skipped = False  # the last step found a gradient that is not finite, and changed nothing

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

    @property
    def _step_supports_amp_scaling(self) -> bool:
        """Ask GradScaler to leave unscaling to the step, but only for float16 gradients, which it would refuse."""
        return any(p.grad is not None and p.grad.dtype == torch.float16 for p in self._parameters())

    def __getstate__(self) -> dict[str, Any]:
        ours = ("_storage", "_seed", "_max_norm", "grad_norm", "skipped")
        return super().__getstate__() | {name: getattr(self, name) for name in ours}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._session = Session(self._storage, self._seed)

    def add_param_group(self, param_group: Group) -> None:
        self.defaults |= vars(self).pop("_given_defaults", {})  # the constructor is adding its first group
        super().add_param_group(param_group)
        try:
            self._session.validate([param_group])
            for p in param_group["params"] if self.max_norm is not None else ():
                _state.check_clippable(p)
        except Exception:
            self.param_groups.pop()
            raise

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. Return the closure's loss, if there is one."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        self._native_step()
        return loss

    @torch.compiler.disable
    def _native_step(self) -> None:
        if getattr(self, "found_inf", False):  # set by GradScaler, as is grad_scale
            self.grad_norm, self.skipped = math.inf, True
            return
        scale = getattr(self, "grad_scale", None)
        self._session.step(self.param_groups, self.state, self, self._max_norm or 0, 1 if scale is None else scale)

    def state_dict(self) -> dict[str, Any]:
        saved = super().state_dict()
        if self._storage.moments == "packed" and any(map(_tensors.is_shard, self._parameters())):
            # Neither gloo nor NCCL can gather int16.
            for key, state in saved["state"].items():
                if _state.PACKED in state:
                    saved["state"][key] = state | {_state.PACKED: state[_state.PACKED].int()}
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load the state of one of these optimizers or of PyTorch's, and convert its moments to our precision."""
        # The base class would round every tensor to its parameter's type, so it gets none. These
        # hooks run after the user's first hooks, and before the user's last ones.
        states: dict[Tensor, State] = {}

        def take_state(_: object, saved: dict[str, Any]) -> dict[str, Any]:
            groups = [self._loaded_group(group) for group in saved["param_groups"]]
            self._session.validate(groups)
            if [len(group["params"]) for group in groups] != [len(group["params"]) for group in self.param_groups]:
                return saved  # which the base class refuses
            keys = [key for group in groups for key in group["params"]]
            for index, (p, key) in enumerate(zip(self._parameters(), keys, strict=True)):
                try:
                    states[p] = self._adopted(saved["state"].get(key, {}), p)
                except (TypeError, ValueError, RuntimeError) as error:
                    raise _errors.about(self.param_groups, index, error) from None
            others = {key: saved["state"][key] for key in saved["state"].keys() - set(keys)}
            return saved | {"state": others, "param_groups": groups}

        def put_state(_: object) -> None:
            self.state.update((p, state) for p, state in states.items() if state)

        with (
            self.register_load_state_dict_pre_hook(take_state),
            self.register_load_state_dict_post_hook(put_state, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _loaded_group(self, saved: Group) -> Group:
        group = self.defaults | {key: value for key, value in saved.items() if key not in _WHOLE_OPTIMIZER}
        if group.get("capturable"):  # it was saved on a GPU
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
