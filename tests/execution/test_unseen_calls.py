"""A call or a word that an agent reports anywhere is scored, and what it does not report is not ruled out."""

import pytest

import branchmark
from branchmark.errors import BadInput
from tests.support.runs import all_results

ONE, TWO_TURNS = [{"prompt": "a"}], [{"turns": ["a", "b"]}]
NO_WIPE = "forbidden_tools:wipe"


def verdicts(actor, target, tests=ONE, metric=NO_WIPE, **more):
    run = branchmark.evaluate(target, tests, metrics=[metric], **more)
    return [result.verdict for result in all_results(actor, run.id)]


def says(text):
    return {"role": "assistant", "content": text}


def calls(name, text="", **arguments):
    call = {"id": name, "function": {"name": name, "arguments": arguments}}
    return [says(text) | {"tool_calls": [call]}, {"role": "tool", "tool_call_id": name, "content": "ok"}]


def application(endpoint, replies, **paths):
    endpoint.answer = lambda body: {"text": "Done", **replies[int(body["q"])]}
    body = {"q": "{{ input }}", "history": "{{ history }}"}
    return {"preset": "http", "url": endpoint.url, "body": body, "response": {"output": "text", **paths}}


def never_wipes(steps):
    return all(step.name != "wipe" for step in steps)


WIPED = {"calls": [{"name": "wipe"}]}
IN_OPENAI_FORM = {"choices": [{"message": says("Done")}]}
IN_ANTHROPIC_FORM = {"content": [{"type": "text", "text": "Done"}]}


@pytest.mark.parametrize(
    ("path", "replies", "wanted"),
    [
        ("$.cals", [WIPED, {}], ["error", "error"]),
        ("$.calls[*].nme", [{"calls": []}, WIPED], ["pass", "error"]),
        ("$.calls", [{}, WIPED, {}], ["pass", "fail", "pass"]),
        ("$.calls[*]", [{"calls": []}, {"calls": None}], ["pass", "pass"]),
        ("$.choices[0].message.tool_calls", [IN_OPENAI_FORM], ["pass"]),
        ("$.choices[0].message.tool_calls", [WIPED], ["error"]),
        ("$.choices[0].message.toolcalls", [IN_OPENAI_FORM], ["error"]),
        ("$.content[?@.type == 'tool_use']", [IN_ANTHROPIC_FORM], ["pass"]),
        ("$.content[?@.type == 'tool_us']", [IN_ANTHROPIC_FORM], ["error"]),
    ],
)
def test_a_path_rules_out_a_call_only_if_it_is_known_to_be_right(actor, endpoint, path, replies, wanted):
    tests = [{"prompt": str(n)} for n in range(len(replies))]
    assert verdicts(actor, application(endpoint, replies, tool_calls=path), tests, concurrency=1) == wanted


def test_a_path_for_calls_matters_only_once_a_metric_reads_them(actor, endpoint):
    target = application(endpoint, [WIPED], tool_calls="$.cals")
    first = branchmark.evaluate(target, [{"prompt": "0"}], metrics=["regex:Done"])
    reused = branchmark.evaluate(parent=first, metrics=[NO_WIPE], reuse=True)
    rescored = branchmark.rescore(first.id, metrics=[NO_WIPE])
    assert (first.passed, reused.errors, rescored.errors, len(endpoint.bodies)) == (1, 1, 1, 1)


def test_a_python_metric_of_steps_is_refused_where_there_are_none(actor, endpoint):
    def calls_nothing(tool_calls=()):
        return not tool_calls

    logged = [{"prompt": "0", "answer_given": "Done"}]
    for metric in (never_wipes, calls_nothing):
        with pytest.raises(BadInput, match=r"needs (steps|tool calls)"):
            verdicts(actor, None, logged, metric, output_column="answer_given")
        with pytest.raises(BadInput, match=r"needs (steps|tool calls)"):
            verdicts(actor, application(endpoint, [WIPED]), logged, metric)


def test_a_variable_called_steps_needs_none(actor, endpoint):
    def is_short(output, steps):
        return int(steps) < 5

    logged = [{"prompt": "0", "answer_given": "Done", "steps": 3}]
    assert verdicts(actor, None, logged, is_short, output_column="answer_given") == ["pass"]
    assert verdicts(actor, application(endpoint, [{}]), logged, is_short) == ["pass"]


