"""The native module, whose source is in ../walk."""

from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, NewType, TypeAlias

from torch import Tensor

from ._staging import Staging

Plan = NewType("Plan", object)
Array: TypeAlias = tuple[str, int, int, int, int]  # as struct array in walk.h

def start(torch: ModuleType, step_address: int, /) -> None:
    """Take what the walk needs of PyTorch, and the address of Go's simdop_step."""

def plan(
    rule: int,
    moments: int,
    has_master: bool,
    seed: int,
    takes_dense: bool,
    hyperparameters: tuple[tuple[str | None, int, bool], ...],
    fixed: tuple[tuple[str, object], ...],
    layouts: tuple[tuple[Array, tuple[Array, ...], tuple[Array, ...]], ...],
    /,
) -> Plan:
    """Return what stays the same from step to step; see struct plan in walk.h."""

def step(
    plan: Plan,
    session: int,
    groups: Iterable[dict[str, Any]],
    state: Mapping[Tensor, Any],
    staging: Staging,
    optimizer: object,
    max_norm: float,
    scale: float,
    threads: int,
    parallel: int,
    /,
) -> tuple[str, int, bytes, int, bytes] | None:
    """Take a step, and set grad_norm and skipped of the optimizer, unless that is None. Return Go's fault, if any."""
