"""Where a stream's heavy work takes turns."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Lane:
    """Decoding, folding and building estimates each hold `turn` while they compute.

    Left to alternate every few milliseconds, they evict each other from the processor's caches,
    which costs a fifth of the throughput. Queries and heartbeats never wait for a turn.
    """

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1)

    async def in_thread[Result](self, work: Callable[[], Result]) -> Result:
        """For work that cannot stop to let the event loop run."""
        async with self.turn:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
