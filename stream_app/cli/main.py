"""The `dirichlet-stream` command. Each subcommand is the `command` of the module of its name."""

import importlib
import os
import sys

import click

from stream_app.config import ConfigError

_COMMANDS = ("demo", "init", "replay", "check", "send", "run", "reset", "generate")


class _Commands(click.Group):
    """Imports a subcommand only when it is called, so `replay` never loads Faust."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"stream_app.cli.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dirichlet-stream")
def commands() -> None:
    """Exact Dirichlet posteriors per key, from Kafka events."""


def main() -> None:
    # The arrays here are too small to gain from BLAS threads, which spin while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from stream_app.kafka.errors import BrokerError
    from stream_app.state.errors import StateError

    try:
        commands(prog_name="dirichlet-stream")
    except (ConfigError, BrokerError, StateError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
