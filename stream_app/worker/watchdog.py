"""Ends a worker that is alive but stuck, so that its supervisor starts a sound one."""

import asyncio
import faulthandler
import logging
import os
import threading
from collections.abc import Sequence

from stream_app.kafka.errors import BrokerError
from stream_app.worker.pipeline import Pipeline

logger = logging.getLogger(__name__)

# Counted in ticks, not by the clock, so that a process that was frozen is not taken for stuck.
TICK = 10.0
STRIKES = 30


async def watch(pipelines: Sequence[Pipeline]) -> None:
    loop_ran, ended = threading.Event(), threading.Event()
    threading.Thread(target=_watch_loop, args=(loop_ran, ended), daemon=True).start()
    try:
        async with asyncio.TaskGroup() as tasks:
            for pipeline in pipelines:
                tasks.create_task(_watch_stream(pipeline))
            while True:
                loop_ran.set()
                await asyncio.sleep(TICK / 2)
    finally:
        ended.set()


def _watch_loop(loop_ran: threading.Event, ended: threading.Event) -> None:
    strikes = 0
    while not ended.wait(TICK):
        strikes = 0 if loop_ran.is_set() else strikes + 1
        loop_ran.clear()
        if strikes == STRIKES:
            logger.critical("the event loop is stuck; stopping. No count is lost.")
            faulthandler.dump_traceback()
            os._exit(1)


async def _watch_stream(pipeline: Pipeline) -> None:
    context, strikes, before = pipeline.context, 0, None
    while strikes < STRIKES:
        await asyncio.sleep(TICK)
        positions, route = pipeline.fold_positions(), pipeline.route
        if route and not route.waiting_for_registry:
            positions |= route.positions
        # This waits out an outage, so only time in which Kafka answers counts.
        ends = await context.log.ends([context.batches(0), *positions])
        has_work = not pipeline.holding.serving or any(ends[a] > at for a, at in positions.items())
        strikes = strikes + 1 if has_work and positions == before else 0
        before = positions
    raise BrokerError(
        f"stream {context.stream.name} has made no progress for {TICK * STRIKES:.0f} s though "
        "Kafka answers. No count is lost: start the worker again."
    )
