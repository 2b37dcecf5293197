"""Write the vectors that golden_test.go replays, from real PyTorch.

Run it in this folder, with a Python that has torch and safetensors:

    PYTHONPATH=../python python golden.py
"""

import json
from dataclasses import asdict, dataclass, field

import torch
from safetensors.torch import save_file
from simdop import checkpoint

STEPS, SIZE = 20, 35  # two AVX-512 vectors and a tail


@dataclass
class Config:
    """The fields of adam.Config, adam.SGD and adam.Adagrad. Each rule takes those that it has."""

    LR: float = 0.01
    Beta1: float = 0.9
    Beta2: float = 0.999
    Eps: float = 1e-8
    WeightDecay: float = 0
    Decoupled: bool = False
    AMSGrad: bool = False
    Maximize: bool = False
    NoBiasCorrection: bool = False
    Momentum: float = 0
    Nesterov: bool = False
    Dampening: float = 0
    LRDecay: float = 0


@dataclass
class Case:
    """A run with one parameter in each group. Group i has no gradient for 3i steps."""

    Name: str
    Type: str
    Groups: list[Config] = field(default_factory=lambda: [Config()])
    MaxNorm: float = 0
    Scale: float = 1
    Rule: str = "adam"


ADAMW = Config(WeightDecay=0.1, Decoupled=True)
VARIANTS = {
    "adam": Config(),
    "l2": Config(WeightDecay=0.01),
    "adamw": ADAMW,
    "amsgrad": Config(Beta2=0.8, AMSGrad=True),
    "maximize": Config(WeightDecay=0.01, Maximize=True),
    "everything": Config(0.02, 0.3, 0.9, 1e-15, 0.1, True, True, True),
}
GROUPS = [ADAMW, Config(LR=0.003), VARIANTS["amsgrad"]]
SGD_GROUPS = [
    Config(),
    Config(Momentum=0.9),
    Config(Momentum=0.9, Nesterov=True),
    Config(WeightDecay=0.1),
    Config(Momentum=0.5, WeightDecay=0.1, Maximize=True),
]
DAMPENED = [
    Config(Momentum=0.9, Dampening=0.3, WeightDecay=0.1, Maximize=True),
    Config(Momentum=0.9, Dampening=1),
    Config(Dampening=0.5),
]
LR_DECAYED = [Config(LRDecay=0.1), Config(LRDecay=2, WeightDecay=0.1)]
RMSPROP = Config(Beta1=0, Beta2=0.99, WeightDecay=0.01, NoBiasCorrection=True)
TYPES = (("float32", 0, 1), ("float64", 0, 1), ("bfloat16", 1, 1), ("float16", 1, 1024))  # with MaxNorm and Scale
CASES = [
    *(Case(f"{n}-{t}", t, [c]) for n, c in VARIANTS.items() for t in ("float32", "float64")),
    Case("groups", "float32", GROUPS),
    Case("clipped", "float32", GROUPS, MaxNorm=1),
    Case("clipped-l2", "float64", [VARIANTS["l2"], ADAMW], MaxNorm=1, Scale=3),
    Case("master-bfloat16", "bfloat16", GROUPS, MaxNorm=1),
    Case("master-float16", "float16", GROUPS, MaxNorm=1, Scale=1024),
    *(
        Case(f"{rule}-{t}", t, [Config(Beta2=0.99, WeightDecay=0.1), Config(LR=0.003), Config()], norm, scale, rule)
        for rule in ("lion", "adagrad")
        for t, norm, scale in TYPES
    ),
    *(Case(f"sgd-{t}", t, SGD_GROUPS, norm, scale, "sgd") for t, norm, scale in TYPES),
    *(Case(f"rmsprop-{t}", t, [RMSPROP], Rule="rmsprop") for t in ("float32", "float64")),
    *(Case(f"dampened-{t}", t, DAMPENED, norm, scale, "sgd") for t, norm, scale in TYPES[1:3]),
    *(Case(f"lr-decay-{t}", t, LR_DECAYED, norm, scale, "adagrad") for t, norm, scale in TYPES[1:3]),
]
HANDED_OVER = {"groups": "pytorch"} | {f"{rule}-float32": f"pytorch-{rule}" for rule in ("lion", "adagrad", "sgd")}


class Lion(torch.optim.Optimizer):
    """The formula of the Lion paper. Like the usual libraries, it keeps no step count."""

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            (beta1, beta2), (p,) = group["betas"], group["params"]
            if p.grad is not None:
                m = self.state[p].get("exp_avg", torch.zeros_like(p))
                p -= group["lr"] * ((beta1 * m + (1 - beta1) * p.grad).sign() + group["weight_decay"] * p)
                self.state[p]["exp_avg"] = beta2 * m + (1 - beta2) * p.grad


def optimizer_for(model: torch.nn.ParameterList, case: Case) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [p],
            "lr": c.LR,
            "betas": (c.Beta1, c.Beta2),
            "eps": c.Eps,
            "weight_decay": c.WeightDecay,
            "decoupled_weight_decay": c.Decoupled,
            "amsgrad": c.AMSGrad,
            "maximize": c.Maximize,
            "momentum": c.Momentum,
            "nesterov": c.Nesterov,
            "dampening": c.Dampening,
            "lr_decay": c.LRDecay,
            "alpha": c.Beta2,
        }
        for p, c in zip(model, case.Groups, strict=True)
    ]
    if case.Rule == "lion":
        return Lion(groups, {})
    classes = {"adam": "Adam", "adagrad": "Adagrad", "sgd": "SGD", "rmsprop": "RMSprop"}
    return getattr(torch.optim, classes[case.Rule])(groups)


def run(case: Case, tensors: dict[str, torch.Tensor]) -> None:
    stored = getattr(torch, case.Type)
    computed = torch.float64 if case.Type == "float64" else torch.float32
    model, grads = torch.nn.ParameterList(), []
    for i in range(len(case.Groups)):
        start = (torch.randn(SIZE) / 10).to(stored)
        # From far below epsilon to far above it, so that its place shows.
        grads.append((torch.randn(STEPS, SIZE) * torch.logspace(-11, 0, SIZE) * case.Scale).to(stored))
        tensors[f"{case.Name}/{i}.start"], tensors[f"{case.Name}/{i}.grads"] = start, grads[i]
        model.append(start.to(computed, copy=True))
    optimizer = optimizer_for(model, case)
    norms = []
    for step in range(STEPS):
        if case.Name in HANDED_OVER and step == STEPS // 4:
            checkpoint.save(model, optimizer, f"{HANDED_OVER[case.Name]}.safetensors")
        for i, p in enumerate(model):
            p.grad = grads[i][step].to(computed) / case.Scale if step >= 3 * i else None
        if case.MaxNorm:
            norms.append(torch.nn.utils.clip_grad_norm_(model, case.MaxNorm).item())
        optimizer.step()
    tensors[f"{case.Name}/norms"] = torch.tensor(norms, dtype=torch.float64)
    for i, p in enumerate(model):
        tensors[f"{case.Name}/{i}"] = p.detach()
        for key, value in optimizer.state[p].items():
            ours = "exp_avg_sq" if key == "square_avg" else key  # RMSprop's
            tensors[f"{case.Name}/{i}.{ours}"] = value


def main() -> None:
    torch.manual_seed(1)
    tensors: dict[str, torch.Tensor] = {}
    for case in CASES:
        run(case, tensors)
    cases = json.dumps([asdict(case) for case in CASES])
    save_file(tensors, "golden.safetensors", {"cases": cases, "torch": torch.__version__})


if __name__ == "__main__":
    main()
