import random
from itertools import combinations, permutations

import pytest

import branchmark
from branchmark.endpoints.transcripts import read_messages, reply_of
from branchmark.errors import BadInput
from branchmark.metrics.base import Case, ScoringContext
from branchmark.metrics.call_matching import matched_in_any_order, matched_in_order
from branchmark.metrics.definitions import define, from_shorthand
from branchmark.metrics.judging import material
from branchmark.model.chat import Reply, Step, ToolCall
from branchmark.model.test import Test
from branchmark.testsets.calls import expected_calls
from tests.metrics.scoring import measure, scorer_of
from tests.support.runs import all_results


def calling(names):
    return Reply("Done.", tool_calls=[ToolCall(name) for name in names.split()])


def expecting(calls):
    return Test(prompt="q", expected_calls=expected_calls(calls))


def with_results(*results):
    steps = [Step("tool", f"t{number}", {}, output=result) for number, result in enumerate(results)]
    return Reply("Done.", recorded_steps=[Step("model"), *steps, Step("model", output="Done.")])


@pytest.mark.parametrize(
    ("wanted", "made", "passes"),
    [
        ("a b", "a b", "in_order any_order exact"),
        ("a b", "x a x b x", "in_order any_order"),
        ("a b", "b a", "any_order"),
        ("a b", "b a b", "in_order any_order"),
        ("a a", "a", ""),
        ("a b", "", ""),
        ("", "", "in_order any_order exact"),
        ("", "a", ""),
    ],
)
def test_each_order(wanted, made, passes):
    orders = ("in_order", "any_order", "exact")
    test = expecting(wanted.split())
    assert [o for o in orders if measure("trajectory", calling(made), test=test, order=o).passed] == passes.split()


def test_the_reason_names_the_first_fault_and_the_value_is_the_share_matched():
    hasty = measure("trajectory", calling("get refund check"), test=expecting("get -> check -> refund"))
    assert hasty.reason == "Expected call 3 of 3, “refund”, came before “check”. It called get → refund → check."
    assert hasty.value == pytest.approx(2 / 3)
    assert "“b”, was not made" in measure("trajectory", calling("a"), test=expecting("a, b")).reason
    extra = measure("trajectory", calling("a x"), test=expecting("a"), order="exact")
    assert (extra.value, extra.reason) == (0.5, "Call 2, “x”, is not expected. It called a → x.")


def test_arguments_and_ignored_tools():
    reply = Reply("", tool_calls=[ToolCall("log_it"), ToolCall("refund", {"order": 7, "why": "late"})])
    right, wrong = (expecting([{"name": "refund", "args": {"order": order}}]) for order in (7, 8))
    assert measure("trajectory", reply, test=right, order="exact", ignore="log_*").passed
    assert "order is 7, not 8" in measure("trajectory", reply, test=wrong).reason
    assert measure("trajectory", reply, test=wrong, arguments="ignore").passed
    assert "why is not expected" in measure("trajectory", reply, test=right, arguments="exact").reason


def test_the_matchings_are_as_large_as_any():
    chance = random.Random(1)
    for _ in range(300):
        rows, width = chance.randint(1, 4), chance.randint(0, 5)
        fits = [[chance.random() < 0.4 for _ in range(width)] for _ in range(rows)]
        for match, choose in ((matched_in_order, combinations), (matched_in_any_order, permutations)):
            best = max(
                size
                for size in range(min(rows, width) + 1)
                for wants in combinations(range(rows), size)
                for calls in choose(range(width), size)
                if all(fits[want][call] for want, call in zip(wants, calls, strict=True))
            )
            found = match(fits)
            assert len(set(found.values())) == len(found) == best
            assert all(fits[want][call] for want, call in found.items())


def test_every_failure_has_a_reason():
    chance = random.Random(2)
    for _ in range(300):
        wanted, made = (chance.choices("abc", k=chance.randint(0, 5)) for _ in range(2))
        order = chance.choice(["in_order", "any_order", "exact"])
        assert measure("trajectory", calling(" ".join(made)), test=expecting(wanted), order=order).error is None


