"""The concentration θ and discount d that make a stream's keys most likely.

A key with n observations of k outcomes has the likelihood (Pitman, 1995)
Π(θ + i·d, i = 1..k−1) · Π((1 − d) rising nⱼ − 1) / ((θ + 1) rising n − 1).
"""

from collections.abc import Callable

import numpy as np

from stream_app.config import OpenPrior
from stream_app.models.columns import Floats, Plain
from stream_app.models.dirichlet import log_rising
from stream_app.models.histogram import histogram, merge

FEWEST_REPEATS = 20  # observations after each key's first, which alone says nothing
_CONCENTRATIONS = (1e-3, 1e6)
_DISCOUNTS = (0.0, 0.95)


def evidence(counts: Floats, kinds: Floats, totals: Floats) -> Plain:
    """Histograms of nⱼ − 1 over outcomes, and of k − 1 and n − 1 over keys."""
    named = {"counts": counts, "kinds": kinds, "totals": totals}
    return {name: histogram(values - 1) for name, values in named.items()}


def fit(parts: list[Plain], fixed: OpenPrior) -> Floats | None:
    counts, kinds, totals = (
        merge([part[name] for part in parts])[1:] for name in ("counts", "kinds", "totals")
    )
    if totals[0] @ totals[1] < FEWEST_REPEATS:
        return None

    def rising(start: float, steps: tuple[Floats, Floats]) -> float:
        return float(log_rising(start, steps[0]) @ steps[1])

    def likelihood(theta: float, d: float) -> float:
        new = float(kinds[0] @ kinds[1])
        if d < 1e-9:
            opened = new * float(np.log(theta))
        else:
            opened = new * float(np.log(d)) + rising(theta / d + 1, kinds)
        return opened - rising(theta + 1, totals)

    def best_theta(d: float) -> float:
        if fixed.concentration is not None:
            return fixed.concentration
        low, high = np.log(_CONCENTRATIONS)
        return float(np.exp(_peak(lambda log: likelihood(np.exp(log), d), low, high)))

    discount = fixed.discount
    if discount is None:
        discount = _peak(
            lambda d: likelihood(best_theta(d), d) + rising(1 - d, counts), *_DISCOUNTS
        )
        discount = round(discount, 4)
    return np.array([best_theta(discount), discount])


def _peak(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    options = {"xatol": 1e-6}
    return float(minimize_scalar(lambda x: -function(x), bounds=(low, high), options=options).x)
