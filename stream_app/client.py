"""A typed client for the HTTP API. It loads neither NumPy nor Kafka's libraries."""

import contextlib
import functools
import http.client
import json
import re
import ssl
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, cast
from urllib.parse import quote, urlencode, urlsplit

from stream_app.state import answers

Key = str | int | float | bool
Time = str | int  # RFC 3339, a date, or an epoch number

_RETRIED = (502, 503, 504)  # the first and last are how a proxy reports a lost worker
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class ClientError(Exception):
    """A request failed. `status` is that of the last answer, or None if there was none."""

    def __init__(self, url: str, status: int | None, detail: str) -> None:
        super().__init__(url, status, detail)
        self.url, self.status, self.detail = url, status, detail

    def __str__(self) -> str:
        outcome = "did not answer" if self.status is None else f"answered {self.status}"
        return f"{self.url} {outcome}: {self.detail}"


class Unavailable(ClientError):
    """No worker could answer before the deadline. The same request may succeed later."""


class _Worker:
    """One address and its idle connections. http.client follows no redirect and uses no proxy."""

    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("urls: write each as http://HOST:PORT or https://HOST, with no user.")
        self.url, self._prefix = url.rstrip("/"), parts.path.rstrip("/")
        self._connect = (
            functools.partial(http.client.HTTPSConnection, parts.netloc, context=tls)
            if parts.scheme == "https"
            else functools.partial(http.client.HTTPConnection, parts.netloc)
        )
        self._idle: deque[http.client.HTTPConnection] = deque()

    def send(
        self, path: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> tuple[http.client.HTTPResponse, bytes]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            connection.timeout = timeout
            if connection.sock:
                connection.sock.settimeout(timeout)
            connection.request("POST" if body else "GET", self._prefix + path, body, headers)
            response = connection.getresponse()
            content = response.read()
        except BaseException:
            connection.close()
            self.close()  # the others are likely to be dead too
            raise
        self._idle.append(connection)
        return response, content

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()


class Client:
    """Asks any of `urls`, and stays with the one that answers. Threads may share it.

    Every route only reads, so all are retried: after a 503 or a lost connection, for up to
    `deadline` seconds. A worker that is silent for `timeout` seconds counts as lost.
    """

    def __init__(
        self,
        urls: str | Iterable[str] = "http://127.0.0.1:6066",
        *,
        token: str | None = None,
        deadline: float = 30,
        timeout: float = 10,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._workers = [_Worker(url, tls) for url in ([urls] if isinstance(urls, str) else urls)]
        if not self._workers:
            raise ValueError("urls: name at least one worker.")
        if min(deadline, timeout) <= 0:
            raise ValueError("deadline and timeout: must be above 0 seconds.")
        if token and not re.fullmatch("[!-~]+", token):  # http.client's own error would print it
            raise ValueError("token: must be printable ASCII, with no space or line break.")
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._deadline, self._timeout = deadline, timeout
        self._preferred = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def streams(self) -> list[answers.StreamSummary]:
        return cast(list[answers.StreamSummary], self._ask([])["streams"])

    def summary(self, stream: str) -> answers.StreamSummary:
        return cast(answers.StreamSummary, self._ask([stream]))

    def posterior(
        self, stream: str, key: Key, *, level: float | None = None, at: Time | None = None
    ) -> answers.Posterior:
        return self.lookup(stream, [key], level=level, at=at)[0]

    def lookup(
        self,
        stream: str,
        keys: Iterable[Key],
        *,
        level: float | None = None,
        at: Time | None = None,
    ) -> list[answers.Posterior]:
        found = self._ask([stream, "lookup"], {"keys": _listed(keys)}, level=level, at=at)
        return cast(list[answers.Posterior], found["posteriors"])

    def ranked(
        self,
        stream: str,
        order: str = "key",
        *,
        prefix: str | None = None,
        page_size: int | None = None,
        level: float | None = None,
        at: Time | None = None,
    ) -> Iterator[answers.Posterior]:
        """Every key's posterior in that order. Pages are fetched as they are needed."""
        query = {"order": order, "prefix": prefix, "limit": page_size, "level": level, "at": at}
        cursor = ""
        while cursor is not None:
            page = self._ask([stream, "keys"], None, cursor=cursor, **query)
            yield from page["posteriors"]
            cursor = page["cursor"]

    def samples(
        self, stream: str, key: str, n: int = 1, *, seed: int | None = None, at: Time | None = None
    ) -> answers.Samples:
        found = self._ask([stream, "keys", key, "samples"], n=n, seed=seed, at=at)
        return cast(answers.Samples, found)

    def covariance(self, stream: str, key: str, *, at: Time | None = None) -> answers.Covariance:
        return cast(answers.Covariance, self._ask([stream, "keys", key, "covariance"], at=at))

    def density(
        self, stream: str, key: str, point: Sequence[float], *, at: Time | None = None
    ) -> answers.Density:
        found = self._ask([stream, "keys", key, "density"], point=_joined(point), at=at)
        return cast(answers.Density, found)

    def predictive(
        self,
        stream: str,
        key: str,
        trials: int | None = None,
        *,
        counts: Sequence[int] | None = None,
        level: float | None = None,
        at: Time | None = None,
    ) -> answers.Predictive:
        path, listed = [stream, "keys", key, "predictive"], _joined(counts)
        found = self._ask(path, trials=trials, counts=listed, level=level, at=at)
        return cast(answers.Predictive, found)

    def compare(
        self,
        stream: str,
        keys: Iterable[Key],
        rewards: Mapping[str, float],
        *,
        seed: int | None = None,
        at: Time | None = None,
    ) -> answers.Comparison:
        body = {"keys": _listed(keys), "rewards": dict(rewards), "seed": seed}
        return cast(answers.Comparison, self._ask([stream, "compare"], body, at=at))

    def _ask(self, segments: list[str], body: object = None, /, **query: object) -> Any:
        path = "/".join(["/v1/streams", *(quote(segment, safe="") for segment in segments)])
        if given := {name: value for name, value in query.items() if value is not None}:
            path += f"?{urlencode(given)}"
        data = None if body is None else json.dumps(body).encode()
        ends, backoff = time.monotonic() + self._deadline, _FIRST_PAUSE
        while True:
            pause, first = backoff, self._preferred
            for turn in range(len(self._workers)):
                index = (first + turn) % len(self._workers)
                worker = self._workers[index]
                timeout = min(self._timeout, max(ends - time.monotonic(), _FIRST_PAUSE))
                try:
                    response, content = worker.send(path, data, self._headers, timeout)
                except ssl.SSLCertVerificationError as error:
                    raise ClientError(worker.url, None, str(error)) from error
                except (OSError, http.client.HTTPException) as error:
                    failure = Unavailable(worker.url, None, str(error))
                    continue
                if response.status not in _RETRIED:
                    self._preferred = index
                    return _answer(worker.url, response, content)
                failure = Unavailable(worker.url, response.status, _detail(response, content))
                wait = response.getheader("Retry-After", "")
                pause = max(pause, int(wait) if wait.isdecimal() else 0)
            if time.monotonic() + pause > ends:
                raise failure
            time.sleep(pause)
            backoff = min(2 * backoff, _LONGEST_PAUSE)


def _listed(keys: Iterable[Key]) -> list[Key]:
    if isinstance(keys, str):
        raise TypeError("keys: give a list of keys, not one string.")
    return list(keys)


def _joined(numbers: Sequence[float] | None) -> str | None:
    return None if numbers is None else ",".join(map(str, numbers))


def _answer(url: str, response: http.client.HTTPResponse, content: bytes) -> Any:
    if response.status != 200 or response.headers.get_content_type() != "application/json":
        raise ClientError(url, response.status, _detail(response, content))
    return json.loads(content)


def _detail(response: http.client.HTTPResponse, content: bytes) -> str:
    if response.headers.get_content_type() == "application/problem+json":
        return str(json.loads(content).get("detail"))
    if location := response.getheader("Location"):
        return f"A redirect to {location!r} is not followed. Give the client the final address."
    return "This is not a worker's answer. Check the address, and any proxy in front of it."
