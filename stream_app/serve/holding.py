"""What this worker holds of one stream. The worker writes it; routes and metrics read it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from stream_app.config import Stream
from stream_app.state.answers import Posterior
from stream_app.state.partition import Partition
from stream_app.state.routing import partition_of

DELAY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0)


class Moving(Exception):
    """The state that a request needs has no reachable, caught-up owner at this moment."""


@dataclass
class Activity:
    """What this process has done for the stream since it started."""

    events: int = 0
    skipped: int = 0
    dead_letters: Counter[str] = field(default_factory=Counter)
    estimates: int = 0
    drift_alarms: int = 0
    delays: list[int] = field(default_factory=lambda: [0] * (len(DELAY_BOUNDS) + 1))
    delay_sum: float = 0.0
    input_lag: int = 0
    batches_lag: int = 0
    recovery_seconds: float = 0.0
    unsaved_since: dict[int, float] = field(default_factory=dict)  # by partition; monotonic


class Holding(Mapping[str, Posterior]):
    """The columnar store behind the stream's Faust table: `table[key]` is a posterior."""

    def __init__(self, stream: Stream, size: int, leased: Callable[[], bool]) -> None:
        self.stream = stream
        self.size = size  # how many partitions the stream has
        self.partitions: dict[int, Partition] = {}
        self.owners: dict[int, str] = {}  # the URL of each partition that is held elsewhere
        self.caught_up = False  # with the log's end, since the last assignment
        self.activity = Activity()
        self._leased = leased

    @property
    def serving(self) -> bool:
        """Only then is it certain that nobody has been shown a later state than this one."""
        return self.caught_up and self._leased()

    @property
    def backlog(self) -> bool:
        """Whether events are waiting, so that work which can be put off should be."""
        return self.activity.input_lag > 10_000 or self.activity.batches_lag > 4 * self.size

    def partition(self, number: int) -> Partition:
        if not self.serving or number not in self.partitions:
            raise Moving(f"Partition {number} of {self.stream.name} is moving between workers.")
        return self.partitions[number]

    def __getitem__(self, key: str) -> Posterior:
        return self.partition(partition_of(key, self.size)).posteriors.posteriors([key])[0]

    def __iter__(self) -> Iterator[str]:
        for partition in self.partitions.values():
            yield from partition.posteriors.keys

    def __len__(self) -> int:
        return sum(len(partition.posteriors) for partition in self.partitions.values())
