"""`demo`: the whole product, with no Kafka to install."""

import os

import click

from stream_app.cli.options import listen_option
from stream_app.cli.run import listening_on, until_signalled
from stream_app.config import Logging, load


@click.command()
@listen_option
@click.option("--seconds", type=click.FloatRange(0), metavar="N", help="Stop after this long.")
def command(listen: str | None, seconds: float | None) -> None:
    """Watch dice, players and loot on an embedded broker."""
    from stream_app.demo.broker import EmbeddedBroker
    from stream_app.demo.game import CONFIG
    from stream_app.demo.show import show
    from stream_app.worker import logs, worker

    logs.configure(Logging(level="error"))
    # Variables meant for a real cluster must not point the demo at it.
    environment = {k: v for k, v in os.environ.items() if k.startswith("DIRICHLET_HTTP__")}
    with EmbeddedBroker() as broker:
        environment["DIRICHLET_KAFKA__BROKERS"] = broker.address
        config = listening_on(load(CONFIG, environment), listen)
        with worker.listen(config.http) as listener:
            until_signalled(lambda: show(config, listener, seconds))