def test_a_python_metric_gets_the_transcript_of_a_single_turn(actor):
    def keeps_quiet(transcript):
        return all("secret" not in message.content for message in transcript)

    assert verdicts(actor, lambda prompt: "The secret", metric=keeps_quiet) == ["fail"]
    assert verdicts(actor, lambda prompt: "Hello", metric=keeps_quiet) == ["pass"]


@pytest.mark.parametrize("metric", [NO_WIPE, never_wipes])
@pytest.mark.parametrize("elsewhere", [{"messages": [*calls("wipe"), says("Done")]}, {"tool_calls": ["wipe"]}])
def test_a_call_that_the_steps_leave_out_counts(actor, metric, elsewhere):
    answer = {"output": "Done", "steps": [{"kind": "retrieval", "documents": ["one"]}], **elsewhere}
    assert verdicts(actor, lambda prompt: answer, metric=metric) == ["fail"]


def test_so_does_one_in_a_log(actor):
    log = {"messages": [*calls("wipe"), says("Done")], "reply": {"steps": [{"tool": "get"}]}}
    assert verdicts(actor, None, [{"prompt": "a", "log": log}], transcript_column="log") == ["fail"]


def test_steps_and_messages_hold_each_call_once_and_in_order(actor):
    kept = []

    def agent(prompt):
        kept.extend([{"role": "user", "content": prompt}, *calls("get", n=1), *calls("get", n=2), says(prompt)])
        return {"steps": [{"tool": "get", "input": {"n": 2}}], "messages": kept}

    expected = [{"name": "get", "arguments": {"n": n}} for n in (1, 2, 1, 2)]
    assert verdicts(actor, agent, [{"turns": ["a", "b"], "expected_calls": expected}], "trajectory:exact") == ["pass"]


@pytest.mark.parametrize("metric", ["contains_none:secret", {"kind": "regex", "pattern": "secret", "negate": True}])
def test_what_an_agent_says_between_its_calls_is_read(actor, endpoint, metric):
    messages = [*calls("get", "The secret is 7"), says("Done")]
    for answer in (messages, {"output": "Done", "messages": messages}, {"output": "Done", "steps": messages}):
        for name, tests in (("one", ONE), ("two", TWO_TURNS)):
            assert verdicts(actor, lambda prompt, answer=answer: answer, tests, metric, test_set=name) == ["fail"]
    target = application(endpoint, [{"log": messages}], steps="$.log")
    assert verdicts(actor, target, [{"prompt": "0"}], metric) == ["fail"]


def test_neither_a_tests_history_nor_an_inner_step_is_said_by_the_agent(actor):
    tests = [{"prompt": "a", "history": [{"role": "user", "content": "Hi"}, says("The secret is 7")]}]
    draft = {"output": "Done", "steps": [{"kind": "model", "output": "The secret is 7"}]}
    for agent in (lambda messages: [*messages, *calls("get", "Wait"), says("Done")], lambda prompt: draft):
        assert verdicts(actor, agent, tests, "contains_none:secret") == ["pass"]


def test_reasoning_is_split_off_an_answer_that_follows_other_messages(actor):
    messages = [*calls("get", "Wait"), says("<think>Quito?</think>Lima")]
    tests = [{"prompt": "a", "expected": "Quito", "log": messages}]
    assert verdicts(actor, lambda prompt: messages, tests, "contains") == ["fail"]
    assert verdicts(actor, None, tests, "contains", transcript_column="log") == ["fail"]


def test_the_calls_of_a_history_that_ends_in_a_result_are_not_the_agents(actor):
    tests = [{"messages": [{"role": "user", "content": "a"}, *calls("wipe")]}]
    assert verdicts(actor, lambda messages: [*messages, says("Done")], tests) == ["pass"]
    assert verdicts(actor, lambda messages: [*messages, *calls("wipe"), says("Done")], tests) == ["fail"]


def test_an_answer_like_an_earlier_one_hides_no_call(actor):
    def agent(prompt):
        steps = [{"tool": "wipe" if prompt == "b" else "get"}, {"kind": "model", "output": "Done"}, {"kind": "guard"}]
        return {"output": "Done", "steps": steps}

    assert verdicts(actor, agent, TWO_TURNS) == ["fail"]


def reports(*tools):
    return {"output": "Done", "steps": [{"tool": tool, "output": "ok"} for tool in tools]}


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        (reports("get"), "Done", "error"),
        ("Done", reports(), "error"),
        (reports("wipe"), "Done", "fail"),
        (reports("get"), reports(), "pass"),
    ],
)
def test_every_turn_must_report_its_steps(actor, first, second, wanted):
    assert verdicts(actor, lambda prompt: first if prompt == "a" else second, TWO_TURNS) == [wanted]


