"""The bits of Go's optimizer, and its checkpoints. ../runs_test.go writes the runs."""

import json
import os
import warnings
from pathlib import Path

import pytest
import torch
from common import assert_equal
from safetensors.torch import load_file
from simdop import checkpoint, optim
from torch import nn

FOLDER = os.environ.get("SIMDOP_GO_RUNS")
RUNS = json.loads(Path(FOLDER, "runs.json").read_text()) if FOLDER else []  # pytest skips a test with no cases


def numbers(length, variant, dtype):
    return (((torch.arange(length) * 37 + variant * 101) % 251 - 125) / 128).to(dtype)


def start(run):
    lengths = [len(load_file(run["File"])[name]) for name in "012"]
    model = nn.ParameterList(numbers(length, k, getattr(torch, run["Type"])) for k, length in enumerate(lengths))
    return model, getattr(optim, run["Class"])(model.parameters(), **run["Arguments"])


def train(model, optimizer, steps):
    for step in steps:
        for k, p in enumerate(model):
            p.grad = numbers(len(p), 10 * step + k + 3, p.dtype)
        if step == 1:
            model[0].grad = None
        optimizer.step()


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run['Class']} {run['Type']} {run['Arguments']}")
def test_same_bits_and_checkpoints(run, tmp_path):
    warnings.simplefilter("error", checkpoint.IncompleteWarning)
    model, optimizer = start(run)
    train(model, optimizer, range(5))
    checkpoint.save(model, optimizer, tmp_path / "ours")
    assert_equal(*({key: t.double() for key, t in load_file(f).items()} for f in (tmp_path / "ours", run["File"])))

    loaded, resumed = start(run)
    checkpoint.load(loaded, resumed, run["File"])
    train(model, optimizer, [5])
    train(loaded, resumed, [5])
    assert_equal(list(loaded), list(model))
    assert_equal(resumed.state_dict()["state"], optimizer.state_dict()["state"])
