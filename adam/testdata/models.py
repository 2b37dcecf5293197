"""Write the models that weights_pytorch_test.go loads, or check the files that it wrote.

Run it in this folder, with a Python that has torch, safetensors and transformers:

    PYTHONPATH=../python python models.py [FOLDER OF FILES TO CHECK]
"""

import shutil
import sys
import warnings
from pathlib import Path

import torch
from huggingface_hub import save_torch_model
from safetensors.torch import load_file, save_file, save_model
from simdop import checkpoint
from torch import nn
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, LlamaConfig

MODELS = Path("models")


def batch_norm() -> tuple[nn.Module, torch.optim.Optimizer]:
    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    return model, torch.optim.Adam(model.parameters(), lr=0.01)


def train(model: nn.Module, optimizer: torch.optim.Optimizer, *, as_go: bool = False) -> None:
    """Take three steps on half the sum of the weights' squares. Go has no BatchNorm, and only edits its buffers."""
    for _ in range(3):
        if as_go:
            model.get_buffer("1.running_mean").mul_(0.5)
            model.get_buffer("1.num_batches_tracked").add_(1)
        else:
            model(torch.arange(15.0).reshape(5, 3).sin())
        for p in model.parameters():
            p.grad = p.detach().clone()
        optimizer.step()


def eight_bits() -> dict[str, torch.Tensor]:
    """Every code of both 8-bit floats with its value, and a weight with a scale for each row."""
    tensors = {}
    for name, dtype in {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}.items():
        tensors[name] = torch.arange(256, dtype=torch.uint8).view(dtype)
        tensors[name + ".float32"] = tensors[name].float()
    weight = torch.tensor([[1, -2, 4], [0.25, 0.5, -1]])
    scale = weight.abs().amax(dim=1, keepdim=True) / torch.finfo(torch.float8_e4m3fn).max
    return tensors | {"proj.weight": (weight / scale).to(torch.float8_e4m3fn), "proj.weight_scale": scale}


def write() -> None:
    shutil.rmtree(MODELS, ignore_errors=True)
    torch.manual_seed(1)
    config = LlamaConfig(
        vocab_size=12,
        hidden_size=4,
        intermediate_size=6,
        num_hidden_layers=1,
        num_attention_heads=2,
        tie_word_embeddings=True,
    )
    llama = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    llama.save_pretrained(MODELS / "llama", max_shard_size=160)
    (MODELS / "llama/generation_config.json").unlink()
    save_file({name: p.detach().float() for name, p in llama.named_parameters()}, MODELS / "llama-float32.safetensors")

    tied = nn.ModuleDict({"embed": nn.Embedding(5, 2), "head": nn.Linear(2, 5)})
    tied["head"].weight = tied["embed"].weight
    save_model(tied, str(MODELS / "tied.safetensors"))
    (MODELS / "tied").mkdir()
    save_torch_model(tied, MODELS / "tied", max_shard_size=40)

    model, optimizer = batch_norm()
    train(model, optimizer)
    save_model(model, str(MODELS / "batchnorm.safetensors"))
    checkpoint.save(model, optimizer, str(MODELS / "batchnorm-run.safetensors"))
    save_file(eight_bits(), MODELS / "float8.safetensors")


def check_classifier(folder: Path) -> None:
    """The folder has Llama with a new head of halves, and one projection of quarters."""
    shutil.copy(MODELS / "llama/config.json", folder)
    model, report = AutoModelForSequenceClassification.from_pretrained(
        folder, output_loading_info=True, local_files_only=True, dtype=torch.float32
    )
    if any(report.values()):
        raise ValueError(f"from_pretrained reports {report}")
    want = load_file(MODELS / "llama-float32.safetensors")
    want["score.weight"] = torch.full((2, 4), 0.5)
    want["model.layers.0.mlp.up_proj.weight"] = torch.full((6, 4), 0.25)
    torch.testing.assert_close(model.state_dict(), want, rtol=0, atol=0)


def check(folder: Path) -> None:
    """The folder has Llama with its weights doubled, a classifier, and the BatchNorm run three steps on."""
    warnings.simplefilter("error", checkpoint.IncompleteWarning)
    shutil.copy(MODELS / "llama/config.json", folder)
    llama, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True, local_files_only=True)
    if any(report.values()):
        raise ValueError(f"from_pretrained reports {report}")
    want = {name: 2 * t.bfloat16() for name, t in load_file(MODELS / "llama-float32.safetensors").items()}
    want["lm_head.weight"] = want["model.embed_tokens.weight"]
    torch.testing.assert_close(llama.state_dict(), want, rtol=0, atol=0)

    check_classifier(folder / "classifier")

    unbroken, resumed, weights_only = batch_norm(), batch_norm(), batch_norm()[0]
    checkpoint.load(*unbroken, str(MODELS / "batchnorm-run.safetensors"))
    train(*unbroken, as_go=True)
    weights_only.load_state_dict(load_file(folder / "batchnorm.safetensors"))
    torch.testing.assert_close(weights_only.state_dict(), unbroken[0].state_dict())
    checkpoint.load(*resumed, str(folder / "batchnorm-run.safetensors"))
    train(*unbroken)
    train(*resumed)
    torch.testing.assert_close(resumed[0].state_dict(), unbroken[0].state_dict())
    torch.testing.assert_close(resumed[1].state_dict()["state"], unbroken[1].state_dict()["state"])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        check(Path(sys.argv[1]))
    else:
        write()
