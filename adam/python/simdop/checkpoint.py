"""Move a run between PyTorch and simdop. See docs/checkpoints.md.

This file needs nothing else of the package, so a copy of it works alone.

An error changes nothing: not the model, the optimizer or the file. Whatever is left
out or rounded is named in an IncompleteWarning, which comes before any change too.
"""

import contextlib
import itertools
import json
import operator
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file


@dataclass
class Rule:
    """What an optimizer keeps for each parameter, by its keys in PyTorch."""

    moments: list[str]
    # Further moments, each with the option of a parameter group that asks for it. They are kept while it is off.
    optional: dict[str, str]
    counted: bool  # it needs a "step"

    def moments_for(self, group: dict[str, Any]) -> list[str]:
        """Return the moments that a step of a parameter group needs."""
        return [*self.moments, *(key for key, option in self.optional.items() if group.get(option))]


# State that fits several rules is taken for the first one's. go generate writes this table.
RULES = {
    "adam": Rule(["exp_avg", "exp_avg_sq"], {"max_exp_avg_sq": "amsgrad"}, counted=True),
    "lion": Rule(["exp_avg"], {}, counted=False),
    "adagrad": Rule(["sum"], {}, counted=True),
    "sgd": Rule([], {"momentum_buffer": "momentum"}, counted=False),
}
# For a rule whose moments exist before the first step, the option that has their value.
INITIAL = {"adagrad": "initial_accumulator_value"}
STATE = (*dict.fromkeys(key for rule in RULES.values() for key in (*rule.moments, *rule.optional)), "step")

# SGD makes this moment from its first gradient, undampened. Until then a file has zeros, which UNMADE marks as none.
MADE_FROM_GRAD = "momentum_buffer"
UNMADE = "simdop.unmade"  # a key of the metadata

MAX_LINKS = 255
OTHER_CACHES = re.compile(r"/(\.git/annex/objects/|\.dvc/cache/|blobs/sha256[-/])")  # beside Hugging Face's


class IncompleteWarning(UserWarning):
    """Something was not saved or loaded as it was."""


def save(model: torch.nn.Module, optimizer: torch.optim.Optimizer, path: str, *, omit: Collection[str] = ()) -> None:
    """Write the parameters, their state and the buffers, but for the tensors named in omit."""
    groups = {p: group for group in optimizer.param_groups for p in group["params"]}
    rule = _rule(optimizer)
    tensors, left_out, unmade = {}, [], {}
    for tensor, (name, *_) in _contents(model, optimizer, omit).items():
        tensors[name] = tensor
        state = {key: value for key, value in optimizer.state.get(tensor, {}).items() if value is not None}
        state = {key: t.to_dense() if getattr(t, "is_sparse", False) else t for key, t in state.items()}  # SGD's may be
        if _is_ours(optimizer):
            state = optimizer._unpacked(state, tensor)
            if "master" in state:
                tensors[f"{name}.master"] = state.pop("master")
        group = groups.get(tensor, {})
        for key, option in RULES[rule].optional.items() if state else ():
            if group.get(option) and key not in state:  # the option was turned on after the last step
                state[key] = torch.zeros_like(state.get("exp_avg_sq", tensor))
                if key == MADE_FROM_GRAD:
                    unmade[name] = f".{key}"
        unused = _unused(state, rule, group)
        for key, value in state.items():
            if key not in unused:
                tensors[f"{name}.{key}"] = torch.as_tensor(value, dtype=torch.float64 if type(value) is float else None)
            elif not _is_zeros(value):
                left_out.append(f"{name}.{key}")
    _warn(f"{rule} has no use for this state, which is left out", left_out)
    storages = set()
    for name, tensor in tensors.items():
        if tensor.layout != torch.strided or tensor.is_meta:
            raise ValueError(f"{_short(name)!r} has no dense data to save")
        tensor = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        tensors[name] = tensor.clone() if storage in storages else tensor  # safetensors refuses shared memory
        storages.add(storage)

    _check_regular(path)
    target = _follow_links(path)
    with tempfile.TemporaryDirectory(suffix=".partial", dir=os.path.dirname(target)) as folder:
        partial = os.path.join(folder, "checkpoint")
        save_file(tensors, partial, {UNMADE: json.dumps(unmade)} if unmade else None)
        with open(partial, "r+b") as file:
            os.fsync(file)
        if os.path.exists(target):
            _copy_permissions(target, partial)
        os.replace(partial, target)


