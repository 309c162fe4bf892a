"""Publishes the game's events as it is played."""

import asyncio

import orjson

from stream_app.config import Kafka
from stream_app.demo.game import TICK, Game
from stream_app.kafka.admin import Admin
from stream_app.kafka.log import Log
from stream_app.kafka.records import Address, encode
from stream_app.worker.context import now_ms

_TOPICS = ("rolls", "characters", "drops")


async def play(game: Game, kafka: Kafka) -> None:
    """Create the game's topics if they are missing, and publish until cancelled."""
    admin = await asyncio.to_thread(Admin, kafka)
    sizes = {topic: admin.ensure(topic, 4, {}).partitions for topic in _TOPICS}
    async with Log(kafka, embedded=admin.embedded) as log:
        turn = 0
        while True:
            turn += 1
            values: dict[Address, list[bytes]] = {}
            for topic, event in game.tick():
                address = Address(topic, turn % sizes[topic])
                values.setdefault(address, []).append(orjson.dumps(event))
            batches = {a: encode([None] * len(v), v, now_ms()) for a, v in values.items()}
            await asyncio.gather(log.append(batches), asyncio.sleep(TICK))
