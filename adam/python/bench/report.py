"""The page of benchmarks, and the README's chart."""

import platform
from pathlib import Path
from typing import NamedTuple

import torch
from matplotlib.figure import Figure as Chart
from measure import Figure

NAMES = {"avx512": "AVX-512", "avx2": "AVX2"}
CHARTED = "Models with AdamW"


class Result(NamedTuple):
    seconds: float  # of our step
    speedup: Figure  # PyTorch's time over ours
    share: Figure | None  # the limit's time over ours


Results = dict[str, dict[str, Result]]  # by section and row


def cells(result: Result) -> list[str]:
    texts = [f"{result.seconds * 1e6:,.0f}", f"**{result.speedup.median:.2f}** ±{result.speedup.spread:.0%}"]
    if result.share:
        texts.append(f"{result.share.median:.0%} ±{result.share.spread:.0%}")
    return texts


def machine() -> str:
    capabilities = torch.cpu.get_capabilities()
    return (
        f"{capabilities['cpu_name']}, {torch.get_num_threads()} threads; "
        f"PyTorch {torch.__version__}, Python {platform.python_version()}"
    )


def table_line(texts: list[str]) -> str:
    return f"| {' | '.join(texts)} |\n"


def write_page(by_target: dict[str, Results], path: Path) -> None:
    page = f"""# Benchmarks

Written by `go tool mage compare`; [performance.md](performance.md) has the method and what the figures mean.

{machine()}. Each ratio is a median, ± half the distance between the quartiles.
"""
    for section, rows in next(iter(by_target.values())).items():
        count = len(cells(next(iter(rows.values()))))
        columns = [[f"{NAMES.get(target, target)}, µs", "Times as fast", "Share of limit"][:count] for target in by_target]
        header = [text for texts in columns for text in texts]
        page += f"\n## {section}\n\n" + table_line(["", *header]) + "|---" * (1 + len(header)) + "|\n"
        for title in rows:
            page += table_line([title, *(text for results in by_target.values() for text in cells(results[section][title]))])
    path.write_text(page, encoding="utf-8")


def write_chart(by_target: dict[str, Results], path: Path) -> None:
    chart = Chart(figsize=(8, 4.5), layout="constrained")
    axes = chart.subplots()
    height = 0.8 / len(by_target)
    for i, (target, results) in enumerate(by_target.items()):
        rows = results[CHARTED]
        speedups = [result.speedup.median for result in rows.values()]
        bars = axes.barh([row + i * height for row in range(len(rows))], speedups, height, label=NAMES.get(target, target))
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    axes.set_yticks([row + 0.4 - height / 2 for row in range(len(rows))], list(rows))
    axes.invert_yaxis()
    axes.axvline(1, color="gray", linewidth=1, zorder=0)
    axes.set_xlabel("Times as fast as PyTorch's fused AdamW, from Python")
    axes.set_title(machine(), fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    chart.savefig(path, dpi=110)
