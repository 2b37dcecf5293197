"""Putting errors into words, with the names that PyTorch's users know."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ._rules import Rule

Group = dict[str, Any]


def split_key(key: str) -> tuple[str, int]:
    """Return a hyperparameter's key in a group, and its place in the sequence there, or else -1."""
    name, _, item = key.partition("[")
    return name, int(item[:-1]) if item else -1


def _given(group: Group, key: str) -> Any:
    name, item = split_key(key)
    return group[name] if item < 0 else group[name][item]


def _locate(groups: list[Group], index: int) -> tuple[Tensor, str]:
    """Return the parameter that has an index among all, and its name."""
    for number, group in enumerate(groups):
        if index < len(group["params"]):
            names = group.get("param_names", ())
            name = repr(names[index]) if index < len(names) else f"parameter {index} of group {number}"
            return group["params"][index], name
        index -= len(group["params"])
    raise RuntimeError("param_groups has changed during the step")


def name_of(groups: list[Group], index: int) -> str:
    return _locate(groups, index)[1]


def about(groups: list[Group], index: int, error: Exception) -> Exception:
    """Return an error that names the parameter that it concerns."""
    kind = next(kind for kind in (TypeError, ValueError, Exception) if isinstance(error, kind))
    return (RuntimeError if kind is Exception else kind)(f"{name_of(groups, index)}: {error}")


def of_group(group: Group, rule: Rule, fixed: Group) -> Exception:
    """Return the error of a group that the walk could not read."""
    for key, only in fixed.items():
        if key not in group or group[key] == only:
            continue
        if key == "max_norm":
            return ValueError(
                "max_norm is in a parameter group, and holds only for a whole optimizer; under a wrapper that "
                "shards the optimizer, such as ZeroRedundancyOptimizer, call clip_grad_norm_ instead"
            )
        if key == "differentiable":
            return ValueError(f"{key} is {group[key]!r}, and simdop supports only {only!r}")
        return ValueError(f"a group's {key} is {group[key]!r}; it holds for the whole optimizer, which has {only!r}")
    for declared in rule.hyperparameters:
        try:
            if declared.key:
                (bool if declared.is_flag else _number)(_given(group, declared.key))
        except (LookupError, TypeError, ValueError, RuntimeError, OverflowError):
            name, _ = split_key(declared.key)
            return ValueError(f"{name} is {group.get(name)!r}; {declared.key} must be one number")
    return TypeError(f"a parameter group is a {type(group).__name__}, and must be a dict")


def _number(value: Any) -> float:
    if isinstance(value, (str, bytes)):  # which float would parse
        raise TypeError
    return float(value)


def of_fault(
    fault: tuple[str, int, bytes, int, bytes],
    rule: Rule,
    groups: list[Group],
    state: Mapping[Tensor, Any],
    scale: float,
) -> Exception:
    """Return the error for a fault of Go's, as entry.h lists them."""
    kind, index, other_index = fault[0], fault[1], fault[3]
    field, other_field = fault[2].decode(errors="replace"), fault[4].decode()
    if kind in ("range", "conflict", "packed"):
        return ValueError(_of_hyperparameter(kind, rule, groups[index], field, other_field))
    if kind == "count":
        p, name = _locate(groups, index)
        return ValueError(f"{name}: step is {float(state[p]['step']):g}; it must be a whole number from 0 to below 2^53")
    if kind == "overlap":
        return overlap(groups, (index, field), (other_index, other_field))
    if kind == "scale":
        return ValueError(f"grad_scale is {scale}; it must be positive and within float32's normal range")
    if kind == "panic":
        return RuntimeError(f"the step failed part of the way through: {field}")
    return RuntimeError(field)


def _of_hyperparameter(kind: str, rule: Rule, group: Group, key: str, other_key: str) -> str:
    said = f"{key} is {_given(group, key)!r}"
    if other_key:
        said += f" and {other_key} is {_given(group, other_key)!r}"
    if kind == "conflict":
        return f"{said}, which do not go together"
    if kind == "packed":
        return f'{said}, which moments="packed" cannot serve; use "bfloat16" or "full"'
    declared = next(h for h in rule.hyperparameters if h.key == key)
    return f"{said}; it must be {declared.range}"


def overlap(groups: list[Group], one: tuple[int, str], other: tuple[int, str]) -> ValueError:
    """Return the error for two tensors, each given by its parameter's index and its key."""
    first, second = name_of(groups, one[0]), name_of(groups, other[0])
    return ValueError(f"{first}: {one[1]} overlaps the {other[1]} of {second}; give each its own memory")
