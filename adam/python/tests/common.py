"""What the tests share."""

import torch
from torch import nn


def network(dtype=torch.float32):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 20), nn.Tanh(), nn.Linear(20, 3)).to(dtype)


def loss_of(model, step):
    dtype = next(model.parameters()).dtype
    x = torch.randn(8, 6, generator=torch.Generator().manual_seed(step)).to(dtype)
    return (model(x) - x[:, :3]).abs().square().mean()


def train(model, optimizer, steps=range(6), after=lambda: None):
    for step in steps:
        optimizer.zero_grad()
        loss_of(model, step).backward()
        optimizer.step()
        after()
    return list(model.parameters())


def with_grad(value):
    p = nn.Parameter(value)
    p.grad = torch.ones_like(p)
    return p


def assert_near(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=2e-5, atol=2e-6)


def assert_equal(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
