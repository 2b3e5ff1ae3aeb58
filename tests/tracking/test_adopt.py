"""The mock answers as MLflow's REST API does: in pages, without empty fields, and with NaN as text."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from branchmark.actions.adopt import adopt_mlflow
from branchmark.actions.curves import get_curves
from branchmark.actions.registry import list_registrations, register, registry_history, set_stage
from branchmark.actions.runs import get_run, list_runs
from branchmark.actions.tracking import log_experiments
from branchmark.errors import BadInput, BranchmarkError, Forbidden
from branchmark.tracking.adoption import Adoption
from tests.support.reading import fill

ASKED = Adoption(metric="val_auc", holdout_metric="test_auc")


def mlflow_run(name, auc, status="FINISHED", experiment="1", **tags):
    def pairs(**values):
        return [{"key": key, "value": value} for key, value in values.items()]

    info = {"run_id": f"id-{name}", "run_name": name, "experiment_id": experiment, "status": status}
    metrics, params = pairs(val_auc=auc, test_auc=0.5, f1=0.3), pairs(alpha="0.1", zip="007", depth="None")
    return {
        "info": info | {"start_time": 1_700_000_000_000},
        "data": {"metrics": metrics, "params": params, "tags": pairs(**tags)},
    }


def logged_model(number, run, *readings, experiment="1"):
    """Each reading is a value of `val_auc`, or a value and its dataset's name, and perhaps its digest."""
    info = {"model_id": f"m-{number:032x}", "name": f"epoch {number}", "creation_timestamp_ms": number}
    fields = ("value", "dataset_name", "dataset_digest")
    metrics = [
        {"key": "val_auc", "timestamp": time, "run_id": f"id-{run}"}
        | dict(zip(fields, reading if isinstance(reading, tuple) else [reading], strict=False))
        for time, reading in enumerate(readings)
    ]
    data = {"metrics": metrics, "params": [{"key": "epoch", "value": str(number)}]}
    return {"info": info | {"source_run_id": f"id-{run}", "experiment_id": experiment}, "data": data}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        mock, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = json.loads(body) if body else dict(parse_qsl(url.query))
        field = url.path.split("/")[-2].replace("-", "_")
        mock.authorization = self.headers.get("Authorization")
        field = "models" if field == "logged_models" else field
        items, start = mock.data.get(field, []), int(query.get("page_token", 0))
        if field in ("runs", "models"):
            items = [one for one in items if one["info"]["experiment_id"] in query["experiment_ids"]]
        if field == "metrics":
            items = [one for one in items if one["key"] == query["metric_key"]]
        page = {field: items[start : start + 2], "next_page_token": str(start + 2) * (start + 2 < len(items))}
        status, reply = mock.faults.get(field, (200, {key: value for key, value in page.items() if value}))
        if mock.hiccups and (status := mock.hiccups.pop(0)) is None:
            return  # the connection is dropped
        self.send_response(status)
        self.send_header("Retry-After", mock.retry_after)
        self.end_headers()
        self.wfile.write(reply.encode() if isinstance(reply, str) else json.dumps(reply).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def mlflow():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.faults = f"http://127.0.0.1:{server.server_port}", {}
    server.hiccups, server.retry_after = [], "0"
    nested = {"mlflow.parentRunId": "id-a"}
    server.data = {
        "experiments": [{"experiment_id": "1", "name": "churn"}, {"experiment_id": "2", "name": "fraud"}],
        "runs": [
            mlflow_run("a", 0.8, estimator_name="Ridge"),
            mlflow_run("diverged", "NaN"),
            mlflow_run("killed", 0.99, "KILLED"),
            mlflow_run("live", 0.1, "RUNNING"),
            mlflow_run("fold", 0.99, **nested),
            mlflow_run("trial", 0.9, **nested),
            mlflow_run("other", 0.7, experiment="2"),
        ],
        "registered_models": [
            {"name": "churn", "aliases": [{"alias": "champion", "version": "1"}]},
            {"name": "vendor"},
        ],
        "model_versions": [
            {"name": "churn", "version": "3", "run_id": "id-trial", "current_stage": "Production"},
            {"name": "churn", "version": "1", "run_id": "id-a"},
            {"name": "vendor", "version": "1", "current_stage": "Production"},
        ],
    }
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def stages(actor):
    return {(v.model, v.version): (v.stage, v.run_name) for v in list_registrations(actor)}


def scores(actor):
    return {run.name: run.score for run in list_runs(actor)[0] if run.score is not None}


def press(page, label):
    return next(button for button in page.button if button.label == label).click().run()


def choose(page, label, value):
    return next(box for box in page.selectbox if box.label == label).select(value).run()


def connected(app, mlflow):
    page = app("adopt")
    page.text_input[0].set_value(mlflow.url)
    return fill(press(page, "Connect"), {"Selection metric": "val_auc"})


def test_adoption_reads_every_page_links_back_and_is_safe_to_repeat(actor, mlflow):
    done = adopt_mlflow(actor, mlflow.url.replace("//", "//ada:secret@"), ASKED)
    assert (done.created, done.unfinished, done.nested, done.without_score, done.model_versions) == (5, 1, 1, 1, 3)
    assert mlflow.authorization.startswith("Basic ")
    runs = {run.name: run for run in list_runs(actor)[0]}
    assert {name: run.score for name, run in runs.items() if run.score} == {"a": 0.8, "trial": 0.9, "other": 0.7}
    assert (runs["killed"].status, runs["trial"].parent_id, runs["a"].holdout_score) == ("cancelled", None, 0.5)
    assert runs["a"].group_key == runs["trial"].group_key != runs["other"].group_key
    assert runs["a"].external_url == f"{mlflow.url}/#/experiments/1/runs/id-a"
    experiment = get_run(actor, "a").experiment
    assert (experiment.settings.parameters, experiment.metrics) == (
        {"alpha": 0.1, "depth": None, "zip": "007"},
        {"f1": 0.3},
    )
    assert stages(actor) == {
        ("churn", 1): ("production", "a"),
        ("churn", 3): ("archived", "trial"),
        ("vendor", 1): ("production", None),
    }
    again = adopt_mlflow(actor, mlflow.url, ASKED)
    assert (again.created, again.changed, again.model_versions, registry_history(actor)[1]) == (0, 0, 0, 3)


def test_a_stage_set_here_stays_until_it_changes_in_mlflow(actor, mlflow):
    adopt_mlflow(actor, mlflow.url, ASKED)
    set_stage(actor, "churn", 3, "shadow")
    adopt_mlflow(actor, mlflow.url, ASKED)
    assert stages(actor)["churn", 3][0] == "shadow"
    mlflow.data["registered_models"][0]["aliases"][0]["version"] = "3"
    adopt_mlflow(actor, mlflow.url, ASKED)
    assert (stages(actor)["churn", 1][0], stages(actor)["churn", 3][0]) == ("validated", "production")


def test_the_command(actor, mlflow, cli, monkeypatch):
    assert "Metrics: val_auc, test_auc, f1" in cli("adopt", mlflow.url, status=2).stderr
    assert "No run has the metric 'auc'" in cli("adopt", mlflow.url, "--metric", "auc", status=2).stderr
    assert list_runs(actor)[1] == 0
    monkeypatch.setenv("TOKEN", "t0ken")
    told = cli("adopt", mlflow.url, "--metric", "val_auc", "--experiment", "fraud", "--token-env", "TOKEN").stdout
    assert ("Adopted 1 new run" in told, mlflow.authorization, stages(actor)) == (True, "Bearer t0ken", {})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((401, ""), "refused access"),
        ((302, ""), "not followed"),
        ((200, "<html>"), "like an MLflow server"),
        ((200, {"runs": [{"info": {}}]}), "unknown form"),
        ((200, {"next_page_token": "1"}), "same page"),
        ((500, {"error_code": "INTERNAL_ERROR", "message": "bad t0ken"}), r"INTERNAL_ERROR: bad \*\*\*"),
    ],
)
def test_a_faulty_server_is_explained(actor, mlflow, fault, message):
    mlflow.faults["runs"] = fault
    with pytest.raises(BranchmarkError, match=message):
        adopt_mlflow(actor, mlflow.url, ASKED, token="t0ken")


