"""`check`: would this configuration work on the real topics? It writes nothing."""

import sys
import time
from collections import Counter

import click

from stream_app.cli.options import config_option
from stream_app.config import Config, Stream
from stream_app.events.batch import Records
from stream_app.events.decoder import Decoder
from stream_app.events.registry import RegistryUnavailable
from stream_app.kafka.errors import BrokerError


@click.command()
@config_option
@click.option(
    "--events",
    type=click.IntRange(1, 100_000),
    default=1000,
    show_default=True,
    help="How many of each topic's latest events to try.",
)
def command(config: Config, events: int) -> None:
    """Try a configuration on each topic's latest events.

    Exits 1 if a topic is missing, or if events were rejected and none would be counted.
    """
    from stream_app.kafka.admin import Admin

    config.check_for_kafka()
    config.http.check_exposure()
    admin = Admin(config.kafka)
    servers = ",".join(config.kafka.servers)
    click.echo(f"The configuration is valid, and Kafka answers at {servers}.")
    sound = True
    for stream in config.streams.values():
        found = admin.describe(stream.topics)
        for topic in stream.topics:
            click.echo(f"\n{stream.name}, from {topic}: ", nl=False)
            if topic in found:
                sound &= _report(config, stream, admin.latest_records(topic, events))
            else:
                click.echo("the topic does not exist.")
                sound = False
    sys.exit(0 if sound else 1)


def _report(config: Config, stream: Stream, records: Records) -> bool:
    if not records.values:
        click.echo("no events yet.")
        return True
    try:
        decoder = Decoder(stream, config.kafka)
        batch, rejects, skipped = decoder.decode(records, int(time.time() * 1000))
    except RegistryUnavailable as error:
        raise BrokerError(str(error)) from None
    counted = len(records.values) - len(rejects) - skipped
    click.echo(
        f"{counted} of the latest {len(records.values)} events would be counted, under "
        f"{len(set(batch.key.tolist()))} keys; {skipped} skipped, {len(rejects)} rejected."
    )
    examples = {reject.reason: reject.detail for reject in rejects}
    for reason, count in Counter(reject.reason for reject in rejects).most_common():
        click.echo(f"  {count} {reason}, such as: {examples[reason]}")
    return counted > 0 or not rejects
