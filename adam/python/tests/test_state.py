"""The state's types and size, and loading it."""

import warnings
from pathlib import Path

import pytest
import torch
from common import assert_equal, assert_near, network, train, with_grad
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
    optimizer.load_state_dict(torch.load(Path(__file__).with_name("state_dict.pt"), weights_only=True))
    state = optimizer.state[p]  # after one step from 1 with the gradients 1, -2 and 0, with packed moments
    assert state["step"] == 1
    torch.testing.assert_close(state["exp_avg"], torch.tensor([0.1, -0.2, 0]), rtol=0.1, atol=1e-9)
    torch.testing.assert_close(state["exp_avg_sq"], torch.tensor([0.001, 0.004, 0]), rtol=0.15, atol=1e-9)
    torch.testing.assert_close(state["master"], torch.tensor([0.999, 1.001, 1]), rtol=0, atol=2e-4)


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
