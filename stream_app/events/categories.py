"""Matches text to a stream's categories, and reads one number per category."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.config import Stream
from stream_app.events.cells import Codes, numbers, texts
from stream_app.events.paths import MISSING, Column
from stream_app.events.reasons import MAX_NUMBER, Fault, shown
from stream_app.events.verdicts import Verdicts, value_fault

_WHOLE = re.compile(r"(-?\d+)[.,]0+")  # as pandas and spreadsheets write an integer


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


class Names:
    """Finds a name by its text, then ignoring letter case, surrounding spaces and a final `.0`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: index for index, name in enumerate(names)}
        self._loose: dict[str, int] = {}
        for index, name in enumerate(names):
            self._loose[folded(name)] = -1 if folded(name) in self._loose else index

    def index(self, text: str) -> int:
        """-1 if no name matches, or if several match equally well."""
        if (exact := self._exact.get(text)) is not None:
            return exact
        loose = folded(text)
        if loose not in self._loose and (whole := _WHOLE.fullmatch(loose)):
            loose = whole[1]
        return self._loose.get(loose, -1)

    def match(self, column: Column) -> Codes:
        distinct, codes = texts(column)
        return np.array(list(map(self.index, distinct)), np.intp)[codes]


def in_range(amounts: NDArray[np.float64], whole: bool) -> NDArray[np.bool_]:
    fits = (amounts >= 0) & (amounts <= MAX_NUMBER)
    return fits & (amounts == np.floor(amounts)) if whole else fits


def out_of_range(whole: bool) -> str:
    return f"not a {'whole ' * whole}number from 0 to 10^12."


class Vectors:
    """Reads `values` into a (rows, categories) matrix."""

    def __init__(self, stream: Stream, earlier_lengths: Collection[int]) -> None:
        self._categories = list(stream.categories)
        self._names = Names(stream.categories)
        self._whole = stream.whole_counts
        self._lengths = [*earlier_lengths, len(stream.categories)]

    def from_fields(self, columns: list[Column], verdicts: Verdicts) -> NDArray[np.float64]:
        """One column per category."""
        matrix = np.empty((len(verdicts.valid), len(columns)))
        for index, (name, column) in enumerate(zip(self._categories, columns, strict=True)):
            if MISSING in column:
                column = [0 if value is MISSING else value for value in column]
            matrix[:, index] = amounts = numbers(column)
            bad = ~in_range(amounts, self._whole)
            verdicts.reject_values(bad, name, column, "bad_number", out_of_range(self._whole))
        named = ", ".join(map(repr, self._categories[:5])) + ", ..." * (len(columns) > 5)
        fault = Fault("all_zeros", f"The fields {named} are all zero or missing.")
        verdicts.reject(_all_zeros(matrix), lambda _: fault)
        return matrix

    def from_field(self, field: str, column: Column, verdicts: Verdicts) -> NDArray[np.float64]:
        """One column of objects by name, or arrays in order."""
        matrix = np.zeros((len(column), len(self._categories)))
        kinds = set(map(type, column))
        for kind in kinds & {dict, list}:
            part = column
            if len(kinds) > 1:
                part = [value if type(value) is kind else kind() for value in column]
            own = np.array([type(v) is kind for v in column]) if len(kinds) > 1 else np.True_
            self._fill(matrix, field, part, own, verdicts)
        if kinds - {dict, list}:
            other = np.array([type(value) not in (dict, list) for value in column])
            problem = "not an object or an array with one number per category."
            verdicts.reject_values(other, field, column, "bad_values", problem)
        fault = Fault("all_zeros", f"The field {field!r} holds only zeros.")
        verdicts.reject(_all_zeros(matrix), lambda _: fault)
        return matrix

    def _fill(
        self,
        matrix: NDArray[np.float64],
        field: str,
        part: Column,
        own: NDArray[np.bool_] | np.bool_,
        verdicts: Verdicts,
    ) -> None:
        """Flatten containers of one type into cells, check those, and place them."""
        size, width = matrix.shape
        named = type(part[0]) is dict
        lengths = np.fromiter(map(len, part), np.intp, size)
        cells = _flat(map(dict.values, part) if named else part)
        names = _flat(part) if named else []
        amounts = numbers(cells)
        fits = in_range(amounts, self._whole)
        in_order = (lengths == width).all() and (not named or names == self._categories * size)
        if in_order and fits.all():
            matrix[:] = amounts.reshape(size, width)
            return

        rows = np.repeat(np.arange(size), lengths)
        if named:
            places = self._names.match(names)
            _reject_cells(verdicts, rows, places < 0, lambda cell: _unknown(field, names[cell]))
        else:
            places = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
            wrong = own & ~np.isin(lengths, self._lengths)
            verdicts.reject(wrong, lambda row: _wrong_length(field, int(lengths[row]), width))

        def bad_number(cell: int) -> Fault:
            name = f"{field}.{self._categories[places[cell]]}"
            return value_fault(name, cells[cell], "bad_number", out_of_range(self._whole))

        _reject_cells(verdicts, rows, ~fits, bad_number)
        kept = verdicts.valid[rows]
        np.add.at(matrix.reshape(-1), (rows * width + places)[kept], amounts[kept])


def _flat(containers: Iterable[Iterable[Any]]) -> Column:
    return reduce(iadd, containers, [])


def _reject_cells(
    verdicts: Verdicts, rows: Codes, bad: NDArray[np.bool_], explain: Callable[[int], Fault]
) -> None:
    """Reject each row for its first bad cell."""
    cells = np.flatnonzero(bad)[::-1]
    first = dict(zip(rows[cells].tolist(), cells.tolist(), strict=True))
    verdicts.reject(verdicts.marked(rows[cells]), lambda row: explain(first[row]))


def _all_zeros(matrix: NDArray[np.float64]) -> NDArray[np.bool_]:
    zeros: NDArray[np.bool_] = np.einsum("ij->i", matrix) == 0
    return zeros


def _unknown(field: str, name: str) -> Fault:
    return Fault("unknown_category", f"The field {field!r} names {shown(name)}, not a category.")


def _wrong_length(field: str, length: int, width: int) -> Fault:
    return Fault(
        "bad_values", f"The field {field!r} has a length of {length}, for {width} categories."
    )
