"""Curves: logged from a script, stored in parts, thinned, and kept with their revision."""

import json
import math
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import branchmark
from branchmark import track
from branchmark.actions.curves import get_curves, list_curves, log_curves
from branchmark.actions.runs import delete_runs, duplicate, get_run
from branchmark.actions.tracking import log_experiments
from branchmark.analysis.thinning import thinned
from branchmark.errors import BadInput, Forbidden, NotFound, StorageError
from branchmark.model.artifacts import Points
from branchmark.model.base import new_id
from branchmark.runs import curves
from branchmark.sdk import recorder
from branchmark.store.tables.artifacts import DRAFT
from tests.support.dashboard import wait_for

VALUES = st.one_of(st.none(), st.floats(-1e6, 1e6))


def train(losses, score=None, first=0):
    with track("net", key="net", metric="accuracy", git=False) as run:
        for step, loss in enumerate(losses, first):
            run.log(step=step, metrics={"loss": loss})
        run.log(score=score)


def test_a_script_logs_curves_whose_last_values_are_secondary_metrics(actor, cli):
    with track("net", metric="accuracy", git=False) as run:
        for step, loss in [(0, np.float32(0.5)), (np.int64(2), np.array([0.25])), (1.0, math.inf)]:
            run.log(step=step, metrics={"loss": loss, "accuracy": 0.5, "rate": 1})
        run.log(step=3, metrics={"rate": 2}, score=0.9)
        run.log(metrics={"rate": 7})
    assert branchmark.curves(run, "loss") == {"loss": {0: 0.5, 1: None, 2: 0.25}}
    stored = get_run(actor, run.id).experiment
    assert (stored.score, stored.metrics) == (0.9, {"loss": 0.25, "rate": 7})
    assert "loss: 0.25" in cli("curves", "net").stdout
    assert json.loads(cli("curves", "net", "rate", "--json").stdout)["rate"]["values"] == [1, 1, 1, 2]
    assert "It has: accuracy, loss, rate" in cli("curves", "net", "los", status=2).stderr


def test_bad_points_warn_once_and_cost_nothing_else(actor):
    with pytest.warns(UserWarning) as warned, track("net", metric="accuracy", git=False) as run:
        for step in (0, 1, -1, 0.5, "x", math.nan):
            run.log(step=step, metrics={"loss": 1, "words": "many", "vector": np.ones(3), "a\nb": 1})
        run.log(step=2, metrics=0.3)
        run.log(score=0.9)
    assert len(warned) == 5
    assert {warning.filename for warning in warned} == {__file__}
    assert (get_run(actor, run.id).run.score, branchmark.curves(run)) == (0.9, {"loss": {0: 1, 1: 1}})


def test_a_copied_callback_logs_to_the_run_and_a_forked_process_is_warned(actor, monkeypatch):
    with track("net", git=False) as run:
        deepcopy({"run": run})["run"].log(step=0, metrics={"loss": 1})
        with monkeypatch.context() as patch, pytest.warns(UserWarning, match="forked"):
            patch.setattr(run.recorder, "_process", 0)
            run.log(step=1, metrics={"loss": 1})
    assert branchmark.curves(run) == {"loss": {0: 1}}


def test_limits_refuse_points_and_not_the_run(actor, monkeypatch):
    monkeypatch.setattr(curves, "MAX_POINTS", 3)
    with pytest.warns(UserWarning, match="3 points at most"):
        train([1, 2, 3, 4], 0.9)
    assert get_run(actor, "net").run.score == 0.9
    many = {str(number): Points(steps=[0], values=[0]) for number in range(1001)}
    with pytest.raises(BadInput, match="1,000 curves"):
        log_curves(actor, "net", many)


def test_a_killed_script_keeps_what_it_had_logged(actor):
    script = "import branchmark\nwith branchmark.track('net') as run:\n run.log(step=7, metrics={'loss': 2}); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:

        def logged():
            try:
                return list_curves(actor, "net")
            except NotFound:
                return None

        wait_for(logged, "the live curve")
        process.kill()
    assert (get_run(actor, "net").run.status, branchmark.curves("net")) == ("interrupted", {"loss": {7: 2}})


