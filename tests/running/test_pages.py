from collections import Counter
from datetime import timedelta

import pytest
from aiohttp import web

from branchmark.actions import launch, runs
from branchmark.actions.testsets import import_tests
from branchmark.model.base import now
from branchmark.model.spec import RunSpec
from branchmark.store.tables.runs import HealthSample
from pages.widgets.runs import run_settings
from pages.widgets.runs.health import timeline
from pages.widgets.shell.links import go
from tests.support.reading import buttons, figures, fill, follow, frame, headings, markup, plots, press, table, words
from tests.support.runs import echo_tests, evaluate, run_outputs, run_spec


def menu(at):
    return [entry.partition(" ")[2] for entry in at.menu_button[0].options]


def test_the_empty_runs_page_ticks_off_the_first_steps(app, actor):
    assert buttons(app("runs")) == ["Add an endpoint", "Upload tests", "Execute"]
    import_tests(actor, echo_tests(1), name="parcels")
    assert buttons(app("runs")) == ["Add an endpoint", "Execute"]
    assert buttons(app("runs", role="viewer")) == []


def test_the_list_shows_a_queued_run_and_takes_its_filters_from_the_url(app, actor, shop):
    first = run_spec(actor, tests="parcels", endpoint="bot", metrics=["contains"], name="first", tags=["sprint 1"])
    launch.launch(actor, RunSpec(parent=first.id, name="waiting"))
    run_outputs(actor, [{"prompt": "a", "expected": "b", "output": "c"}], name="logs")
    runs.archive_runs(actor, [runs.duplicate(actor, first.id).id])

    def listed(**query):
        return frame(app("runs", view="list", **query))["Run"]

    shown = frame(app("runs", view="list"))
    assert list(zip(shown["Run"], shown["Status"], shown["Score"], strict=True)) == [
        ("logs", ["Succeeded"], "0.0%"),
        ("waiting", ["Queued"], ""),
        ("first", ["Succeeded"], "100.0%"),
    ]
    assert listed(tag="sprint 1") == ["first"]
    assert listed(status="Queued") == ["waiting"]
    assert listed(test_set="tests") == ["logs"]
    assert listed(endpoint="bot", search="WAIT") == ["waiting"]
    assert listed(archived="true") == ["first (copy)"]
    assert "No run matches" in words(app("runs", view="list", tag="gone"))


def test_cut_off_answers_are_counted_beside_every_score(app, actor, endpoint):
    choice = {"message": {"role": "assistant", "content": "It is parcel 1000, and"}, "finish_reason": "length"}
    first = evaluate(actor, endpoint, echo_tests(2))
    endpoint.answer = lambda body: web.json_response({"choices": [choice]})
    run = run_spec(actor, parent=first.id, system_prompt="Ramble.")
    assert frame(app("runs", view="list"))["Cut off"] == ["2", ""]
    for stem, query in {"run": {"run": run.id}, "runs": {"node": run.id}, "compare": {}, "overview": {}}.items():
        assert "2 cut off" in words(app(stem, **query)), stem


def test_results_come_failures_first_in_pages_and_held_out_ones_only_on_request(app, actor):
    rows = [{"prompt": f"q{n}", "expected": "yes", "output": "no" if n >= 28 else "yes"} for n in range(30)]
    rows.append({"prompt": "kept back", "expected": "yes", "output": "yes", "holdout": "true"})
    run = run_outputs(actor, rows)
    at = app("run", run=run.id)
    assert figures(at) == {"Pass rate": "93.3%", "Held out": "100.0%"}
    assert "78.7% to 98.2%" in words(at)
    assert table(at)["Prompt"] == ["q28", "q29", *(f"q{n}" for n in range(23))]
    assert table(fill(at, {"Search results": "q2", "Verdict": "Failed"}))["Prompt"] == ["q28", "q29"]

    assert "kept back" not in words(app("run", run=run.id, result="30.0"))
    asked = app("run", run=run.id, result="30.0", held_out="true")
    assert table(asked)["Prompt"] == ["kept back"]
    assert "kept back" in words(asked)

    last_on_page = app("run", run=run.id, result="22.0")
    assert "26 of 30 results" in words(press(last_on_page, "Next"))
    assert "no such result" in words(app("run", run=run.id, result="99.0"))


def test_a_long_output_is_sent_only_on_demand(app, actor):
    run = run_outputs(actor, [{"prompt": "Ramble.", "expected": "x", "output": "word " * 200_000}])
    at = app("run", run=run.id, result="0.0")
    assert len(table(at)["Output"][0]) <= 200
    assert len(words(at)) < 10_000
    [more] = [toggle for toggle in at.toggle if toggle.label.startswith("Show more")]
    assert len(words(more.set_value(True).run())) > 50_000


