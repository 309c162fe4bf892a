"""Numbers as spreadsheets write them, with a decimal comma or with digits in groups."""

import re
from collections.abc import Sequence

from stream_app.events.lines import InputError

_MARKS = {"point": ".", "comma": ","}
_GROUPED = {
    ".": re.compile(r"-?[1-9]\d{0,2}([,'’ \xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}([.'’ \xa0\u202f]\d{3})+(,\d*)?"),
}
_PLAIN = {mark: re.compile(rf"[-+]?\d*[{mark}]\d*([eE][-+]?\d+)?") for mark in ".,"}
_SEPARATORS = re.compile(r"[^-\d.,]")


class Decimals:
    """Rewrites such numbers with a decimal point, and leaves all other text as it is."""

    def __init__(self, file: str, delimiter: str, decimal: str | None) -> None:
        self._file = file
        self._told = decimal is not None
        self._mark = _MARKS[decimal] if decimal else "," if delimiter == ";" else "."
        self._other = ".,".replace(self._mark, "")

    def standard(self, cells: list[str], lines: Sequence[int]) -> list[str]:
        every = "".join(cells)
        if every.isascii() and not any(mark in every for mark in (self._other, " ", "'")):
            if self._mark == "." or "," not in every:
                return cells
            return [cell.replace(",", ".") for cell in cells]
        respelled = {cell: self._respell(cell) for cell in set(cells)}
        standard = list(map(respelled.__getitem__, cells))
        if None in respelled.values():
            row = standard.index(None)
            raise InputError(
                f"{self._file}, line {lines[row]}: {cells[row]!r} could be a decimal or thousands. "
                "Say which mark starts the decimals: --decimal point or --decimal comma."
            )
        return standard  # type: ignore[return-value]

    def _respell(self, cell: str) -> str | None:
        """None where the cell has two readings."""
        if _GROUPED[self._mark].fullmatch(cell):
            if not self._told and _PLAIN[self._other].fullmatch(cell):
                return None
            return _SEPARATORS.sub("", cell).replace(self._other, "").replace(",", ".")
        if not self._told and self._other in cell and _GROUPED[self._other].fullmatch(cell):
            return _SEPARATORS.sub("", cell).replace(self._mark, "").replace(",", ".")
        if self._mark == "," or (not self._told and _PLAIN[","].fullmatch(cell)):
            return cell.replace(",", ".")
        return cell
