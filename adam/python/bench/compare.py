"""Time simdop's AdamW in turn with PyTorch's fused one, in one process with default settings.

Install the package, and run: python compare.py [ROUNDS]
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from simdop import optim
from torch import nn

Step = Callable[[], object]

WIDTH = 768
BLOCK = [1, 1, 3 * WIDTH, 3, WIDTH, 1, 1, 1, 4 * WIDTH, 4, 4 * WIDTH, 1]  # each tensor's length over WIDTH
GPT2_SMALL = [WIDTH * rows for rows in [50257, 1024, *BLOCK * 12, 1, 1]]


def parameters(lengths: list[int], dtype: torch.dtype = torch.float32) -> list[nn.Parameter]:
    params = [nn.Parameter(torch.empty(length, dtype=dtype).uniform_(-1, 1)) for length in lengths]
    for p in params:
        p.grad = p.detach() * 0.01
    return params


def ours(lengths: list[int], dtype: torch.dtype = torch.float32, **options: Any) -> Step:
    return optim.AdamW(parameters(lengths, dtype), **options).step


def fused(lengths: list[int]) -> Step:
    return torch.optim.AdamW(parameters(lengths), fused=True).step


def clipped(masters: list[nn.Parameter]) -> Step:
    optimizer = torch.optim.AdamW(masters, fused=True)

    def step() -> None:
        nn.utils.clip_grad_norm_(masters, 1.0)
        optimizer.step()

    return step


def with_masters(lengths: list[int]) -> Step:
    params, masters = parameters(lengths, torch.bfloat16), parameters(lengths)
    step_masters = clipped(masters)

    @torch.no_grad()
    def step() -> None:
        torch._foreach_copy_([master.grad for master in masters], [p.grad for p in params])
        step_masters()
        torch._foreach_copy_(params, masters)

    return step


def seconds(step: Step) -> float:
    """Time a step right after an operation, when PyTorch's threads are spinning."""
    torch.ones(1 << 18).mul_(2)
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def compare(name: str, our_step: Step, their_step: Step, rounds: int) -> None:
    warm_up = 2
    times = [(seconds(our_step), seconds(their_step)) for _ in range(warm_up + rounds)][warm_up:]
    low, ratio, high = statistics.quantiles([their_time / our_time for our_time, their_time in times])
    our_time, their_time = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    print(f"| {name} | {our_time:.1f} | {their_time:.1f} | **{ratio:.2f}** ±{(high - low) / 2 / ratio:.0%} |")


def main(rounds: int = 30) -> None:
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| GPT-2 small | simdop, ms | PyTorch, ms | Times as fast |\n|---|---|---|---|")
    model, small = GPT2_SMALL, [256] * 2000
    compare("float32", ours(model), fused(model), rounds)
    compare("`max_norm`", ours(model, max_norm=1), clipped(parameters(model)), rounds)
    compare("bfloat16 with masters, `max_norm`", ours(model, torch.bfloat16, max_norm=1), with_masters(model), rounds)
    compare('`moments="bfloat16"`', ours(model, moments="bfloat16"), fused(model), rounds)
    compare('`moments="packed"`', ours(model, moments="packed"), fused(model), rounds)
    compare("Instead, 2,000 tensors of 256", ours(small), fused(small), rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
