"""Writes the commented configuration that `init` prints."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from stream_app.events.guess import Field

_COMMENTS = {
    "topic": "`run` reads this topic and `send` writes it. `replay` needs none.",
    "format": "Read through the Schema Registry.",
    "envelope": "The events are row changes: an update or a delete takes the old row back.",
    "key": "One posterior for each value of this field. A list joins fields; [] pools all events.",
    "model": "categorical: known outcomes. allocation: a budget split up. open: any outcome.",
    "outcome": "The field that holds what happened.",
    "values": "The field that holds one number per category.",
    "categories": "As seen in the sample. An event that names another is a dead letter.",
    "count": "Each event stands for this many observations.",
    "time": "When the event happened.",
}
_SHARES = "The event's own fields that hold one number each."
_EXTRAS = """
# Where a row holds a number for each category, leave out `outcome` and list those fields as the
# categories. Where it holds an outcome and how often that happened, name that field in `count`.

# half_life = "7d"   # events fade as they age, also the old ones in a file
# prior = "learn"    # a new key starts from what keys are usually like
"""


def quoted(text: str) -> str:
    """A TOML string. What a terminal would not print is escaped, so it is safe in a comment too."""
    escaped = (
        f"\\{char}" if char in '"\\' else char if char.isprintable() else f"\\U{ord(char):08X}"
        for char in text
    )
    return f'"{"".join(escaped)}"'


def stream_name(source: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", source).strip("-")[:60] or "events"


def render(
    name: str,
    settings: Mapping[str, Any],
    kafka: Mapping[str, str],
    secrets: Sequence[str],
    fields: Sequence[Field],
    sampled: int,
) -> str:
    lines = [f"# Guessed from {sampled:,} events. Check each line. The fields seen:"]
    for field in fields:
        examples = ", ".join(quoted(text[:30]) for text in field.distinct[:3])
        lines.append(
            f"#   {quoted(field.path)}: {len(field.distinct):,} distinct, such as {examples}"
        )
    lines += [
        "",
        "# The consumer group, and the prefix of the topics that the worker writes.",
        f"id = {quoted(f'dirichlet-{name}')}",
        "",
        "[kafka]",
        *(f"{setting} = {quoted(value)}" for setting, value in kafka.items()),
        *(f"# Set {secret} here, or in DIRICHLET_KAFKA__{secret.upper()}." for secret in secrets),
        "",
        f"[streams.{name}]",
    ]
    for setting, comment in _COMMENTS.items():
        if setting in settings:
            own_fields = setting == "categories" and not settings.keys() & {"outcome", "values"}
            lines.append(f"# {_SHARES if own_fields else comment}")
            lines.append(f"{setting} = {_value(settings[setting])}")
    return "\n".join(lines) + "\n" + _EXTRAS


def _value(value: str | list[str]) -> str:
    if isinstance(value, str):
        return quoted(value)
    items = list(map(quoted, value))
    if sum(map(len, items)) < 70:
        return f"[{', '.join(items)}]"
    return "[\n" + textwrap.indent(",\n".join(items), "    ") + ",\n]"
