"""Finding out whether tensors with gaps share any memory, which their first and last addresses do not tell."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ._tensors import span


class Claim(NamedTuple):
    """A tensor that a step writes."""

    start: int
    end: int
    tensor: Tensor
    owner: tuple[int, str]  # its parameter's index, and its key


def claim(tensor: Tensor, owner: tuple[int, str]) -> Claim:
    return Claim(tensor.data_ptr(), tensor.data_ptr() + span(tensor), tensor, owner)


def find(claims: list[Claim], extents: Tensor) -> tuple[tuple[int, str], tuple[int, str]] | None:
    """Return the owners of some memory that has two. extents has the start and end of other arrays, by parameter."""
    for cluster in _clusters(claims):
        start, end = cluster[0].start, max(c.end for c in cluster)
        neighbours = ((extents[..., 0] < end) & (extents[..., 1] > start)).nonzero().tolist()
        if len(cluster) == 1 and not neighbours and _is_surely_apart(cluster[0].tensor):
            continue
        unit = math.gcd(*(n for c in cluster for n in (c.tensor.element_size(), c.start - start)))
        taken = torch.zeros((end - start) // unit, dtype=torch.bool, device="cpu")
        for i, c in enumerate(cluster):
            if _units(taken, c, start, unit).any():
                return c.owner, _claimant(cluster[:i], _units(taken, c, start, unit), taken, start, unit)
            if not _is_surely_apart(c.tensor) and _overlaps_itself(c, unit):
                return c.owner, c.owner
            _units(taken, c, start, unit).fill_(True)
        for index, role in neighbours:
            first, last = (extents[index, role] - start).tolist()
            part = taken[max(first, 0) // unit : math.ceil(last / unit)]
            if part.any():
                return _claimant(cluster, part, taken, start, unit), (index, "memory")
    return None


def _claimant(claims: list[Claim], part: Tensor, memory: Tensor, start: int, unit: int) -> tuple[int, str]:
    """Return the owner of a claim that covers some of a part of a map of the memory. The map is overwritten."""
    memory.fill_(False)
    part.fill_(True)
    return next(c.owner for c in claims if _units(memory, c, start, unit).any())


def _clusters(claims: list[Claim]) -> Iterator[list[Claim]]:
    """Yield the claims whose ranges of addresses run into each other."""
    cluster: list[Claim] = []
    end = 0
    for c in sorted(claims, key=lambda c: c.start):
        if cluster and c.start >= end:
            yield cluster
            cluster = []
        cluster.append(c)
        end = max(end, c.end)
    if cluster:
        yield cluster


def _units(memory: Tensor, c: Claim, start: int, unit: int) -> Tensor:
    """Return the part of a map of the memory from start on that a claim covers."""
    width = c.tensor.element_size() // unit
    strides = [stride * width for stride in c.tensor.stride()]
    return memory.as_strided([*c.tensor.shape, width], [*strides, 1], (c.start - start) // unit)


def _is_surely_apart(tensor: Tensor) -> bool:
    """Report whether each stride clears all that the smaller ones reach, as in any slice of a dense tensor."""
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return False
        reach += (size - 1) * stride
    return True


def _overlaps_itself(c: Claim, unit: int) -> bool:
    taken = torch.zeros((c.end - c.start) // unit, dtype=torch.bool, device="cpu")
    covered = _units(taken, c, c.start, unit).fill_(True)
    return int(taken.sum()) < covered.numel()
