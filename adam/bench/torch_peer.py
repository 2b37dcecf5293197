"""PyTorch's fused AdamW and SGD at their best, driven by torch.go.

Each line of input is JSON: a workload to set up, or the seconds to run it for.
Each answer is the mean seconds of a step.
"""

import functools
import json
import sys
import time
from typing import Any

import torch

ROW_WIDTH = 64


class Run:
    """One workload, with every array allocated beforehand."""

    def __init__(self, workload: dict[str, Any]) -> None:
        self.clip: bool = workload["Clip"]
        self.master: bool = workload["Master"]
        self.mixed: bool = workload["Mixed"]
        self.params = [torch.empty(n).uniform_(-1, 1) for n in workload["Sizes"]]
        self.grads = [torch.empty(n).uniform_(-0.01, 0.01) for n in workload["Sizes"]]
        self.first = [torch.zeros_like(p) for p in self.params]
        self.second = [torch.zeros_like(p) for p in self.params]
        # One counter for all, bumped through NumPy, so that counting costs nothing.
        counter = torch.zeros(1)
        self.count = counter.numpy()
        self.steps = [counter] * len(self.params)
        self.model = self.params[0].bfloat16() if self.master else self.params[0]
        if self.clip:
            self.grad = self.grads[0].bfloat16() if self.master else self.grads[0]
            self.saved_grad = self.grad.clone()

        self.step()
        if workload["ZeroSteps"]:
            torch._foreach_zero_(self.grads)
            for _ in range(workload["ZeroSteps"]):
                self.step()

    def step(self) -> None:
        scale = None
        if self.master and not self.mixed:
            self.grads[0].copy_(self.grad)
        if self.clip:
            norm = torch.dot(self.grads[0], self.grads[0]).sqrt()
            scale = (norm + 1e-6).clamp(min=1)
        self.count[0] += 1
        torch._fused_adamw_(
            self.params,
            self.grads,
            self.first,
            self.second,
            [],
            self.steps,
            lr=1e-3,
            beta1=0.9,
            beta2=0.999,
            weight_decay=1e-2,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            grad_scale=scale,
        )
        if self.master:
            self.model.copy_(self.params[0])
        if self.clip:
            self.grad.zero_()

    def refill(self) -> None:
        if self.clip:
            self.grad.copy_(self.saved_grad)


class SGD:
    """Fused SGD with momentum, past its first step."""

    def __init__(self, workload: dict[str, Any]) -> None:
        params = [torch.empty(n).uniform_(-1, 1) for n in workload["Sizes"]]
        grads = [torch.empty(n).uniform_(-0.01, 0.01) for n in workload["Sizes"]]
        self.step = functools.partial(
            torch._fused_sgd_,
            params,
            grads,
            [grad.clone() for grad in grads],
            weight_decay=0.0,
            momentum=0.9,
            lr=1e-3,
            dampening=0.0,
            nesterov=False,
            maximize=False,
            is_first_step=False,
        )

    def refill(self) -> None:
        pass


class Table:
    """SparseAdam on rows that are drawn anew for each step."""

    def __init__(self, workload: dict[str, Any]) -> None:
        self.weight = torch.empty(workload["Sizes"][0] // ROW_WIDTH, ROW_WIDTH).uniform_(-1, 1)
        self.values = torch.empty(workload["Rows"], ROW_WIDTH).uniform_(-0.01, 0.01)
        self.step = torch.optim.SparseAdam([self.weight]).step

    def refill(self) -> None:
        rows = torch.randint(len(self.weight), (1, len(self.values)))
        self.weight.grad = torch.sparse_coo_tensor(rows, self.values, self.weight.shape, check_invariants=False)


class Conversion:
    """copy_ between float32 and bfloat16."""

    def __init__(self, workload: dict[str, Any]) -> None:
        wide = torch.empty(workload["Sizes"][0]).uniform_(-1, 1)
        to, source = (wide.bfloat16(), wide) if workload["Convert"] == "narrow" else (wide, wide.bfloat16())
        self.step = functools.partial(to.copy_, source)

    def refill(self) -> None:
        pass


def turn(run: Run | SGD | Table | Conversion, seconds: float) -> float:
    """Follow timed in measure.go."""
    spent, steps = 0.0, -1
    while spent < seconds:
        run.refill()
        start = time.perf_counter()
        run.step()
        steps += 1
        if steps > 0:
            spent += time.perf_counter() - start
    return spent / steps


def main() -> None:
    capability = torch.backends.cpu.get_cpu_capability()
    print(json.dumps(f"PyTorch {torch.__version__} ({capability})"), flush=True)
    run: Run | SGD | Table | Conversion | None = None
    for line in sys.stdin:
        request = json.loads(line)
        if isinstance(request, dict):
            run = None  # free the last workload first
            torch.set_num_threads(request["Threads"])
            torch.manual_seed(1)
            if request["Rows"]:
                run = Table(request)
            elif request["Convert"]:
                run = Conversion(request)
            elif request["Rule"] == "sgd":
                run = SGD(request)
            else:
                run = Run(request)
            print(0, flush=True)
        elif run is not None:
            print(turn(run, request), flush=True)


if __name__ == "__main__":
    with torch.inference_mode():
        main()
