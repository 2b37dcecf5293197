"""The rows of the comparison: for each, our step and PyTorch's on the same tensors."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import tensors
import torch
from limit import limits_of
from measure import Step
from simdop import optim
from torch import Tensor, nn

K, M = 1 << 10, 1 << 20
RULES: dict[str, dict[str, Any]] = {"AdamW": {}, "SGD": dict(momentum=0.9), "Adagrad": {}}


class Contenders(NamedTuple):
    ours: Step
    theirs: Step
    limits: Sequence[Step] = ()


def optimizers(params: list[Any], name: str = "AdamW", **options: Any) -> tuple[Any, Any]:
    """Return ours and PyTorch's. They share their moments, since which pages each is given moves a ratio by much."""
    ours = getattr(optim, name)([dict(p) if isinstance(p, dict) else p for p in params], **RULES[name], **options)
    theirs = getattr(torch.optim, name)(params, **RULES[name], fused=True)
    ours.step()
    theirs.step()
    for p, state in ours.state.items():
        theirs.state[p] |= moments_in(state)
    return ours, theirs


def moments_in(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: t for key, t in state.items() if key not in ("step", "master") and t.dtype == torch.float32}


def clip_and_step(params: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    nn.utils.clip_grad_norm_(params, 1.0)
    optimizer.step()


def model(make: Callable[[], list[Any]], name: str) -> Contenders:
    ours, theirs = optimizers(make(), name)
    return Contenders(ours.step, theirs.step)


def flat(length: int, name: str = "AdamW", **options: Any) -> Contenders:
    params = tensors.flat([length])
    ours, theirs = optimizers(params, name, **options)
    clips = "max_norm" in options
    return Contenders(ours.step, partial(clip_and_step, params, theirs) if clips else theirs.step, limits_of(ours, clips))


def after_zero_gradients() -> Contenders:
    """Each has moments of its own here, since PyTorch's become subnormal and ours do not."""
    params = tensors.flat([M])
    ours, theirs = optim.AdamW(params), torch.optim.AdamW(params, fused=True)
    for _ in range(1200):
        ours.step()
        theirs.step()
        theirs.zero_grad(set_to_none=False)
    return Contenders(ours.step, theirs.step, limits_of(ours, clips=False))


def bfloat16(length: int, **options: Any) -> Contenders:
    """PyTorch steps a float32 copy, which is our master if we have one. Both clip."""
    (p,), (master,) = tensors.flat([length], torch.bfloat16), tensors.flat([length])
    ours, theirs = optim.AdamW([p], max_norm=1, **options), torch.optim.AdamW([master], fused=True)
    ours.step()
    theirs.step()
    master.data = ours.state[p].get("master", master.data)
    theirs.state[master] |= moments_in(ours.state[p])

    @torch.no_grad()
    def their_step() -> None:
        master.grad.copy_(p.grad)
        clip_and_step([master], theirs)
        p.copy_(master)

    return Contenders(ours.step, their_step, limits_of(ours, clips=True))


def table(name: str, rows: int) -> Contenders:
    """Each step takes other rows than the one before, so that no cache has them."""
    p, grads = tensors.embedding(rows)
    ours, theirs = (getattr(module, name)([p], lr=0.01) for module in (optim, torch.optim))
    upcoming = itertools.cycle(grads)

    def step(optimizer: torch.optim.Optimizer) -> None:
        p.grad = next(upcoming)
        optimizer.step()

    step(ours)
    theirs.state[p] = ours.state[p] | {"step": torch.tensor(1.0) if name == "Adagrad" else 1}
    return Contenders(partial(step, ours), partial(step, theirs))


def iterations(network: nn.Module, batch: Tensor) -> Contenders:
    def iterate(optimizer: torch.optim.Optimizer) -> None:
        optimizer.zero_grad()
        network(batch).square().mean().backward()
        optimizer.step()

    ours, theirs = optimizers(tensors.parameters_of(network))
    return Contenders(partial(iterate, ours), partial(iterate, theirs))


SIZES = {"256K": 256 * K, "1M": M, "4M": 4 * M, "16M": 16 * M, "64M": 64 * M}
MODELS: dict[str, Callable[[], list[Any]]] = {
    "One tensor of 256": lambda: tensors.flat([256]),
    "Six tensors, 5,000 parameters": lambda: tensors.parameters_of(tensors.mlp(32, 64, 40, 10)),
    "200 of 256, one transposed": tensors.one_transposed,
    "200 of 256, of a subclass": lambda: tensors.flat([256] * 200, kind=tensors.Subclass),
    "200 of 256, in a group each": lambda: [{"params": [p]} for p in tensors.flat([256] * 200)],
    "A CNN of 130,000, channels_last": lambda: tensors.parameters_of(tensors.convolutional()),
    "An MLP of 270,000": lambda: tensors.parameters_of(tensors.mlp(784, 256, 256, 10)),
    "2,000 tensors of 256": lambda: tensors.flat([256] * 2000),
    "GPT-2 small, 124M": lambda: tensors.flat(tensors.GPT2_SMALL),
}

# By the section's title and the row's.
SECTIONS: dict[str, dict[str, Callable[[], Contenders]]] = {
    **{f"Models with {name}": {title: partial(model, make, name) for title, make in MODELS.items()} for name in RULES},
    "One large tensor": {
        **{f"AdamW, {size}": partial(flat, length) for size, length in SIZES.items()},
        **{f"{name}, {size}": partial(flat, SIZES[size], name) for name in ("SGD", "Adagrad") for size in ("1M", "64M")},
        "AdamW, 1M, after 1,200 zero gradients": after_zero_gradients,
    },
    "AdamW's options, on 64M": {
        "Clipping": partial(flat, 64 * M, max_norm=1),
        "bfloat16 moments": partial(flat, 64 * M, moments="bfloat16"),
        "Packed moments": partial(flat, 64 * M, moments="packed"),
        "bfloat16 weights with masters, clipping": partial(bfloat16, 64 * M),
        "bfloat16 weights alone, packed moments, clipping": partial(bfloat16, 64 * M, master=False, moments="packed"),
    },
    "4,096 rows of a table of 64 columns, a quarter of them repeats": {
        f"{name}, {millions}M rows": partial(table, name, millions * M)
        for name in ("SparseAdam", "Adagrad", "SGD")
        for millions in (1, 10)
    },
    "A whole iteration with AdamW": {
        "The MLP, on batches of 32": lambda: iterations(tensors.mlp(784, 256, 256, 10), torch.rand(32, 784)),
        "A transformer layer, on 512 tokens": lambda: iterations(
            nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True), torch.rand(4, 128, 256)
        ),
    },
}
