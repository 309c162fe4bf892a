"""Drops idle keys. The order goes through the log, so that recovery drops the same ones."""

import asyncio

from stream_app.serve.holding import Holding
from stream_app.state.records import Expire
from stream_app.worker.context import Context, now_ms


async def keep_expiring(context: Context, holding: Holding, ttl: float) -> None:
    while True:
        await asyncio.sleep(min(max(ttl / 10, 0.25), 60))
        # A key is not idle if its next event is only waiting to be read.
        if not holding.serving or holding.backlog:
            continue
        before = now_ms() - int(ttl * 1000)
        stale = [
            number
            for number, partition in holding.partitions.items()
            if (oldest := partition.posteriors.oldest) is not None and oldest < before
        ]
        await context.announce(Expire(before), stale)
