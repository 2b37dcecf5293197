"""What all the optimizers share: a step checks tensors, and hands their addresses to Go in one call."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from torch import Tensor

from . import _library, _state, _tensors
from ._state import State
from ._step import Batch, Group, Step, batches_of

Params = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]

# PyTorch's options that simdop lacks, each with the one value that it takes.
UNSUPPORTED = {"capturable": False, "differentiable": False, "dampening": 0, "lr_decay": 0}

# What Python calls the things that Go's errors name.
WORDS = {
    "LR": "lr",
    "Beta1": "betas[0]",
    "Beta2": "betas[1]",
    "Eps": "eps",
    "WeightDecay": "weight_decay",
    "Momentum": "momentum",
    "Nesterov": "nesterov",
    "AMSGrad": "amsgrad",
    "Full": '"full"',
    "BFloat16": '"bfloat16"',
    "Packed": '"packed"',
    "turn NoMaster off": "set master=True",
}


class Optimizer(torch.optim.Optimizer):
    """The base of simdop's optimizers. A subclass names its rule, its hyperparameters and its moments."""

    _rule: ClassVar[bytes]  # as Go names it

    # With this, GradScaler hands its scale to step, which saves a pass and allows float16 gradients.
    _step_supports_amp_scaling = True

    def __init__(
        self, params: Params, defaults: Group, moments: str, master: bool, max_norm: float | None, seed: int
    ) -> None:
        if moments not in _state.PRECISIONS:
            raise ValueError(f'moments is {moments!r}; it must be "full", "bfloat16" or "packed"')
        if not 0 <= seed < 2**64:
            raise ValueError(f"seed is {seed}; it must be from 0 to below 2**64")
        self._storage = _state.Storage(moments, bool(master))
        self._seed = seed
        self.max_norm = max_norm
        self.grad_norm = 0.0  # of the last step, before clipping; only taken with max_norm
        self.skipped = False  # the last step found a gradient that is not finite, and changed nothing
        self._start_session()
        super().__init__(params, defaults)

    def _start_session(self) -> None:
        self._session = _library.Session()
        self._known_addresses: dict[tuple[int, str], list[int]] = {}  # by a batch's first index and a key

    def _hyperparameters(self, group: Group) -> tuple[Any, ...]:
        """Return a group's numbers and flags, in the order in which Go's rule declares them."""
        raise NotImplementedError

    def _moments(self, group: Group) -> tuple[str, ...]:
        """Return the keys of the moments that a step of a group needs."""
        raise NotImplementedError

    def _initial_moment(self, group: Group) -> float:
        return 0.0

    def __getstate__(self) -> dict[str, Any]:
        ours = ("_storage", "_seed", "max_norm", "grad_norm", "skipped")
        return super().__getstate__() | {name: getattr(self, name) for name in ours}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._start_session()

    def add_param_group(self, param_group: Group) -> None:
        if isinstance(param_group, dict):
            self._validate([self.defaults | param_group])
        super().add_param_group(param_group)

    def _validate(self, groups: list[Group]) -> None:
        """Have Go check the options and hyperparameters, by a step of no parameters."""
        self._call(_library.Session(), [self._describe_group(group) for group in groups], 1.0)

    def _describe_group(self, group: Group) -> _library.Batch:
        for name, only in UNSUPPORTED.items():
            if group.get(name, only) != only:
                raise ValueError(f"{name} is {group[name]!r}, and simdop supports only {only!r}")
        return _library.Batch(hyper=tuple(map(float, self._hyperparameters(group))))

    def _call(self, session: _library.Session, batches: list[_library.Batch], scale: float) -> _library.StepRequest:
        if self.max_norm is not None and not self.max_norm > 0:
            raise ValueError(f"max_norm is {self.max_norm}; it must be positive, or None for no clipping")
        request = _library.StepRequest(
            rule=self._rule,
            max_norm=min(float(self.max_norm or 0), sys.float_info.max),
            moments=_state.PRECISIONS.index(self._storage.moments),
            no_master=not self._storage.master,
            seed=self._seed,
            scale=scale,
            count=len(batches),
            batches=(_library.Batch * len(batches))(*batches),
        )
        try:
            session.step(request)
        except ValueError as error:
            message = re.sub(rf"\b({'|'.join(WORDS)})\b", lambda match: WORDS[match[1]], str(error))
            raise ValueError(re.sub(r'"(\d+)"', lambda match: self._name(int(match[1])), message)) from None
        return request

    def _name(self, index: int) -> str:
        """Name the parameter that has an index among all."""
        for number, group in enumerate(self.param_groups):
            if index < len(group["params"]):
                names = group.get("param_names", ())
                return repr(names[index]) if index < len(names) else f"parameter {index} of group {number}"
            index -= len(group["params"])
        return "a parameter"

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError, RuntimeError) as error:
            raise type(error)(f"{self._name(index)}: {error}") from None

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
        with torch.no_grad():
            self._step(1.0 if scale is None else float(scale))
        return loss

    def _step(self, scale: float) -> None:
        batches = self._gather()
        step = Step(self)
        try:
            request = self._call(self._session, [step.describe(batch) for batch in batches], scale)
        except BaseException:
            step.take_back_new_state()
            raise
        self.grad_norm, self.skipped = request.grad_norm, bool(request.skipped)
        self._known_addresses = step.addresses
        if self.skipped:
            step.take_back_new_state()
            return
        step.finish()

    def _gather(self) -> list[Batch]:
        batches: list[Batch] = []
        first = 0
        for group in self.param_groups:
            batches += batches_of(group, first)
            first += len(group["params"])
        return batches

    def _state_types(self, group: Group, p: Tensor) -> dict[str, torch.dtype]:
        return self._storage.types(self._moments(group), p.dtype)

    def _new_state(self, key: str, dtype: torch.dtype, group: Group, p: Tensor) -> Tensor:
        if key == "step":
            return _state.new_count()
        if key == "master":
            return _state.converted(p, p, dtype, key)
        moment = _tensors.new_state(p, dtype)
        if self._initial_moment(group):
            _tensors.as_real(moment).fill_(self._initial_moment(group))
        return moment

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load the state of one of these optimizers or of PyTorch's, and convert its moments to our precision."""
        # The base class would round every tensor to its parameter's type, so it gets none. These
        # hooks run after the user's first hooks, and before the user's last ones.
        states: dict[Tensor, State] = {}

        def take_state(_: object, saved: dict[str, Any]) -> dict[str, Any]:
            groups = [self.defaults | group | {"capturable": False} for group in saved["param_groups"]]
            self._validate(groups)
            if [len(group["params"]) for group in groups] != [len(group["params"]) for group in self.param_groups]:
                return saved  # which the base class refuses
            others = dict(saved["state"])
            params = (p for group in self.param_groups for p in group["params"])
            keys = ((group, key) for group in groups for key in group["params"])
            for index, (p, (group, key)) in enumerate(zip(params, keys, strict=True)):
                with self._naming(index):
                    states[p] = self._adopted(others.pop(key, {}), group, p)
            return saved | {"state": others, "param_groups": groups}

        def put_state(_: object) -> None:
            self.state.update((p, state) for p, state in states.items() if state)

        with (
            self.register_load_state_dict_pre_hook(take_state),
            self.register_load_state_dict_post_hook(put_state, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _adopted(self, state: State, group: Group, p: Tensor) -> State:
        """Return a copy of any optimizer's state for p, as this one stores it. checkpoint.py calls this too."""
        # A moment whose option is off is kept, though a step has no use for it.
        types = self._storage.types(_state.OPTIONAL_MOMENTS, p.dtype) | self._state_types(group, p)
        with torch.no_grad():
            return _state.adopted(state, p, types)

    def _unpacked(self, state: State, p: Tensor) -> State:
        """Return a state of p with no packed moments, for checkpoint.py."""
        with torch.no_grad():
            return _state.unpacked(state, p)