def test_a_server_without_a_registry_still_gives_its_runs(actor, mlflow):
    mlflow.faults["registered_models"] = 404, ""
    done = adopt_mlflow(actor, mlflow.url, ASKED)
    assert (done.created, done.notes[0].startswith("The registry was not read")) == (4, True)


def test_refusals(actor, mlflow):
    with pytest.raises(Forbidden):
        adopt_mlflow(replace(actor, role="viewer"), mlflow.url, ASKED)
    with pytest.raises(BadInput, match="mlflow server"):
        adopt_mlflow(actor, "file:./mlruns", ASKED)


def test_the_page(actor, mlflow, app):
    assert "Adopted 5 new runs" in press(connected(app, mlflow), "Adopt").success[0].value


def test_the_link_local_rule_is_asked_before_any_request(actor, mlflow, monkeypatch):
    monkeypatch.setattr("branchmark.endpoints.addresses.is_link_local", lambda host: host == "127.0.0.1")
    with pytest.raises(BadInput, match="link-local"):
        adopt_mlflow(actor, mlflow.url, ASKED)
    assert not hasattr(mlflow, "authorization")


@pytest.mark.parametrize(
    "origin",
    [
        {"source": f"models:/m-{2:032x}"},
        {"source": f"mlflow-artifacts:/1/models/m-{2:032x}/artifacts", "run_id": "id-a"},
        {"model_id": f"m-{2:032x}"},
        {"source": "models:/staging/7", "run_id": "id-a"},
    ],
)
@pytest.mark.parametrize("adopted_before", [False, True])
def test_a_version_has_its_own_models_score(actor, mlflow, origin, adopted_before):
    mlflow.data["runs"] = [mlflow_run("a", 0.61)]
    copied = {"name": "staging", "version": "7", "source": f"models:/m-{2:032x}"}
    mlflow.data["model_versions"] = [{"name": "churn", "version": "1", **origin}, copied]
    if adopted_before:
        adopt_mlflow(actor, mlflow.url, ASKED)
    mlflow.data["models"] = [logged_model(3, "a", 0.61), logged_model(2, "a", 0.5, 0.93), logged_model(1, "a", 0.7)]
    adopt_mlflow(actor, mlflow.url, ASKED)
    [live] = list_registrations(actor, stage="production")
    assert (live.run_name, live.score, sorted(scores(actor).values())) == ("a · epoch 2", 0.93, [0.61, 0.7, 0.93])
    assert get_run(actor, "production").experiment.settings.parameters["epoch"] == 2
    again = adopt_mlflow(actor, mlflow.url, ASKED)
    assert (again.created, again.changed, again.model_versions) == (0, 0, 0)


