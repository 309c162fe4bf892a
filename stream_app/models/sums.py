"""Observations, and adding them to sums that never go below zero."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.models.columns import Floats, Indices

RESIDUE = 1e-9  # of one observation: what rounding may leave behind when it is taken back


class Observations(NamedTuple):
    """A batch whose keys have been given rows. Exactly one of `outcome` and `values` is set."""

    rows: Indices  # (keys,) distinct
    key: Indices  # (observations,) index into rows
    row: Indices  # (observations,) rows[key]
    time: NDArray[np.int64]
    record: NDArray[np.int64]
    labels: Sequence[str]
    outcome: Indices | None
    values: Floats | None  # (observations, labels)
    weight: Floats | None  # None is all 1; negative takes back

    def weights(self) -> Floats:
        return np.ones(len(self.row)) if self.weight is None else self.weight

    def sizes(self) -> Floats:
        """How many observations each stands for, where values are counts."""
        return self.weights() if self.values is None else self.weights() * self.values.sum(axis=1)

    def shares(self) -> Floats:
        assert self.values is not None
        shares: Floats = self.values / np.einsum("ij->i", self.values)[:, None]
        return shares


def add_counts(sums: Floats, seen: Observations, unit: Floats | None) -> Floats | None:
    """Add outcomes or vectors of counts. Returns the size applied of each; None is all 1."""
    if seen.values is not None:
        return add_vectors(sums, seen, seen.values, unit)
    assert seen.outcome is not None
    cells = seen.row * sums.shape[1] + seen.outcome
    if seen.weight is None:
        np.add.at(sums.reshape(-1), cells, 1.0 if unit is None else unit)
        return None
    return add_clamped(sums.reshape(-1), cells, seen.weight, unit)


def add_vectors(sums: Floats, seen: Observations, vectors: Floats, unit: Floats | None) -> Floats:
    """Add a weighted vector per observation. Returns the total applied of each."""
    width = vectors.shape[1]
    cells = (seen.row * sums.shape[1])[:, None] + np.arange(width)
    amounts = vectors if seen.weight is None else vectors * seen.weight[:, None]
    units = None if unit is None else np.repeat(unit, width)
    applied = add_clamped(sums.reshape(-1), cells.ravel(), amounts.ravel(), units)
    totals: Floats = np.einsum("ij->i", applied.reshape(-1, width))
    return totals


def add_clamped(sums: Floats, cells: Indices, amounts: Floats, unit: Floats | None) -> Floats:
    """Add `amounts * unit` as if one at a time, stopping at zero. Returns the amounts applied."""
    scaled = amounts if unit is None else amounts * unit
    if amounts.min() >= 0:
        np.add.at(sums, cells, scaled)
        return amounts

    # Order matters only in the cells that their withdrawals alone could empty.
    unit = np.ones(len(cells)) if unit is None else unit
    distinct, cell = np.unique(cells, return_inverse=True)
    withdrawn = np.bincount(cell, np.where(scaled < 0, RESIDUE * unit - scaled, 0))
    at_risk = (sums[distinct] < withdrawn)[cell]
    np.add.at(sums, cells[~at_risk], scaled[~at_risk])

    applied = amounts.copy()
    held = sums[distinct].tolist()
    steps = np.flatnonzero(at_risk)
    columns = (steps, cell[steps], scaled[steps], unit[steps])
    for step, index, amount, one in zip(*(column.tolist() for column in columns), strict=True):
        left = held[index] + amount
        if amount < 0 and left < RESIDUE * one:
            if left < -RESIDUE * one:
                applied[step] = -held[index] / one
            left = 0.0
        held[index] = left
    sums[distinct] = held
    return applied
