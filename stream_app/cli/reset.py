"""`reset`: the way forward after a loud stop."""

import asyncio

import click

from stream_app.cli.options import config_option, stream_option
from stream_app.config import Config, ConfigError


@click.command()
@config_option
@stream_option
@click.option("--accept-gap", is_flag=True, help="Keep the state; go on past lost input.")
@click.option("--rebuild", is_flag=True, help="Drop the state; count again from the input.")
def command(config: Config, name: str | None, accept_gap: bool, rebuild: bool) -> None:
    """Let a stream go on after a loud stop. Stop its workers first."""
    from stream_app.worker.reset import reset

    if accept_gap == rebuild:
        raise ConfigError("give exactly one of --accept-gap and --rebuild.")
    config.check_for_kafka()
    for sentence in asyncio.run(reset(config, config.stream(name), rebuild=rebuild)):
        click.echo(sentence)