def test_a_version_whose_model_was_not_measured_takes_no_other_models_score(actor, mlflow):
    mlflow.data["models"] = [logged_model(1, "a", 0.8), logged_model(2, "a")]
    mlflow.data["model_versions"] = [{"name": "churn", "version": "1", "source": f"models:/m-{2:032x}"}]
    adopt_mlflow(actor, mlflow.url, ASKED)
    assert [(live.run_name, live.score) for live in list_registrations(actor)] == [("a · epoch 2", None)]


def test_only_a_server_that_has_no_logged_models_is_adopted_without_them(actor, mlflow):
    mlflow.faults["models"] = 500, {"error_code": "INTERNAL_ERROR"}
    with pytest.raises(BranchmarkError, match="logged-models"):
        adopt_mlflow(actor, mlflow.url, ASKED)
    mlflow.faults["models"] = 404, "<html>"
    assert adopt_mlflow(actor, mlflow.url, ASKED).created == 5


@pytest.fixture
def datasets(mlflow):
    mlflow.data["runs"] = [mlflow_run("overfit", 0.99), mlflow_run("sound", 0.88)]
    mlflow.data["models"] = [
        logged_model(1, "overfit", (0.7, "test"), (0.72, "valid"), (0.99, "train")),
        logged_model(2, "sound", (0.84, "test"), (0.85, "valid"), (0.88, "train")),
    ]


