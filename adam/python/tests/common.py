"""What the tests share."""

import pytest
import torch
from simdop import optim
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


def needs_torch(version, what):
    """Mark a test of what older versions of PyTorch lack."""
    return pytest.mark.skipif(torch.__version__ < version, reason=f"PyTorch before {version} lacks {what}")


def against_torch(script, name="AdamW", **options):
    """Check that a script, which gets a way to make an optimizer, ends on the same tensors with either."""
    ours, theirs = (script(lambda params, m=m: getattr(m, name)(params, **options)) for m in (optim, torch.optim))
    assert_near(ours, theirs)
