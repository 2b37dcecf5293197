"""A step inside torch.compile."""

import pytest
import torch
from common import assert_equal, loss_of, network, train
from simdop import optim
from torch._dynamo.utils import counters


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch._dynamo.reset()
    counters.clear()


class Subclass(optim.AdamW):
    pass


@pytest.mark.parametrize("is_scheduled", [False, True])
@pytest.mark.parametrize("make", [optim.AdamW, optim.SGD, optim.Adagrad, optim.Lion, Subclass])
def test_a_step_is_one_graph_break(make, is_scheduled):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    def run(wrap):
        model, calls, results = network(), [], []
        optimizer = make(model.parameters(), lr=0.1)
        optimizer.register_step_pre_hook(lambda *_: calls.append("before"))
        optimizer.register_step_post_hook(lambda *_: calls.append("after"))
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1) if is_scheduled else None
        bias = model[2].bias

        @wrap
        def around_a_step(x):
            x = x * 2
            optimizer.step()
            return x + bias

        for step in range(3):
            loss_of(model, step).backward()
            results.append(around_a_step(torch.ones(3)))
            if schedule:
                schedule.step()
        assert calls == ["before", "after"] * 3
        return results

    assert_equal(run(torch.compile(backend=backend)), run(lambda function: function))
    assert sum(counters["graph_break"].values()) == 1
    assert len(graphs) == 2  # what comes before the step and what comes after, each compiled once


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_compiling_the_step_itself(is_scheduled):
    def run(wrap):
        model = network()
        optimizer = optim.AdamW(model.parameters())
        after = torch.optim.lr_scheduler.StepLR(optimizer, 1).step if is_scheduled else lambda: None
        optimizer.step = wrap(optimizer.step)
        return train(model, optimizer, after=after)

    assert_equal(run(torch.compile(backend="eager")), run(lambda step: step))
