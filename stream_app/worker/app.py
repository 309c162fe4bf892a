"""The Faust app, and the one place that touches Faust's private parts.

Faust runs the agents, tables, partition assignor and web server. Its own consumer, producer and
table recovery stay off: they work record by record, and can count twice after a fault.
"""

import logging
import socket
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any

import faust
from aiohttp import web
from faust.assignor.partition_assignor import PartitionAssignor
from faust.web.drivers.aiohttp import Web
from yarl import URL

from stream_app.config import Config
from stream_app.kafka.records import Address
from stream_app.serve.holding import Holding
from stream_app.serve.schema import MAX_BODY

_FAUST_LOG = logging.getLogger("faust")  # else a subclass logs its lifecycle as if it were ours


class _Boot(faust.App.BootStrategy):  # type: ignore[misc,valid-type]
    enable_kafka = False
    enable_sensors = False


class _Table(faust.Table):  # type: ignore[type-arg]
    def _new_store(self) -> Any:
        return (self.options or {})["holding"]

    def on_key_set(self, key: Any, value: Any) -> None:
        raise TypeError("a posterior changes only by folding the batches topic")


class _Web(Web):
    logger = _FAUST_LOG
    listener: socket.socket

    def _enabled_blueprints(self) -> list[Any]:
        return []  # Faust's own routes would serve tables and internals without the token

    def _create_site(self) -> Any:
        return web.SockSite(self._runner, self.listener, backlog=1024)


class App(faust.App):
    BootStrategy = _Boot
    logger = _FAUST_LOG

    def __init__(
        self, config: Config, listener: socket.socket, fail: Callable[[Exception], None]
    ) -> None:
        """`fail` is told of an agent's error. Faust would skip the event and carry on."""
        self._listener = listener
        self._fail = fail
        # The fragment keeps two workers with one URL apart in the assignor, oldest first.
        self._member = f"{config.http.url}#{time.time_ns():020d}"
        super().__init__(
            config.id,
            canonical_url=URL(self._member, encoded=True),
            table_standby_replicas=0,
            web_in_thread=False,
            web_application_options={"client_max_size": MAX_BODY},
            Table=_Table,
        )

    @property
    def routes(self) -> web.Application:
        assert isinstance(self.web, _Web)
        return self.web.web_app

    def add_table(self, name: str, holding: Holding, *, changelog: str) -> Any:
        return self.Table(name, changelog_topic=self.topic(changelog), options={"holding": holding})

    def add_agent(
        self, name: str, body: Callable[[AsyncIterable[Any]], Coroutine[Any, Any, None]]
    ) -> Callable[[Any], Awaitable[None]]:
        """Returns how to give the agent an event. That waits while one is already queued."""

        async def agent(stream: AsyncIterable[Any]) -> None:
            try:
                await body(stream)
            except Exception as error:
                self._fail(error)

        channel = self.channel(maxsize=1)
        self.agent(channel, name=name)(agent)
        return channel.put

    def other_owners(self) -> dict[Address, str]:
        """The URL of the worker that has each partition that this one does not."""
        return {
            Address(topic, number): member.rpartition("#")[0].rstrip("/")
            for member, topics in self._members().items()
            if member != str(self.conf.canonical_url)
            for topic, numbers in topics.items()
            for number in numbers
        }

    def has_older_twin(self) -> bool:
        """Whether a worker that started earlier advertises the same URL."""
        own = str(self.conf.canonical_url)
        return any(m < own and m.split("#")[0] == own.split("#")[0] for m in self._members())

    def _members(self) -> Mapping[str, Mapping[str, Iterable[int]]]:
        assert isinstance(self.assignor, PartitionAssignor)
        return self.assignor.external_topics_metadata()

    async def on_started(self) -> None:
        self.flow_control.resume()  # Faust would do this when its own recovery ends

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""

    def _new_web(self) -> _Web:
        server = _Web(self)
        server.listener = self._listener
        return server
