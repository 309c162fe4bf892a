"""Opens an input file as blocks of whole lines."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import cast

from stream_app.config import ConfigError
from stream_app.events.reasons import MAX_RECORD_BYTES

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"


class InputError(ConfigError):
    """A file cannot be read as a whole. One bad event in it is a reject instead."""


class TextFile(ExitStack):
    """A file, or `-` for standard input, that may be gzipped."""

    def __init__(self, path: str, encoding: str = "utf-8") -> None:
        super().__init__()
        self.name = "standard input" if path == "-" else path
        self.encoding = encoding
        try:
            self._raw = self._open(path)
            start = self._raw.peek(4)
            self._text = io.TextIOWrapper(
                gzip.GzipFile(fileobj=self._raw) if start.startswith(_GZIP) else self._raw,
                "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding,
                errors="surrogateescape",  # in JSON Lines, a bad byte costs only its line
            )
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from None
        except LookupError:
            self.close()
            raise InputError(f"--encoding: {encoding!r} is not known. Try cp1252.") from None
        if start.startswith(_ZIP):
            self.close()
            raise InputError(f"{self.name} is a workbook or a zip archive. Save it as CSV.")
        self.size = os.path.getsize(path) if os.path.isfile(path) else None

    def _open(self, path: str) -> io.BufferedReader:
        if path == "-":
            return cast(io.BufferedReader, sys.stdin.buffer)
        return self.enter_context(open(path, "rb"))

    @property
    def position(self) -> int:
        """How many of the file's `size` bytes have been read."""
        return self._raw.tell() if self.size else 0

    def read(self, characters: int = -1) -> str:
        try:
            return self._text.read(characters)
        except UnicodeError:
            raise self.not_decodable() from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {self.name} to its end: {error}.") from None

    def not_decodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self.encoding} text. Name its encoding with --encoding, "
            "such as --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
        )

    def blocks(self, start: str, characters: int) -> Iterator[str]:
        """`start` and the rest of the file, in blocks that each end a line.

        A line is kept only as far as it takes to see that it is too long.
        """
        pending = ""
        text = start
        while text:
            end = text.rfind("\n") + 1
            if end:
                yield pending + text[:end]
                pending = ""
            if len(pending) <= MAX_RECORD_BYTES:
                pending += text[end:]
            text = self.read(characters)
        if pending:
            yield pending + "\n"
