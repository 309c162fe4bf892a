"""Runs the real worker, the game and the table together."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable

from rich.console import Console
from rich.live import Live

from stream_app.config import Config
from stream_app.demo.board import board
from stream_app.demo.game import Game
from stream_app.demo.generator import play
from stream_app.serve.holding import Moving
from stream_app.worker.worker import Worker


async def show(config: Config, listener: socket.socket, seconds: float | None) -> None:
    worker, game = Worker(config, listener), Game()
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(worker.run()), tasks.create_task(play(game, config.kafka))]
        await _watch(worker, game, config, seconds)
        for task in running:
            task.cancel()


async def show_file(
    config: Config, listener: socket.socket, seconds: float | None, send: Callable[[], None]
) -> None:
    """The user's own events in place of the game. `send` publishes them, and blocks."""
    worker = Worker(config, listener)
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(worker.run())
        # The embedded broker keeps little, so somebody must be reading before anything is sent.
        while not any(pipeline.holding.serving for pipeline in worker.pipelines.values()):
            await asyncio.sleep(0.05)
        await asyncio.to_thread(send)
        print(_invitation(config), flush=True)
        await asyncio.wait([running], timeout=seconds)
        running.cancel()


def _invitation(config: Config) -> str:
    return f"Live page: {config.http.url}/  (Ctrl-C stops the demo)\n"


async def _watch(worker: Worker, game: Game, config: Config, seconds: float | None) -> None:
    console = Console()
    console.print(_invitation(config), soft_wrap=True, markup=False)
    ends = time.monotonic() + (float("inf") if seconds is None else seconds)
    with Live(console=console, auto_refresh=False) as live:
        while (left := ends - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 0.5 if console.is_terminal else 5))
            tables = {name: pipeline.table for name, pipeline in worker.pipelines.items()}
            if len(tables) == len(config.streams):
                with contextlib.suppress(Moving):
                    if console.is_terminal:
                        live.update(board(game, tables), refresh=True)
                    else:
                        console.print(board(game, tables), "")