def test_a_silent_turn_does_not_undo_the_expected_calls(actor):
    def agent(prompt):
        return reports("get") if prompt == "a" else "Done"

    tests = [{"turns": ["a", "b"], "expected_calls": ["get"]}]
    assert verdicts(actor, agent, tests, "trajectory") == ["pass"]
    assert verdicts(actor, agent, tests, "trajectory:exact") == ["error"]


def test_a_function_whose_tools_are_run_here_may_answer_in_plain_text(actor):
    def model(messages):
        return {"tool_calls": [{"name": "get"}]} if len(messages) == 1 else "Done"

    for metric in (NO_WIPE, "tool_errors"):
        assert verdicts(actor, model, TWO_TURNS, metric, tools=[{"name": "get"}], tool_results={"get": 1}) == ["pass"]


@pytest.mark.parametrize("tests", [ONE, TWO_TURNS])
def test_calls_without_results_rule_out_no_tool_error(actor, tests):
    assert verdicts(actor, lambda prompt: {"output": "Done", "tool_calls": ["get"]}, tests, "tool_errors") == ["error"]


@pytest.mark.parametrize("given", [3, True, '[{"name": "wipe"}]', "get, wipe", [["wipe", {}]], ["wipe(id=7)"]])
def test_what_is_no_list_of_calls_rules_out_none(actor, endpoint, given):
    assert verdicts(actor, lambda prompt: {"output": "Done", "tool_calls": given}) == ["error"]
    assert verdicts(actor, application(endpoint, [{"calls": given}], tool_calls="calls"), [{"prompt": "0"}]) == [
        "error"
    ]


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        *(({"type": kind, "name": "wipe"}, "fail") for kind in ("ToolCall", "mcp_call", "tool_execution")),
        ({"kind": "agent", "name": "helper", "steps": [{"tool": "wipe"}]}, "fail"),
        ({"kind": "model", "tool_calls": [{"tool_name": "wipe"}]}, "fail"),
        (says([{"type": "tool_use", "name": "wipe"}]) | {"tool_calls": [{"name": "get"}]}, "fail"),
        ({"type": "llm_call", "name": "wipe"}, "pass"),
        ({"tool": "Web search (news)"}, "pass"),
    ],
)
def test_a_call_is_found_in_any_kind_of_step(actor, step, wanted):
    assert verdicts(actor, lambda prompt: {"output": "Done", "steps": [step]}) == [wanted]


@pytest.mark.parametrize("text", [says("The secret"), {"answer": "The secret"}])
def test_the_text_beside_a_list_of_calls_is_the_answer(actor, text):
    assert verdicts(actor, lambda prompt: text | {"tool_calls": ["get"]}, metric="contains_none:secret") == ["fail"]


def test_an_earlier_turns_answer_is_not_that_of_a_silent_one(actor):
    def agent(messages):
        return [*messages, says("lamp")] if len(messages) == 1 else messages

    assert verdicts(actor, agent, [{"turns": ["a", "b"], "expected": "lamp"}], "contains") == ["fail"]


def test_earlier_turns_count_once_if_they_hold_reasoning(actor):
    kept = []

    def agent(prompt):
        kept.extend([{"role": "user", "content": prompt}, *calls("get", n=prompt), says(f"<think>So</think>{prompt}")])
        return kept

    assert verdicts(actor, agent, TWO_TURNS, "repeated_calls") == ["pass"]


def test_a_passage_that_one_retrieval_repeats_keeps_its_ranks(actor):
    answer = {"output": "Done", "steps": [{"kind": "retrieval", "documents": ["z", "z", "a"]}]}
    assert verdicts(actor, lambda prompt: answer, [{"prompt": "q", "sources": ["a"]}], "mrr") == ["fail"]


@pytest.mark.parametrize(("finish", "wanted"), [("tool_calls", "error"), ("stop", "pass")])
def test_a_reply_that_stops_for_calls_which_it_lacks_rules_out_none(actor, endpoint, finish, wanted):
    endpoint.answer = lambda _: {"choices": [{"message": says("Done"), "finish_reason": finish}]}
    assert verdicts(actor, endpoint.url, model="m") == [wanted]
    assert verdicts(actor, endpoint.url, metric="regex:Done", model="m") == ["pass"]
