"""`demo`: the whole product, with no Kafka to install."""

import functools

import click
from msgspec.structs import replace

from stream_app.cli.inputs import decimal_option, encoding_option
from stream_app.cli.options import listen_option, stream_option
from stream_app.cli.run import listening_on, stoppable, until_signalled
from stream_app.config import ConfigError, Kafka, Logging, load

_FILE_PARTITIONS = 64  # the embedded broker holds 5 MiB in each


@click.command()
@listen_option
@click.option("--seconds", type=click.FloatRange(0), metavar="N", help="Stop after this long.")
@click.option("--config", "file", metavar="FILE", help="The configuration for INPUT.")
@stream_option
@encoding_option
@decimal_option
@click.argument("path", metavar="[INPUT]", required=False)
@stoppable()
def command(
    listen: str | None,
    seconds: float | None,
    file: str | None,
    name: str | None,
    encoding: str,
    decimal: str | None,
    path: str | None,
) -> None:
    """Run the real worker and its page on an embedded broker.

    It counts the events in INPUT, or else those of a game with dice, players and loot.
    """
    from stream_app.cli.send import send_file
    from stream_app.demo.broker import EmbeddedBroker
    from stream_app.demo.game import CONFIG
    from stream_app.demo.show import show, show_file
    from stream_app.worker import logs, worker

    if (file is None) != (path is None):
        raise ConfigError("--config and INPUT: give both, or neither for the built-in game.")
    config = listening_on(load(file or CONFIG), listen)
    logs.configure(Logging(level="warning" if path else "error"))
    with worker.listen(config.http) as listener, EmbeddedBroker() as broker:
        # Whatever the file or the environment says, the demo never reaches a real cluster.
        config = replace(config, id="demo", kafka=Kafka(brokers=broker.address))
        if path is None:
            until_signalled(lambda: show(config, listener, seconds))
            return
        stream = replace(config.stream(name), topics=("demo-input",), format="json")
        config = replace(config, streams={stream.name: stream})
        broker.create_topic(stream.topics[0], _FILE_PARTITIONS)
        send = functools.partial(send_file, config, stream, path, encoding, decimal)
        until_signalled(lambda: show_file(config, listener, seconds, send))
