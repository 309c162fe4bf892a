"""Writes snapshots, and deletes what they make useless."""

import asyncio
import logging
import time
from dataclasses import dataclass
from itertools import repeat

from stream_app.kafka.errors import BrokerError, Unanswered
from stream_app.kafka.records import Address, encode
from stream_app.serve.holding import Holding
from stream_app.state.partition import Snapshot
from stream_app.state.snapshot import chunks, covered_by
from stream_app.worker.context import Context, now_ms
from stream_app.worker.recovery import Recovered

logger = logging.getLogger(__name__)

_LEAST_LOG_BYTES = 1 << 20
_EMBEDDED_LOG_BYTES = 2 << 20  # that broker drops all but a partition's last 5 MiB
# A snapshot's bytes are more compressed than the log's, and cost several times as much to make.
_GROWTH = 8
_LONGEST_UNSAVED = 300.0  # seconds


async def save(context: Context, number: int, snapshot: Snapshot, stored: set[bytes]) -> int:
    """Write a snapshot and return its size. `stored` tracks the partition's live record keys."""
    address = Address(context.topics.checkpoints, number)
    records = await asyncio.to_thread(chunks, snapshot)
    version = snapshot.manifest.base + snapshot.next_offset
    useless = [key for key in stored if covered_by(key, version)]
    stored.update(records)  # before sending, since an interrupted write may still land
    logger.debug("%s: writing a snapshot of partition %d", context.stream.name, number)
    # 1. The snapshot.
    await context.log.append({address: encode(records, records.values(), now_ms())})
    # 2. Only when it is acknowledged, the snapshots that cover no more than it does.
    await context.log.append({address: encode(useless, repeat(None), now_ms())})
    stored.difference_update(useless)
    return sum(map(len, records.values()))


@dataclass
class _Ledger:
    stored: set[bytes]
    snapshot_bytes: int
    log_bytes: int


class Checkpoints:
    def __init__(self, context: Context, holding: Holding, publishing: asyncio.Lock) -> None:
        self._context = context
        self._holding = holding
        self._publishing = publishing
        self._ledgers: dict[int, _Ledger] = {}
        self._unsaved_since = holding.activity.unsaved_since
        self._wake = asyncio.Event()
        self._warned = False

    def adopt(self, number: int, recovered: Recovered) -> None:
        self._ledgers[number] = _Ledger(recovered.checkpoint_keys, recovered.snapshot_bytes, 0)
        self.grew(number, recovered.log_bytes)

    def forget(self, number: int) -> None:
        self._ledgers.pop(number, None)
        self._unsaved_since.pop(number, None)

    def grew(self, number: int, size: int) -> None:
        if size and number in self._ledgers:
            self._ledgers[number].log_bytes += size
            self._unsaved_since.setdefault(number, time.monotonic())
            if self._due(number):
                self._wake.set()

    def _due(self, number: int) -> bool:
        ledger = self._ledgers[number]
        enough = max(_LEAST_LOG_BYTES, _GROWTH * ledger.snapshot_bytes)
        if self._context.log.embedded:
            enough = min(enough, _EMBEDDED_LOG_BYTES)
        waited = time.monotonic() - self._unsaved_since.get(number, float("inf"))
        # The first one is written at once: it is the proof that the log once existed.
        return not ledger.snapshot_bytes or ledger.log_bytes >= enough or waited > _LONGEST_UNSAVED

    async def run(self) -> None:
        while True:
            self._wake.clear()
            await self._save([number for number in self._ledgers if self._due(number)])
            waking = asyncio.get_running_loop().call_later(5, self._wake.set)
            await self._wake.wait()
            waking.cancel()

    async def save_all(self) -> None:
        await self._save(list(self._unsaved_since))

    async def _save(self, numbers: list[int]) -> None:
        covered = {}
        for number in numbers:
            ledger = self._ledgers[number]
            async with self._publishing:
                if not self._holding.serving:
                    break
                snapshot = self._holding.partitions[number].snapshot()
            log_bytes, taken_at = ledger.log_bytes, time.monotonic()
            ledger.snapshot_bytes = await save(self._context, number, snapshot, ledger.stored)
            ledger.log_bytes -= log_bytes
            self._unsaved_since[number] = taken_at
            if not ledger.log_bytes:
                del self._unsaved_since[number]
            covered[self._context.batches(number)] = snapshot.next_offset
        # 3. The log below the snapshots.
        try:
            if covered:
                await asyncio.to_thread(self._context.admin.delete_records, covered)
        except Unanswered as error:
            logger.debug("%s", error)
        except BrokerError as error:
            if not self._warned:
                logger.warning("%s; it grows until a later snapshot can delete them", error)
            self._warned = True
