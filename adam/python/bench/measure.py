"""Timing steps in turn, so that the machine's moods touch each alike."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

Step = Callable[[], object]


class Figure(NamedTuple):
    median: float
    spread: float  # half the distance between the quartiles, as a share of the median


def figure(samples: Sequence[float]) -> Figure:
    low, median, high = statistics.quantiles(samples)
    return Figure(median, (high - low) / 2 / median)


def ratio(times: Sequence[float], over: Sequence[float]) -> Figure:
    """Return the ratio of two steps' times, taken within each round."""
    return figure([a / b for a, b in zip(times, over, strict=True)])


def seconds(step: Step) -> float:
    """Time a step right after an operation, when PyTorch's threads are spinning."""
    torch.ones(1 << 18).mul_(2)
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def in_turn(steps: Sequence[Step], least_rounds: int = 24, least_seconds: float = 1.5) -> list[list[float]]:
    """Return the times of each step. Each round has another order, since a step finds the caches as the last left them."""
    times: list[list[float]] = [[] for _ in steps]
    order = list(range(len(steps)))
    shuffler = random.Random(0)
    end = time.perf_counter() + least_seconds
    while len(times[0]) < least_rounds or time.perf_counter() < end:
        shuffler.shuffle(order)
        for i in order:
            times[i].append(seconds(steps[i]))
    return times


def fastest(steps: Sequence[Step], count: int) -> list[Step]:
    """Return those that are the fastest in a short heat."""
    medians = [statistics.median(times) for times in in_turn(steps, least_rounds=3, least_seconds=0.3)]
    return [steps[medians.index(median)] for median in sorted(medians)[:count]]
