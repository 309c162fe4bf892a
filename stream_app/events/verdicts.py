"""The fate of each row while its columns are checked."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.events.paths import MISSING, Column
from stream_app.events.reasons import Fault, Reason, shown


class Verdicts:
    """A row stays `valid` until a check drops it. Its first fault is the one reported."""

    def __init__(self, size: int) -> None:
        self.valid = np.ones(size, np.bool_)
        self.faults: dict[int, Fault] = {}

    def marked(self, rows: NDArray[np.integer[Any]]) -> NDArray[np.bool_]:
        marks = np.zeros_like(self.valid)
        marks[rows] = True
        return marks

    def reject(self, rows: NDArray[np.bool_], explain: Callable[[int], Fault]) -> None:
        if rows.any():
            failed = np.flatnonzero(rows & self.valid)
            self.valid[failed] = False
            positions = failed.tolist()
            self.faults.update(zip(positions, map(explain, positions), strict=True))

    def reject_values(
        self, rows: NDArray[np.bool_], field: str, column: Column, reason: Reason, problem: str
    ) -> None:
        """Reject rows for what they hold in a field."""
        known: dict[tuple[type, Any], Fault] = {}  # a flood tends to repeat itself

        def explain(row: int) -> Fault:
            value = column[row]
            seen = (type(value), None if isinstance(value, list | dict) else value)
            if seen not in known:
                known[seen] = value_fault(field, value, reason, problem)
            return known[seen]

        self.reject(rows, explain)


def value_fault(field: str, value: Any, reason: Reason, problem: str) -> Fault:
    if value is MISSING:
        return Fault("missing_field", f"The field {field!r} is missing.")
    if value is None or value == "":
        return Fault("empty_field", f"The field {field!r} is {'empty' if value == '' else 'null'}.")
    return Fault(reason, f"The field {field!r} is {shown(value)}, {problem}")
