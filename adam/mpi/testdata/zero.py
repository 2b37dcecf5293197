"""Times a step of gloo's all-reduce and ZeroRedundancyOptimizer on two ranks.

bench_test.go runs it with the path of a file through which the ranks meet.
"""

import os
import statistics
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.optim import ZeroRedundancyOptimizer

RANKS, TENSORS, TENSOR_SIZE, TIMED_STEPS = 2, 16, 4 << 20, 7


def run(rank: int, store: str) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(max((os.cpu_count() or 1) // RANKS, 1))
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=RANKS)
    # The gradients are views of one buffer, so that one call reduces them all.
    grads = torch.empty(TENSORS * TENSOR_SIZE)
    params = [torch.rand(TENSOR_SIZE, requires_grad=True) for _ in range(TENSORS)]
    optimizer = ZeroRedundancyOptimizer(
        params, torch.optim.AdamW, parameters_as_bucket_view=True, fused=True
    )
    for param, grad in zip(params, grads.split(TENSOR_SIZE), strict=True):
        param.grad = grad
    grads.uniform_(-0.01, 0.01)
    times = []
    for _ in range(TIMED_STEPS + 1):
        start = time.perf_counter_ns()
        dist.all_reduce(grads)
        optimizer.step()
        times.append((time.perf_counter_ns() - start) / grads.numel())
    if rank == 0:
        print("figure", statistics.median(times[1:]), "torch-ns/param")
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(run, (sys.argv[1],), nprocs=RANKS)
