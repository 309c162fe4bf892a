"""librdkafka's mock cluster, in a process of its own. It speaks Kafka's protocol on loopback.

It is for the demo and for tests: it keeps only the last 5 MiB of a partition, in memory.
"""

import ctypes
import json
import subprocess
import sys
from typing import Any, Self

from stream_app.kafka.errors import BrokerError


class EmbeddedBroker:
    """A context manager. The broker also ends if this process dies."""

    def __init__(self, nodes: int = 1) -> None:
        self._nodes = nodes

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [sys.executable, "-m", "stream_app.demo.broker", str(self._nodes)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C must not end it before its clients have stopped
        )
        self.pid = self._process.pid
        self.address = self._answer()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def create_topic(self, name: str, partitions: int) -> None:
        """Without this, a topic appears on first use, with four partitions."""
        self.call("topic_create", name, partitions, self._nodes)

    def call(self, *call: str | int) -> None:
        """One of librdkafka's `rd_kafka_mock_` functions, by the rest of its name."""
        print(json.dumps(call), file=self._process.stdin, flush=True)
        if (code := self._answer()) != "0":
            raise BrokerError(f"the embedded broker refused {call}: error {code}")

    def _answer(self) -> str:
        assert self._process.stdout is not None
        if line := self._process.stdout.readline():
            return line.strip()
        raise BrokerError("the embedded broker has stopped")


def _serve(nodes: int) -> None:
    """Print the address, then make each call that comes on standard input, until that closes."""
    from confluent_kafka import cimpl

    library = ctypes.CDLL(cimpl.__file__)  # its symbols include those of the librdkafka it links

    def call(name: str, returns: Any, *arguments: Any) -> Any:
        function = getattr(library, f"rd_kafka_{name}")
        function.restype = returns
        result = function(*(a.encode() if isinstance(a, str) else a for a in arguments))
        return ctypes.c_void_p(result) if returns is ctypes.c_void_p else result

    settings = call("conf_new", ctypes.c_void_p)
    call("conf_set", ctypes.c_int, settings, "log_level", "0", None, ctypes.c_size_t(0))
    client = call("new", ctypes.c_void_p, 0, settings, None, ctypes.c_size_t(0))
    cluster = call("mock_cluster_new", ctypes.c_void_p, client, nodes)
    call("mock_group_initial_rebalance_delay_ms", None, cluster, 0)
    print(call("mock_cluster_bootstraps", ctypes.c_char_p, cluster).decode(), flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(call(f"mock_{name}", ctypes.c_int, cluster, *arguments), flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
