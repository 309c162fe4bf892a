"""What the commands that read a file share: its options, and a progress bar."""

import sys
from collections.abc import Iterator

import click

from stream_app.config import Stream
from stream_app.events.files import Chunk, read_chunks
from stream_app.events.lines import TextFile

encoding_option = click.option(
    "--encoding", default="utf-8", metavar="NAME", help="The file's encoding, if not UTF-8."
)
decimal_option = click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark of a table, where a number such as 1,234 has two readings.",
)


def chunks_of(
    path: str, stream: Stream, encoding: str, decimal: str | None, doing: str
) -> Iterator[Chunk]:
    """A file's chunks, with progress shown if standard error is a terminal."""
    with TextFile(path, encoding) as file:
        chunks = read_chunks(file, stream, decimal)
        if not sys.stderr.isatty():
            yield from chunks
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as progress:
            task, events = progress.add_task(doing, total=file.size), 0
            for chunk in chunks:
                yield chunk
                events += len(chunk.lines)
                progress.update(task, completed=file.position, description=f"{doing} {events:,}")
