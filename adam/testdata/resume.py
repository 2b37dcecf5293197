"""Continue a case of golden.py in PyTorch from a checkpoint of ours.

TestPyTorchContinuesOurRun runs it as: resume.py OURS.safetensors STEP OUT.safetensors CASE
"""

import sys

import golden
import torch
from safetensors.torch import load_file
from simdop import checkpoint

case = next(case for case in golden.CASES if case.Name == sys.argv[4])
vectors = load_file("golden.safetensors")
model = torch.nn.ParameterList(torch.zeros(golden.SIZE) for _ in case.Groups)
optimizer = golden.optimizer_for(model, case)
checkpoint.load(model, optimizer, sys.argv[1])
for step in range(int(sys.argv[2]), golden.STEPS):
    for i, p in enumerate(model):
        p.grad = vectors[f"{case.Name}/{i}.grads"][step] if step >= 3 * i else None
    optimizer.step()
checkpoint.save(model, optimizer, sys.argv[3])
