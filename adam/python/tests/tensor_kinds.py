"""Unusual tensors, each made with the numbers of a plain one."""

import torch
from torch import nn


class Marked(nn.Parameter):
    """As libraries make them, to hang attributes on."""


class Wrapping(torch.Tensor):
    """Has the default __torch_function__, which is Python code."""


def reversed_order(x):
    order = list(reversed(range(x.dim())))
    return x.permute(order).clone(memory_format=torch.contiguous_format).permute(order)


def with_gaps(x):
    return torch.stack([x, x], -1)[..., 1]


def with_offset(x):
    return torch.cat([x.new_zeros(3), x.flatten()])[3:].view(x.shape)


def for_inference(x):
    with torch.inference_mode():
        return x.clone()


# A step takes these.
LAYOUTS = {
    "plain": torch.clone,
    "reversed": reversed_order,
    "gaps": with_gaps,
    "offset": with_offset,
    "negated": lambda x: (-x)._neg_view(),
    "negated with gaps": lambda x: with_gaps(-x)._neg_view(),
    "conjugate": lambda x: x.conj().resolve_conj().clone().conj(),
    "inference": for_inference,
    "subclass": lambda x: x.clone().as_subclass(Wrapping),
}


def resized(x, size):
    x.untyped_storage().resize_(size)
    return x


def fake(x):
    from torch._subclasses import FakeTensorMode

    return FakeTensorMode().from_tensor(x)


def escaped(transform):
    """Return a maker of the wrapper that a transform of torch.func gives its function."""

    def make(x):
        kept = []
        transform(lambda inner: kept.append(inner) or inner.sum())(x)
        return kept[0]

    return make


# A step must refuse these, or find their numbers, but never take their address for granted.
WITHOUT_MEMORY = {
    "freed": lambda x: resized(x.clone(), 0),
    "freed with an offset": lambda x: resized(with_offset(x), 0),
    "freed with gaps": lambda x: resized(with_gaps(x), 0),
    "freed integers": lambda x: resized(x.long(), 0),
    "shrunk": lambda x: resized(x.clone(), x.nbytes - 1),
    "shrunk by its offset": lambda x: resized(with_offset(x), x.nbytes),
    "meta": lambda x: x.to("meta"),
    "fake": fake,
    "nested": lambda x: torch.nested.nested_tensor([x.view(-1), x.view(-1)]),
    "mkldnn": lambda x: x.view(-1).to_mkldnn() if torch.backends.mkldnn.is_available() else x.to_sparse(),
    "quantized": lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8),
    "batched": lambda x: escaped(torch.func.vmap)(torch.stack([x, x])),
    "differentiated": escaped(torch.func.grad),
    "functional": torch._to_functional_tensor,
    "zero": lambda x: torch._efficientzerotensor(x.shape),
    "vast": lambda x: torch.ones(1).expand(2**62),
    "vast and complex": lambda x: torch.ones(1, dtype=torch.complex64).expand(2**62),
}
