"""Clients that ask for posteriors: as fast as the worker answers, or on a schedule."""

import asyncio
import itertools
import re
import selectors
import socket
import time
from contextlib import ExitStack

import aiohttp

from benchmarks.rig.estimates import WrongOutput
from benchmarks.service.subject import STREAM
from tests.harness.service import Worker

CONNECTIONS = 16
_PATH = f"{STREAM}/keys/die-"


def flood(worker: Worker, keys: int, seconds: int) -> int:
    """How many posteriors came in that time."""
    template = f"GET {_PATH}%d HTTP/1.1\r\nHost: 127.0.0.1:{worker.port}\r\n\r\n".encode()
    requests = itertools.cycle([template % key for key in range(keys)])
    answers = 0
    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        for _ in range(CONNECTIONS):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", worker.port)))
            selector.register(link, selectors.EVENT_READ, bytearray())
            link.sendall(next(requests))
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for (link, _, _, received), _ in selector.select(0.1):
                received += link.recv(1 << 16)
                head, _, body = received.partition(b"\r\n\r\n")
                if not head.startswith(b"HTTP/1.1 200"):
                    raise WrongOutput(f"a posterior was answered with {received!r}")
                if body and len(body) == int(re.findall(rb"(?i)content-length: (\d+)", head)[0]):
                    if b'"interval":' not in body:
                        raise WrongOutput(f"this answer is not a posterior: {body!r}")
                    answers += 1
                    received.clear()
                    link.sendall(next(requests))
    return answers


async def paced(worker: Worker, rate: int, until_n: int) -> list[float]:
    """Each request's seconds, until the stream has counted so many.

    A request does not wait for the one before it, so a stall counts against all that it delays.
    """
    async with aiohttp.ClientSession(worker.url, raise_for_status=True) as session:

        async def get(path: str) -> dict:
            async with session.get(path) as response:
                return await response.json()

        async def timed(key: int) -> float:
            began = time.perf_counter()
            await get(f"{_PATH}{key}")
            return time.perf_counter() - began

        async def caught_up() -> None:
            while (await get(STREAM))["n"] < until_n:
                await asyncio.sleep(0.25)

        requests: list[asyncio.Task[float]] = []
        async with asyncio.timeout(600), asyncio.TaskGroup() as tasks:
            done = tasks.create_task(caught_up())
            while not done.done():
                requests.append(tasks.create_task(timed(len(requests))))
                await asyncio.sleep(1 / rate)
    return [request.result() for request in requests]
