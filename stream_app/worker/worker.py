"""One worker's life: prepare the streams, join the group, work each assignment, and leave."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import Coroutine
from typing import Any

from stream_app.config import Config, ConfigError, Http
from stream_app.kafka.admin import Admin
from stream_app.kafka.group import Group
from stream_app.kafka.log import Log
from stream_app.kafka.records import Address
from stream_app.serve import web
from stream_app.serve.cluster import Cluster
from stream_app.serve.holding import Holding
from stream_app.serve.routes import Api
from stream_app.worker import memory, topics, watchdog
from stream_app.worker.app import App
from stream_app.worker.context import Context
from stream_app.worker.lane import Lane
from stream_app.worker.manifests import agree
from stream_app.worker.pipeline import Pipeline
from stream_app.worker.progress import Progress

logger = logging.getLogger(__name__)

_HANDOVER_SECONDS = 2.0
_LEAVING_SECONDS = 5.0


def listen(http: Http) -> socket.socket:
    http.check_exposure()
    host, port = http.address
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(
            f"http.listen: cannot listen on {http.listen}: {error.strerror}. "
            "Choose another address with --listen."
        ) from None


class Worker:
    """Make it inside the event loop. `run` works until it is cancelled, or raises why it cannot."""

    def __init__(self, config: Config, listener: socket.socket) -> None:
        self.pipelines: dict[str, Pipeline] = {}
        self._config = config
        self._failure: asyncio.Future[None] = asyncio.Future()
        self._app = App(config, listener, self._fail)
        self._group = Group(config.kafka, config.id, assigned=self._assigned, revoked=self._revoked)
        self._progress = Progress(self._group)
        self._cluster = Cluster(config.http.token)
        self._tenure: asyncio.Task[None] | None = None
        self._generation = 0
        self._assigned_at = time.monotonic()
        self._leaving = False

    async def run(self) -> None:
        config = self._config
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._cluster.close)
            stack.push_async_callback(self._group.leave)
            admin = await asyncio.to_thread(Admin, config.kafka)
            log = await stack.enter_async_context(Log(config.kafka, embedded=admin.embedded))
            await self._prepare_streams(admin, log)
            holdings = {name: pipeline.holding for name, pipeline in self.pipelines.items()}
            web.install(self._app.routes, config, Api(holdings, self._cluster))
            stack.push_async_callback(self._app.stop)
            await self._app.start()
            memory.collect_seldom()
            logger.info(
                "worker of %r at %s, streams: %s", config.id, config.http.url, ", ".join(holdings)
            )

            subscribed = {
                topic
                for stream in config.streams.values()
                for topic in (*stream.topics, config.topics(stream).batches)
            }
            await self._group.join(subscribed, self._app.assignor, embedded=admin.embedded)
            stack.push_async_callback(self._leave)
            stack.callback(self._start(self._watch_group()).cancel)
            stack.callback(self._start(watchdog.watch(list(self.pipelines.values()))).cancel)
            stack.callback(self._start(memory.keep_returning(holdings.values())).cancel)
            await asyncio.shield(self._failure)

    async def _prepare_streams(self, admin: Admin, log: Log) -> None:
        # One thread decodes for all streams, since more would only fight the loop for the GIL.
        # A stream that can wait on the Schema Registry gets its own.
        shared = Lane()
        for name, stream in self._config.streams.items():
            context = Context(self._config, stream, admin, log)
            manifest = await agree(context, await topics.wait_for(context))
            holding = Holding(stream, manifest.partitions, lambda: self._group.leased)
            lane = shared if stream.format == "json" else Lane()
            self.pipelines[name] = Pipeline(self._app, context, manifest, holding, lane)

    def _assigned(self, assigned: set[Address], generation: int) -> None:
        if self._leaving:
            return
        logger.info(
            "rebalanced: generation %d gives this worker %d partitions", generation, len(assigned)
        )
        owners = self._app.other_owners()
        for pipeline in self.pipelines.values():
            batches = pipeline.context.topics.batches
            pipeline.holding.owners = {n: url for (t, n), url in owners.items() if t == batches}
            if generation != self._generation + 1:
                pipeline.keep_only([])  # others have owned them since, and left snapshots to clear
        self._generation, self._assigned_at = generation, time.monotonic()
        self._tenure = self._start(self._work(assigned))

    async def _work(self, assigned: set[Address]) -> None:
        inputs = {topic for stream in self._config.streams.values() for topic in stream.topics}
        await self._progress.load([address for address in assigned if address.topic in inputs])
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._progress.keep_committing())
            for pipeline in self.pipelines.values():
                tasks.create_task(pipeline.work(assigned, self._progress, self._cluster))

    async def _revoked(self) -> None:
        await self._hand_over()
        await self._end_tenure()

    async def _hand_over(self) -> None:
        """A courtesy to the next owner. Exactness does not depend on it."""
        if self._tenure is not None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_HANDOVER_SECONDS):
                    await asyncio.gather(*(p.stop_routing() for p in self.pipelines.values()))
                    await self._progress.commit()

    async def _end_tenure(self) -> None:
        if tenure := self._tenure:
            tenure.cancel()
            await asyncio.wait([tenure])
            self._tenure = None

    async def _leave(self) -> None:
        self._leaving = True
        try:
            if not self._failure.done():
                logger.info("stopping")
                await self._hand_over()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_LEAVING_SECONDS):
                        await asyncio.gather(*(p.leave_in_order() for p in self.pipelines.values()))
        finally:
            await self._end_tenure()
            await self._group.leave()

    async def _watch_group(self) -> None:
        session = self._config.kafka.session_seconds
        while True:
            await asyncio.sleep(0.5)
            self._group.check()
            # A twin that is only this worker's dead former self is gone within a session.
            confirmed_for = time.monotonic() - self._group.silence - self._assigned_at
            if self._group.leased and confirmed_for > session + 2 and self._app.has_older_twin():
                raise ConfigError(
                    f"http.advertise: another worker of {self._config.id!r} is also known as "
                    f"{self._config.http.url}. Give each worker a URL that the others can reach."
                )

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        return task

    def _fail(self, error: BaseException) -> None:
        if not self._failure.done():
            self._failure.set_exception(error)
