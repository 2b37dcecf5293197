"""Time simdop's optimizers in turn with PyTorch's, in one process and on the same tensors.

Both are held to one instruction set, and then to the next. Install the package first.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from measure import in_turn, ratio
from report import Result, Results, cells, write_chart, write_page
from rows import SECTIONS


def measure(pattern: str) -> Results:
    warnings.simplefilter("ignore")
    results: Results = {}
    for section, rows in SECTIONS.items():
        for title, make in rows.items():
            if not re.search(pattern, f"{section}: {title}"):
                continue
            contenders = make()
            ours, theirs, *limits = in_turn([contenders.ours, contenders.theirs, *contenders.limits])
            del contenders  # before the next row's tensors are made
            share = ratio(min(limits, key=statistics.median), over=ours) if limits else None
            result = Result(statistics.median(ours), ratio(theirs, over=ours), share)
            results.setdefault(section, {})[title] = result
            print(torch.backends.cpu.get_cpu_capability(), f"{section}: {title}", *cells(result), sep=" | ", flush=True)
    return results


def measure_on(target: str, pattern: str) -> Results:
    """Measure in a new process, since each library picks its instruction set once."""
    if target in ("avx512", "avx2"):
        os.environ["SIMDOP_MAX_TARGET"] = os.environ["ATEN_CPU_CAPABILITY"] = target
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(measure, pattern).result()


def main() -> None:
    best = torch.backends.cpu.get_cpu_capability().lower()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="", help="a regular expression that picks among them")
    parser.add_argument("--targets", nargs="+", default=["avx512", "avx2"] if best == "avx512" else [best])
    parser.add_argument("--docs", type=Path, help="the folder to write benchmarks.md and its chart to")
    arguments = parser.parse_args()
    by_target = {target: measure_on(target, arguments.rows) for target in arguments.targets}
    if arguments.docs:
        write_page(by_target, arguments.docs / "benchmarks.md")
        write_chart(by_target, arguments.docs / "benchmarks.png")


if __name__ == "__main__":
    main()
