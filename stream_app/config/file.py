"""The whole file, with the environment laid over it."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from stream_app.config.reading import ConfigError, read_section, suggestion, topic_name
from stream_app.config.service import Http, Kafka, Logging, Metrics
from stream_app.config.stream import Stream, read_stream

_SECTIONS: dict[str, type[Any]] = {"kafka": Kafka, "http": Http, "metrics": Metrics, "log": Logging}


class Topics(NamedTuple):
    """The topics that a stream writes."""

    batches: str
    checkpoints: str
    estimates: str
    dead_letters: str


class Config(Struct, frozen=True, kw_only=True):
    id: str = ""
    streams: dict[str, Stream]
    kafka: Kafka = Kafka()
    http: Http = Http()
    metrics: Metrics = Metrics()
    log: Logging = Logging()

    def stream(self, name: str | None) -> Stream:
        """The stream that `--stream` names, which may be left out when there is only one."""
        if name is None and len(self.streams) == 1:
            return next(iter(self.streams.values()))
        if name is None:
            raise ConfigError(f"--stream: missing. Choose from: {', '.join(self.streams)}.")
        if name not in self.streams:
            raise ConfigError(f"--stream: {name!r} is not known. {suggestion(name, self.streams)}")
        return self.streams[name]

    def topics(self, stream: Stream) -> Topics:
        prefix = f"{self.id}.{stream.name}"
        return Topics(
            f"{prefix}.batches",
            f"{prefix}.checkpoints",
            stream.estimates_topic or f"{prefix}.estimates",
            stream.dead_letters_topic or f"{prefix}.dead-letters",
        )

    def check_for_kafka(self) -> None:
        """Check the settings that a worker needs and `replay` does not."""
        if not self.id:
            raise ConfigError('id: missing. Put a name such as id = "game" at the top of the file.')
        topic_name(self.id, "id")
        self.kafka.check_files()
        taken: set[str] = set()
        for stream in self.streams.values():
            at = f"streams.{stream.name}"
            if not stream.topics:
                raise ConfigError(f"{at}.topic: missing. Name the topic to read.")
            if stream.format != "json" and not self.kafka.schema_registry:
                raise ConfigError(f"kafka.schema_registry: missing, and {at}.format needs it.")
            for role, topic in self.topics(stream)._asdict().items():
                topic_name(topic, f"{at}.{role}_topic")
                if topic in stream.topics or topic in taken:
                    raise ConfigError(f"{at}.{role}_topic: {topic!r} already has another use.")
                if role != "dead_letters":  # streams may share one
                    taken.add(topic)


class _Written(Struct):
    id: str = ""
    streams: dict[str, Any] = {}
    kafka: dict[str, Any] = {}
    http: dict[str, Any] = {}
    metrics: dict[str, Any] = {}
    log: dict[str, Any] = {}


def load(path: str | Path, environment: Mapping[str, str] = os.environ) -> Config:
    """Read and validate a configuration file."""
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"--config: cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"--config: {path} is not TOML in UTF-8: {error}.") from None
    return read_config(table, environment)


def read_config(table: Mapping[str, Any], environment: Mapping[str, str]) -> Config:
    written = read_section(_Written, table, "")
    if not written.streams:
        raise ConfigError("streams: missing. Add a table such as [streams.dice].")
    return Config(
        id=environment.get("DIRICHLET_ID", written.id),
        streams={name: read_stream(name, stream) for name, stream in written.streams.items()},
        **{
            name: read_section(kind, getattr(written, name) | _given(name, environment), f"{name}.")
            for name, kind in _SECTIONS.items()
        },
    )


def _given(section: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Only variables that name a setting count: Kubernetes injects others with our prefix."""
    variables = {
        setting: f"DIRICHLET_{section}__{setting}".upper()
        for setting in _SECTIONS[section].__struct_fields__
    }
    # A secret that came from a file often keeps the file's last line break.
    return {
        name: environment[variable].rstrip("\r\n")
        for name, variable in variables.items()
        if variable in environment
    }