def test_a_conversation_reads_as_a_chat_and_flaky_tests_are_flagged(app, actor, endpoint):
    talk = evaluate(actor, endpoint, [{"turns": ["Hi", "Bye"], "expected": "Bye"}], tests="talks")
    at = app("run", run=talk.id, result="0.0")
    said = [(message.p.text.lower(), message.select_one(".prose").text) for message in markup(at).select(".message")]
    assert said == [("user", "Hi"), ("assistant", "echo: Hi"), ("user", "Bye"), ("assistant", "echo: Bye")]

    seen = Counter()

    def wavers(body):
        seen[prompt := body["messages"][-1]["content"]] += 1
        return "lost" if "1001" in prompt and seen[prompt] == 1 else prompt

    endpoint.answer = wavers
    at = app("run", run=evaluate(actor, endpoint, echo_tests(2), repeats=2).id, show="Flaky")
    assert "1 flaky" in words(at)
    assert table(at)["Verdict"] == ["Fail flaky", "Pass flaky"]


def test_errors_stand_beside_the_score_and_can_be_retried(app, actor, endpoint):
    endpoint.answer = lambda body: web.Response(status=400, text="too long") if "1000" in str(body) else str(body)
    run = evaluate(actor, endpoint, echo_tests(4))
    at = app("run", run=run.id)
    assert "3 of 3 passed · 1 error" in words(at)
    assert "too long" in table(at)["Output"][0]

    press(at, "Retry errors")
    assert "Queued" in markup(at.main).select_one(".meter").text
    assert "Delete" not in menu(at)
    press(at, "Cancel")
    assert "3 of 3 passed · 1 error" in words(at)
    press(at, "Retry errors")
    assert runs.get_run(actor, run.id).run.status == "queued"


def test_a_failed_run_says_why_once_and_leads_to_the_tree(app, actor, endpoint):
    endpoint.answer = lambda body: web.Response(status=400, text="no such model")
    run = evaluate(actor, endpoint, echo_tests(2))
    at = app("run", run=run.id)
    assert at.error[0].value.count("could be scored") == 1 and "no such model" in at.error[0].value
    assert figures(at) == {}
    assert follow(at, "Tree").query_params["node"] in (run.id, [run.id])


def test_a_page_with_tabs_can_open_another_on_one_of_its_tabs(app, actor, endpoint, monkeypatch):
    run = evaluate(actor, endpoint, echo_tests(2))
    monkeypatch.setattr(run_settings, "run_settings", lambda _: go("test_set", set="tests", tab="Versions"))
    assert "Nothing to compare yet" in words(app("run", run=run.id, tab="Settings"))


def test_a_viewer_sees_only_what_works(app, actor, endpoint):
    run = evaluate(actor, endpoint, echo_tests(2))
    at = app("run", role="viewer", run=run.id)
    assert (buttons(at), menu(at)) == (["Export", "Tree", "Compare"], ["Download config"])
    assert "model: m" in words(press(at, "Download config"))
    assert buttons(app("runs", role="viewer", view="list")) == ["Descending"]


def test_the_other_tabs_and_the_menu(app, actor, endpoint):
    tests = [test | {"behavior": "Finds"} for test in echo_tests(2)]
    parent = evaluate(actor, endpoint, tests, name="first")
    endpoint.answer = lambda body: "1000"
    run = run_spec(actor, parent=parent.id, system_prompt="Be terse.", name="second")
    assert [plot.data[-1].x for plot in plots(app("run", run=run.id, tab="Breakdown"))] == [(0.5,), (0.5,)]
    assert figures(app("run", run=run.id, tab="Endpoint health"))["Throttled calls"] == "0"
    at = app("run", run=run.id, tab="Settings")
    assert "Be terse." in words(at)
    assert figures(at)["Against its parent"] == "▼ −50.0"
    assert figures(at)["Endpoint tokens"] == "30"

    press(at, "Archive")
    assert runs.get_run(actor, run.id).run.archived
    press(at, "Duplicate")
    assert headings(at) == ["second (copy)"]
    assert "Endpoint tokens" not in figures(at)
    assert "There is no such run" in words(app("run", run="gone"))


def test_the_health_charts_show_each_second(app, actor, endpoint):
    run, start = evaluate(actor, endpoint, echo_tests(2)), now() + timedelta(hours=1)
    with actor.write() as session:
        for second in (1, 2, 3):
            rates = {"seconds": 1, "results": 40, "errors": 0, "throttled": 2, "p50": 0.1, "p90": 0.2, "p99": 0.3}
            session.add(HealthSample(run_id=run.id, at=start + timedelta(seconds=second), **rates))
    drawn = {
        trace.name: trace.y[-1] for plot in plots(app("run", run=run.id, tab="Endpoint health")) for trace in plot.data
    }
    assert drawn == pytest.approx(
        {"p50": 100, "p90": 200, "p99": 300, "Results": 40, "Throttled": 2, "Errors": 0}, abs=0.1
    )


def test_health_adds_up_shards_and_skips_the_pause_before_a_resume():
    start = now()

    def beat(ends, seconds, results):
        at = start + timedelta(seconds=ends)
        return HealthSample(
            run_id="r", at=at, seconds=seconds, results=results, errors=0, throttled=0, p50=1, p90=2, p99=3
        )

    moments = timeline([beat(2, 2, 20), beat(1, 1, 5), beat(2, 1, 7), beat(3601, 1, 4)])
    assert [moment.at for moment in moments] == pytest.approx([1, 2, 3], abs=0.001)
    assert [moment.results for moment in moments] == pytest.approx([15, 17, 4], abs=0.001)
