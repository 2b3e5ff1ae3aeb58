"""From a run spec to stored results, against a real HTTP endpoint."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from branchmark.actions import launch, runs
from branchmark.actions.endpoints import save_endpoint, save_project
from branchmark.actions.rescoring import Rescore, start_rescore
from branchmark.actions.results import ResultFilter, get_result, list_results
from branchmark.actions.sweep import grid_specs, launch_sweep
from branchmark.actions.testsets import delete_test_set, import_tests
from branchmark.errors import BadInput, Conflict, Forbidden, NotFound
from branchmark.model.base import new_id
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.spec import RunSpec
from tests.support.endpoint import completion
from tests.support.runs import all_results, echo_tests, evaluate, run_outputs, run_spec


def refuse(status=400):
    return web.json_response({"error": {"message": "no"}}, status=status)


def echo_unless(*numbers, otherwise=refuse):
    def answer(body):
        prompt = body["messages"][-1]["content"]
        return otherwise() if any(str(number) in prompt for number in numbers) else prompt

    return answer


def counts(run):
    return run.status, run.passed, run.failed, run.errors


def test_a_run_sends_its_settings_and_keeps_each_result(actor, endpoint):
    endpoint.answer = echo_unless(1001, otherwise=lambda: "no idea")
    spec = {"system_prompt": "Be brief.", "params": {"temperature": 0}, "settings": {"retriever": "hybrid"}}
    run = evaluate(actor, endpoint, echo_tests(4), **spec)
    assert (*counts(run), run.score, run.total) == ("succeeded", 3, 1, 0, 0.75, 4)
    assert endpoint.bodies[0]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert endpoint.bodies[0]["temperature"] == 0
    assert "hybrid" not in str(endpoint.bodies)
    summary = runs.get_run(actor, run.id).summary
    assert summary.interval == pytest.approx((0.3006, 0.9544), abs=1e-4)
    assert (summary.usage.input_tokens, summary.usage.output_tokens, summary.models) == (40, 20, ["mock"])
    assert get_result(actor, run.id, 1).reply.output == "no idea"
    assert sum(sample.results for sample in runs.health_samples(actor, run.id)) == 4


def test_sequential_is_one_at_a_time_in_file_order_and_parallel_is_capped(actor, endpoint):
    endpoint.latency = 0.01
    evaluate(actor, endpoint, echo_tests(12), concurrency=1)
    assert (endpoint.prompts, endpoint.peak) == ([test["prompt"] for test in echo_tests(12)], 1)
    endpoint.latency = 0.3
    evaluate(actor, endpoint, concurrency=4)
    assert endpoint.peak == 4


def test_an_error_is_neither_a_pass_nor_a_fail_and_resume_calls_only_for_it(actor, endpoint):
    parent = evaluate(actor, endpoint, echo_tests(6))
    endpoint.answer = echo_unless(1002, 1004)
    run = evaluate(actor, endpoint, parent=parent.id)
    assert (*counts(run), run.score, run.edge.shared) == ("partial", 4, 0, 2, 1.0, 4)
    endpoint.answer, endpoint.bodies = lambda body: "wrong", []
    run = launch.execute(actor, launch.resume(actor, run.id, runner="local"))
    assert counts(run) == ("succeeded", 4, 2, 0)
    assert sorted(endpoint.prompts) == ["Where is parcel 1002?", "Where is parcel 1004?"]
    assert (run.edge.shared, run.edge.broken, run.edge.tone) == (6, 2, "worse")
    with pytest.raises(BadInput, match="nothing to resume"):
        launch.resume(actor, run.id)


def test_a_run_with_nothing_scored_has_failed_and_says_why(actor):
    run = run_outputs(
        actor, [{"prompt": "a", "expected": "a"}, {"prompt": "b", "expected": "b", "output": "b", "holdout": True}]
    )
    assert (run.status, run.score, run.holdout_score) == ("failed", None, None)
    assert "no value in the column 'output'" in run.reason


def test_a_refusing_endpoint_interrupts_the_run_which_can_be_resumed(actor, endpoint):
    endpoint.answer = lambda body: refuse(401)
    run = evaluate(actor, endpoint, echo_tests(300))
    assert (run.status, run.score) == ("interrupted", None)
    assert "401" in run.reason
    assert len(endpoint.bodies) < 100
    endpoint.answer = echo_unless()
    assert counts(launch.execute(actor, launch.resume(actor, run.id, runner="local"))) == ("succeeded", 300, 0, 0)


def test_tests_that_always_fail_hold_up_no_others_and_stay_errors(actor, endpoint):
    endpoint.answer = echo_unless(*range(1000, 1025), otherwise=lambda: refuse(500))
    import_tests(actor, echo_tests(30), name="tests")
    spec = {"endpoint": {"url": endpoint.url, "retries": 0}, "model": "m", "metrics": ["contains"], "concurrency": 1}
    run = run_spec(actor, tests="tests", **spec)
    assert (run.status, run.passed) == ("interrupted", 0)
    for _ in range(2):
        run = launch.execute(actor, launch.resume(actor, run.id, runner="local"))
        assert (*counts(run), run.score) == ("partial", 5, 0, 25, 1)


def test_the_score_is_the_mean_of_each_tests_pass_share_and_flaky_tests_are_flagged(actor, endpoint):
    asked = Counter()

    def answer(body):
        prompt = body["messages"][-1]["content"]
        asked[prompt] += 1
        if "1000" in prompt:
            return [prompt, "no", "no"][asked[prompt] - 1]
        return refuse() if asked[prompt] == 1 else prompt

    endpoint.answer = answer
    run = evaluate(actor, endpoint, echo_tests(2), repeats=3, concurrency=1)
    assert (*counts(run), run.tests, run.total) == ("partial", 3, 2, 1, 2, 6)
    assert run.score == pytest.approx((1 / 3 + 1) / 2)
    assert runs.get_run(actor, run.id).summary.flaky == 1
    lines, total = list_results(actor, run.id, ResultFilter(flaky=True))
    assert ([(line.position, line.flaky) for line in lines], total) == ([(0, True)] * 3, 3)


def test_held_out_tests_give_no_count_and_never_reach_an_agent(actor):
    rows = [
        {"prompt": f"q{n}", "expected": "yes", "output": "yes" if n < 3 else "no", "holdout": n >= 2} for n in range(6)
    ]
    run = run_outputs(actor, rows)
    assert (run.score, run.holdout_score, run.total, run.done) == (1.0, 0.25, 2, 6)
    assert list_results(actor, run.id)[1] == 2
    assert list_results(actor, run.id, ResultFilter(holdout=True))[1] == 4
    agent = replace(actor, agent=True)
    assert runs.get_run(agent, run.id).run.holdout_score is None
    assert runs.list_runs(agent)[0][0].holdout_score is None
    assert len(list(all_results(agent, run.id, holdout=True))) == 2
    with pytest.raises(Forbidden):
        list_results(agent, run.id, ResultFilter(holdout=True))
    with pytest.raises(NotFound):
        get_result(agent, run.id, 3)


def test_an_endpoints_last_words_about_a_held_out_test_do_not_reach_an_agent(actor, endpoint):
    endpoint.answer = lambda body: web.Response(status=401, text=body["messages"][-1]["content"])
    rows = [{"prompt": f"kept back {n}", "expected": "a", "holdout": n < 30} for n in range(31)]
    run = evaluate(actor, endpoint, rows, concurrency=1)
    assert "kept back" in run.reason
    assert "kept back" not in runs.get_run(replace(actor, agent=True), run.id).run.reason


def test_a_judge_that_is_down_loses_no_output_and_resume_pays_only_the_judge(actor, endpoint):
    judging = {"status": 401}

    async def answer(body):
        if body["model"] == "m":
            return "an answer"
        await asyncio.sleep(0.5)  # the refusal ends the run, so all three answers must have arrived by then
        return refuse(judging["status"]) if judging["status"] else '{"reason": "fine", "category": "good"}'

    endpoint.answer = answer
    judge = {"kind": "categorical_judge", "endpoint": "judge", "rubric": "Is it good?"}
    judge |= {"categories": ["good", "bad"], "passing": ["good"]}
    run = evaluate(
        actor, endpoint, echo_tests(3), metrics=[judge], helpers={"judge": {"url": endpoint.url, "model": "j"}}
    )
    assert run.score is None
    assert [result.reply.output for result in all_results(actor, run.id)] == ["an answer"] * 3
    judging["status"], endpoint.bodies = None, []
    run = launch.execute(actor, launch.resume(actor, run.id, runner="local"))
    assert counts(run) == ("succeeded", 3, 0, 0)
    assert [body["model"] for body in endpoint.bodies] == ["j"] * 3
    summary = runs.get_run(actor, run.id).summary
    assert (summary.usage.input_tokens, summary.judge_usage.input_tokens) == (30, 30)


def test_a_rescore_calls_nothing_and_can_take_another_runs_metrics(actor, endpoint):
    endpoint.answer = echo_unless(1003)
    first = evaluate(actor, endpoint, echo_tests(4), tags=["main"])
    endpoint.bodies = []
    strict = launch.execute(actor, launch.rescore(actor, first.id, RunSpec(metrics=["exact_match"]), runner="local"))
    assert (*counts(strict), strict.source, strict.tags) == ("partial", 0, 3, 1, "rescore", [])
    assert (strict.edge.levers, strict.edge.comparable) == (["metric"], False)
    again = launch.execute(actor, start_rescore(actor, Rescore(strict.id, first.id, archived=False), "local")[0])
    assert counts(launch.execute(actor, launch.resume(actor, again.id, runner="local"))) == counts(first)
    assert endpoint.bodies == []
    with pytest.raises(BadInput, match="cannot change model"):
        launch.rescore(actor, first.id, RunSpec(model="other"))


def test_a_rerun_takes_todays_endpoint_and_tests_and_the_original_stays(actor, endpoint):
    project = save_project(actor, "shop")
    save_endpoint(actor, "bot", project.id, EndpointConfig(url=endpoint.url, model="old"))
    import_tests(actor, echo_tests(3), name="tests")
    first = run_spec(actor, tests="tests", endpoint="bot", metrics=["contains"], params={"seed": 1}, name="first")
    save_endpoint(actor, "renamed", project.id, EndpointConfig(url=endpoint.url, model="new"), ref="bot")
    import_tests(actor, echo_tests(4), name="tests")
    second = launch.execute(actor, launch.rerun(actor, "first", runner="local"))
    assert (second.name, second.source, second.model, second.total) == ("first (re-run)", "rerun", "new", 4)
    assert (second.edge.shared, second.edge.new, endpoint.bodies[-1]["seed"]) == (3, 1, 1)
    delete_test_set(actor, "tests")
    assert runs.get_run(actor, first.id).snapshot.model == "old"
    assert len(list(all_results(actor, first.id))) == 3


def test_a_copy_outlives_its_original_and_costs_nothing(actor, endpoint):
    import_tests(actor, echo_tests(3), name="tests")
    priced = {"url": endpoint.url, "input_price": 1000, "output_price": 2000}
    first = run_spec(actor, tests="tests", endpoint=priced, model="m", metrics=["contains"], name="first")
    copy = runs.duplicate(actor, "first")
    assert first.cost == pytest.approx(0.06)
    assert (copy.name, copy.score, copy.cost, copy.edge.label) == ("first (copy)", 1.0, None, "copy")
    runs.delete_runs(actor, [first.id])
    left = runs.get_run(actor, copy.id).run
    assert (left.parent_id, left.parent_deleted, left.edge) == (None, True, None)
    assert (len(list(all_results(actor, copy.id))), len(endpoint.bodies)) == (3, 3)


def test_a_queued_run_is_visible_has_no_score_and_is_cancelled_at_once(actor, endpoint):
    first = evaluate(actor, endpoint, echo_tests(2))
    queued = launch.launch(actor, RunSpec(parent=first.id))
    assert [(run.status, run.score) for run in runs.list_runs(actor)[0]] == [("queued", None), ("succeeded", 1.0)]
    for refused in (runs.duplicate, lambda actor, ref: runs.delete_runs(actor, [ref]), launch.rescore):
        with pytest.raises(BadInput, match="is queued"):
            refused(actor, queued.id)
    assert launch.cancel(actor, queued.id).status == "cancelled"
    assert launch.execute(actor, queued).status == "cancelled"
    assert len(endpoint.bodies) == 2


def test_a_sweep_is_launched_whole_or_not_at_all(actor, endpoint):
    first = evaluate(actor, endpoint, echo_tests(2))
    with pytest.raises(NotFound):
        launch_sweep(
            actor,
            grid_specs(actor, RunSpec(parent=first.id), {"model": ["a"]})
            + grid_specs(actor, RunSpec(parent=first.id), {"endpoint": ["x"]}),
        )
    assert runs.list_runs(actor)[1] == 1
    children = launch_sweep(
        actor, grid_specs(actor, RunSpec(parent=first.id), {"params.temperature": [0, 0.5, 0]}), runner="local"
    )
    ended = [launch.execute(actor, child) for child in children]
    assert [(run.name, run.edge.levers) for run in ended] == [(f"temperature {t}", ["parameters"]) for t in (0, 0.5)]
    assert ended[0].sweep_id == ended[1].sweep_id is not None


def test_a_viewer_can_launch_and_change_nothing(actor, endpoint):
    run, viewer = evaluate(actor, endpoint, echo_tests(1)), replace(actor, role="viewer")
    attempts = [launch.rerun, launch.rescore, launch.resume, launch.cancel, runs.duplicate]
    attempts += [lambda *who: runs.edit_run(*who, name="x"), lambda actor, ref: runs.delete_runs(actor, [ref])]
    for attempt in attempts:
        with pytest.raises(Forbidden):
            attempt(viewer, run.id)


def test_runs_are_found_by_name_tag_and_filter(actor):
    rows = [{"prompt": "q", "expected": "a", "output": "a"}]
    main = run_outputs(actor, rows, name="twin", tags=["main", 'a"b'])
    other = run_outputs(actor, rows, name="twin", tags=["Main", "mainline"])
    assert [runs.get_run(actor, ref).run.id for ref in ("latest", "latest:main", 'latest:a"b')] == [
        other.id,
        main.id,
        main.id,
    ]
    assert runs.run_ids(actor, runs.RunFilter(tags=["main"], test_sets=["tests"])) == {main.id}
    with pytest.raises(BadInput, match=f"{other.id}, {main.id}"):
        runs.get_run(actor, "twin")
    with pytest.raises(NotFound, match="in production"):
        runs.get_run(actor, "production")
    runs.archive_runs(actor, [other.id])
    assert runs.get_run(actor, "latest").run.id == main.id
    runs.edit_run(actor, main.id, name="one", seen=("twin", main.tags))
    with pytest.raises(Conflict):
        runs.edit_run(actor, main.id, name="two", seen=("twin", main.tags))


def test_a_parent_is_never_replaced_and_never_makes_a_cycle(actor):
    rows = [{"prompt": "q", "expected": "a", "output": "a"}]
    root, other = run_outputs(actor, rows), run_outputs(actor, rows)
    child = run_outputs(actor, rows, parent=root.id)
    for run, parent, problem in ((child, other, "never replaced"), (root, child, "cycle"), (root, root, "cycle")):
        with pytest.raises(BadInput, match=problem):
            runs.edit_run(actor, run.id, parent=parent.id)
    attached = runs.edit_run(actor, other.id, parent=child.id)
    assert (attached.source, attached.edge.delta) == ("manual", 0)


def test_results_come_failures_first_paged_searched_and_short(actor):
    rows = [
        {"prompt": f"Frage {n}", "expected": "ja", "output": "ja", "behavior": "odd" if n % 2 else "even"}
        for n in range(7)
    ]
    rows[5]["output"], rows[2]["output"], rows[4]["output"] = "Ärger 100% " + "x" * 10**6, None, "nein"
    run = run_outputs(actor, rows, metrics=["contains", "regex:^[a-z]"])

    def positions(offset=0, limit=50, **only):
        lines, total = list_results(actor, run.id, ResultFilter(**only), offset, limit)
        return [line.position for line in lines], total

    assert positions(0, 4) == ([4, 5, 2, 0], 7)
    assert positions(4, 4) == ([1, 3, 6], 7)
    assert positions(40, 4) == ([], 7)
    assert positions(search="äRGER".lower()) == positions(search="%") == ([5], 1)
    assert positions(behavior="odd", verdicts=["pass"]) == ([1, 3], 2)
    assert positions(metric="contains") == ([4, 5], 2)
    long = list_results(actor, run.id)[0][1]
    assert (len(long.output), len(long.failed_metrics)) == (300, 2)
    assert positions(metric=long.failed_metrics[1]) == ([5], 1)


def test_every_part_of_a_reply_comes_back_from_the_database(actor, endpoint):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"parcel": 1000}'}}
    endpoint.answer = lambda body: completion("<think>hm</think>1000\0", tool_calls=[call], finish_reason="length")
    reply = get_result(actor, evaluate(actor, endpoint, echo_tests(1)).id, 0).reply
    assert (reply.output, reply.reasoning, reply.cut_off, reply.model) == ("1000␀", "hm", True, "mock")
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("find", {"parcel": 1000})]


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.booleans()), min_size=0, max_size=12))
def test_counts_and_scores_follow_from_the_outputs(actor, outcomes):
    outcomes = [("a", False), *outcomes]
    rows = [
        {"prompt": f"q{n}", "expected": "a", "output": out, "holdout": held} for n, (out, held) in enumerate(outcomes)
    ]
    run = run_outputs(actor, rows, tests=new_id())  # in an earlier example's set, its held-out tests would stay so
    seen = Counter(output for output, held in outcomes if not held)
    whole = all(output for output, _ in outcomes)
    assert counts(run) == ("succeeded" if whole else "partial", seen["a"], seen["b"], seen[None])
    assert run.score == pytest.approx(seen["a"] / (seen["a"] + seen["b"]))
