"""Continue cases of golden.py in PyTorch from checkpoints of ours, and replace each with the result.

TestPyTorchContinuesOurRun runs it as: resume.py FOLDER STEP. Each file there has the name of its case.
"""

import sys
from pathlib import Path

import golden
import torch
from safetensors.torch import load_file
from simdop import checkpoint

vectors = load_file("golden.safetensors")
for path in sorted(Path(sys.argv[1]).iterdir()):
    case = next(case for case in golden.CASES if case.Name == path.name)
    model = torch.nn.ParameterList(torch.zeros(golden.SIZE) for _ in case.Groups)
    optimizer = golden.optimizer_for(model, case)
    checkpoint.load(model, optimizer, str(path))
    for step in range(int(sys.argv[2]), golden.STEPS):
        for i, p in enumerate(model):
            p.grad = vectors[f"{case.Name}/{i}.grads"][step] if step >= 3 * i else None
        optimizer.step()
    checkpoint.save(model, optimizer, str(path))
