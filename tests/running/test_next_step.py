"""After a mend, the main button and the closing hint lead to what will work."""

import re

import pytest
from aiohttp import web

from branchmark.actions import launch
from branchmark.actions.endpoints import delete_endpoint, save_endpoint
from branchmark.actions.launch import next_step_for
from branchmark.actions.metrics import save_metric
from branchmark.errors import BadInput
from branchmark.model.metric import MetricDef
from pages.widgets.elements.text import md, message
from tests.support.postgres import free_port
from tests.support.reading import buttons, words
from tests.support.runs import run_outputs, run_spec

RUN = {"tests": "parcels", "endpoint": "bot", "metrics": ["contains"]}
VERDICT = '{"reason": "Fine.", "score": 5}'


def edit(actor, name="bot", **config):
    save_endpoint(actor, name, "Shop", {"model": "m", "retries": 0, **config}, ref=name)


def step(actor, run):
    found = next_step_for(actor, run)
    return found.action, found.can_resume


def again(actor, run, action=launch.rerun):
    return launch.execute(actor, action(actor, run.id, runner="local"))


def refuse_first(endpoint):
    endpoint.answer = lambda body: web.Response(status=400) if "1000" in str(body) else str(body)


@pytest.mark.parametrize("wrong", ["url", "path", "model"])
def test_a_mended_endpoint_leads_to_a_rerun(app, actor, shop, endpoint, wrong):
    endpoint.answer = lambda body: {"text": body["q"]} if body["model"] == "m" else web.Response(status=400)
    body = {"q": "{{ input }}", "model": "{{ model }}"}
    right = {"url": endpoint.url, "preset": "http", "body": body, "response": {"output": "$.text"}}
    faults = {
        "url": {"url": f"http://127.0.0.1:{free_port()}"},
        "path": {"response": {"output": "$.txet"}},
        "model": {"model": "n"},
    }
    edit(actor, **right | faults[wrong])
    run = run_spec(actor, **RUN)
    assert step(actor, run) == ("resume", True)
    assert next_step_for(actor, run).advice(run.id)[0].endswith(f"paths: branchmark rerun {run.id}")

    edit(actor, **right)
    at = app("run", run=run.id)
    assert buttons(at)[0] == "Re-run" and not {"Resume", "Retry errors"} & set(buttons(at))
    assert "has changed since this run" in words(at)
    assert again(actor, run).passed == 4


def test_the_command_line_points_to_what_will_work_and_pays_for_nothing_else(actor, shop, endpoint, cli):
    config = {"url": endpoint.url, "preset": "http", "body": {"q": "{{ input }}"}, "model": None}
    endpoint.answer = lambda body: {"text": body["q"]}
    edit(actor, **config, response={"output": "$.txet"})
    hint = cli("run", "parcels", "--endpoint", "bot", "--metric", "contains", status=1).stdout
    edit(actor, **config, response={"output": "$.text"})
    paid = len(endpoint.bodies)
    command = re.search(r"branchmark (rerun \w+)", cli("resume", "latest", status=2).stderr)[1]
    assert len(endpoint.bodies) == paid and command in hint
    cli(*command.split())


def test_a_page_shows_a_refusal_without_its_command(actor, shop, endpoint):
    endpoint.answer = lambda body: web.Response(status=400)
    run = run_spec(actor, **RUN)
    edit(actor, url=endpoint.url, model="next")
    with pytest.raises(BadInput, match=f"branchmark rerun {run.id}") as refused:
        launch.resume(actor, run.id)
    assert message(str(refused.value)).endswith(md("as it was. You can run it again as things are today."))


def test_a_metric_that_is_unknown_is_reported_on_a_page_without_a_command(actor, shop):
    with pytest.raises(BadInput, match="branchmark metrics") as refused:
        run_spec(actor, **RUN | {"metrics": ["zzzz"]})
    assert "branchmark" not in message(str(refused.value))


def test_a_judge_that_was_down_is_not_taken_for_the_endpoint(actor, shop, endpoint):
    save_endpoint(actor, "judge", "Shop", {"url": endpoint.url, "model": "locked"})
    endpoint.answer = lambda body: web.Response(status=401) if body["model"] == "locked" else VERDICT
    save_metric(actor, MetricDef(name="kind", kind="numeric_judge", rubric="It is kind."))
    run = run_spec(actor, **RUN | {"metrics": ["kind"]})
    assert (run.stop_cause, *step(actor, run)) == ("helper_down", "resume", True)
    edit(actor, "judge", url=endpoint.url, model="wise")
    assert "'judge' has changed" in next_step_for(actor, run).why

    edit(actor, url=endpoint.url, model="locked")
    assert run_spec(actor, **RUN).stop_cause == "endpoint_down"


def test_resume_stays_where_the_old_settings_gave_answers(actor, shop, endpoint):
    refuse_first(endpoint)
    run = run_spec(actor, **RUN)
    edit(actor, url=endpoint.url, timeout=5)
    assert step(actor, run) == ("resume", True)
    edit(actor, url=endpoint.url, model="next")
    assert step(actor, run) == ("rerun", True)


def test_a_cancelled_run_is_resumed_whatever_was_edited_unless_its_endpoint_is_gone(actor, shop, endpoint):
    run = launch.cancel(actor, launch.launch(actor, launch.RunSpec(**RUN)).id)
    edit(actor, url=endpoint.url + "/next", model="next")
    assert step(actor, run) == ("resume", True)
    delete_endpoint(actor, "bot")
    assert step(actor, run) == ("edit", False)


def test_outputs_that_are_missing_lead_to_a_rerun(app, actor, shop, endpoint):
    refuse_first(endpoint)
    rescored = again(actor, run_spec(actor, **RUN), launch.rescore)
    assert (rescored.status, *step(actor, rescored)) == ("partial", "rerun", False)
    assert buttons(app("run", run=rescored.id))[0] == "Re-run"
    endpoint.answer = str
    assert again(actor, rescored).passed == 4

    rows = [{"prompt": "a", "expected": "b", "output": "b"}, {"prompt": "c", "expected": "d"}]
    assert step(actor, run_outputs(actor, rows)) == ("rerun", False)


@pytest.mark.parametrize("mended", ["endpoint", "metric"])
def test_a_mended_judge_leads_to_a_rescore(app, actor, shop, endpoint, mended):
    answers = {"m": "An answer.", "wise": VERDICT}
    endpoint.answer = lambda body: answers.get(body["model"]) or web.Response(status=400)
    save_endpoint(actor, "judge", "Shop", {"url": endpoint.url, "model": "typo"})
    judge = {"name": "kind", "kind": "numeric_judge", "rubric": "It is kind."}
    save_metric(actor, MetricDef(**judge))
    run = run_spec(actor, **RUN | {"metrics": ["kind"]})
    assert (run.status, *step(actor, run)) == ("failed", "resume", True)

    if mended == "endpoint":
        edit(actor, "judge", url=endpoint.url, model="wise")
    else:
        save_metric(actor, MetricDef(**judge, model="wise"), ref="kind")
    assert step(actor, run) == ("rescore", False)
    assert buttons(app("run", run=run.id))[0] == "Re-score"
    assert again(actor, run, launch.rescore).passed == 4
