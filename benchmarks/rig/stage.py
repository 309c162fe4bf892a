"""A service's topics and its pinned worker, cleared away afterwards."""

import gc
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.rig.process import PINNED
from tests.harness.broker import Broker, open_broker
from tests.harness.service import Service, Worker

PARTITIONS = 16  # of state and outputs: the product's default
DICE = 'key = "die"\noutcome = "face"\ncategories = [1, 2, 3, 4, 5, 6]'


@contextmanager
def stage() -> Iterator[Service]:
    """An embedded broker is new each time, so that no run carries an earlier one's data."""
    gc.collect()  # earlier runs' clients, since automatic collection is off
    with open_broker() as broker, tempfile.TemporaryDirectory() as folder:
        service = Service(broker, Path(folder))
        service.session = 45  # Kafka's default, which outlasts a freeze
        try:
            with service:
                yield service
        finally:
            if not broker.embedded:
                _delete_topics(broker, service.id)


def _delete_topics(broker: Broker, marked: str) -> None:
    if names := [name for name in broker.admin.list_topics(timeout=30).topics if marked in name]:
        for deletion in broker.admin.delete_topics(names).values():
            deletion.result()


def create_topics(service: Service, stream: str, input_partitions: int) -> tuple[str, str]:
    """The stream's input and estimates topics."""
    source, estimates = f"{service.topic}-{stream}", f"{service.id}.{stream}.estimates"
    service.broker.create_topic(source, input_partitions)
    service.broker.create_topic(estimates, PARTITIONS, cleanup_policy="compact")
    return source, estimates


def start_worker(
    service: Service,
    settings: str = DICE,
    streams: Sequence[str] = ("dice",),
    profiler: Sequence[str] = (),
) -> Worker:
    if service.broker.embedded and not service.workers:  # it would make them with 4 partitions
        for stream in streams:
            for role in ("batches", "checkpoints"):
                service.broker.create_topic(f"{service.id}.{stream}.{role}", PARTITIONS)
    tables = (f'[streams.{name}]\ntopic = "TOPIC-{name}"\n{settings}\n' for name in streams)
    service.configure("".join(tables), kafka="")
    return service.start(prefix=(*profiler, *PINNED))
