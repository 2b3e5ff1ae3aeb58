import json
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchmark.actions.runs import delete_runs, edit_run, get_run, list_runs
from branchmark.actions.tracking import list_revisions, log_experiments
from branchmark.actions.workspaces import create_workspace
from branchmark.errors import BadInput, Forbidden
from branchmark.model.base import new_id
from branchmark.tracking.log_file import read_log


def line(key, score=0.8, rate=0.1, **more):
    return {"key": key, "metric": "roc_auc", "score": score, "settings": {"parameters": {"rate": rate}}, **more}


def log(actor, *lines):
    return [receipt.outcome for receipt in log_experiments(actor, lines)]


def run(actor, ref):
    return get_run(actor, ref).run


def test_a_child_stays_tied_to_the_revision_that_it_came_from(actor):
    history = line("a", 0.6), line("b", 0.65, 0.2, parent="a"), line("a", 0.7, 0.4)
    assert log(actor, *history) == ["created", "created", "revised"]
    edge = run(actor, "b").edge
    assert (edge.label, edge.delta, edge.parent_changed) == ("rate: 0.1 → 0.2", pytest.approx(0.05), True)
    assert log(actor, *history) == ["unchanged"] * 3
    assert log(actor, *history, line("a", 0.9)) == ["unchanged"] * 3 + ["revised"]
    assert [revision.experiment.score for revision in list_revisions(actor, "a")] == [0.9, 0.7, 0.6]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["running", "succeeded", "failed"]), st.booleans())))
def test_any_log_changes_nothing_the_second_time(actor, steps):
    actor = create_workspace(actor, new_id())
    lines = [line(key, 0.9 if high else 0.8, high, status=status) for key, status, high in steps]
    log(actor, *lines)
    before = [each.model_dump(exclude={"alive_until", "stamp"}) for each in list_runs(actor)[0]]
    assert set(log(actor, *lines)) <= {"unchanged"}
    assert [each.model_dump(exclude={"alive_until", "stamp"}) for each in list_runs(actor)[0]] == before


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["running", "succeeded"]), *[st.integers(1, 2)] * 2)))
def test_a_log_stores_the_same_as_its_lines_one_at_a_time(actor, steps):
    lines = [line("root")] + [
        line(key, score / 4, status=status, parent="root", metrics={"seconds": seconds}, tags=[f"took {seconds}"])
        for key, status, score, seconds in steps
    ]
    together, apart = (create_workspace(actor, new_id()) for _ in range(2))
    assert log(together, *lines) == [log(apart, one)[0] for one in lines]

    def stored(actor, key):
        found = run(actor, key)
        history = [revision.experiment for revision in list_revisions(actor, key)]
        return found.status, found.score, found.tags, found.edge, found.settings_key, found.group_key, history

    for key in {one["key"] for one in lines}:
        assert stored(together, key) == stored(apart, key)


def test_what_only_stands_beside_a_run_makes_no_revision_and_is_not_erased(actor):
    log(actor, line("a", settings={"features": ["x", "y"]}))
    reordered = {"features": ["y", "x"]}
    assert log(actor, line("a", settings=reordered, holdout_score=0.7, metrics={"f1": 0.5})) == ["updated"]
    edit_run(actor, "a", name="renamed", tags=[])
    assert log(actor, line("a", settings=reordered, name="first")) == ["unchanged"]
    detail = get_run(actor, "renamed")
    assert (detail.run.revision, detail.run.holdout_score, detail.experiment.metrics) == (1, 0.7, {"f1": 0.5})


def test_the_same_settings_in_another_form_make_no_revision(actor):
    first = {"key": "a", "metric": "roc_auc", "score": 0.8, "settings": {"parameters": {"depth": 4}}}
    again = first | {"direction": "higher", "settings": {"parameters": {"depth": 4.0, "seed": None}}}
    other = first | {"settings": {"parameters": {"depth": "4"}}}
    outcomes = [log_experiments(actor, [entry])[0].outcome for entry in (first, again, other)]
    assert outcomes == ["created", "unchanged", "revised"]


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00"])
def test_a_time_that_cannot_be_stored_is_refused(actor, time):
    with pytest.raises(BadInput, match="started_at"):
        log_experiments(actor, [{"key": "a", "started_at": time}])


