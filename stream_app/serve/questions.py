"""What one worker may ask of a partition, whether it is its own or another worker's."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from stream_app.serve.schema import MAX_PAGE, Level
from stream_app.state import fits
from stream_app.state.partition import Partition
from stream_app.state.queries import QueryError


class Lookup(Struct, tag=True):
    keys: dict[int, list[str]]  # by partition
    level: Level
    at: int

    def answer(self, number: int, partition: Partition) -> Any:
        return partition.posteriors.posteriors(self.keys.get(number, []), self.level, self.at)


class Rank(Struct, tag=True):
    order: str
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE + 1)]
    after: tuple[float, str] | None
    level: Level
    at: int

    def answer(self, number: int, partition: Partition) -> Any:
        return partition.posteriors.rank(self.order, self.limit, self.after, self.level, self.at)


class Totals(Struct, tag=True):
    def answer(self, number: int, partition: Partition) -> Any:
        return partition.posteriors.totals(), dict(partition.dead_letters)


class Standing(Struct, tag=True):
    """The partition's version, and the serial of the named fit that it holds."""

    name: str

    def answer(self, number: int, partition: Partition) -> Any:
        return partition.version, partition.fitted.get(self.name)


class Evidence(Struct, tag=True):
    name: str

    def answer(self, number: int, partition: Partition) -> Any:
        if self.name not in fits.wanted(partition.posteriors.stream):
            raise QueryError(f"name: this stream has no fit called {self.name!r}.")
        return partition.posteriors.evidence(self.name)


Question = Lookup | Rank | Totals | Standing | Evidence


class Inquiry(Struct):
    """The body of a request between workers."""

    question: Question
    partitions: Annotated[list[int], Meta(max_length=4096)]
