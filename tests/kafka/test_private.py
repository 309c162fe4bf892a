"""Each private part of aiokafka and Faust that the worker relies on. These fail if one moves."""

import asyncio
import inspect
import socket
from types import SimpleNamespace

import aiokafka.client
import faust
import pytest
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import GroupLoadInProgressError
from aiokafka.protocol.group import HeartbeatRequest
from faust.web.drivers.aiohttp import Web

from stream_app.config import Kafka, read_config
from stream_app.kafka.private import Client, Coordinator
from stream_app.kafka.records import Address
from stream_app.worker.app import App
from tests.harness.broker import unique


@pytest.mark.parametrize(
    ("owner", "hook", "caller"),
    [
        (GroupCoordinator, "_send_req", GroupCoordinator._do_heartbeat),
        (GroupCoordinator, "_perform_assignment", inspect.getmodule(GroupCoordinator)),
        (faust.App, "_create_directories", faust.App.on_first_start),
        (faust.App, "_new_web", faust.App),
        (faust.Table, "_new_store", faust.tables.Collection),
        (Web, "_create_site", Web.start_server),
        (Web, "_enabled_blueprints", faust.web.Web.__init__),
    ],
)
def test_overridden_hooks_are_still_called(owner, hook, caller):
    assert hasattr(owner, hook) and f".{hook}(" in inspect.getsource(caller)


def test_metadata_requests_never_create_topics():
    assert "MetadataRequest(" in inspect.getsource(aiokafka.client.AIOKafkaClient._metadata_update)
    request = aiokafka.client.MetadataRequest(["gone"]).prepare({3: (4, 4)})
    assert request.allow_auto_topic_creation is False


def test_the_client_tracks_topics_and_closes_lanes(broker):
    broker.create_topic(topic := unique("lane"), 1)

    async def scenario():
        client, lane = Client(Kafka(brokers=broker.address)), object()
        await client.connect()
        assert (client.track([topic]), client.track([topic])) == (True, False)
        await client.force_metadata_update()
        connection = await client._get_conn(client.leader(Address(topic, 0)), group=lane)
        client.close_lane(lane)
        assert not connection.connected()
        await client.close()

    asyncio.run(scenario())


@pytest.mark.parametrize(("error_code", "renewed"), [(0, True), (27, False)])
def test_only_an_error_free_heartbeat_renews_the_lease(monkeypatch, error_code, renewed):
    async def answer(_self, _request):
        return SimpleNamespace(error_code=error_code)

    monkeypatch.setattr(GroupCoordinator, "_send_req", answer)
    coordinator = Coordinator.__new__(Coordinator)
    coordinator.confirmed_at = 0
    asyncio.run(coordinator._send_req(HeartbeatRequest("group", 1, "member")))
    assert (coordinator.confirmed_at > 0) == renewed


def test_a_refusal_to_read_commits_is_not_taken_for_there_being_none(monkeypatch):
    async def answer(_self, _request):
        return SimpleNamespace(error_code=14, topics=[])  # the coordinator is still loading

    monkeypatch.setattr(GroupCoordinator, "_send_req", answer)
    coordinator = Coordinator.__new__(Coordinator)
    coordinator.group_id, coordinator.coordinator_id = "group", None
    with pytest.raises(GroupLoadInProgressError) as refusal:
        asyncio.run(coordinator._do_fetch_commit_offsets([Address("rolls", 0)]))
    assert refusal.value.retriable


def test_an_agents_error_is_reported_and_faust_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = read_config({"id": "x", "streams": {"s": {"categories": [1, 2]}}}, {})

    async def divide(events):
        async for event in events:
            1 / event

    async def scenario(listener):
        failure = asyncio.Future()
        app = App(config, listener, failure.set_result)
        put = app.add_agent("divide", divide)
        await app.start()
        await put(0)
        assert isinstance(await failure, ZeroDivisionError)
        assert not app.routes.router.routes()
        await app.stop()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        asyncio.run(scenario(listener))
    assert not list(tmp_path.iterdir())