def load(model: torch.nn.Module, optimizer: torch.optim.Optimizer, path: str, *, omit: Collection[str] = ()) -> None:
    """Restore what save or simdop wrote. The tensors named in omit stay as they are."""
    _check_regular(path)
    try:
        with safe_open(path, "pt") as opened:
            stored = opened.keys()
            file = _File({name: opened.get_tensor(name) for name in stored}, _unmade(opened.metadata() or {}))
    except SafetensorError as error:
        raise SafetensorError(_short(str(error))) from None
    groups = {p: group for group in optimizer.param_groups for p in group["params"]}
    values, states, absent = {}, {}, []
    for tensor, names in _contents(model, optimizer, omit).items():
        present = [name for name in names if name in file.unread]
        if not present:
            if isinstance(tensor, torch.nn.Parameter):
                raise KeyError(f"the file lacks the parameter {_short(names[0])!r}")
            absent.append(names[0])
            continue
        value, *tied = (file.weight(name, tensor) for name in present)
        if not all(_same(value, other).all() for other in tied):
            raise ValueError(f"the model ties {_list(present)}, and they differ in the file")
        if not any(stride == 0 and size > 1 for stride, size in zip(tensor.stride(), tensor.shape, strict=True)):
            values[tensor] = value
        elif not _same(value, tensor.cpu()).all():
            raise ValueError(f"{_short(present[0])!r} differs in the file, and an expanded tensor cannot be written")
        if tensor in groups:
            states[tensor] = file.state(present[0], tensor, groups[tensor], optimizer)
    unused = [name for name in file.unread if name not in omit and name.rpartition(".")[0] not in omit]
    _warn("the file lacks these buffers, which keep their values", absent)
    _warn("the model and optimizer have no place for these tensors of the file", unused)
    _warn("these tensors are rounded to the type that the model or optimizer keeps them in", file.rounded)

    with torch.inference_mode():  # which may write to any tensor
        for tensor, value in values.items():
            tensor.copy_(value)
    for p, state in states.items():
        if state:
            optimizer.state[p] = state
        else:
            optimizer.state.pop(p, None)


