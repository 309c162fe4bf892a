"""Workers as users start them, and the two ways to read their answers."""

import http.client
import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
from typing import NamedTuple

from tests.harness.broker import eventually, unique

COMMAND = (sys.executable, "-m", "stream_app")


def _ports():
    """Below the range that the system hands to clients, so each is still free at a restart.

    A port is bound some time after it is chosen, so parallel test processes get different ones.
    """
    mine = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(20_000 + mine, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
    return itertools.cycle(random.SystemRandom().sample(ports, len(ports)))


_PORTS = _ports()


def free_port():
    for port in _PORTS:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Answer(NamedTuple):
    status: int  # 0 if the worker could not be reached
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Worker:
    def __init__(self, config, log, *, port=None, token=None, environment=None, prefix=()):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [
                    *prefix,
                    *COMMAND,
                    "run",
                    "--config",
                    config,
                    "--listen",
                    f"127.0.0.1:{self.port}",
                ],
                stdout=output,
                stderr=output,
                env=os.environ | (environment or {}),
            )

    @property
    def log(self):
        return self._log.read_text()

    def request(self, path, body=None, *, headers=None, method=None, timeout=30):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        try:
            connection.request(
                method or ("GET" if body is None else "POST"),
                path,
                data,
                self._headers if headers is None else headers,
            )
            response = connection.getresponse()
            return Answer(response.status, dict(response.headers), response.read().decode())
        except (OSError, http.client.HTTPException) as error:
            return Answer(0, {}, str(error))
        finally:
            connection.close()

    def get(self, path, body=None):
        """The answer's JSON. Asserts that there is one, so it suits `eventually`."""
        if self.process.poll() is not None:
            raise RuntimeError(f"the worker exited with {self.process.returncode}:\n{self.log}")
        answer = self.request(path, body)
        assert answer.status == 200, answer
        return answer.json

    def ready(self):
        eventually(lambda: self.get("/readyz"))
        return self

    def counted(self, stream, n, timeout=90):
        """Wait until the stream has counted `n` observations, and return its summary."""

        def summary():
            found = self.get(f"/v1/streams/{stream}")
            assert found["n"] == n
            return found

        return eventually(summary, timeout)

    def posteriors(self, stream):
        found, cursor = {}, ""
        while cursor is not None:
            page = self.get(f"/v1/streams/{stream}/keys?limit=1000&cursor={cursor}")
            found |= {posterior["key"]: posterior for posterior in page["posteriors"]}
            cursor = page["cursor"]
        return found

    def exit_code(self):
        return self.process.wait(90)

    def stop(self):
        self.process.terminate()
        assert self.exit_code() == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)


class Service:
    """One `id`, its configuration file, and its workers. A context manager."""

    def __init__(self, broker, folder):
        self.broker = broker
        self.id = unique("test")
        self.topic = f"{self.id}-events"
        self.config = folder / f"{self.id}.toml"
        self.session = 3 if broker.embedded else 6  # seconds; 6 is Kafka's least by default
        self.workers = []
        self._names = (folder / f"{self.id}-{n}.log" for n in itertools.count())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()

    def configure(self, streams, *, kafka="partitions = 4"):
        """`streams` is TOML, in which TOPIC stands for this service's input topic."""
        self.config.write_text(
            f'id = "{self.id}"\n[kafka]\nbrokers = "{self.broker.address}"\n'
            f'session_timeout = "{self.session}s"\n{kafka}\n{streams.replace("TOPIC", self.topic)}'
        )

    def start(self, **options):
        self.workers.append(Worker(self.config, next(self._names), **options))
        return self.workers[-1]

    def run(self, command, *arguments, environment=None):
        return subprocess.run(
            [*COMMAND, command, "--config", self.config, *map(str, arguments)],
            capture_output=True,
            text=True,
            timeout=120,
            env=os.environ | (environment or {}),
        )

    def estimates(self, stream):
        """Each key's last record on the estimates topic. Dropped keys are None."""
        last = {m.key(): m.value() for m in self.broker.read(f"{self.id}.{stream}.estimates")}
        return {key.decode(): value and json.loads(value) for key, value in last.items()}
