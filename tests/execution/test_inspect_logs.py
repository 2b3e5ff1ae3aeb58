"""Small logs in the shape that Inspect writes. tests/integration/inspect has Inspect write real ones."""

import io
import json
import random
import struct
import sys
from itertools import product
from statistics import fmean

import httpx
import pytest

import branchmark
from branchmark.actions.links import create_link
from branchmark.actions.runs import get_run
from branchmark.errors import BadInput

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

NAN = float("nan")


def sample(id, value, epoch=1, output="An answer", **more):
    answer = {"role": "assistant", "content": output}
    return {
        "id": id,
        "epoch": epoch,
        "input": f"Question {id}",
        "target": "Lima",
        "messages": [{"role": "user", "content": f"Question {id}"}, answer],
        "output": {"model": "small-1", "choices": [{"message": answer, "stop_reason": "stop"}]},
        "scores": {} if value is None else {"match": {"value": value}},
    } | more


def log(samples, accuracy=None, *, reducer=None, status="success", task=(), **more):
    figures = {"accuracy": {"value": accuracy}}
    results = {"scores": [{"name": "match", "scorer": "match", "reducer": reducer, "metrics": figures}]}
    about = {"task": "quiz", "eval_id": "one", "model": "mock/small"} | dict(task)
    whole = {"version": 2, "status": status, "eval": about, "results": None if accuracy is None else results}
    return whole | {"samples": samples} | more


def packed(whole, method=zipfile.ZIP_ZSTANDARD):
    header, out = dict(whole), io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for each in header.pop("samples"):
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
        if reductions := header.pop("reductions", None):
            archive.writestr("reductions.json", json.dumps(reductions))
        archive.writestr("header.json", json.dumps(header))
    return out.getvalue()


@pytest.fixture
def write(tmp_path):
    def run(whole, name="log.eval"):
        (path := tmp_path / "logs" / name).parent.mkdir(exist_ok=True)
        data = (
            whole
            if isinstance(whole, bytes)
            else packed(whole)
            if name.endswith("eval")
            else json.dumps(whole).encode()
        )
        path.write_bytes(data)
        return path

    return run


@pytest.fixture
def results(cli):
    return lambda run: list(map(json.loads, cli("results", run.id, "--format", "jsonl").stdout.splitlines()))


def test_epochs_are_repeats_and_the_score_is_inspects_accuracy(write, results):
    failed = sample(2, None, 2, error={"message": "Overloaded"})
    samples = [sample(1, "C"), sample(1, "P", 2), sample(2, "I"), failed, sample(3, NAN), sample(3, "N", 2)]
    [run] = branchmark.import_inspect(write(log(samples, 0.25)))
    assert (run.name, run.status, run.score) == ("quiz · mock/small", "partial", 0.25)
    assert (run.tests, run.passed, run.failed, run.errors) == (3, 1, 3, 2)
    assert [(one["test_id"], one["repeat"]) for one in results(run) if one["error"] == "Overloaded"] == [("2", 1)]


def test_a_reducers_scores_are_taken_from_the_log(write):
    samples = [sample(1, "C"), sample(1, "I", 2, output=""), sample(2, "I"), sample(2, "P", 2)]
    reduced = [{"sample_id": 1, "value": "C"}, {"sample_id": 2, "value": "P"}]
    reductions = [{"scorer": "match", "reducer": "max", "samples": reduced}]
    [run] = branchmark.import_inspect(write(log(samples, 0.75, reducer="max", reductions=reductions)))
    assert (run.score, run.passed, run.failed) == (0.75, 1, 3)


def test_what_inspect_scored_keeps_its_score_and_the_import_says_so(write, cli):
    samples = [
        sample(1, "C", output="<think>Hm"),
        sample(2, "I", error={"message": "Late"}),
        sample(3, "I", messages=[]),
    ]
    said = cli("import-inspect", write(log(samples, 1 / 3))).output
    assert "Its score is Inspect's accuracy 0.333333" in said
    assert "credit to 1 empty answer" in said and "1 result in spite of an error" in said


