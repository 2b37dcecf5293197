"""The native side of one optimizer: a plan for the walk, and a session in Go. Both are only caches."""

import sys
import threading
from collections.abc import MutableMapping

import torch
from torch import Tensor

from . import _errors, _library, _rules, _walk
from ._errors import Group
from ._sparse import Sparsity
from ._staging import Staging
from ._state import DTYPES, State, Storage, check_clippable

_GRAD, _VALUE = 0, 1  # the roles that every parameter has
_DLPACK_CODES = {torch.int16: 0, torch.bfloat16: 4}  # any other type of ours is a float, 2


class Session:
    def __init__(self, storage: Storage, seed: int, sparsity: Sparsity) -> None:
        self._library = _library.library()
        self._handle = self._library.simdop_open()
        self._storage = storage
        self._sparsity = sparsity
        self._lock = threading.RLock()
        self._has_clipped = False
        # What a group may not change, with the value that it must have if it has the key.
        self._fixed: Group = dict(differentiable=False, max_norm=None)
        self._fixed |= dict(moments=storage.moments, master=storage.master, seed=seed)
        self._plan = _walk.plan(
            storage.rule.number,
            _rules.PRECISIONS.index(storage.moments),
            storage.master,
            seed,
            sparsity.takes_dense,
            tuple(map(_hyperparameter, storage.rule.hyperparameters)),
            tuple(self._fixed.items()),
            tuple(_layout(storage, value) for value in _rules.GRADIENTS if storage.serves(DTYPES[value])),
        )

    def __del__(self) -> None:
        if hasattr(self, "_handle") and not sys.is_finalizing() and not _library.is_forked():
            self._library.simdop_close(self._handle)

    def step(
        self, groups: list[Group], state: MutableMapping[Tensor, State], optimizer: object, max_norm: float, scale: float
    ) -> None:
        _library.library()  # which refuses a forked process
        if max_norm and not self._has_clipped:  # FSDP may have wrapped the model since the optimizer was made
            for p in (p for group in groups for p in group["params"]):
                check_clippable(p)
            self._has_clipped = True
        staging = Staging(self._storage, self._sparsity, self._fixed, groups, state, max_norm > 0)
        threads, parallel = torch.get_num_threads(), _library.openmp()
        # Threads take turns. No __torch_function__, of a subclass or a mode, may run bytecode in the walk.
        with self._lock, torch._C.DisableTorchFunction():
            try:
                fault = _walk.step(
                    self._plan, self._handle, groups, state, staging, optimizer, max_norm, scale, threads, parallel
                )
            finally:
                if staging.newcomers:
                    staging.forget_unstepped()
        if fault:
            raise _errors.of_fault(fault, self._storage.rule, groups, state, scale)

    def validate(self, groups: list[Group]) -> None:
        """Have Go check hyperparameters, by a step of no parameters."""
        self.step([group | {"params": []} for group in groups], {}, None, 0, 1)


def _hyperparameter(declared: _rules.Hyperparameter) -> tuple[str | None, int, bool]:
    key, item = _errors.split_key(declared.key)
    return sys.intern(key) or None, item, declared.is_flag


def _array(key: str, role: int, format_name: str, option: int = -1) -> "_walk.Array":
    dtype = DTYPES[format_name]
    dlpack_type = _DLPACK_CODES.get(dtype, 2) * 256 + 8 * dtype.itemsize
    return key, role, dlpack_type, _rules.FORMATS[format_name], option


def _layout(storage: Storage, value: str) -> "tuple[_walk.Array, tuple[_walk.Array, ...], tuple[_walk.Array, ...]]":
    keys = [declared.key for declared in storage.rule.hyperparameters]
    gradients = (_array("grad", _GRAD, grad) for grad in _rules.GRADIENTS[value])
    state = (
        _array(moment.key, moment.role, format_name, keys.index(moment.option) if moment.option else -1)
        for moment, format_name in storage.arrays(DTYPES[value])
    )
    return _array("value", _VALUE, value), tuple(gradients), tuple(state)
