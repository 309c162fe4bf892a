"""Markdown tables, and the machine that their figures come from."""

import os
import platform
import subprocess
from collections.abc import Iterable

from tests.harness.broker import REAL


def machine() -> str:
    described = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    model = described.partition("Model name:")[2].partition("\n")[0].strip()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"One pinned core of {os.cpu_count()} ({model}, {platform.machine()}), "
        f"{memory / 2**30:.0f} GiB, Python {platform.python_version()}, "
        f"{'Apache Kafka' if REAL else 'the embedded broker'}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def head(*names: str) -> None:
    row(names)
    row("---" for _ in names)


def row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
