"""Makes the topics that a stream owns, or checks the ones that were made in advance."""

import asyncio
import logging

from stream_app.config import ConfigError
from stream_app.kafka.admin import Topic
from stream_app.kafka.errors import Unanswered
from stream_app.kafka.records import BATCH_BYTES
from stream_app.state.errors import StateError
from stream_app.worker.context import Context

logger = logging.getLogger(__name__)

_DEFAULT_PARTITIONS = 16
_MESSAGE_BYTES = 1_048_588  # Kafka's own default
# Kafka frees and compacts whole segments, so small ones keep the stored state near its real size.
_SEGMENTS = {"segment.bytes": str(16 << 20), "max.message.bytes": str(_MESSAGE_BYTES)}
_COMPACTED = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.25", **_SEGMENTS}
SETTINGS = {
    "batches": {
        "cleanup.policy": "delete",
        "retention.ms": "-1",
        "retention.bytes": "-1",
        **_SEGMENTS,
    },
    "checkpoints": _COMPACTED,
    "estimates": {**_COMPACTED, "segment.bytes": str(128 << 20), "segment.ms": "3600000"},
    "dead_letters": {"cleanup.policy": "delete", "max.message.bytes": str(_MESSAGE_BYTES)},
}


async def wait_for(context: Context) -> dict[str, Topic]:
    """`provide`, through the failure of a broker."""
    while True:
        try:
            return await asyncio.to_thread(provide, context)
        except Unanswered as error:
            logger.warning("%s; trying again", error)
            await asyncio.sleep(2)


def provide(context: Context) -> dict[str, Topic]:
    """Every topic that the stream reads or writes, by name. It blocks."""
    admin, topics, wanted = context.admin, context.topics, context.config.kafka.partitions
    found = {name: admin.require(name) for name in context.stream.topics}
    aligned = (topics.batches, topics.checkpoints, topics.estimates)
    existing = admin.describe(aligned)
    size = next((existing[n].partitions for n in aligned if n in existing), None)
    for role, name in topics._asdict().items():
        partitions = (size or wanted or _DEFAULT_PARTITIONS) if name in aligned else 1
        found[name] = admin.ensure(name, partitions, SETTINGS[role])
        if not admin.embedded:
            _check_settings(role, name, admin.settings(name))
    if len({found[name].partitions for name in aligned}) > 1:
        counts = ", ".join(f"{name} has {found[name].partitions}" for name in aligned)
        raise StateError(
            f"stream {context.stream.name}: its topics must have equal partition counts, but "
            f"{counts}. Make them equal. If they hold state, then run `dirichlet-stream reset "
            f"--config FILE --stream {context.stream.name} --rebuild`."
        )
    if size and wanted and size != wanted:
        logger.warning("%s keeps its %d partitions, not kafka.partitions", topics.batches, size)
    return found


def _check_settings(role: str, name: str, actual: dict[str, str]) -> None:
    if int(actual["max.message.bytes"]) < BATCH_BYTES + 12:
        raise ConfigError(f"the topic {name} needs max.message.bytes={_MESSAGE_BYTES} or more.")
    wrong = [
        f"{setting}={value} (it has {actual[setting]})"
        for setting, value in SETTINGS[role].items()
        if setting.startswith(("cleanup", "retention")) and actual[setting] != value
    ]
    if wrong and role in ("batches", "checkpoints"):
        raise ConfigError(
            f"the topic {name} holds state, which Kafka must not expire. Set {', '.join(wrong)}."
        )
    if wrong and role == "estimates":
        logger.warning("%s keeps every key's last estimate only with %s", name, wrong[0])
