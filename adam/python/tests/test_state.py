"""The state's types and size, and loading it."""

import copy
import warnings
from pathlib import Path

import pytest
import torch
from common import assert_equal, assert_near, needs_torch, network, train, with_grad
from simdop import checkpoint, optim

STORAGES = [
    (torch.float32, {}, 8),
    (torch.float32, dict(moments="bfloat16"), 4),
    (torch.float32, dict(moments="packed"), 2),
    (torch.float64, {}, 16),
    (torch.float16, {}, 12),
    (torch.bfloat16, {}, 12),
    (torch.bfloat16, dict(master=False), 8),
    (torch.bfloat16, dict(master=False, moments="bfloat16"), 4),
    (torch.bfloat16, dict(master=False, moments="packed"), 2),
]


@pytest.mark.parametrize("dtype, options, size", STORAGES)
def test_size_and_no_copies(dtype, options, size):
    p = with_grad(torch.ones(1000, dtype=dtype))
    optimizer = optim.AdamW([p], max_norm=1, **options)
    optimizer.step()
    assert sum(t.nbytes for key, t in optimizer.state[p].items() if key != "step") == 1000 * size
    with torch.profiler.profile(profile_memory=True) as profile:
        optimizer.step()
    assert sum(max(event.self_cpu_memory_usage, 0) for event in profile.events()) == 0


@pytest.mark.parametrize("dtype, options, _", STORAGES)
def test_resume_has_the_same_bits(dtype, options, _, tmp_path):
    if dtype == torch.float16 and torch.__version__ < "2.2":
        pytest.skip("PyTorch before 2.2 lacks float16 layers on the CPU")
    model, unbroken = network(dtype), network(dtype)
    before, after = (optim.AdamW(model.parameters(), **options) for _ in range(2))
    train(model, before, range(3))
    torch.save(before.state_dict(), tmp_path / "state")
    after.load_state_dict(torch.load(tmp_path / "state", weights_only=True))
    assert_equal(after.state_dict()["state"], before.state_dict()["state"])
    assert_equal(train(model, after, range(3, 6)), train(unbroken, optim.AdamW(unbroken.parameters(), **options)))


def test_loading_converts_moments():
    model = network()
    packed, full, again = (optim.AdamW(model.parameters(), moments=m) for m in ("packed", "full", "packed"))
    train(model, packed)
    full.load_state_dict(packed.state_dict())
    assert {key: t.dtype for key, t in full.state[model[0].bias].items()} == dict.fromkeys(
        ["step", "exp_avg", "exp_avg_sq"], torch.float32
    )
    again.load_state_dict(full.state_dict())
    assert_equal(again.state_dict()["state"], packed.state_dict()["state"])


@pytest.mark.parametrize("resume", [None, "state_dict", "checkpoint"])
@pytest.mark.parametrize("name, option, on", [("SGD", "momentum", 0.9), ("Adam", "amsgrad", True)])
def test_a_moment_is_kept_while_its_option_is_off(name, option, on, resume, tmp_path):
    def final_weight(library, resume):
        model = torch.nn.ParameterDict({"w": torch.zeros(1)})
        optimizer = getattr(library, name)(model.parameters(), lr=1, **{option: on})
        for step, (setting, grad) in enumerate([(on, 8.0), (0, 0.0), (on, 0.0)]):
            optimizer.param_groups[0][option] = setting
            optimizer.param_groups[0]["betas"] = (0.9, 0.5)  # so that the second moment soon falls
            model.w.grad = torch.tensor([grad])
            optimizer.step()
            if step == 1 and resume:
                saved, optimizer = optimizer, getattr(library, name)(model.parameters(), lr=1)
                if resume == "state_dict":
                    optimizer.load_state_dict(saved.state_dict())
                else:
                    checkpoint.save(model, saved, tmp_path / "run")
                    checkpoint.load(model, optimizer, tmp_path / "run")
        return model.w

    assert_near(final_weight(optim, resume), final_weight(torch.optim, None))


