"""Bytewax, batched by hand: its Kafka source and sink around one stateful step.

Each poll is decoded in one call and crosses the dataflow as one item. Counts are a NumPy array,
and changed keys go out on a timer. Recovery is off, so it pays nothing for durability.
"""

import gc
from datetime import UTC, datetime, timedelta
from operator import attrgetter

import bytewax.operators as op
import job
import numpy as np
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.run import cli_main

value_of, die_of, face_of = attrgetter("value"), attrgetter("die"), attrgetter("face")


class Rows(dict):
    def __missing__(self, die):
        self[die] = row = len(self)
        return row


class Posteriors(op.StatefulBatchLogic):
    def __init__(self, resumed):
        self.rows, self.alpha = resumed or (Rows(), np.ones((1024, job.FACES), np.int64))
        self.changed = []
        self.due = self.latest = None

    def on_batch(self, polls):
        for rolls in polls:
            rows = np.fromiter(map(self.rows.__getitem__, map(die_of, rolls)), np.intp, len(rolls))
            faces = np.fromiter(map(face_of, rolls), np.intp, len(rolls))
            while len(self.alpha) < len(self.rows):
                self.alpha = np.concatenate([self.alpha, np.ones_like(self.alpha)])
            np.add.at(self.alpha.reshape(-1), rows * job.FACES + faces - 1, 1)
            self.changed.append(rows)
        now = datetime.now(UTC)
        self.latest = self.latest or now + timedelta(seconds=job.COALESCE_SECONDS)
        self.due = min(self.latest, now + timedelta(seconds=0.25))  # sooner, if the input dries up
        return (), self.RETAIN

    def notify_at(self):
        return self.due

    def on_notify(self):
        rows = np.flatnonzero(np.bincount(np.concatenate(self.changed)))
        self.changed, self.due, self.latest = [], None, None
        dice, now = list(self.rows), job.now_ms()
        messages = [
            KafkaSinkMessage(dice[row], job.estimate(dice[row], alpha, now))
            for row, alpha in zip(rows.tolist(), self.alpha[rows].tolist(), strict=True)
        ]
        return [messages], self.RETAIN

    def snapshot(self):
        return Rows(self.rows), self.alpha.copy()


def decode(messages):
    return [("all", job.rolls.decode_lines(b"\n".join(map(value_of, messages))))]


# There is a consumer for each partition, so each needs only a short queue.
consumer = job.CONSUMER | {"queued.min.messages": 10_000}
source = KafkaSource([job.BROKERS], [job.INPUT], batch_size=10_000, add_config=consumer)
flow = Dataflow("dice")
polls = op.flat_map_batch("decode", op.input("read", flow, source), decode)
changes = op.stateful_batch("count", polls, Posteriors)
estimates = op.flat_map_batch("unkey", changes, lambda items: [m for _, ms in items for m in ms])
op.output("write", estimates, KafkaSink([job.BROKERS], job.OUTPUT, add_config=job.PRODUCER))

gc.disable()
cli_main(flow, epoch_interval=timedelta(hours=1))
