"""`dirichlet-stream init`: samples events and prints a configuration to edit."""

import os
import time
import tomllib
from pathlib import Path, PurePath

import click
from msgspec.structs import asdict

from stream_app.cli.inputs import encoding_option
from stream_app.config import ConfigError, Kafka, read_config
from stream_app.config.reading import topic_name
from stream_app.events.guess import guess
from stream_app.events.lines import TextFile
from stream_app.events.sample import Sample, sample_file, sample_records
from stream_app.events.template import render, stream_name

_TOPIC_SAMPLE = 5000


@click.command()
@click.option("--topic", metavar="NAME", help="Sample this topic's latest events.")
@click.option("--brokers", metavar="HOST:PORT", help="Where Kafka is, if not localhost:9092.")
@click.option("--config", metavar="FILE", help="A file whose [kafka] table says how to connect.")
@encoding_option
@click.argument("path", metavar="[FILE]", required=False)
def command(
    topic: str | None, brokers: str | None, config: str | None, encoding: str, path: str | None
) -> None:
    """Print a configuration that fits the events of a topic or a file."""
    if (topic is None) == (path is None):
        raise click.UsageError("Give either --topic NAME or a FILE.")
    kafka = _connection(config, brokers)
    if path is not None:
        name = stream_name(PurePath(path.removesuffix(".gz")).stem)
        with TextFile(path, encoding) as file:
            sample = sample_file(file)
    else:
        name = stream_name(topic_name(topic or "", "--topic"))
        sample = _sample_topic(kafka, topic or "")
    settings, fields = guess(sample.events, time.time_ns() // 1_000_000)
    if not settings:
        problem = sample.problem or "It needs events with a field that could be an outcome."
        raise ConfigError(f"{path or topic}: there is nothing to guess from. {problem}")
    if sample.format != "json":
        settings["format"] = sample.format
    if sample.keyed and not settings["key"]:
        del settings["key"]  # the records' own keys serve
    settings["topic"] = topic or name
    connection, secrets = _printable(kafka)
    click.echo(
        render(name, settings, connection, secrets, fields, len(sample.events.nodes)), nl=False
    )


def _connection(path: str | None, brokers: str | None) -> Kafka:
    """The file's `[kafka]` table under the environment. Its streams, if any, are not read."""
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"--config: cannot read {path} as TOML: {error}.") from None
    environment = os.environ | ({"DIRICHLET_KAFKA__BROKERS": brokers} if brokers else {})
    any_stream = {"streams": {"any": {"model": "open", "outcome": "any"}}}
    return read_config(table | any_stream, environment).kafka


def _sample_topic(kafka: Kafka, topic: str) -> Sample:
    from stream_app.kafka.admin import Admin

    kafka.check_files()
    return sample_records(Admin(kafka).latest_records(topic, _TOPIC_SAMPLE), kafka)


def _printable(kafka: Kafka) -> tuple[dict[str, str], list[str]]:
    """The settings to repeat in the new file, and the names of those too secret for it."""
    defaults = asdict(Kafka())
    given = {name: value for name, value in asdict(kafka).items() if value != defaults[name]}
    given["brokers"] = ",".join(kafka.servers)
    secrets = [
        name
        for name, value in given.items()
        if name.endswith("password") or (name == "schema_registry" and "@" in value)
    ]
    return {name: str(value) for name, value in given.items() if name not in secrets}, secrets
