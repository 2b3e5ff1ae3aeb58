"""Named arrays of numbers as one stored value: a line of JSON that describes them, their bytes, and a checksum.

A new array needs no new version: readers skip those that they do not know, and ask with `get` for one that older values
lack. Raise the version where the meaning of a stored array changes. NumPy reads an array in place, with `asarray`.
"""

import zlib
from array import array
from collections.abc import Mapping
from typing import Any, NoReturn

import orjson

from branchmark.errors import StorageError

_CHECKSUM = 4  # bytes
_DAMAGED = "Stored data is damaged: {}. Restore a backup, or delete the run that holds it."


class Arrays(dict[str, "array[Any]"]):
    metadata: Any = None

    def __missing__(self, name: str) -> NoReturn:
        raise StorageError(_DAMAGED.format(f"the array {name!r} is missing"))


def pack(arrays: Mapping[str, "array[Any]"], *, version: int, metadata: Any = None) -> bytes:
    """`metadata` is any JSON value. Use the type codes B, I, q, f and d, whose sizes are the same on every system."""
    layout = {name: (values.typecode, len(values)) for name, values in arrays.items()}
    header = orjson.dumps({"version": version, "arrays": layout, "metadata": metadata})
    pieces: list[Any] = [header, b"\n", *arrays.values()]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return b"".join([*pieces, checksum.to_bytes(_CHECKSUM)])


def unpack(stored: bytes, *, version: int) -> Arrays:
    """Raises `StorageError` for a value that is damaged or of another version."""
    body, end = memoryview(stored)[:-_CHECKSUM], stored.find(b"\n") + 1
    if not (body and end) or zlib.crc32(body).to_bytes(_CHECKSUM) != stored[-_CHECKSUM:]:
        raise StorageError(_DAMAGED.format("its checksum is wrong"))
    header, arrays = orjson.loads(body[:end]), Arrays()
    if header["version"] != version:
        raise StorageError(
            f"Stored data has format {header['version']}, and this Branchmark reads {version}. Upgrade Branchmark."
        )
    for name, (typecode, length) in header["arrays"].items():
        values = arrays[name] = array(typecode)
        values.frombytes(body[end : (end := end + length * values.itemsize)])
    arrays.metadata = header["metadata"]
    return arrays