def test_a_variable_called_expected_calls_is_not_taken_for_them():
    stored = Test(prompt="q", vars={"expected_calls": [{"name": "a"}]})
    assert "import the file again" in scorer_of(define("t", "trajectory")).unscorable(stored)
    assert len({test.key for test in (stored, expecting([]), expecting("a"), expecting("b"))}) == 4
    assert stored.key == Test(prompt="q").key


def test_forbidden_tools():
    assert from_shorthand("forbidden_tools:drop, delete_*").config == {"tools": ["drop", "delete_*"]}
    assert measure("forbidden_tools", calling("get Delete_User"), tools="drop, delete_*").passed is False
    assert measure("forbidden_tools", calling("get undelete_user"), tools="drop, delete_*").passed is True


def test_an_agent_that_reports_nothing_passes_no_check_of_its_steps():
    silent = Reply("Done.", unmatched=["steps"])
    kinds = {"forbidden_tools": {"tools": "a"}, "step_limit": {"at_most": 9}, "repeated_calls": {}, "tool_errors": {}}
    kinds["tool_call"] = {"tool": "a", "negate": True}
    assert all("reported no steps" in measure(kind, silent, **fields).error for kind, fields in kinds.items())


def test_step_limit():
    reply = with_results("a", "b", "c")
    assert [measure("step_limit", reply, at_most=limit).passed for limit in (4, 5)] == [False, True]
    assert [measure("step_limit", reply, at_most=limit, of="model_calls").passed for limit in (1, 2)] == [False, True]
    assert measure("step_limit", calling("a b"), at_most=1, of="tool_calls").passed is False


def test_repeated_calls_have_the_same_arguments_in_any_order():
    calls = [ToolCall("a", {"x": 1, "y": 2}), ToolCall("a", {"x": 2, "y": 1}), ToolCall("b", {"x": 1, "y": 2})]
    assert measure("repeated_calls", Reply("", tool_calls=calls)).passed is True
    again = Reply("", tool_calls=[*calls, ToolCall("a", {"y": 2, "x": 1})])
    options = ({}, {"allowed": 1}, {"ignore": "a"})
    assert [measure("repeated_calls", again, **fields).passed for fields in options] == [False, True, True]


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: user not found", True),
        ("KeyError: 'order'", True),
        ("An error occurred while running the tool.", True),
        ("Tool 'get' timed out after 5 seconds.", True),
        ("An error occurred in 3 of last week's orders.", False),
        ('{"error": "no such order"}', True),
        ({"status": "error", "message": "no"}, True),
        ('{"error": null, "item": "lamp"}', False),
        ("Error rates fell last week.", False),
        ('[{"error": 1}, {"error": 0}]', False),
        ("No error", False),
        ('{"success": false}', True),
        ({"ok": False}, True),
        ('{"data": null, "errors": [{"message": "no"}]}', True),
        ("{'success': False, 'why': None}", True),
        ({"type": "json", "value": {"is_error": True}}, True),
        ('{"ok": true, "errors": ["a typo in line 3"]}', False),
        ('{"data": 1, "errors": []}', False),
        ('{"errors": 3, "requests": 100}', False),
        ('{"payment": {"success": false}, "status": "failed"}', False),
        ("{'ok' is no JSON", False),
    ],
)
def test_tool_errors_in_results(result, failed):
    assert measure("tool_errors", with_results("fine", result)).passed is not failed
    assert measure("tool_errors", with_results(result), read_results=False).passed is True


def test_tool_errors_needs_the_results():
    marked = Reply("", tool_calls=[ToolCall("a")], recorded_steps=[Step("tool", "a", error="Timed out.")])
    assert measure("tool_errors", marked, read_results=False).passed is False
    assert "not what came of them" in measure("tool_errors", calling("a")).error


@pytest.mark.parametrize("expected", [("check", "refund"), ('["check", "refund"]',), ("check, refund",)])
def test_tool_call_refuses_a_list(expected):
    with pytest.raises(BadInput, match="use the metric trajectory"):
        scorer_of(define("t", "tool_call")).require_variables(Test(prompt="q", expected=expected))


