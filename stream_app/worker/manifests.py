"""Agrees with the other workers on a stream's manifest, before anything is routed."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from stream_app.kafka.admin import Topic
from stream_app.kafka.records import Address
from stream_app.state.manifest import Input, Manifest, Start
from stream_app.worker.context import Context, now_ms
from stream_app.worker.guard import check_topics
from stream_app.worker.recovery import recover


async def agree(context: Context, topics: Mapping[str, Topic]) -> Manifest:
    """Check the configuration against the stored state, and store what is new in it."""
    size = topics[context.topics.batches].partitions
    # Looked at first: another worker may begin the stream and publish at any moment.
    published = await context.log.ends(Address(context.topics.estimates, n) for n in range(size))
    while True:
        stored = await stored_manifest(context)
        if stored is None and any(published.values()):
            raise context.stop(
                f"{context.topics.estimates} holds estimates, but the state they came from is gone."
            )
        if stored is None:
            wanted = await fresh_manifest(context, topics)
        else:
            stored.check_settings(context.stream)
            check_topics(context, stored, topics)
            new = [name for name in context.stream.topics if name not in stored.inputs]
            inputs = stored.inputs | await _inputs(context, {name: topics[name] for name in new})
            if (context.stream, inputs) == (stored.stream, stored.inputs):
                # Every time, since a worker that revised it may have died before telling all.
                await context.announce(stored, range(1, size))
                return stored
            wanted = replace(
                stored,
                revision=stored.revision + 1,
                stream=context.stream,
                inputs=inputs,
                widths=tuple(sorted({*stored.widths, len(context.stream.categories)})),
            )
        await context.announce(wanted, [0])


async def stored_manifest(context: Context) -> Manifest | None:
    partition = (await recover(context, 0)).partition
    return partition.manifest if partition else None


async def fresh_manifest(
    context: Context,
    topics: Mapping[str, Topic],
    *,
    revision: int = 1,
    base: int = 0,
    widths: Iterable[int] = (),
) -> Manifest:
    batches = topics[context.topics.batches]
    return Manifest(
        revision=revision,
        base=base,
        partitions=batches.partitions,
        batches_id=batches.id,
        stream=context.stream,
        inputs=await _inputs(context, {name: topics[name] for name in context.stream.topics}),
        widths=tuple(sorted({*widths, len(context.stream.categories)})),
    )


async def _inputs(context: Context, topics: Mapping[str, Topic]) -> dict[str, Input]:
    """Fix `start` now, so that it is the same for every worker and after every restart."""
    find = context.log.ends if context.stream.start == "latest" else context.log.starts
    inputs = {}
    for name, topic in topics.items():
        offsets = await find(Address(name, number) for number in range(topic.partitions))
        starts = tuple(Start(now_ms(), offset) for _, offset in sorted(offsets.items()))
        inputs[name] = Input(topic.id, starts)
    return inputs