def test_only_a_finite_score_of_a_run_that_succeeded_counts(actor):
    text = '{"key": 7, "metric": "mae", "score": NaN, "parent": null, "metrics": {"a": Infinity, "b": 1}}'
    log_experiments(actor, read_log(text.encode(), "log"))
    log(actor, line("crashed", status="failed"))
    assert (run(actor, "7").score, run(actor, "crashed").score) == (None, None)
    assert get_run(actor, "7").experiment.metrics == {"b": 1}


def test_a_silent_run_is_interrupted_and_can_still_end(actor):
    log_experiments(actor, [line("a", status="running")], silence=timedelta(seconds=-1))
    assert run(actor, "a").status == "interrupted"
    assert log(actor, line("a", rate=0.5)) == ["updated"]
    assert (run(actor, "a").status, run(actor, "a").revision, run(actor, "a").reason) == ("succeeded", 1, None)


def test_a_later_log_does_not_stretch_how_long_a_run_took(actor):
    times = {"started_at": "2026-03-01T10:00:00Z", "finished_at": "2026-03-01T10:05:00Z"}
    log(actor, line("a", **times), line("a", holdout_score=0.7))
    assert run(actor, "a").finished_at - run(actor, "a").started_at == timedelta(minutes=5)
    log(actor, line("a", 0.9))
    assert run(actor, "a").started_at is None


def test_a_file_may_list_children_first_however_deep(actor):
    log(actor, *(line(f"n{n}", parent=f"n{n - 1}" if n else None) for n in reversed(range(1200))))
    assert run(actor, "n1199").parent_id == run(actor, "n1198").id


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([line("x"), line("y", parent="nobody")], "Experiment 2: Its parent is missing"),
        ([line("x", parent="y"), line("y", parent="x")], "cycle"),
        ([line("x"), line("a", parent="b")], "cycle"),
        ([line("x"), line("b", parent="x")], "never replaced"),
        ([line("x"), {"key": "y", "score": 1}], "a score needs `metric`"),
        ([line("x", url="javascript:alert(1)")], "url"),
    ],
)
def test_a_bad_experiment_stores_nothing(actor, lines, message):
    log(actor, line("a"), line("b", parent="a"))
    with pytest.raises(BadInput, match=message):
        log(actor, *lines)
    assert list_runs(actor)[1] == 2


def test_parents_elsewhere_deleted_parents_and_viewers(actor):
    log(actor, line("a"), line("b", parent="a"))
    with pytest.raises(BadInput, match="is in workspace 'default'"):
        log(create_workspace(actor, "other"), line("c", parent=run(actor, "a").id))
    delete_runs(actor, ["a"])
    assert log(actor, line("b", parent="a")) == ["unchanged"]
    with pytest.raises(Forbidden):
        log(replace(actor, role="viewer"), line("d"))


def test_the_command_names_every_bad_line(cli, actor, tmp_path):
    good = json.dumps(line("a"))
    (tmp_path / "runs.jsonl").write_text(f'{good}\n\n{{"key": "b", "scor": 1}}\n{{"key": \n')
    errors = cli("log", "runs.jsonl", status=2).stderr
    assert "runs.jsonl line 3: scor: unknown key" in errors
    assert "runs.jsonl line 4: not valid JSON" in errors
    assert list_runs(actor)[1] == 0
    (tmp_path / "runs.jsonl").write_bytes(f"\ufeff{good}\r\n\r\n".encode())
    assert cli("log", "runs.jsonl").stdout == "Logged 1 experiment: 1 created.\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'[{"key": "a"}]', "not JSON Lines"),
        (b'{"key": "a"}\n{"key": "caf\xe9"}', "line 2: this is not UTF-8"),
        (b'{"key": "a", "settings": {"parameters": {"x": ' + b"[" * 5000, "line 1"),
        (b'{"key": "a", "metric": "mae", "score": true}', "must be a number"),
        (b"\n", "holds no experiments"),
    ],
    ids=range(5),
)
def test_unreadable_files_say_why(data, message):
    with pytest.raises(BadInput, match=message):
        read_log(data, "log")


def test_a_log_too_long_for_one_transaction_is_refused():
    lines = [b'{"key": "run %d"}\n\n' % number for number in range(20_001)]
    assert len(read_log(b"".join(lines[:-1]), "runs.jsonl")) == 20_000
    with pytest.raises(BadInput, match=r"holds 20,001 experiments\. Split it"):
        read_log(b"".join(lines), "runs.jsonl")
