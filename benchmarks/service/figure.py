"""One measurement beside its target."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MEETS = {"under": operator.lt, "at least": operator.ge, "exactly": operator.eq}


class Figure(NamedTuple):
    what: str
    value: float
    unit: str
    bound: str
    target: float
    detail: str = ""

    def cells(self) -> list[str]:
        places = 0 if self.value >= 100 else 1 if self.value >= 10 else 2
        return [
            self.what,
            f"{self.value:,.{places}f} {self.unit}",
            f"{self.bound} {self.target:,g} {self.unit}",
            "yes" if _MEETS[self.bound](self.value, self.target) else "**no**",
            self.detail,
        ]


def p99(what: str, seconds: Sequence[float], target_ms: float) -> Figure:
    middle, high, worst = 1000 * np.percentile(seconds, [50, 99, 100])
    detail = f"median {middle:,.1f} ms, worst {worst:,.0f} ms, of {len(seconds):,}"
    return Figure(f"{what}, p99", high, "ms", "under", target_ms, detail)


def typical(what: str, seconds: Sequence[float], target_ms: float) -> Figure:
    detail = f"median of {len(seconds)}; first {1000 * seconds[0]:,.0f} ms"
    detail += f", worst {1000 * max(seconds):,.0f} ms"
    return Figure(what, 1000 * float(np.median(seconds)), "ms", "under", target_ms, detail)
