"""Time simdop's optimizers in turn with PyTorch's fused ones, in one process and on the same tensors.

Install the package, and run: python compare.py [PATTERN]
"""

import itertools
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import workloads
from simdop import optim
from torch import Tensor, nn

Step = Callable[[], object]
Pair = tuple[Step, Step]  # ours, and PyTorch's

RULES: dict[str, dict[str, Any]] = {"AdamW": {}, "SGD": dict(momentum=0.9), "Adagrad": {}}


def optimizers(params: list[Any], name: str = "AdamW", **options: Any) -> tuple[Any, Any]:
    """Return ours and PyTorch's. They share their moments, since which pages each is given moves a ratio by much."""
    ours = getattr(optim, name)([dict(p) if isinstance(p, dict) else p for p in params], **RULES[name], **options)
    theirs = getattr(torch.optim, name)(params, **RULES[name], fused=True)
    ours.step()
    theirs.step()
    for p, state in ours.state.items():
        theirs.state[p] |= {key: t for key, t in state.items() if t.dim() and t.dtype == torch.float32}
    return ours, theirs


def plain(make: Callable[[], list[Any]], name: str = "AdamW", **options: Any) -> Pair:
    ours, theirs = optimizers(make(), name, **options)
    return ours.step, theirs.step


def clipping(params: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    nn.utils.clip_grad_norm_(params, 1.0)
    optimizer.step()


def clipped(lengths: list[int]) -> Pair:
    params = workloads.flat(lengths)
    ours, theirs = optimizers(params, max_norm=1)
    return ours.step, partial(clipping, params, theirs)


def with_masters(lengths: list[int]) -> Pair:
    params, masters = workloads.flat(lengths, torch.bfloat16), workloads.flat(lengths)
    theirs = torch.optim.AdamW(masters, fused=True)

    @torch.no_grad()
    def their_step() -> None:
        torch._foreach_copy_([master.grad for master in masters], [p.grad for p in params])
        clipping(masters, theirs)
        torch._foreach_copy_(params, masters)

    return optim.AdamW(params, max_norm=1).step, their_step


def iterations(model: nn.Module, batch: Tensor) -> Pair:
    """Return whole iterations: forward, backward and step."""

    def iterate(optimizer: torch.optim.Optimizer) -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    ours, theirs = optimizers(workloads.parameters_of(model))
    return partial(iterate, ours), partial(iterate, theirs)


def table(name: str, rows: int) -> Pair:
    """Return steps on 4,096 rows with repeats. Each takes other rows than the step before, so that no cache has them."""
    p, grads = workloads.embedding(rows)
    ours, theirs = (getattr(module, name)([p], lr=0.01) for module in (optim, torch.optim))
    upcoming = itertools.cycle(grads)

    def step(optimizer: torch.optim.Optimizer) -> None:
        p.grad = next(upcoming)
        optimizer.step()

    step(ours)
    theirs.state[p] = ours.state[p] | {"step": torch.tensor(1.0) if name == "Adagrad" else 1}
    return partial(step, ours), partial(step, theirs)


MODELS: dict[str, Callable[[], list[Any]]] = {
    "One tensor of 256": lambda: workloads.flat([256]),
    "Six tensors, 5,000 parameters": lambda: workloads.parameters_of(workloads.mlp(32, 64, 40, 10)),
    "An MLP of 270,000": lambda: workloads.parameters_of(workloads.mlp(784, 256, 256, 10)),
    "2,000 tensors of 256": lambda: workloads.flat([256] * 2000),
    "200 of 256, one transposed": workloads.one_transposed,
    "200 of 256, of a subclass": lambda: workloads.flat([256] * 200, kind=workloads.Subclass),
    "200 of 256, in a group each": lambda: [{"params": [p]} for p in workloads.flat([256] * 200)],
    "A convolutional network, `channels_last`": lambda: workloads.parameters_of(workloads.convolutional()),
    "GPT-2 small": lambda: workloads.flat(workloads.GPT2_SMALL),
}


def rows() -> Iterator[tuple[str, Callable[[], Pair]]]:
    for name in RULES:
        for model, make in MODELS.items():
            yield f"{name}: {model}", partial(plain, make, name)
    gpt2 = MODELS["GPT-2 small"]
    yield "Options: `max_norm`", partial(clipped, workloads.GPT2_SMALL)
    yield "Options: bfloat16 with masters, `max_norm`", partial(with_masters, workloads.GPT2_SMALL)
    for moments in ("bfloat16", "packed"):
        yield f'Options: `moments="{moments}"`', partial(plain, gpt2, moments=moments)
    for name, millions in itertools.product(("SparseAdam", "Adagrad", "SGD"), (1, 10)):
        yield f"Table: {name}, {millions}M rows", partial(table, name, millions << 20)
    yield "Iteration: the MLP, batch 32", lambda: iterations(workloads.mlp(784, 256, 256, 10), torch.rand(32, 784))
    layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    yield "Iteration: a transformer layer, 512 tokens", lambda: iterations(layer, torch.rand(4, 128, 256))


def seconds(step: Step) -> float:
    """Time a step right after an operation, when PyTorch's threads are spinning."""
    torch.ones(1 << 18).mul_(2)
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def measure(steps: tuple[Step, ...], least_rounds: int = 20, least_seconds: float = 1) -> list[tuple[float, ...]]:
    """Return the times of each round, in which each step is taken once."""
    warm_up = 3
    times: list[tuple[float, ...]] = []
    end = time.perf_counter() + least_seconds
    while len(times) < warm_up + least_rounds or time.perf_counter() < end:
        times.append(tuple(map(seconds, steps)))
    return times[warm_up:]


def main(pattern: str = "") -> None:
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| | simdop, µs | PyTorch, µs | Times as fast |\n|---|---|---|---|")
    for name, make in rows():
        if re.search(pattern, name):
            times = measure(make())
            low, ratio, high = statistics.quantiles([theirs / ours for ours, theirs in times])
            ours, theirs = (1e6 * statistics.median(column) for column in zip(*times, strict=True))
            print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | **{ratio:.2f}** ±{(high - low) / 2 / ratio:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
