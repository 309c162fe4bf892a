"""The peers: what each installs, and how it is started."""

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rig.process import PINNED
from benchmarks.rig.race import Running, Start
from tests.harness.service import Service

PRODUCT, PLAIN = "dirichlet-stream", "faust"
_PROGRAMS = Path(__file__).parent / "programs"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dirichlet-stream-peers"


@dataclass(frozen=True)
class Peer:
    label: str
    program: str
    requirements: str
    fewer: int = 1  # it gets this many times fewer events
    own_topics: tuple[str, ...] = ()  # what follows the group's name in those it needs
    python: str = sys.executable

    def install(self) -> Start:
        requirements = [*self.requirements.split(), "msgspec==0.23.0"]
        if not shutil.which(self.python):
            raise SystemExit(f"{self.label} needs {self.python}, which is not on the PATH.")
        version = subprocess.check_output([self.python, "-VV"], text=True)
        digest = hashlib.sha256(repr((requirements, version)).encode()).hexdigest()[:10]
        home = _CACHE / f"{Path(self.program).stem}-{digest}"
        python = home / "bin" / "python"
        if not (home / "complete").exists():
            print(f"installing {self.label} in {home}", file=sys.stderr)
            subprocess.run([self.python, "-m", "venv", "--clear", home], check=True)
            pip = [python, "-m", "pip", "--disable-pip-version-check", "--quiet"]
            subprocess.run([*pip, "install", *requirements], check=True)
            (home / "complete").touch()

        def start(service: Service, streams: dict[str, tuple[str, str]]) -> Running:
            [(source, estimates)], broker = streams.values(), service.broker
            for suffix in self.own_topics:
                broker.create_topic(service.id + suffix, broker.partitions(source))
            log = service.config.with_suffix(".log")
            job = {"BROKERS": broker.address, "GROUP": service.id}
            with log.open("w") as output:
                process = subprocess.Popen(
                    [*PINNED, python, _PROGRAMS / self.program],
                    env=os.environ | job | {"INPUT": source, "OUTPUT": estimates},
                    cwd=log.parent,
                    stdout=output,
                    stderr=output,
                )
            return Running(process, log.read_text)

        return start


PEERS = {
    "bytewax": Peer(
        "Bytewax 0.21.1, hand-batched",
        "on_bytewax.py",
        "bytewax[kafka]==0.21.1 confluent-kafka==2.16.2 numpy==2.6.0",
        python="python3.12",  # the latest that it has a build for
    ),
    "quix": Peer(
        "Quix Streams 3.28.2",
        "on_quix.py",
        "quixstreams==3.28.2 confluent-kafka==2.15.1 orjson==3.13.0",
        fewer=4,
    ),
    PLAIN: Peer(
        "Faust 0.15.6, per event",
        "on_faust.py",
        "faust-streaming==0.15.6 aiokafka[lz4,zstd]==0.15.0 mode-streaming==0.7.1 "
        "orjson==3.13.0 uvloop==0.24.0",
        fewer=80,
        own_topics=("-counts-changelog",),
    ),
}
