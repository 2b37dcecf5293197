"""Signals, other threads and the user's own code in the middle of a step."""

import contextlib
import copy
import itertools
import signal
import sys
import threading
import time

import pytest
import torch
from common import assert_equal, with_grad
from simdop import optim
from torch import nn

MODELS = {
    "dense": lambda n: [torch.ones(n)],
    "gaps": lambda n: [torch.ones(2 * n)[::2], torch.ones(4)],
    "transposed": lambda n: [torch.ones(2, n // 2).t(), torch.ones(4).bfloat16()],
}


def start(model, length, steps):
    optimizer = optim.AdamW([with_grad(value) for value in MODELS[model](length)], max_norm=1)
    for _ in range(steps):
        optimizer.step()
    return optimizer


def snapshot(optimizer):
    """Return the values and the state. A parameter's empty state is as good as none."""
    params = optimizer.param_groups[0]["params"]
    return [{"value": p.detach().clone()} | copy.deepcopy(optimizer.state.get(p, {})) for p in params]


def is_same(one, other):
    pairs = zip(one, other, strict=True)
    return all(a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a) for a, b in pairs)


@contextlib.contextmanager
def at_each_call(action):
    """Run action at each call of a Python function and each return from one, where a signal's handler can run."""
    sys.setprofile(lambda frame, event, argument: action() if event in ("call", "return") else None)
    try:
        yield
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("steps", [0, 1])
@pytest.mark.parametrize("model", MODELS)
def test_python_code_sees_the_whole_step_or_none(model, steps):
    before, after = (snapshot(start(model, 8, count)) for count in (steps, steps + 1))
    optimizer, seen = start(model, 8, steps), []
    with torch.device("cpu"), at_each_call(lambda: seen.append(snapshot(optimizer))):
        optimizer.step()
    assert all(is_same(found, before) or is_same(found, after) for found in seen)
    assert is_same(seen[0], before) and is_same(seen[-1], after)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # raised as a generator is closed
@pytest.mark.parametrize("steps", [0, 1])
def test_an_interrupted_step_can_be_taken_again(steps):
    before, after = (snapshot(start("gaps", 8, count)) for count in (steps, steps + 1))
    interrupted = 0
    for point in range(30, 600, 13):
        optimizer, calls = start("gaps", 8, steps), itertools.count()

        def interrupt(point=point, calls=calls):
            if next(calls) == point:
                raise KeyboardInterrupt

        with torch.enable_grad(), contextlib.suppress(KeyboardInterrupt), at_each_call(interrupt):
            optimizer.step()
        if is_same(snapshot(optimizer), before):
            interrupted += 1
            optimizer.step()
        assert is_same(snapshot(optimizer), after)
    assert interrupted > 3


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("steps", [0, 1])
@pytest.mark.parametrize("model", MODELS)
def test_real_signals_that_arrive_inside_go(model, steps):
    def last_numbers(optimizer):
        p = optimizer.param_groups[0]["params"][0]
        return [t[(-1,) * t.dim()].item() for t in (p, *optimizer.state.get(p, {}).values())]

    def handler(*_):
        seen.append(last_numbers(optimizer))
        signal.setitimer(signal.ITIMER_REAL, 2e-4 if is_stepping else 0)

    allowed = [last_numbers(start(model, 1 << 20, count)) for count in (steps, steps + 1)]
    optimizer, seen, is_stepping = start(model, 1 << 20, steps), [], True
    earlier = signal.signal(signal.SIGALRM, handler)
    try:
        handler()
        optimizer.step()
    finally:
        is_stepping = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    assert len(seen) > 1 and all(found in allowed for found in seen)
    assert last_numbers(optimizer) == allowed[1]


@pytest.mark.parametrize("model", MODELS)
def test_two_threads_take_turns(model):
    optimizer = start(model, 64, 0)

    def work():
        with at_each_call(lambda: time.sleep(0)):  # which lets the other thread in
            for _ in range(5):
                optimizer.step()

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_equal(snapshot(optimizer), snapshot(start(model, 64, 10)))


LARGE = 1 << 16

MEDDLING = {
    "value freed": lambda o, p: p.untyped_storage().resize_(0),
    "value replaced": lambda o, p: setattr(p, "data", torch.zeros(LARGE)),
    "grad freed": lambda o, p: p.grad is None or p.grad.untyped_storage().resize_(0),
    "moment freed": lambda o, p: o.state[p]["exp_avg"].untyped_storage().resize_(0),
    "count replaced": lambda o, p: o.state[p]["step"].set_(torch.ones(())),
    "grad dropped": lambda o, p: o.zero_grad(),
    "state dropped": lambda o, p: o.state[p].clear() or o.state.clear(),
    "parameters dropped": lambda o, p: [group["params"].clear() for group in o.param_groups],
    "groups dropped": lambda o, p: o.param_groups.clear(),
    "stepped": lambda o, p: o.step(),
}


@pytest.mark.parametrize("meddling", MEDDLING)
@pytest.mark.parametrize("where", ["lr", "grad", "state"])
def test_code_that_meddles_with_an_earlier_parameter(where, meddling):
    armed = []

    def meddle(place):
        if place == where and armed:
            MEDDLING[armed.pop()](optimizer, first)

    class Rate:
        def __float__(self):
            meddle("lr")
            return 0.1

    class Watched(nn.Parameter):
        @property
        def grad(self):
            meddle("grad")
            return torch.ones(2)

        @grad.setter
        def grad(self, _):
            pass

    class State(dict):
        def __or__(self, other):
            meddle("state")
            return dict(self) | other

    first, second = with_grad(torch.ones(LARGE)), Watched(torch.ones(4)[::2])
    optimizer = optim.AdamW([{"params": [first]}, {"params": [second]}])
    optimizer.step()
    optimizer.param_groups[1]["lr"] = Rate()
    optimizer.state[second] = State(optimizer.state[second])
    armed.append(meddling)
    if meddling.endswith("freed") or meddling.endswith("replaced") and where == "state":
        with pytest.raises(RuntimeError, match="parameter 0 of group 0.*memory"):
            optimizer.step()
        assert optimizer.state[second]["step"] == 1
    else:
        optimizer.step()
        assert second[0] < 0.95
    assert not armed
