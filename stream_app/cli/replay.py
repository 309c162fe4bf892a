"""`dirichlet-stream replay`: the worker's computation over a file."""

import gc
import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO

import click
import orjson

from stream_app.cli.inputs import chunks_of, decimal_option, encoding_option
from stream_app.cli.options import config_option, stream_option
from stream_app.config import Config, ConfigError
from stream_app.events.batch import Reject
from stream_app.events.decoder import Decoder
from stream_app.events.files import Chunk
from stream_app.events.tally import Tally
from stream_app.events.times import parse_time
from stream_app.state.posteriors import Posteriors

_VERSION = 1  # a replay has one state, the last
_PAGE_CELLS = 20_000  # keys times categories


@click.command()
@config_option
@stream_option
@click.option("--summary", is_flag=True, help="Print the stream's summary instead.")
@click.option("--at", metavar="TIME", help="Answer as of this time, not the newest event's.")
@click.option("--dead-letters", metavar="FILE", help="Write the rejected events here.")
@encoding_option
@decimal_option
@click.argument("path", metavar="INPUT")
def command(
    config: Config,
    name: str | None,
    summary: bool,
    at: str | None,
    dead_letters: str | None,
    encoding: str,
    decimal: str | None,
    path: str,
) -> None:
    """Print one posterior per key from a file, without Kafka.

    INPUT is JSON Lines, a JSON array, CSV or TSV, gzipped or not. - is standard input.
    """
    stream = config.stream(name)
    try:
        as_of = None if at is None else parse_time(at)
    except ValueError as error:
        raise ConfigError(f"--at: {error}") from None
    now = time.time_ns() // 1_000_000
    decoder, posteriors, tally = Decoder(stream), Posteriors(stream), Tally()
    gc.freeze()
    gc.set_threshold(200_000)  # chunks make many objects and no cycles
    with ExitStack() as stack:
        letters = stack.enter_context(_create(dead_letters, path)) if dead_letters else None
        for chunk in chunks_of(path, stream, encoding, decimal, "Counting"):
            decoded = chunk.decode(decoder, now)
            decoded.batch.record = decoded.batch.record + tally.received
            posteriors.fold(decoded.batch, _VERSION)
            tally.add(decoded, chunk.lines)
            if letters and decoded.rejects:
                _write_rejects(letters, chunk, decoded.rejects)

    as_of = posteriors.newest if as_of is None else as_of
    if stream.ttl and as_of is not None:
        posteriors.expire(as_of - round(stream.ttl * 1000))
    posteriors.refit()
    if summary:
        _print([posteriors.summary(tally.reasons)])
    else:
        keys, page = posteriors.sorted_keys(), _PAGE_CELLS // stream.width
        for start in range(0, len(keys), page):
            _print(posteriors.posteriors(keys[start : start + page], at=as_of))
    if tally.counted < tally.received or not tally.received:
        click.echo(tally.report(), err=True)
    if tally.rejected and not tally.counted:
        sys.exit(1)


def _create(path: str, source: str) -> IO[bytes]:
    if path.endswith(".toml"):
        raise ConfigError(
            f"--dead-letters: {path} is named like a configuration. Name another file."
        )
    try:
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise ConfigError(f"--dead-letters: {path} is the input. Name another file.")
        return open(path, "wb")
    except OSError as error:
        raise ConfigError(f"--dead-letters: cannot write {path}: {error.strerror}.") from None


def _write_rejects(file: IO[bytes], chunk: Chunk, rejects: list[Reject]) -> None:
    events = chunk.events()
    for position, reason, detail in rejects:
        event = events[position].decode(errors="backslashreplace")
        letter = {"reason": reason, "detail": detail, "line": chunk.lines[position], "event": event}
        file.write(orjson.dumps(letter, option=orjson.OPT_APPEND_NEWLINE))


def _print(answers: Sequence[object]) -> None:
    click.echo(b"\n".join(map(orjson.dumps, answers)))
