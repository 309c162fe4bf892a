"""Pins a process, holds it still, and reads what it has used. Linux only."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

*_OTHERS, _CORE = sorted(os.sched_getaffinity(0))
PINNED = ("taskset", "-c", str(_CORE))


def leave_the_core() -> None:
    """Move this thread, and all that it starts from now on, off the measured core."""
    if not _OTHERS:
        raise SystemExit("The benchmark needs two cores: one measured, one for the broker.")
    os.sched_setaffinity(0, _OTHERS)


def innermost(pid: int) -> int:
    """The process that a wrapper, such as a profiler, has started."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            parents[int(_stat(int(folder.name))[1])] = int(folder.name)
        except OSError:  # it has ended since the listing
            continue
    while pid in parents:
        pid = parents[pid]
    return pid


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        while _stat(pid)[0] not in "TtZ":
            time.sleep(0.001)
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def cpu_seconds(pid: int) -> float:
    user, system = _stat(pid)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmRSS")


def peak_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmHWM")


def _stat(pid: int) -> list[str]:
    """The fields of proc_pid_stat(5) that follow the command's name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _status_bytes(pid: int, field: str) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])
