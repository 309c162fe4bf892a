"""Plain data to bytes and back: MessagePack, with one extension type for NumPy arrays."""

import functools
from compression import zstd
from typing import Any

import msgspec
import numpy as np

from stream_app.state.errors import Unreadable

FORMAT = 1
_ARRAY = 1


def _write_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        raise NotImplementedError(f"{type(array)} is not plain data")
    return msgspec.msgpack.Ext(_ARRAY, pack((array.dtype.str, array.shape, array.tobytes())))


def _read_array(code: int, data: memoryview) -> Any:
    dtype, shape, raw = unpack(data, tuple[str, list[int], bytes])
    return np.frombuffer(raw, dtype).reshape(shape)


def pack(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_write_array)


@functools.cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_read_array)


def unpack(data: bytes | memoryview, kind: Any = Any) -> Any:
    return _decoder(kind).decode(data)


def store(value: Any) -> bytes:
    """The stored form: one byte for the format's version, then a Zstandard frame of `pack`."""
    return bytes([FORMAT]) + zstd.compress(pack(value), level=1)


def restore(stored: bytes, kind: Any) -> Any:
    if stored[:1] != bytes([FORMAT]):
        raise Unreadable(
            f"it is not in stored format {FORMAT}; a later release or another program wrote it"
        )
    try:
        return unpack(zstd.decompress(memoryview(stored)[1:]), kind)
    except (zstd.ZstdError, msgspec.DecodeError, ValueError, TypeError) as error:
        raise Unreadable(f"it is damaged ({error})") from None
