"""Move a run between PyTorch and simdop. See checkpoints.md."""

import torch
from safetensors.torch import load_file, save_file

STATE = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step")


def save(model: torch.nn.Module, optimizer: torch.optim.Optimizer, path: str) -> None:
    tensors = {}
    for name, p in model.named_parameters():
        tensors[name] = p.detach().contiguous()
        for key, value in optimizer.state[p].items():
            tensors[f"{name}.{key}"] = value.contiguous()
    save_file(tensors, path)


def load(model: torch.nn.Module, optimizer: torch.optim.Optimizer, path: str) -> None:
    tensors = load_file(path)
    for name, p in model.named_parameters():
        p.data.copy_(tensors.get(f"{name}.master", tensors[name]).reshape(p.shape))
        state = {k: tensors[f"{name}.{k}"] for k in STATE if f"{name}.{k}" in tensors}
        optimizer.state[p] = {
            k: t.float() if k == "step" else t.to(p.dtype).reshape(p.shape)
            for k, t in state.items()
        }
