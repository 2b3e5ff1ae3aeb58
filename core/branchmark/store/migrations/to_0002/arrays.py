"""A run's per-test arrays get names, a version and a checksum. Schema 0001 stored their bytes in a fixed order."""

from array import array
from contextlib import suppress
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

from branchmark.model.arrays import pack

_SCORES = {"scored": "I", "errors": "I", "sums": "d"}
_VECTOR = _SCORES | {"positions": "I", "keys": "q", "vars_keys": "q", "scorings": "q", "passing": "B"}
_GROUPS = {"rates": _SCORES, "values": _SCORES, "measures": {"tests": "I", "values": "d"}}


def upgrade() -> None:
    op.execute("ALTER TABLE selection RENAME COLUMN parts TO breakdown")
    connection = op.get_bind()
    for column, convert in {"positions": _positions, "vector": _vector, "breakdown": _breakdown}.items():
        read = sa.text(f"SELECT {column} FROM selection WHERE run_id = :id")
        write = sa.text(f"UPDATE selection SET {column} = :value WHERE run_id = :id")
        for run_id in connection.scalars(sa.text(f"SELECT run_id FROM selection WHERE {column} IS NOT NULL")).all():
            # A damaged value stays as it is and is reported when read, so that the other runs still open.
            with suppress(ValueError):
                connection.execute(write, {"value": convert(connection.scalar(read, {"id": run_id})), "id": run_id})


def _positions(stored: bytes) -> bytes:
    return pack({"positions": array("q", stored)}, version=1)


def _vector(stored: bytes) -> bytes:
    tests = len(stored) // sum(array(typecode).itemsize for typecode in _VECTOR.values())
    return _split(stored, _VECTOR, [tests] * len(_VECTOR))


def _breakdown(stored: bytes) -> bytes:
    header, _, body = stored.partition(b"\n")
    labels, rates, values, lengths = orjson.loads(header)
    metadata = {"labels": labels, "rates": rates, "values": values, "measures": ["latency", "cost", "output_tokens"]}
    typecodes = {"label_of": "I"}
    for group, columns in _GROUPS.items():
        for name in metadata[group]:
            typecodes |= {f"{group}/{name}/{column}": typecode for column, typecode in columns.items()}
    return _split(body, typecodes, lengths, metadata)


def _split(stored: bytes, typecodes: dict[str, str], lengths: list[int], metadata: Any = None) -> bytes:
    arrays, end = {}, 0
    for (name, typecode), length in zip(typecodes.items(), lengths, strict=True):
        arrays[name] = array(typecode, stored[end : (end := end + length * array(typecode).itemsize)])
    if end != len(stored):
        raise ValueError("the arrays do not fill the value")
    return pack(arrays, version=1, metadata=metadata)
