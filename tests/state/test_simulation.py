"""Route, fold and checkpoints under every kind of bad luck, without a broker.

Routers die after sending part of a parcel, start again from old commits with other fetch
boundaries, and have their writes land twice or late. Owners die in the middle of a snapshot, and
former owners go on writing theirs. The counts must still equal a plain tally of the input.
"""

import random
from collections import Counter

import numpy as np

from stream_app.config import read_stream
from stream_app.events.batch import Batch
from stream_app.state.manifest import Manifest
from stream_app.state.packing import store
from stream_app.state.partition import Partition
from stream_app.state.records import Origin
from stream_app.state.routing import split
from stream_app.state.snapshot import Shelf, chunks, covered_by

STREAM = read_stream("dice", {"key": "die", "outcome": "face", "categories": [1, 2, 3]})
MANIFEST = Manifest(
    revision=1, base=0, partitions=2, batches_id=None, stream=STREAM, inputs={}, widths=(3,)
)
KEYS = list("abcde")


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        pick = self.random.randrange
        self.inputs = [np.array([(pick(5), pick(3)) for _ in range(12)]) for _ in range(2)]
        self.committed = [0, 0]
        self.logs = [[store(MANIFEST)], [store(MANIFEST)]]
        self.log_starts = [0, 0]
        self.checkpoints = [[], []]
        self.late = []  # writes that are still on their way
        self.routers = [[0, 0]]  # each one's positions; all but the last are former owners
        self.owners = [[self.recover(n)] for n in range(2)]  # likewise

    def route(self, positions, *, dies=False, most=4):
        origin = self.random.randrange(2)
        start = positions[origin]
        rows = self.inputs[origin][start : start + self.random.randint(1, most)]
        index = np.arange(len(rows))
        batch = Batch(KEYS, STREAM.categories, index, rows[:, 0], index, outcome=rows[:, 1])
        origins = [Origin("rolls", origin, 0, start)]
        for number, (value,) in split(batch, origins, index * 0, index, 0, 2).items():
            if not dies or self.random.random() < 0.5:
                self.logs[number].append(value)
            if self.random.random() < 0.2:
                self.late.append((self.logs[number], value))
        if not dies:
            positions[origin] += len(rows)

    def recover(self, number):
        shelf = Shelf()
        for record in self.checkpoints[number]:
            shelf.add(*record)
        found = shelf.newest()
        partition = found[0] if found else Partition.first(0, self.logs[number][0])
        assert partition.next_offset >= self.log_starts[number] + (not found), "log was deleted"
        return partition, set(shelf.records)

    def fold(self, number, partition):
        if partition.next_offset >= self.log_starts[number]:
            for offset in range(partition.next_offset, len(self.logs[number])):
                partition.apply(offset, self.logs[number][offset])

    def checkpoint(self, number, partition, stored, *, dies=False):
        records = chunks(partition.snapshot(), size=300)
        topic = self.checkpoints[number]
        if dies:
            *written, last = records.items()
            topic += written
            self.late.append((topic, last))
            return
        useless = {key for key in stored if covered_by(key, partition.version)}
        topic += [*records.items(), *((key, None) for key in sorted(useless))]
        stored ^= useless | records.keys()
        self.log_starts[number] = max(self.log_starts[number], partition.next_offset)

    def step(self):
        luck, number = self.random.random(), self.random.randrange(2)
        router, owner = self.random.choice(self.routers), self.random.choice(self.owners[number])
        if luck < 0.3:
            self.route(router)
        elif luck < 0.4:
            self.committed = list(router)  # a former owner's commit may move them back
        elif luck < 0.55:
            self.route(router, dies=True)
            self.routers.append(list(self.committed))
        elif luck < 0.65 and self.late:
            topic, record = self.late.pop(self.random.randrange(len(self.late)))
            topic.append(record)
        elif luck < 0.85:
            self.fold(number, owner[0])
            self.checkpoint(number, *owner, dies=self.random.random() < 0.4)
        else:
            self.owners[number].append(self.recover(number))

    def is_exact(self):
        for _ in range(14):
            self.step()
        positions = list(self.committed)
        while min(positions) < 12:
            self.route(positions, most=12)
        for topic, record in self.late:
            topic.append(record)
        counted = Counter()
        for number in range(2):
            partition, _ = self.recover(number)
            self.fold(number, partition)
            for posterior in partition.posteriors.posteriors(partition.posteriors.keys):
                for face, count in posterior["counts"].items():
                    counted[posterior["key"], int(face) - 1] += count
        return counted == Counter((KEYS[k], face) for rows in self.inputs for k, face in rows)


def test_every_schedule_counts_each_event_once():
    assert [seed for seed in range(2000) if not World(seed).is_exact()] == []


def test_the_simulation_fails_without_de_duplication(monkeypatch):
    unseen = Partition._unseen
    monkeypatch.setattr(Partition, "_unseen", lambda self, rows, _marks: unseen(self, rows, {}))
    assert sum(not World(seed).is_exact() for seed in range(100)) > 80
