"""Faust as its tutorial has it: one table update and one send for each event.

It is the baseline, so it does not coalesce. It has uvloop, raw codecs and a batching producer.
"""

import asyncio
import gc

import faust
import job
import uvloop

asyncio.set_event_loop(uvloop.new_event_loop())
app = faust.App(
    job.GROUP,
    broker=f"kafka://{job.BROKERS.replace(',', ';')}",
    store="memory://",
    topic_partitions=16,
    topic_allow_declare=False,
    topic_disable_leader=True,
    table_standby_replicas=0,
    web_enabled=False,
    broker_max_poll_records=10_000,
    stream_buffer_maxsize=32_768,
    producer_linger=0.05,
    producer_max_batch_size=500_000,
    producer_compression_type="lz4",
)
rolls = app.topic(job.INPUT, key_serializer="raw", value_serializer="raw")
estimates = app.topic(job.OUTPUT, key_serializer="raw", value_serializer="raw")
counts = app.Table("counts", default=lambda: [1] * job.FACES)


@app.agent(rolls)
async def count(stream):
    async for value in stream:
        roll = job.rolls.decode(value)
        alpha = counts[roll.die]
        alpha[roll.face - 1] += 1
        counts[roll.die] = alpha
        estimate = job.estimate(roll.die, alpha, job.now_ms())
        await estimates.send(key=roll.die.encode(), value=estimate)


gc.disable()
faust.Worker(app, loglevel="warning", redirect_stdouts=False).execute_from_commandline()