def test_points_wait_out_an_outage(actor, monkeypatch):
    failures = []

    def flaky(*args, **options):
        log_curves(*args, **options)
        if len(failures) < 2:  # stored, but the answer is lost
            failures.append(1)
            raise StorageError("down")

    monkeypatch.setattr(recorder, "log_curves", flaky)
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0.01)
    monkeypatch.setattr(recorder, "BATCH", 3)
    with track("net", git=False) as run:
        for step in range(10):
            run.log(step=step, metrics={"a": step, "b": -step})
        wait_for(lambda: len(failures) == 2)
    assert branchmark.curves(run) == {"a": {n: n for n in range(10)}, "b": {n: -n for n in range(10)}}


def test_each_revision_keeps_the_curves_of_its_own_training(actor):
    train([3, 2, 1], 0.8)
    with track("net", key="net", metric="accuracy", git=False) as run:
        run.log(step=0, metrics={"loss": 9}, score=0.9)
        wait_for(lambda: list_curves(actor, "net", revision=DRAFT), "the draft")
        assert branchmark.curves("net") == {"loss": {0: 3, 1: 2, 2: 1}}
    assert branchmark.curves("net", revision=1) == {"loss": {0: 3, 1: 2, 2: 1}}
    assert branchmark.curves("net") == {"loss": {0: 9}}
    train([8, 7], 0.9)  # the same result
    assert (get_run(actor, "net").run.revision, branchmark.curves("net")) == (2, {"loss": {0: 8, 1: 7}})
    assert not list_curves(actor, "net", revision=DRAFT)


def test_a_training_that_resumes_from_a_checkpoint_continues_its_curve(actor):
    log_experiments(
        actor, [{"key": "net", "status": "running", "curves": {"loss": {"steps": [0, 1, 2, 3], "values": [4] * 4}}}]
    )
    train([1], 0.9, first=2)
    assert branchmark.curves("net") == {"loss": {0: 4, 1: 4, 2: 1}}


def test_a_log_carries_curves_and_a_copy_outlives_the_original(actor):
    entry = {"key": "net", "curves": {"loss": {"steps": [0, 1], "values": [2, None]}}}
    more = {"key": "net", "curves": {"loss": {"steps": [2], "values": [1]}}}
    outcomes = [log_experiments(actor, [one])[0].outcome for one in (entry, entry, more)]
    assert outcomes == ["created", "unchanged", "updated"]
    with pytest.raises(BadInput, match="2 steps, but 1 values"):
        log_experiments(actor, [{"key": "net", "curves": {"loss": {"steps": [0, 1], "values": [2]}}}])
    copy = duplicate(actor, "net")
    delete_runs(actor, ["net"])
    assert branchmark.curves(copy) == {"loss": {0: 2, 1: None, 2: 1}}


def test_viewers_only_read_and_agents_do_not(actor):
    train([1])
    assert get_curves(replace(actor, role="viewer"), "net")
    with pytest.raises(Forbidden):
        log_curves(replace(actor, role="viewer"), "net", {})
    with pytest.raises(Forbidden):
        get_curves(replace(actor, agent=True), "net")
    with pytest.raises(Forbidden):
        log_curves(replace(actor, agent=True, step_id="other"), "net", {})


@given(st.lists(st.tuples(st.lists(st.tuples(st.integers(0, 30), VALUES), min_size=1), st.booleans()), max_size=5))
def test_a_curve_holds_the_last_value_of_each_step_however_it_arrives(actor, monkeypatch, batches):
    monkeypatch.setattr(curves, "PART", 4)
    run, expected = log_experiments(actor, [{"key": new_id()}])[0].id, {}
    for batch, restarted in batches:
        steps, values = zip(*batch, strict=True)
        log_curves(actor, run, {"x": Points(steps=steps, values=values)}, restarted=["x"] * restarted)
        expected = {at: value for at, value in expected.items() if not restarted or at < min(steps)} | dict(batch)
    assert list(branchmark.curves(run).get("x", {}).items()) == sorted(expected.items())


@given(st.lists(VALUES, min_size=1, max_size=80), st.integers(5, 40))
def test_thinning_keeps_the_ends_the_extremes_and_a_gap(values, most):
    kept = thinned(range(len(values)), [math.nan if value is None else value for value in values], most)
    numbers = [value for value in values if value is not None]
    assert len(kept.steps) <= most
    assert kept.steps == sorted({0, len(values) - 1, *kept.steps})
    assert kept.values == [values[step] for step in kept.steps]
    assert {min(numbers, default=None), max(numbers, default=None), *{None} & set(values)} <= set(kept.values)
