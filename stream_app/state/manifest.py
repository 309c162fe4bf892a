"""What a stream's counts mean and where they came from. It is stored with them."""

from msgspec import Struct

from stream_app.config import ConfigError, Stream

# Changing one of these would mix two kinds of count in one total.
_MEANING = ("model", "key", "outcome", "values", "count", "where", "envelope", "half_life")


class Start(Struct, frozen=True, array_like=True):
    """Where reading an input partition begins."""

    epoch: int = 0  # changes when earlier offsets stop meaning what they did
    offset: int = 0


class Input(Struct, frozen=True):
    id: str | None
    starts: tuple[Start, ...]  # per partition


class Manifest(Struct, frozen=True, kw_only=True, tag="manifest"):
    """The first record of every batches partition, and repeated whenever a worker starts.

    A partition takes a manifest only if its revision is higher than the one it has. Partition 0
    thus settles which of two simultaneous proposals wins, and the others are told the winner.
    """

    revision: int
    base: int  # added to offsets to make versions; a new base drops the state
    partitions: int
    batches_id: str | None
    stream: Stream
    inputs: dict[str, Input]
    widths: tuple[int, ...]  # every number of categories that the stream has had

    def start(self, topic: str, partition: int) -> Start:
        """A partition that was added later is read from its beginning."""
        starts = self.inputs[topic].starts if topic in self.inputs else ()
        return starts[partition] if partition < len(starts) else Start(self.base)

    def check_settings(self, new: Stream) -> None:
        """Refuse settings under which the stored counts would mean something else."""
        old = self.stream
        fixed = (*_MEANING, "time") if old.half_life else _MEANING
        changed = [name for name in fixed if getattr(old, name) != getattr(new, name)]
        if new.categories[: len(old.categories)] != old.categories:
            changed.append("categories")
        if changed:
            setting = changed[0]
            rule = " New categories go at the end." if setting == "categories" else ""
            raise ConfigError(
                f"streams.{new.name}.{setting}: the stored counts were made with "
                f"{_spell(old, setting)}, and this change would alter what they mean.{rule} "
                "Change it back, give the stream a new name, or count again with "
                f"`dirichlet-stream reset --config FILE --stream {new.name} --rebuild`."
            )


def _spell(stream: Stream, setting: str) -> str:
    value = getattr(stream, setting)
    if value is None or value == {}:
        return f"no {setting}"
    if setting == "half_life":
        return f'half_life = "{value:g}s"'
    return f"{setting} = {list(value) if isinstance(value, tuple) else value!r}"[:300]
