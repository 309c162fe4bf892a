"""`run`: one worker."""

import asyncio
import contextlib
import logging
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator

import click
from msgspec.structs import replace

from stream_app.cli.options import config_option, listen_option
from stream_app.config import Config, ConfigError
from stream_app.kafka.errors import BrokerError
from stream_app.state.errors import StateError


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """SIGTERM and Ctrl-C are a clean end during start-up too, before the loop takes them over."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield


@click.command()
@config_option
@listen_option
@stoppable()
def command(config: Config, listen: str | None) -> None:
    """Run a worker. Start more with the same id to share the load."""
    from stream_app.worker import logs, worker

    config = listening_on(config, listen)
    config.check_for_kafka()
    logs.configure(config.log)
    try:
        with worker.listen(config.http) as listener:
            until_signalled(lambda: worker.Worker(config, listener).run())
    except (ConfigError, BrokerError, StateError) as error:
        if config.log.format == "text":
            raise
        logging.getLogger("stream_app").error("%s", error)
        sys.exit(2 if isinstance(error, ConfigError) else 1)


def listening_on(config: Config, listen: str | None) -> Config:
    return replace(config, http=replace(config.http, listen=listen)) if listen else config


def until_signalled(work: Callable[[], Awaitable[None]]) -> None:
    """Run in an event loop. SIGTERM and Ctrl-C cancel the work, which is a clean end."""
    import uvloop

    async def main() -> None:
        task = asyncio.ensure_future(work())
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(
                stop, lambda: task.cancelling() or task.cancel()
            )
        with contextlib.suppress(asyncio.CancelledError):
            await task

    try:
        uvloop.run(main())
    except ExceptionGroup as group:  # the first task to fail has the cause; the rest were cancelled
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__
