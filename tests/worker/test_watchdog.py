import asyncio
from types import SimpleNamespace

import pytest

from stream_app.kafka.errors import BrokerError
from stream_app.kafka.records import Address
from stream_app.worker import watchdog


class Finished(Exception):
    pass


def watch(monkeypatch, position, end):
    """Both are functions of how many times the watchdog has looked."""
    monkeypatch.setattr(watchdog, "TICK", 0)
    address, looks = Address("batches", 0), [0]

    async def ends(_addresses):
        looks[0] += 1
        if looks[0] > 3 * watchdog.STRIKES:
            raise Finished
        return {address: end(looks[0])}

    stream, log = SimpleNamespace(name="dice"), SimpleNamespace(ends=ends)
    pipeline = SimpleNamespace(
        context=SimpleNamespace(stream=stream, log=log, batches=lambda _: address),
        holding=SimpleNamespace(serving=True),
        route=None,
        fold_positions=lambda: {address: position(looks[0])},
    )
    asyncio.run(watchdog._watch_stream(pipeline))


def test_a_consumer_that_stands_still_with_work_waiting_is_stopped(monkeypatch):
    with pytest.raises(BrokerError, match="dice has made no progress"):
        watch(monkeypatch, position=lambda _: 5, end=lambda _: 6)


@pytest.mark.parametrize(
    ("position", "end"), [(lambda _: 5, lambda _: 5), (lambda look: look // 10, lambda _: 1000)]
)
def test_an_idle_or_slow_one_is_not(monkeypatch, position, end):
    with pytest.raises(Finished):
        watch(monkeypatch, position, end)
