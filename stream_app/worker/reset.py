"""The two ways forward from a loud stop. Both run with the workers stopped."""

import asyncio
import contextlib
import time
from collections.abc import Mapping

from msgspec.structs import replace

from stream_app.config import Config, ConfigError, Stream
from stream_app.kafka.admin import Admin, Topic
from stream_app.kafka.group import read_commits
from stream_app.kafka.log import Log
from stream_app.kafka.records import Address
from stream_app.state.errors import StateError
from stream_app.state.manifest import Input, Start
from stream_app.state.partition import Partition
from stream_app.worker.checkpoints import save
from stream_app.worker.context import Context, now_ms
from stream_app.worker.guard import check_state_topics, highest_marks
from stream_app.worker.manifests import fresh_manifest, stored_manifest
from stream_app.worker.progress import read_entries, resume_at
from stream_app.worker.recovery import read_shelf, recover
from stream_app.worker.topics import provide


async def reset(config: Config, stream: Stream, *, rebuild: bool) -> list[str]:
    """Returns what was done, in sentences."""
    admin = await asyncio.to_thread(Admin, config.kafka)
    if members := admin.members(config.id):
        raise StateError(
            f"the group {config.id!r} still has {members} worker(s). Stop them all first. One "
            "that was killed leaves the group after kafka.session_timeout."
        )
    async with Log(config.kafka, embedded=admin.embedded) as log:
        context = Context(config, stream, admin, log)
        return await (_rebuild if rebuild else _accept_gap)(context, provide(context))


async def _rebuild(context: Context, topics: Mapping[str, Topic]) -> list[str]:
    """Begin every partition anew, whether or not it can be read."""
    # The old versions are an earlier base plus offsets, which grow slower than microseconds.
    base = time.time_ns() // 1000
    widths: tuple[int, ...] = ()
    with contextlib.suppress(StateError):  # the input still holds the shorter arrays of the past
        old = await stored_manifest(context)
        if old and old.stream.categories == context.stream.categories[: max(old.widths)]:
            widths = old.widths
    manifest = await fresh_manifest(context, topics, revision=base, base=base, widths=widths)
    offsets = await context.announce(manifest, range(manifest.partitions))
    for number in reversed(range(manifest.partitions)):
        stored = set((await read_shelf(context, number)).records)
        await save(context, number, Partition(manifest, offsets[number] + 1).snapshot(), stored)
    return [
        f"Dropped the state of {context.stream.name}. The next worker counts again from the "
        f"{context.stream.start} offsets."
    ]


async def _accept_gap(context: Context, topics: Mapping[str, Topic]) -> list[str]:
    manifest = await stored_manifest(context)
    if manifest is None:
        raise ConfigError(f"--accept-gap: {context.stream.name} has no state to keep.")
    check_state_topics(context, manifest, topics)
    names = [name for name in context.stream.topics if name in manifest.inputs]
    addresses = [Address(name, n) for name in names for n in range(topics[name].partitions)]
    starts, ends = await context.log.starts(addresses), await context.log.ends(addresses)
    commits = await read_commits(context.config.kafka, context.config.id, addresses)
    counted: dict[Address, int] = {}
    for number in range(manifest.partitions):
        if partition := (await recover(context, number)).partition:
            for address, mark in highest_marks([partition], names).items():
                counted[address] = max(mark, counted.get(address, 0))

    done: list[str] = []

    def restart(address: Address) -> Start:
        at = resume_at(manifest, address, read_entries(commits.get(address, "")))
        where = f"Partition {address.partition} of {address.topic}"
        if topics[address.topic].id != manifest.inputs[address.topic].id:
            done.append(f"{where} is a new one, and is read from its beginning.")
            return Start(now_ms(), starts[address])
        if max(at.offset, counted.get(address, 0)) > ends[address]:
            done.append(f"{where} was truncated, and is read from its end.")
            return Start(now_ms(), ends[address])
        if at.offset < starts[address]:
            done.append(f"{where} skips the {starts[address] - at.offset:,} offsets that expired.")
            return Start(at.epoch, starts[address])
        return at

    inputs = {
        name: Input(topics[name].id, tuple(restart(a) for a in addresses if a.topic == name))
        for name in names
    }
    if not done:
        return [f"The input of {context.stream.name} has no gap. Nothing was changed."]
    revised = replace(manifest, revision=manifest.revision + 1, inputs=manifest.inputs | inputs)
    await context.announce(revised, [0])  # the next worker to start tells the other partitions
    return done