@pytest.mark.parametrize("reducer", [None, "min"])
def test_every_mix_of_grade_answer_and_error_keeps_the_score(write, reducer):
    grades = {"C": 1, "P": 0.5, "I": 0, NAN: None}
    ways = list(product(grades, ("Text", "", "<think>Cut off"), (None, {"message": "Late"})))
    draw, samples, scores = random.Random(0), [], {}
    for id in range(150):
        drawn = draw.choices(ways, k=2)
        samples += (sample(id, grade, n, text, error=error) for n, (grade, text, error) in enumerate(drawn, 1))
        known = [grades[grade] for grade, *_ in drawn if grades[grade] is not None]
        if len(known) >= (2 if reducer else 1):
            scores[id] = min(known) if reducer else fmean(known)
    reduced = [{"sample_id": id, "value": scores.get(id, NAN)} for id in range(150)]
    reductions = [{"scorer": "match", "reducer": reducer, "samples": reduced}]
    whole = log(samples, fmean(scores.values()), reducer=reducer, reductions=reductions)
    assert branchmark.import_inspect(write(whole, "log.json"))[0].score == pytest.approx(fmean(scores.values()))


def test_one_of_several_scores_decides_and_the_others_are_reported(write, results):
    scores = {"match": {"value": "C"}, "rubric": {"value": {"stars": 4, "tone": 0.5}, "explanation": "Terse."}}
    path = write(log([sample(1, None, scores=scores)], 1))
    [first] = branchmark.import_inspect(path)
    metrics = {metric["name"]: metric for metric in results(first)[0]["metrics"]}
    assert (first.passed, list(metrics)) == (1, ["match", "rubric.tone"])
    assert metrics["rubric.tone"]["reason"].endswith("Terse.")
    with pytest.raises(BadInput, match="holds 4, which is not from 0 to 1"):
        branchmark.import_inspect(path, scorer="rubric.stars")
    assert branchmark.import_inspect(path, scorer="rubric.stars", scale=(1, 5))[0].score == 0.75


def test_steps_and_tokens_are_the_solvers_and_settings_hold_no_secret(write, results, cli):
    def called(second, message, **more):
        output = {"choices": [{"message": {"role": "assistant", **message}}]}
        output["usage"] = {"input_tokens": 10, "input_tokens_cache_read": 5, "output_tokens": 2}
        timing = {"timestamp": f"2026-01-01T00:00:0{second}Z", "working_time": 0.5}
        return {"event": "model", "model": "mock/small", "output": output, **timing, **more}

    call = {"id": "c", "function": "search", "arguments": {"for": "attachment://a1"}}
    events = [
        called(0, {"tool_calls": [call]}),
        {"event": "tool", "timestamp": "2026-01-01T00:00:01Z", "result": "attachment://a1", **call},
        called(2, {"content": "attachment://a1"}),
        {"event": "span_begin", "id": "s", "type": "scorer", "name": "match"},
        called(3, {"content": "GRADE: C"}, span_id="s"),
    ]
    whole = log(
        [sample(1, "C", events=events, attachments={"a1": "Peru"})],
        1,
        task={"task_args": {"level": 2, "api_key": "hunter2"}},
        plan={"config": {"temperature": 0.3, "extra_headers": {"x": "hunter2"}}},
    )
    [run] = branchmark.import_inspect(write(whole))
    [result] = results(run)
    assert [(step["kind"], step.get("output")) for step in result["steps"][1:]] == [("tool", "Peru"), ("model", "Peru")]
    assert (result["input_tokens"], result["output_tokens"], result["latency"]) == (30, 4, 2.5)
    config = cli("config", run.id).stdout
    assert "temperature: 0.3" in config and "level: 2" in config and "hunter2" not in config


def test_a_folder_is_chained_once_and_a_bad_log_stops_no_other(write, cli):
    first = log([sample(1, "C"), sample(2, "I")], 0.5)
    write(first, "1.json")
    write(log([sample(2, "C"), sample(1, "C")], 1, task={"eval_id": "two", "model": "mock/large"}), "2.eval")
    write(b"{}", "logs.json")
    folder = write(b"PK cut off", "3.eval").parent
    done = cli("import-inspect", folder, "--chain", "--json", status=2)
    parent, child = json.loads(done.stdout)
    assert "3.eval is damaged" in done.stderr
    assert (child["parent_id"], branchmark.compare(child["id"]).delta) == (parent["id"], 0.5)
    [again] = branchmark.import_inspect(write(packed(first, zipfile.ZIP_DEFLATED), "0.eval"))
    assert (again.id, len(json.loads(cli("runs", "--json").stdout))) == (parent["id"], 2)