def _unmade(metadata: dict[str, str]) -> set[str]:
    """Return the names of the tensors that stand for no moment."""
    try:
        return {name + suffix for name, suffix in json.loads(metadata.get(UNMADE, "{}")).items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise ValueError(f"the file is corrupt: its {UNMADE} is no JSON object of strings") from None


def _is_ours(optimizer: torch.optim.Optimizer) -> bool:
    """Report whether an optimizer is from simdop.optim. Those keep masters, and choose their moments' type."""
    return hasattr(optimizer, "_adopted")


def _rule(optimizer: torch.optim.Optimizer) -> str:
    """Name the optimizer's rule after its class, since PyTorch has no Lion of its own."""
    classes = " ".join(cls.__name__.lower() for cls in type(optimizer).__mro__)
    for name, rule in RULES.items():
        # Any state fits a rule whose moments are all optional, so the options must confirm the name.
        confirmed = rule.moments or all(option in optimizer.defaults for option in rule.optional.values())
        if name in classes and confirmed:
            return name
    return "adam"


def _rule_of_state(keys: set[str]) -> str | None:
    """Name the rule that has these moments, if there is one."""
    for name, rule in RULES.items():
        if keys.issuperset(rule.moments or rule.optional):
            return name
    return None


def _unused(keys: Collection[str], rule: str, group: dict[str, Any]) -> set[str]:
    """Return the keys of a parameter's state that its rule never reads. The state of an unknown rule has none."""
    is_known = set(keys).issuperset(RULES[rule].moments_for(group))
    return set(keys) - {*RULES[rule].moments, *RULES[rule].optional, "step"} if is_known else set()


def _is_zeros(value: object) -> bool:
    return isinstance(value, torch.Tensor) and not value.any()


def _contents(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, omit: Collection[str]
) -> dict[torch.Tensor, list[str]]:
    """Return the names of each parameter and persistent buffer. A tied one has several."""
    if isinstance(omit, str):
        raise TypeError("omit is a list of names, not one name")
    parameters = dict(model.named_parameters(remove_duplicate=False))
    known = {id(p) for p in parameters.values()}
    buffers = {id(b) for b in model.buffers() if b.layout == torch.strided}
    contents: dict[torch.Tensor, list[str]] = {}
    left_out = []
    others = {name: entry for name, entry in model.state_dict(keep_vars=True).items() if name not in parameters}
    for name, entry in (parameters | others).items():
        if id(entry) in known or id(entry) in buffers:
            contents.setdefault(entry, []).append(name)
        elif name not in omit:
            left_out.append(name)
    for i, group in enumerate(optimizer.param_groups):
        left_out += [f"param_groups[{i}][{j}]" for j, p in enumerate(group["params"]) if id(p) not in known]
    _warn("these are no parameters or dense buffers of the model, and are left out", left_out, depth=4)
    return {tensor: names for tensor, names in contents.items() if not any(name in omit for name in names)}


class _File:
    """Hands out a file's tensors, each once, checked against the tensor that it is for."""

    def __init__(self, tensors: dict[str, torch.Tensor], unmade: set[str]) -> None:
        self.unread = tensors
        self._unmade = unmade
        self.rounded: list[str] = []
        self._exact: dict[str, torch.Tensor] = {}  # the weights that were rounded, as they were before

    def weight(self, name: str, like: torch.Tensor) -> torch.Tensor:
        value = self._take(name, like)
        if f"{name}.master" in self.unread:
            master = self._take(f"{name}.master", like)
            # A master that does not round to its value is stale: the value was edited after the step.
            value = torch.where(_same(master.to(value.dtype), value), master, value)
        converted = self._convert(name, value, like.dtype)
        if self.rounded[-1:] == [name]:
            self._exact[name] = value
        return converted

    def state(self, name: str, p: torch.Tensor, group: dict[str, Any], optimizer: Any) -> dict[str, torch.Tensor]:
        state = self._state(name, p, group, _rule(optimizer))
        exact = self._exact.pop(name, None)
        if _is_ours(optimizer):
            if exact is not None:
                state = (state or {"step": torch.tensor(0.0)}) | {"master": exact}
            return self._adopt(name, state, p, optimizer)
        for key in [key for key in state if key != "step"]:
            # Fused Adam takes for granted that a moment has its parameter's strides and device.
            state[key] = torch.empty_like(p).copy_(self._narrow(f"{name}.{key}", state[key], p))
        return state

    def _adopt(
        self, name: str, state: dict[str, torch.Tensor], p: torch.Tensor, optimizer: Any
    ) -> dict[str, torch.Tensor]:
        """Have one of simdop's optimizers convert a state, and note what that rounds."""
        adopted = optimizer._adopted(state, p)
        for key, kept in optimizer._unpacked(adopted, p).items():
            if kept.is_complex() != state.get(key, kept).is_complex():
                kept = torch.view_as_complex(kept.float())  # PyTorch has no complex bfloat16
            is_whole = key not in state or _same(kept.to(state[key].dtype), state[key]).all()
            if key == "master" and key in state and is_whole:
                self.rounded.remove(name)
            elif key != "master" and not is_whole:
                self.rounded.append(f"{name}.{key}")
        return adopted

    def _state(self, name: str, p: torch.Tensor, group: dict[str, Any], rule: str) -> dict[str, torch.Tensor]:
        keys = [key for key in STATE if f"{name}.{key}" in self.unread]
        initial = INITIAL.get(rule)
        if not keys and initial:
            moments = {key: torch.full_like(p, group.get(initial, 0)) for key in RULES[rule].moments}
            return {"step": torch.tensor(0.0)} | moments
        # State that was allocated and never written, as by DeepSpeed's Lion, is no sign of another rule.
        blank = {key for key in _unused(keys, rule, group) if _is_zeros(self.unread[f"{name}.{key}"])}
        found = _rule_of_state(set(keys) - blank) or rule
        if found != rule:
            lacking = [f"{name}.{key}" for key in RULES[rule].moments if key not in keys]
            raise ValueError(
                f"{_short(name)!r} has the state of {found}, and the optimizer is {rule}"
                + (f"; the file lacks {_list(lacking)}" if lacking else "")
            )
        needed = RULES[rule].moments_for(group)
        if RULES[rule].counted:
            needed.append("step")
        state = {}
        for key in STATE if keys else ():
            full = f"{name}.{key}"
            if key not in keys:
                if key in needed:
                    raise KeyError(f"the file lacks {_short(full)!r}, which the optimizer needs")
            elif key == "step":
                state[key] = self._step(full).to(p.device if group.get("fused") or group.get("capturable") else "cpu")
            elif key == MADE_FROM_GRAD and full in self._unmade:
                self._take(full, p)
            else:
                state[key] = self._take(full, p)
        return state

    def _step(self, name: str) -> torch.Tensor:
        step = self.unread.pop(name)
        if step.numel() != 1 or not (step.item() >= 0 and float(step).is_integer()):
            raise ValueError(f"{_short(name)!r} is no step count, which is one whole number from 0 up")
        return step.reshape(()).to(torch.float32 if step.item() < 2**24 else torch.float64, copy=True)

    def _narrow(self, name: str, moment: torch.Tensor, p: torch.Tensor) -> torch.Tensor:
        narrow = self._convert(name, moment, p.dtype)
        if p.dtype == torch.float16 and ((moment.abs() < torch.finfo(p.dtype).tiny) & (narrow != moment)).any():
            raise ValueError(
                f"{_short(name)!r} would underflow in float16, where PyTorch keeps a float16 parameter's "
                "moments; load into a float32 model, and use autocast"
            )
        return narrow

    def _take(self, name: str, like: torch.Tensor) -> torch.Tensor:
        tensor = self.unread.pop(name)
        if like.layout != torch.strided:
            raise ValueError(f"{_short(name)!r} is sparse in the model; a checkpoint holds dense tensors")
        if tensor.numel() != like.numel() or not _same_order(tensor.shape, like.shape):
            found, wanted = (_short(str(list(t.shape))) for t in (tensor, like))
            raise ValueError(f"{_short(name)!r} has the shape {found}, and the model needs {wanted}")
        if tensor.is_complex() != like.is_complex() or like.is_floating_point() and not tensor.is_floating_point():
            raise ValueError(f"{_short(name)!r} is {tensor.dtype}, and the model needs {like.dtype}")
        return tensor.reshape(like.shape)

    def _convert(self, name: str, tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        converted = tensor.to(dtype)
        if tensor.dtype != dtype and not _same(converted.to(tensor.dtype), tensor).all():
            if not dtype.is_floating_point or (converted.isinf() & tensor.isfinite()).any():
                raise ValueError(f"{_short(name)!r} has numbers that {dtype} cannot hold")
            self.rounded.append(name)
        return converted


def _same(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Compare elements as their bits do, but for a NaN's payload."""
    if not a.is_floating_point():
        return a == b
    return (a == b) & (a.signbit() == b.signbit()) | a.isnan() & b.isnan()


def _same_order(a: Iterable[int], b: Iterable[int]) -> bool:
    """Report whether one shape only merges neighboring dimensions of the other, as a transposition never does."""
    x, y = (set(itertools.accumulate(shape, operator.mul, initial=1)) for shape in (a, b))
    return x <= y or y <= x


def _check_regular(path: str) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(f"{_short(str(path))} is not a regular file")


def _follow_links(path: str) -> str:
    """Return where a path leads. Refuse a way that passes through a cache's file."""
    hop = os.fspath(path)
    for _ in range(MAX_LINKS):
        folder, name = os.path.split(hop)
        folder = os.path.realpath(folder)
        resolved = os.path.join(folder, name)
        if _is_in_cache(hop) or _is_in_cache(resolved):  # the cache's own folder may be a link
            raise OSError(f"{_short(str(path))} is a cache's file, which others may share; save outside the cache")
        if not os.path.islink(resolved):
            return resolved
        hop = os.path.join(folder, os.readlink(resolved))
    raise OSError(f"{_short(str(path))} is a loop of symbolic links")


def _is_in_cache(path: str) -> bool:
    """Report whether a path names a file that a cache stores by its content, as Go's atomicfile does."""
    folder, name = os.path.split(path)
    parent, folder_name = os.path.split(folder)
    is_blob = folder_name == "blobs" and "." not in name and os.path.isdir(os.path.join(parent, "snapshots"))
    return is_blob or OTHER_CACHES.search(path.replace(os.sep, "/")) is not None


def _copy_permissions(source: str, target: str) -> None:
    old = os.stat(source)
    for owner in ((-1, old.st_gid), (old.st_uid, -1)) if os.name == "posix" else ():
        with contextlib.suppress(OSError):  # only root can give a file away
            os.chown(target, *owner)
    shutil.copymode(source, target)


def _warn(what: str, names: list[str], depth: int = 3) -> None:
    if names:
        warnings.warn(f"{what}: {_list(names)}", IncompleteWarning, stacklevel=depth)


def _list(names: list[str]) -> str:
    shown = ", ".join(repr(_short(name)) for name in names[:4])
    return _short(shown, 600) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _short(text: str, keep: int = 120) -> str:
    text = text if len(text) <= keep else f"{text[: keep // 2]}...{text[-keep // 2 :]}"
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
