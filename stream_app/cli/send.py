"""`dirichlet-stream send`: publishes a file's events to a stream's topic."""

import os
import time
from collections.abc import Iterator

import click
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from stream_app.cli.inputs import chunks_of, decimal_option, encoding_option
from stream_app.cli.options import config_option, stream_option
from stream_app.config import Config, ConfigError, Kafka, Stream
from stream_app.events.decoder import Decoder
from stream_app.events.files import Chunk
from stream_app.events.tally import Tally
from stream_app.events.validator import POOLED_KEY
from stream_app.kafka.admin import Admin
from stream_app.kafka.clients import librdkafka_settings
from stream_app.kafka.errors import BrokerError

_MAX_EVENT_BYTES = 999_000  # Kafka's default limit of a million, less the record's own fields
_PRODUCER = {
    "enable.idempotence": True,  # a retry neither doubles nor reorders
    "compression.type": "zstd",
    "linger.ms": 20,
    "batch.size": 500_000,
    "queue.buffering.max.kbytes": 65_536,
    "message.timeout.ms": 60_000,
    "delivery.report.only.error": True,
}


@click.command()
@config_option
@stream_option
@encoding_option
@decimal_option
@click.argument("path", metavar="INPUT")
def command(
    config: Config, name: str | None, encoding: str, decimal: str | None, path: str
) -> None:
    """Publish a file's events to the stream's topic, as JSON.

    INPUT is JSON Lines, a JSON array, CSV or TSV, gzipped or not. - is standard input.
    """
    send_file(config, config.stream(name), path, encoding, decimal)


def send_file(
    config: Config, stream: Stream, path: str, encoding: str, decimal: str | None
) -> None:
    if not stream.topics:
        raise ConfigError(f"streams.{stream.name}.topic: missing. Name the topic to send to.")
    if stream.format != "json":
        raise ConfigError(
            f"streams.{stream.name}.format: send writes JSON, which a topic of {stream.format} "
            "must not hold. Use replay, or your own producer."
        )
    config.kafka.check_files()
    if os.path.isfile(path) or not (path == "-" or os.path.exists(path)):
        # Sending a repaired file again would count its first part twice, so find faults first.
        _check(stream, chunks_of(path, stream, encoding, decimal, "Checking"))
    Admin(config.kafka).require(stream.topics[0])
    sent = _publish(config.kafka, stream, chunks_of(path, stream, encoding, decimal, "Sending"))
    click.echo(f"Sent {sent:,} event{'s' * (sent != 1)} to {stream.topics[0]}.")


def _check(stream: Stream, chunks: Iterator[Chunk]) -> None:
    decoder, tally, now = Decoder(stream), Tally(), time.time_ns() // 1_000_000
    for chunk in chunks:
        _events(chunk)
        tally.add(chunk.decode(decoder, now), chunk.lines)
    if tally.rejected:
        click.echo(tally.report(), err=True)


def _events(chunk: Chunk) -> list[bytes]:
    events = chunk.events()
    if max(map(len, events), default=0) > _MAX_EVENT_BYTES:
        line = chunk.lines[events.index(max(events, key=len))]
        raise ConfigError(
            f"INPUT, line {line}: the event is over Kafka's limit of 1 MB. Remove it."
        )
    return events


def _publish(kafka: Kafka, stream: Stream, chunks: Iterator[Chunk]) -> int:
    failures: list[KafkaError] = []

    def on_failure(error: KafkaError, _message: Message) -> None:
        failures.append(error)

    producer = Producer({**librdkafka_settings(kafka), **_PRODUCER, "on_delivery": on_failure})
    # One record key keeps the events in one partition, and so in the file's order.
    in_order = stream.key is None or stream.envelope or stream.drift
    key = POOLED_KEY.encode() if in_order else None
    topic, now, sent = stream.topics[0], time.time_ns() // 1_000_000, 0
    try:
        for chunk in chunks:
            for event in _events(chunk):
                while not failures:
                    try:
                        producer.produce(topic, event, key, timestamp=now)
                        sent += 1
                        break
                    except BufferError:
                        producer.poll(0.01)
            producer.poll(0)
            if failures:
                producer.purge(in_flight=False)
                break
    except KafkaException as error:
        raise BrokerError(f"sending to {topic} stopped after {sent:,} events: {error}") from None
    finally:
        while producer.flush(0.5):  # in short waits, so that Ctrl-C is heard
            pass
    if failures:
        raise BrokerError(
            f"sending to {topic} failed: {failures[0].str()}. Only {sent - len(failures):,} events "
            "were acknowledged; sending the file again would count those twice."
        )
    return sent