def test_stored_state_dict():
    """state_dict.pt stands for those that users have. Never remake it."""
    p = torch.nn.Parameter(torch.ones(3, dtype=torch.bfloat16))
    optimizer = optim.AdamW([p])
    stored = torch.load(Path(__file__).with_name("state_dict.pt"), weights_only=True)
    packed = optim.AdamW([p], lr=5, moments="packed")
    packed.load_state_dict(stored)
    assert_equal(packed.state_dict()["state"], stored["state"])
    assert packed.state_dict()["param_groups"] == stored["param_groups"]

    optimizer.load_state_dict(stored)
    state = optimizer.state[p]  # after one step from 1 with the gradients 1, -2 and 0, with packed moments
    assert state["step"] == 1
    torch.testing.assert_close(state["exp_avg"], torch.tensor([0.1, -0.2, 0]), rtol=0.1, atol=1e-9)
    torch.testing.assert_close(state["exp_avg_sq"], torch.tensor([0.001, 0.004, 0]), rtol=0.15, atol=1e-9)
    torch.testing.assert_close(state["master"], torch.tensor([0.999, 1.001, 1]), rtol=0, atol=2e-4)


@pytest.mark.parametrize("name", ["Adam", "SGD", "Adagrad"])
def test_loading_keeps_what_others_put_in_the_state(name):
    p = with_grad(torch.ones(1))
    before, after = (getattr(optim, name)([p]) for _ in range(2))
    before.step()
    before.state["epoch"], before.state[p]["note"] = 3, "mine"
    after.load_state_dict(before.state_dict())
    assert (after.state["epoch"], after.state[p]["note"], after.state[p]["step"]) == (3, "mine", 1)


def test_hooks_around_loading():
    p, seen = with_grad(torch.ones(1, dtype=torch.bfloat16)), []
    before, after = optim.AdamW([p]), optim.AdamW([p])
    before.step()
    after.register_load_state_dict_pre_hook(lambda _, saved: seen.append(saved["state"][0]))
    after.register_load_state_dict_post_hook(lambda optimizer: seen.append(optimizer.state[p]))
    after.load_state_dict(before.state_dict())
    assert_equal(seen, [before.state[p]] * 2)


def test_a_group_may_repeat_the_optimizers_arguments():
    """Wrappers copy them there. They do not outlast a load, so they never bind another optimizer."""
    p, arguments = with_grad(torch.ones(1)), dict(moments="bfloat16", master=False, seed=3, max_norm=None)
    before, after = optim.AdamW([{"params": [p]} | arguments], **arguments), optim.AdamW([p])
    before.step()
    assert before.state[p]["exp_avg"].dtype == torch.bfloat16
    after.load_state_dict(before.state_dict())
    after.step()
    assert after.state[p]["exp_avg"].dtype == torch.float32


@pytest.mark.parametrize("count", [2**23 - 2, 2**24 - 1, 2**24])
@pytest.mark.parametrize("name", ["AdamW", "SGD", "Adagrad", "Lion"])
def test_the_count_and_the_noise_go_on_where_float32_stops(name, count):
    p = with_grad(torch.ones(256, dtype=torch.bfloat16))
    optimizer = getattr(optim, name)([p], lr=0.002, master=False)
    optimizer.step()
    state, results = copy.deepcopy(optimizer.state[p]), set()
    optimizer.state[p]["step"].fill_(count)
    for _ in range(3):  # the same step, but for its count
        p.data.fill_(1)
        optimizer.state[p].update({key: x.clone() for key, x in state.items() if key != "step"})
        optimizer.step()
        results.add(tuple(p.tolist()))
        optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.state[p]["step"].item() == count + 3
    assert len(results) == 3


