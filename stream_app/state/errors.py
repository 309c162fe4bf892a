"""The loud stop."""


class StateError(Exception):
    """The counts could not be right if the worker went on. The message names the way forward."""

    @classmethod
    def needs_reset(cls, stream: str, cause: str, *, gap: bool = False) -> StateError:
        """`gap` says that the state is sound and only input is lost."""
        command = f"dirichlet-stream reset --config FILE --stream {stream}"
        rebuild = "drop the state and count again from the input"
        way = (
            f"`{command} --accept-gap` to keep the counts and go on, or `--rebuild` to {rebuild}"
            if gap
            else f"`{command} --rebuild` to {rebuild}"
        )
        return cls(f"stream {stream}: {cause} With all workers stopped, run {way}.")


class Unreadable(Exception):
    """Stored bytes cannot be read. The catcher knows where they came from."""