def test_tool_call_takes_alternatives_on_request_and_scores_them_as_before():
    test = Test(prompt="q", expected=("check", "refund"))
    scorer = scorer_of(define("t", "tool_call", any_of=True))
    scorer.require_variables(test)
    assert scorer.scoring_key(test) == scorer_of(define("t", "tool_call")).scoring_key(test)
    with pytest.raises(BadInput, match="one tool"):
        from_shorthand("tool_call:check,refund")


@pytest.mark.parametrize(
    ("cell", "passed", "value"),
    [(True, True, 1), ("FAIL", False, 0), (1.0, True, 1), ("0", False, 0), ("0,5", False, 0.5), ("75%", False, 0.75)]
    + [(cell, None, None) for cell in ("", None, 3, "nan", "maybe", [1])],
)
def test_recorded(cell, passed, value):
    found = measure("recorded", "a", test=Test(prompt="q", vars={"reward": cell}), column="reward")
    assert (found.passed, found.value) == (passed, value)


def test_recorded_on_another_scale():
    test = Test(prompt="q", vars={"stars": 4})
    found = measure("recorded", "a", test=test, column="stars", min_score=1, max_score=5, threshold=4)
    assert (found.passed, found.value) == (True, 0.75)


@pytest.mark.parametrize("as_transcript", [False, True])
def test_a_judge_sees_each_call_and_result_before_the_answer(as_transcript):
    messages = read_messages(
        [
            {"role": "user", "content": "q"},
            {"role": "assistant", "content": "Looking.", "tool_calls": [{"name": "get", "args": {"id": 7}}]},
            {"role": "tool", "content": "lamp"},
            {"role": "assistant", "tool_calls": [{"name": "refund", "args": {}}]},
            {"role": "tool", "content": "Too late", "is_error": True},
            {"role": "assistant", "content": "Refunded."},
        ]
    )
    reply = reply_of(messages)
    reply.transcript = messages if as_transcript else []
    case = Case(Test(prompt="q"), reply, ScoringContext({}, None, None, {}, None), print)
    assert material(case, expected=False, context=False, system_prompt=False) == [
        ("user", "q"),
        ("assistant", "Looking."),
        ("assistant_tool_call", '{"name":"get","arguments":{"id":7}}'),
        ("tool_result", "get: lamp"),
        ("assistant_tool_call", '{"name":"refund","arguments":{}}'),
        ("tool_error", "refund: Too late"),
        ("assistant", "Refunded."),
    ]


@pytest.mark.parametrize(("answer", "passed"), [("Done", 0), ({"output": "Done", "steps": []}, 1)])
def test_a_python_metric_does_not_take_unknown_steps_for_none(actor, answer, passed):
    def never_wipes(steps):
        return all(step.name != "wipe" for step in steps)

    def calls_nothing(tool_calls):
        return not tool_calls

    for metric in (never_wipes, calls_nothing):
        run = branchmark.evaluate(lambda prompt: answer, [{"prompt": "Tidy up"}], metrics=[metric])
        assert (run.passed, run.errors) == (passed, 1 - passed)


def test_a_judge_sees_the_results_of_an_agents_own_tools_in_a_conversation(actor):
    def agent(prompt):
        step = {"tool": "refund", **({"error": "Too late"} if prompt == "a" else {"output": "ok"})}
        return {"output": "Refunded.", "steps": [step]}

    [result] = all_results(actor, branchmark.evaluate(agent, [{"turns": ["a", "b"]}], metrics=["regex:R"]).id)
    case = Case(result.test, result.reply, ScoringContext({}, None, None, {}, None), print)
    call, answer = ("assistant_tool_call", '{"name":"refund","arguments":null}'), ("assistant", "Refunded.")
    assert material(case, expected=False, context=False, system_prompt=False) == [
        *(("user", "a"), call, ("tool_error", "refund: Too late"), answer),
        *(("user", "b"), call, ("tool_result", "refund: ok"), answer),
    ]
