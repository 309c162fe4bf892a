"""Why a record is not counted, and the limits past which it is refused."""

from typing import Any, Literal, NamedTuple, get_args

Reason = Literal[
    "too_large",
    "not_json",
    "not_object",
    "bad_row",
    "wrong_format",
    "unknown_schema",
    "undecodable",
    "bad_envelope",
    "no_before_image",
    "missing_field",
    "empty_field",
    "bad_key",
    "bad_outcome",
    "unknown_category",
    "bad_number",
    "bad_values",
    "all_zeros",
    "bad_time",
    "future_time",
]
REASONS: tuple[str, ...] = get_args(Reason)

MAX_RECORD_BYTES = 8 << 20
MAX_TEXT_BYTES = 1024  # a key, or an open stream's outcome
MAX_NUMBER = 1e12
MAX_AHEAD_MS = 3_600_000


class Fault(NamedTuple):
    reason: Reason
    detail: str


# The records that gave no event, by position: rejected for a fault, or skipped (None).
Unread = dict[int, Fault | None]

TOO_LARGE = Fault("too_large", f"The record is over the limit of {MAX_RECORD_BYTES >> 20} MiB.")


def shown(value: Any) -> str:
    """A value as a detail quotes it: short, on one line, and safe to print."""
    if isinstance(value, str):
        return repr(value) if len(value) <= 60 else f"{value[:60]!r}..."
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value) if abs(value) < 1e30 or isinstance(value, float) else "a huge number"
    names = {dict: "an object", list: "an array", bytes: "binary data", type(None): "null"}
    return names.get(type(value)) or shown(str(value))