def test_the_user_chooses_among_a_metrics_datasets(actor, mlflow, datasets, cli):
    adopt = ("adopt", mlflow.url, "--metric", "val_auc")
    assert "Datasets of val_auc: test, train, valid" in cli(*adopt[:2], status=2).stderr
    assert "test, train, valid. Choose one (--dataset)" in cli(*adopt, status=2).stderr
    assert "It has: test, train, valid" in cli(*adopt, "--dataset", "vlid", status=2).stderr
    assert "must differ" in cli(*adopt, "--dataset", "test", "--holdout-dataset", "test", status=2).stderr
    assert list_runs(actor)[1] == 0
    cli(*adopt, "--dataset", "valid", "--holdout-dataset", "test")
    sound = get_run(actor, "sound").experiment
    assert (scores(actor), sound.holdout_score) == ({"overfit": 0.72, "sound": 0.85}, 0.84)
    assert sound.metrics == {"val_auc (train)": 0.88, "test_auc": 0.5, "f1": 0.3}


def test_the_page_asks_for_the_dataset(actor, mlflow, datasets, app):
    page = connected(app, mlflow)
    assert next(button for button in page.button if button.label == "Adopt").disabled
    fill(choose(page, "Selection dataset", "valid"), {"Held-out metric": "val_auc"})
    press(choose(page, "Held-out dataset", "test"), "Adopt")
    assert (scores(actor)["sound"], get_run(actor, "sound").run.holdout_score) == (0.85, 0.84)


@pytest.mark.parametrize(
    ("models", "choices"),
    [
        ([logged_model(1, "a", (0.7, "dataset", "aa"), (0.99, "dataset", "bb"))], ["dataset (aa)", "dataset (bb)"]),
        ([logged_model(1, "a", (0.7, "test")), logged_model(2, "trial", (0.99, "train"))], ["test", "train"]),
        ([logged_model(1, "a", 0.7, (0.99, "train"))], ["none", "train"]),
    ],
)
def test_datasets_are_never_mixed(actor, mlflow, models, choices):
    mlflow.data["models"] = models
    with pytest.raises(BadInput) as refusal:
        adopt_mlflow(actor, mlflow.url, ASKED)
    assert ", ".join(choices) in str(refusal.value)
    adopt_mlflow(actor, mlflow.url, Adoption(metric="val_auc", dataset=choices[0]))
    assert scores(actor)["a"] == 0.7 and 0.99 not in scores(actor).values()


def test_a_value_whose_dataset_mlflow_did_not_keep_is_no_score(actor, mlflow):
    run = mlflow_run("a", 0.99)
    mlflow.data["runs"], asked = [run], Adoption(metric="val_auc")
    run["inputs"] = {"dataset_inputs": [{"dataset": {"name": name}} for name in ("test", "train")]}
    mlflow.data["metrics"] = [{"key": "val_auc", "value": 0.6}, {"key": "val_auc", "value": 0.99, "step": 1}]
    adopt_mlflow(actor, mlflow.url, asked)
    assert scores(actor) == {"a": 0.99}
    mlflow.data["metrics"][0]["step"] = 1
    assert "which value is which" in adopt_mlflow(actor, mlflow.url, asked).notes[0]
    assert scores(actor) == {}


def test_adopting_with_another_metric_leaves_the_runs_that_lack_it(actor, mlflow):
    adopt_mlflow(actor, mlflow.url, ASKED)
    before = {run.id: (run.metric, run.score, run.revision) for run in list_runs(actor)[0]}
    prices = mlflow_run("prices", 0, experiment="2")
    prices["data"]["metrics"] = [{"key": "rmse", "value": 3.2}]
    mlflow.data["runs"].append(prices)
    done = adopt_mlflow(actor, mlflow.url, Adoption(metric="rmse"))
    assert (done.created, done.changed, done.kept, done.model_versions) == (1, 0, 5, 0)
    assert before.items() < {run.id: (run.metric, run.score, run.revision) for run in list_runs(actor)[0]}.items()
    assert list_registrations(actor, model="churn", stage="production")[0].score == 0.8


