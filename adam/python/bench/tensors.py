"""The parameters of the models that are stepped, each with a gradient."""

from itertools import pairwise

import torch
from torch import Tensor, nn

WIDTH = 768
BLOCK = [1, 1, 3 * WIDTH, 3, WIDTH, 1, 1, 1, 4 * WIDTH, 4, 4 * WIDTH, 1]  # each tensor's length over WIDTH
GPT2_SMALL = [WIDTH * rows for rows in [50257, 1024, *BLOCK * 12, 1, 1]]


class Subclass(nn.Parameter):
    pass


def with_grads(params: list[Tensor]) -> list[Tensor]:
    for p in params:
        p.grad = torch.empty_like(p).uniform_(-0.01, 0.01)
    return params


def flat(lengths: list[int], dtype: torch.dtype = torch.float32, kind: type = nn.Parameter) -> list[Tensor]:
    return with_grads([kind(torch.empty(length, dtype=dtype).uniform_(-1, 1)) for length in lengths])


def one_transposed() -> list[Tensor]:
    return flat([256] * 199) + with_grads([nn.Parameter(torch.rand(16, 16).t())])


def mlp(*widths: int) -> nn.Module:
    layers = [(nn.Linear(a, b), nn.ReLU()) for a, b in pairwise(widths)]
    return nn.Sequential(*(layer for pair in layers for layer in pair))[:-1]


def convolutional() -> nn.Module:
    widths = (3, 32, 64, 64, 128)
    blocks = [nn.Sequential(nn.Conv2d(a, b, 3), nn.BatchNorm2d(b), nn.ReLU()) for a, b in pairwise(widths)]
    model = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10))
    return model.to(memory_format=torch.channels_last)


def parameters_of(model: nn.Module) -> list[Tensor]:
    return with_grads(list(model.parameters()))


def embedding(rows: int) -> tuple[Tensor, list[Tensor]]:
    """Return a table of 64 columns, and the gradients that backward leaves for batches of 4,096 rows."""
    table = nn.Parameter(torch.ones(rows, 64))
    grads = []
    for _ in range(63):
        batch = torch.randint(rows, (3072,))
        batch = torch.cat([batch, batch[:1024]])[torch.randperm(4096)]
        grads += torch.autograd.grad(nn.functional.embedding(batch, table, sparse=True).square().sum(), table)
    return table, grads
