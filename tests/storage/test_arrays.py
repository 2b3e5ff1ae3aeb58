"""Named arrays: what is packed comes back whole, or is refused."""

import json
import random
from array import array

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from branchmark.errors import StorageError
from branchmark.model.arrays import pack, unpack
from branchmark.model.scores import BreakdownScores, Readings, Scores, Vector
from branchmark.runs.results import load_breakdown, load_positions, load_vector
from branchmark.store.migrations.to_0002 import arrays as migration
from tests.support.runs import run_outputs


def filled(shape, length, dice):
    columns = shape()
    for name in shape.__dataclass_fields__:
        getattr(columns, name).extend(dice.randrange(200) for _ in range(length))
    return columns


def sample(tests, seed=0):
    dice = random.Random(seed)
    breakdown = BreakdownScores([("a\nb", None)], array("I", [0]) * tests)
    breakdown.rates = {name: filled(Scores, tests, dice) for name in ("", "a", "a/sums", 'é"')}
    breakdown.values = {"a": filled(Scores, tests, dice)}
    breakdown.measures = {name: filled(Readings, dice.randrange(tests + 1), dice) for name in breakdown.measures}
    return filled(Vector, tests, dice), breakdown


@pytest.mark.parametrize("tests", [0, 1, 100])
def test_scores_come_back_whole(tests):
    for value in sample(tests):
        assert type(value).from_bytes(value.to_bytes()) == value


def test_an_added_array_changes_no_other():
    vector, _ = sample(100)
    arrays = {"extra": array("I", range(100))} | unpack(vector.to_bytes(), version=1)
    assert Vector.from_bytes(pack(arrays, version=1)) == vector


def test_a_missing_array_or_a_newer_version_is_an_error():
    arrays = unpack(sample(3)[0].to_bytes(), version=1)
    with pytest.raises(StorageError, match=r"format 2.*Upgrade"):
        Vector.from_bytes(pack(arrays, version=2))
    del arrays["sums"]
    with pytest.raises(StorageError, match="'sums' is missing"):
        Vector.from_bytes(pack(arrays, version=1))


def test_any_cut_or_changed_byte_is_an_error():
    stored = sample(3)[0].to_bytes()
    for at in range(len(stored)):
        for damaged in (stored[:at], stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :], stored + bytes(at + 1)):
            with pytest.raises(StorageError, match="damaged"):
                Vector.from_bytes(damaged)


def test_the_arrays_of_schema_0001_are_migrated_and_a_damaged_one_stops_no_other(actor):
    good, bad = (run_outputs(actor, [{"prompt": "a", "expected": "b", "output": "b"}]).id for _ in range(2))
    vector, breakdown = sample(50)
    del vector.answers[:]  # schema 0001 had none

    def columns(*parts):
        return [getattr(part, name) for part in parts for name in part.__dataclass_fields__]

    rest = [
        breakdown.label_of,
        *columns(*breakdown.rates.values(), breakdown.values["a"], *breakdown.measures.values()),
    ]
    header = json.dumps([breakdown.labels, list(breakdown.rates), ["a"], list(map(len, rest))]).encode()
    old = {"p": array("q", [0, 10]).tobytes(), "v": b"".join(columns(vector)), "b": b"".join([header, b"\n", *rest])}
    update = sa.text("UPDATE selection SET positions = :p, vector = :v, parts = :b WHERE run_id = :id")
    with actor.write() as session:
        connection = session.connection()
        connection.execute(sa.text("ALTER TABLE selection RENAME COLUMN breakdown TO parts"))
        connection.execute(update, [old | {"id": good}, {name: old[name][:-1] for name in old} | {"id": bad}])
        with Operations.context(MigrationContext.configure(connection)):
            migration.upgrade()
        assert (load_vector(session, good), load_breakdown(session, good)) == (vector, breakdown)
        assert load_positions(session, good) == array("q", [0, 10])
        for load in (load_vector, load_breakdown, load_positions):
            with pytest.raises(StorageError, match="damaged"):
                load(session, bad)
