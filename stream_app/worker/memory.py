"""When the worker's process collects garbage, and when it gives memory back."""

import asyncio
import ctypes
import gc
from collections.abc import Collection

from stream_app.serve.holding import Holding


def collect_seldom() -> None:
    """Decoding makes many short-lived objects and no cycles. What start-up made is left alone."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000, 20, 50)


async def keep_returning(holdings: Collection[Holding]) -> None:
    """Unless it is asked, glibc keeps what a backlog's buffers and expired keys have freed."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await asyncio.sleep(2)
        if not any(holding.backlog for holding in holdings):
            trim(0)