def test_a_cancelled_log_cannot_look_like_a_gain(write):
    [parent] = branchmark.import_inspect(write(log([sample(1, "I"), sample(2, "C"), sample(3, "C")], 2 / 3)))
    cut = log([sample(1, "C")], status="cancelled", task={"dataset": {"sample_ids": [1, 2, 3]}})
    [run] = branchmark.import_inspect(write(cut), parent=parent)
    assert (run.status, run.errors, run.edge.tone) == ("partial", 2, "neutral")
    assert not branchmark.gate(run, min_score=0.5)


def test_a_scorer_with_other_options_is_not_comparable(write):
    for name, options in (("1.json", {}), ("2.json", {"location": "any"})):
        path = write(log([sample(1, "C")], 1, task={"scorers": [{"name": "match", "options": options}]}), name)
    assert not branchmark.import_inspect(path.parent, chain=True)[1].edge.comparable


def with_stated_size(data, size):
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


GOOD = log([sample(1, "C")], 1)
REPEATED = sample(
    1, "C", messages=[{"role": "user", "content": "attachment://a"}] * 200, attachments={"a": "x" * 10**5}
)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (log([sample(1, "C"), sample(2, "I")], 0.9), "Inspect reports the accuracy 0.9"),
        (log([sample(1, "C")], 1, reducer="mode"), "lacks the scores that its reducer"),
        (log([sample(1, "good")]), "no grade or number"),
        (log([sample(1, None)]), "has no scores"),
        (log([], 1), "holds no samples"),
        (log([sample(1, "C")], status="cancelled"), "does not say which samples it lacks"),
        (log([sample(1, "C", 101)], 1), "101 epochs"),
        (log([sample(1, "C", input=7)], 1), "is not as Inspect writes it"),
        (log([REPEATED], 1), "more than 10 MB of text"),
        (with_stated_size(packed(GOOD), 3 * 10**8), "unpacks to more than 200 MB"),
        (with_stated_size(packed(GOOD), 3 * 10**9), "unpacks to more than 2,000 MB"),
        (with_stated_size(packed(GOOD), 10), "is damaged"),
        (packed(GOOD, zipfile.ZIP_BZIP2), "compressed in a way"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_refused(write, cli, content, said):
    assert said in cli("import-inspect", write(content), status=2).stderr
    assert json.loads(cli("runs", "--json").stdout) == []


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_importing_a_log_as_tests_names_the_command(write, cli, name):
    assert "import-inspect" in cli("tests", "import", write(GOOD, name), status=2).stderr


def test_a_log_goes_to_a_team_server_but_not_from_a_viewer(actor, dashboard, write):
    editor, viewer = (create_link(actor, role, role).key for role in ("editor", "viewer"))
    [run] = branchmark.import_inspect(write(GOOD), server=dashboard.url, key=editor)
    assert (run.status, run.score) == ("succeeded", 1)

    def post(key):
        url = f"{dashboard.url}/api/workspaces/default/inspect-logs?filename=log.json"
        return httpx.post(url, json=GOOD, headers={"Authorization": f"Bearer {key}"})

    assert (post(editor).json()["id"], post(viewer).status_code) == (run.id, 403)


@pytest.mark.parametrize(("stem", "query"), [("adopt", {"from": "Inspect"}), ("test_sets", {})])
def test_a_page_offers_the_logs_scorers_and_imports_what_it_showed(app, actor, stem, query):
    samples = [sample(n, None, scores={"match": {"value": "CI"[n]}, "stars": {"value": 4 + n}}) for n in range(2)]
    page = app(stem, **query)
    page.file_uploader[0].upload("log.eval", packed(log(samples, 0.5))).run()
    assert "**50.0%** by match" in page.main.markdown[-1].value
    [scorer] = page.main.selectbox
    assert scorer.options == ["match", "stars"]
    scorer.select("stars").run()
    assert "not from 0 to 1" in page.error[0].value
    page.number_input[1].set_value(5).run()
    next(button for button in page.button if button.label == "Import as a run").click().run()
    assert not page.exception and get_run(actor, "latest").spec.score_by == "stars"
