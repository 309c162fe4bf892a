"""Turns TOML tables into typed values, with errors that name the setting."""

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args, get_origin

import msgspec

Scalar = str | int | float | bool

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|w)\s*")
_DURATIONS = (".half_life", ".ttl", ".session_timeout")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")


class ConfigError(ValueError):
    """A setting, option or file name is wrong. The message names it and never holds a secret."""


def as_text(value: Scalar) -> str:
    """Spell a key or a category: `7`, `7.0` and `"7"` are all `7`."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def suggestion(word: str, known: Collection[str]) -> str:
    """Say which of the known words was probably meant, or else list them."""
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


def read_section[Section: msgspec.Struct](kind: type[Section], table: Any, prefix: str) -> Section:
    """Convert a table one setting at a time. `prefix` is its place in the file, as `kafka.`."""
    if not isinstance(table, Mapping):
        raise ConfigError(f"{prefix.rstrip('.')}: expected a table of settings.")
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    values = {}
    for name, value in table.items():
        if name not in types:
            raise ConfigError(f"{prefix}{name}: unknown setting. {suggestion(name, types)}")
        values[name] = _convert(value, types[name], prefix + name)
    return kind(**values)


def _convert(value: Any, kind: Any, setting: str) -> Any:
    words = {
        word.lower(): word
        for option in (kind, *get_args(kind))
        if get_origin(option) is Literal
        for word in get_args(option)
    }
    if words and isinstance(value, str):
        if value.lower() not in words:
            raise ConfigError(f"{setting}: {value!r} is not known. {suggestion(value, words)}")
        return words[value.lower()]
    if setting.endswith(_DURATIONS) and not isinstance(value, str):
        return str(value)  # for `seconds` to refuse, with examples
    try:
        # Not strict, because the environment spells numbers and booleans as text.
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        reason = str(error).replace(" | null", "").replace("`object`", "`table`")
        reason = reason.partition(" - at `$")[0]
        raise ConfigError(f"{setting}: {reason[0].lower()}{reason[1:]}.") from None


def seconds(text: str, setting: str) -> float:
    """Read a duration such as `90s` or `7d`."""
    match = _DURATION.fullmatch(text.lower())
    length = float(match[1]) * _SECONDS[match[2]] if match else 0.0
    if not 0.001 <= length <= 1e11:
        raise ConfigError(
            f'{setting}: {text!r} is not a duration above zero, such as "90s", "15m", "12h", "7d".'
        )
    return length


def topic_name(name: str, setting: str) -> str:
    """Check a name against Kafka's rule for topics."""
    if not _TOPIC.fullmatch(name) or name in (".", ".."):
        raise ConfigError(
            f"{setting}: {name!r} cannot name a topic. Use up to 249 letters, digits, . _ and -."
        )
    return name
