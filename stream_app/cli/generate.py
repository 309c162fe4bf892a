"""`generate`: the demo's events, for a real cluster."""

import click

from stream_app.cli.options import config_option
from stream_app.cli.run import until_signalled
from stream_app.config import Config


@click.command()
@config_option
def command(config: Config) -> None:
    """Publish the demo's events to your brokers.

    Creates the topics rolls, characters and drops if they are missing, and runs until stopped.
    """
    from stream_app.demo.game import Game
    from stream_app.demo.generator import play

    config.kafka.check_files()
    until_signalled(lambda: play(Game(), config.kafka))
