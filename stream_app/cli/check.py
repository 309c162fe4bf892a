"""`check`: would this configuration work on the real topics? It writes nothing."""

import asyncio
import sys
import time
from collections import Counter

import click

from stream_app.cli.options import config_option
from stream_app.config import Config, Stream
from stream_app.events.batch import Records
from stream_app.events.decoder import Decoder
from stream_app.events.registry import RegistryUnavailable
from stream_app.kafka.admin import Admin
from stream_app.kafka.errors import BrokerError
from stream_app.kafka.log import Log
from stream_app.worker.context import Context
from stream_app.worker.manifests import stored_manifest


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
    """Try a configuration on the stored state and each topic's latest events.

    Exits 1 if a topic is missing, or if events were rejected and none would be counted.
    """
    config.check_for_kafka()
    config.http.check_exposure()
    admin = Admin(config.kafka)
    servers = ",".join(config.kafka.servers)
    click.echo(f"The configuration is valid, and Kafka answers at {servers}.")
    sound = True
    for stream in config.streams.values():
        found = admin.describe([*stream.topics, *config.topics(stream)])
        widths: tuple[int, ...] = ()
        if {config.topics(stream).batches, config.topics(stream).checkpoints} <= found.keys():
            widths = asyncio.run(_check_state(config, stream, admin))
        decoder = Decoder(stream, config.kafka, widths)
        for topic in stream.topics:
            click.echo(f"\n{stream.name}, from {topic}: ", nl=False)
            if topic in found:
                sound &= _report(decoder, admin.latest_records(topic, events))
            else:
                click.echo("the topic does not exist.")
                sound = False
    sys.exit(0 if sound else 1)


async def _check_state(config: Config, stream: Stream, admin: Admin) -> tuple[int, ...]:
    """Refuse the settings that a worker would. Returns each number of categories so far."""
    async with Log(config.kafka, embedded=admin.embedded) as log:
        manifest = await stored_manifest(Context(config, stream, admin, log))
    if manifest is None:
        return ()
    manifest.check_settings(stream)
    return manifest.widths


def _report(decoder: Decoder, records: Records) -> bool:
    if not records.values:
        click.echo("no events yet.")
        return True
    try:
        batch, rejects, skipped = decoder.decode(records, int(time.time() * 1000))
    except RegistryUnavailable as error:
        raise BrokerError(str(error)) from None
    counted = len(records.values) - len(rejects) - skipped
    click.echo(
        f"{counted} of the latest {len(records.values)} events would be counted, with "
        f"{skipped} skipped, {len(rejects)} rejected. Keys: {len(set(batch.key.tolist()))}."
    )
    examples = {reject.reason: reject.detail for reject in rejects}
    for reason, count in Counter(reject.reason for reject in rejects).most_common():
        click.echo(f"  {count} {reason}, such as: {examples[reason]}")
    return counted > 0 or not rejects