@pytest.fixture
def local_production(actor):
    log_experiments(actor, [{"key": "ours", "metric": "roc_auc", "score": 0.9}])
    register(actor, "ours", "Churn", "production")


def in_production(actor):
    return [live.run_name for live in list_registrations(actor, model="churn", stage="production")]


@pytest.mark.parametrize(("answer", "live"), [("--keep-production", "ours"), ("--replace-production", "a")])
def test_a_version_put_in_production_here_is_replaced_only_on_request(
    actor, mlflow, local_production, cli, answer, live
):
    adopt = ("adopt", mlflow.url, "--metric", "val_auc")
    for _ in range(2):
        assert "Churn version 1 is in production here" in cli(*adopt).stdout
        assert in_production(actor) == ["ours"]
    cli(*adopt, answer)
    assert "in production here" not in cli(*adopt).stdout
    assert in_production(actor) == [live]


def test_an_adopted_version_that_was_promoted_here_is_not_replaced_unasked(actor, mlflow):
    adopt_mlflow(actor, mlflow.url, ASKED)
    set_stage(actor, "churn", 3, "production")
    mlflow.data["model_versions"].append({"name": "churn", "version": "4", "run_id": "id-other"})
    mlflow.data["registered_models"][0]["aliases"][0]["version"] = "4"
    [conflict] = adopt_mlflow(actor, mlflow.url, ASKED).conflicts
    assert (conflict.version, conflict.mlflow_version, in_production(actor)) == (3, 4, ["trial"])


@pytest.mark.parametrize(("answer", "live"), [("Keep what is in production", "ours"), ("Use MLflow's", "a")])
def test_the_page_asks_before_it_replaces_production(actor, mlflow, local_production, app, answer, live):
    page = press(connected(app, mlflow), "Adopt")
    assert ("in production here" in page.warning[0].value, in_production(actor)) == (True, ["ours"])
    assert (len(press(page, answer).run().warning), in_production(actor)) == (0, [live])


def test_a_busy_server_is_asked_again(actor, mlflow, monkeypatch):
    pauses = []
    monkeypatch.setattr("branchmark.tracking.mlflow.sleep", pauses.append)
    mlflow.hiccups, mlflow.retry_after = [429, None, 503], "7"
    assert (adopt_mlflow(actor, mlflow.url, ASKED).created, pauses) == (5, [7, 1, 7])
    for mlflow.hiccups, mlflow.retry_after in (([429] * 7, "0"), ([429], "3600")):
        with pytest.raises(BranchmarkError, match=r"stays busy or down \(429\)"):
            adopt_mlflow(actor, mlflow.url, ASKED)


def test_metrics_with_steps_become_curves_and_their_failure_costs_no_run(actor, mlflow):
    mlflow.data["runs"] = [run := mlflow_run("a", 0.8)]
    for metric in run["data"]["metrics"][1:]:
        metric["step"] = 2
    history = [(2, 0.3, 9), (0, 0.1, 1), (1, "NaN", 2), (2, 0.2, 3)]
    mlflow.data["metrics"] = [
        {"key": key, "step": step, "value": value, "timestamp": time}
        for key in ("f1", "test_auc")
        for step, value, time in history
    ]
    mlflow.faults["metrics"] = (500, {"error_code": "INTERNAL_ERROR"})
    assert "Not all curves were read" in adopt_mlflow(actor, mlflow.url, ASKED).notes[0]
    assert (scores(actor), get_curves(actor, "a")) == ({"a": 0.8}, {})
    fault = mlflow.faults.pop("metrics")
    assert adopt_mlflow(actor, mlflow.url, ASKED.model_copy(update={"curves": False})).curves == 0
    assert "1 curve added" in adopt_mlflow(actor, mlflow.url, ASKED).summary
    assert {name: points.values for name, points in get_curves(actor, "a").items()} == {"f1": [0.1, None, 0.3]}
    mlflow.faults["metrics"] = fault  # a curve that is stored is not asked for again
    assert not any("curves" in note for note in adopt_mlflow(actor, mlflow.url, ASKED).notes)
