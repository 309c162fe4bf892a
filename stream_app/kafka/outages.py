"""Logs an outage once, and its end once, whether it takes one partition or all."""

import logging
import time
from collections.abc import Iterable, Mapping

from stream_app.kafka.records import Address

logger = logging.getLogger(__name__)

_PATIENCE = 3.0  # seconds; a new leader is usually found sooner
_REMINDER = 300.0


class Outages:
    def __init__(self) -> None:
        # By kind of request too: a partition that lacks replicas can still be read.
        self._since: dict[tuple[type, Address], float] = {}
        self._reported: tuple[type, Address] | None = None
        self._reported_at = 0.0

    def note(
        self, request: type, answered: Iterable[Address], failed: Mapping[Address, str]
    ) -> None:
        now = time.monotonic()
        for address in answered if self._since else ():
            self._since.pop((request, address), None)
            if self._reported == (request, address):
                logger.info("Kafka answers again")
                self._reported = None
                self._since.clear()
        for address, cause in failed.items():
            waited = now - self._since.setdefault((request, address), now)
            if waited > _PATIENCE and (not self._reported or now - self._reported_at > _REMINDER):
                self._reported, self._reported_at = (request, address), now
                logger.warning(
                    "Kafka does not answer for partition %d of %s; waiting for it (%s)",
                    *(address.partition, address.topic, cause),
                )