@pytest.mark.parametrize("foreach", [False, pytest.param(True, marks=needs_torch("2.2", "float64 counts in foreach"))])
@pytest.mark.parametrize("name", ["AdamW", "Adagrad"])
def test_torch_loads_a_large_count(name, foreach):
    p = with_grad(torch.ones(2))
    ours, theirs = (getattr(m, name)([p], foreach=foreach) for m in (optim, torch.optim))
    ours.step()
    ours.state[p]["step"].fill_(2**24)
    ours.step()
    theirs.load_state_dict(ours.state_dict())
    theirs.step()
    assert theirs.state[p]["step"].item() == 2**24 + 2


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("name, options", [("AdamW", {}), ("SGD", dict(momentum=0.9)), ("Adagrad", {})])
@pytest.mark.parametrize(
    "first, second",
    [(torch.float32, torch.float64), (torch.float64, torch.float32), (torch.float32, torch.bfloat16)],
)
def test_the_model_changes_its_type(name, options, first, second, steps):
    def final_weight(library, first, second):
        model = torch.nn.ParameterDict({"w": torch.ones(2, dtype=first)})
        optimizer = getattr(library, name)(model.parameters(), lr=0.01, **options)
        for step in range(steps + 1):
            model.to(second if step == steps else first)
            model.w.grad = torch.ones_like(model.w)
            optimizer.step()
        return model.w

    torch.testing.assert_close(
        final_weight(optim, first, second).float(),
        final_weight(torch.optim, torch.float32, torch.float32),
        rtol=0,
        atol=0.004 if second == torch.bfloat16 else 1e-6,
    )


def test_adagrad_starts_later_groups_from_its_initial_value():
    p, q = with_grad(torch.ones(1)), with_grad(torch.ones(1))
    optimizer = optim.Adagrad([p], lr=1, initial_accumulator_value=3)
    optimizer.add_param_group({"params": [q]})
    assert optimizer.state[q]["sum"] == 3
    optimizer.step()
    assert (p, q) == (0.5, 0.5)


def test_adagrad_shares_its_state_with_a_spawned_child():
    params = [torch.ones(1, dtype=dtype).share_memory_() for dtype in (torch.float32, torch.bfloat16)]
    optimizer = optim.Adagrad(params)
    optimizer.share_memory()
    full, narrow = (optimizer.state[p] for p in params)
    assert full["sum"].is_shared() and narrow["sum"].is_shared() and narrow["master"].is_shared()
    child = torch.multiprocessing.get_context("spawn").Process(target=step_with_ones, args=[optimizer])
    child.start()
    child.join()
    assert (child.exitcode, full["sum"], narrow["sum"]) == (0, 1, 1)
    assert_near([params[0], narrow["master"]], [torch.tensor([0.99])] * 2)


def step_with_ones(optimizer):
    for p in optimizer.param_groups[0]["params"]:
        p.grad = torch.ones_like(p)
    optimizer.step()


def test_bad_state_dict_changes_nothing():
    model = network()
    optimizer = optim.AdamW(model.parameters())
    train(model, optimizer)
    saved = optimizer.state_dict()
    saved["param_groups"][0]["lr"] = 5
    saved["state"] = saved["state"] | {3: saved["state"][1]}
    with pytest.raises(ValueError, match=r"parameter 3 of group 0: exp_avg has the shape \[20\]"):
        optimizer.load_state_dict(saved)
    assert optimizer.param_groups[0]["lr"] == 1e-3
    assert optimizer.state[model[2].bias]["exp_avg"].shape == (3,)


def test_an_edited_value_outweighs_its_master():
    p = with_grad(torch.ones(40, dtype=torch.bfloat16))
    optimizer = optim.SGD([p], lr=0.5)
    optimizer.step()
    p.data.fill_(8)
    optimizer.step()
    assert_equal(optimizer.state[p]["master"], torch.full((40,), 7.5))


def test_float32_checkpoint_into_masters(tmp_path):
    wide, narrow = network(), network(torch.bfloat16)
    checkpoint.save(wide, torch.optim.AdamW(wide.parameters()), tmp_path / "run")
    optimizer = optim.AdamW(narrow.parameters())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        checkpoint.load(narrow, optimizer, tmp_path / "run")
    assert_equal(optimizer.state[narrow[0].bias]["master"], wide[0].bias)
    train(narrow, optimizer)
    checkpoint.save(narrow, optimizer, tmp_path / "run")
    with pytest.warns(checkpoint.IncompleteWarning, match="rounded.*'0.weight', '0.weight.exp_avg"):
        checkpoint.load(narrow, optim.AdamW(narrow.parameters(), moments="packed", master=False), tmp_path / "run")
