import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchmark.testsets import cells
from branchmark.testsets.yaml_tests import yaml_table

ITEMS = [
    {"input": {"question": "Capital of Peru?", "locale": "es"}, "expectedOutput": {"answer": "Lima"}},
    {"input": {"question": "2+2?", "locale": "en"}, "expectedOutput": {"answer": 4}},
    {"input": {"question": "Why?", "locale": "en"}, "expectedOutput": None},
]
PATHS = {"prompt": "input.question", "expected": "expectedOutput.answer"}


def as_csv(rows):
    out = io.StringIO()
    cell = lambda value: "" if value is None else json.dumps(value)  # noqa: E731
    csv.writer(out).writerows([rows[0], *(map(cell, row.values()) for row in rows)])
    return out.getvalue()


@pytest.mark.parametrize(
    "typed",
    ["no", "Off", "True", "1.10", "007", "0x1F", "1e3", "1e-07", "-0", "+1", "12:30", "2024-03-01", ".inf", "42"],
)
def test_a_value_stays_as_it_was_typed(read, typed):
    [test] = read(f"- id: {typed}\n  prompt: {typed}\n  expected: [{typed}]\n  vars: {{v: {typed}}}", "yaml")
    assert (test.id, test.prompt, test.expected, str(test.vars["v"])) == (typed, typed, (typed,), typed)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.from_regex(r"[-+]?[0-9]{1,22}(\.[0-9]{0,22})?(e[-+]?[0-9]{1,3})?", fullmatch=True))
def test_every_number_reads_as_it_was_typed(typed):
    [(_, record)] = yaml_table("t.yaml", f"- prompt: {typed}", 1).rows()
    assert cells.text(cells.plain(record["prompt"])) == typed


def test_json_inside_a_test_keeps_its_numbers(read):
    [test] = read(
        """
- prompt: Pay
  expected: {price: 1.50, paid: True, code: 007}
  expected_calls: [{name: pay, arguments: {amount: 1.50}}]
  checks: [{kind: json_schema, json_schema: {minimum: 0.50}}, {type: contains, value: 1.10}]
""",
        "yml",
    )
    assert json.loads(test.expected[0]) == {"price": 1.5, "paid": True, "code": "007"}
    assert test.expected_calls[0].arguments == {"amount": 1.5}
    assert test.checks[0].config["json_schema"] == {"minimum": 0.5}
    assert test.checks[1].config["strings"] == ["1.10"]


@pytest.mark.parametrize(
    "text",
    [
        "- prompt: A?\n  expected: x\n- {prompt: B?, expected: x}\n-\n",
        "---\nprompt: A?\nexpected: x\n---\nprompt: B?\nexpected: x\n---\n",
        "base: &b {expected: x, prompt: lost}\ntests:\n- {<<: *b, prompt: A?}\n- prompt: B?\n  <<: [*b]",
        "prompt: [A?, B?]\nexpected: [&x !!str x, *x]",
    ],
)
def test_the_shapes_of_a_yaml_file(read, text):
    assert [(test.prompt, test.expected) for test in read(text, "yaml")] == [("A?", ("x",)), ("B?", ("x",))]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- prompt: a\n\n- expected: b", "line 3: the prompt is empty"),
        ("- prompt: a\n  prompt: b", "line 2: it has the key 'prompt' twice"),
        ("- prompt: Note: this", "line 1: it is not valid YAML"),
        ("- prompt: {{ question }}", "line 1: a key is not text"),
        ("- prompt: a\n\texpected: b", "Indent with spaces"),
        ("- prompt: !!python/name:os.getcwd", "the tag !!python/name:os.getcwd is not read"),
        ("- &a [*a]", "no value above has the anchor &a"),
        ("One prompt\nAnother", "Start each test with `- `"),
        ("tests: tests.csv\nmodel: small", "-c tests.yaml"),
        ("# nothing", "is empty"),
        ("[" * 60 + "]" * 60, "nested more than 50 levels"),
        ("- &a0 []\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(40)), "passes the limit of 200 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_refused_with_its_cause(refusal, text, said):
    assert said in refusal(text, "yaml")


@pytest.mark.parametrize(("content", "kind"), [(ITEMS, ""), (json.dumps(ITEMS), "yaml"), (as_csv(ITEMS), "csv")])
def test_a_nested_field_is_mapped_by_its_path(read, content, kind):
    tests = read(content, kind, mapping=PATHS | {"category": "input.locale"})
    found = [(test.prompt, test.expected, test.category) for test in tests]
    assert found == [("Capital of Peru?", ("Lima",), "es"), ("2+2?", ("4",), "en"), ("Why?", (), "en")]
    assert tests[0].vars["input"] == ITEMS[0]["input"]


def test_paths_reach_lists_dotted_keys_and_json_inside_json(read):
    row = {"a": {"gen.ai": json.dumps({"turns": [{"text": "first"}, {"text": "last"}]})}, "a.id": "own", "b": ["x"]}
    mapping = {
        "prompt": "a.gen.ai.turns[-1].text",
        "expected": "a.gen.ai.turns.0.text",
        "id": "a.id",
        "category": "b[0]",
    }
    [test] = read([row], mapping=mapping)
    assert (test.prompt, test.expected, test.id, test.category) == ("last", ("first",), "own", "x")


def test_a_set_remembers_its_paths_until_a_file_has_plain_columns(read):
    read(ITEMS, name="items", mapping=PATHS)
    assert [test.prompt for test in read(ITEMS[1:], name="items")] == ["2+2?", "Why?"]
    assert read([{"input": "Plain"}], name="items")[0].prompt == "Plain"


def test_refusals_name_the_paths_that_there_are(refusal):
    assert "--map prompt=input.question" in refusal(ITEMS)
    assert "'inputs.question'" in refusal([{"inputs": {"question": "Why?"}}])
    typo = refusal(ITEMS, mapping=PATHS | {"expected": "expectedOutput.anser"})
    assert "has the field 'expectedOutput.anser'" in typo and "'expectedOutput.answer'" in typo
    cut = as_csv(ITEMS).replace('Lima""}', "Li")
    assert "line 2: 'expectedOutput' must be an object" in refusal(cut, mapping=PATHS)


def test_objects_that_are_taken_whole_are_pointed_out(cli, tmp_path):
    (file := tmp_path / "items.csv").write_text(as_csv(ITEMS))
    said = cli("tests", "import", file).output
    assert "--map prompt=input.question" in said and "--map expected=expectedOutput.answer" in said


def test_nested_outputs_scores_and_latencies_are_scored(cli, tmp_path):
    (file := tmp_path / "log.yaml").write_text(
        "- {prompt: A, expected: 1.10, run: {text: 1.10, ms: 250, ok: yes}}\n"
        "- {prompt: B, expected: 1.10, run: {text: 1.1, ms: 250, ok: yes}}\n"
    )
    options = ("--metric", "exact_match", "--metric", "recorded:run.ok", "--logged", "latency=run.ms")
    cli("run", file, "--output-column", "run.text", *options)
    results = list(map(json.loads, cli("results", "latest", "--format", "jsonl").stdout.splitlines()))
    assert [(one["output"], one["verdict"], one["latency"]) for one in results] == [
        ("1.10", "pass", 0.25),
        ("1.1", "fail", 0.25),
    ]


def test_an_output_is_never_its_own_expected_answer(read):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Wrong"}]
    [test] = read([{"messages": chat}], output_column="messages[-1].content", mapping={"prompt": "messages[0].content"})
    assert (test.prompt, test.expected, test.vars["messages[-1].content"]) == ("Hi", (), "Wrong")
    [test] = read([{"prompt": "Hi", "answer": {"text": "Wrong"}}], output_column="answer.text")
    assert test.expected == ()


@pytest.mark.parametrize("kind", ["", "csv"])
@pytest.mark.parametrize(
    "message",
    [
        lambda kind, text: {"type": kind, "data": {"content": text, "additional_kwargs": {}}},
        lambda kind, text: {"type": kind, "content": text, "tool_calls": []},
        lambda kind, text: {"role": {"human": "user", "ai": "assistant"}.get(kind, kind), "content": text},
    ],
)
def test_the_messages_of_a_chat_dataset_give_the_prompt_and_the_answer(read, message, kind):
    asked = [message("system", "Be brief."), message("human", "Peru?")]
    rows = [{"inputs": {"input": asked}, "outputs": {"output": message("ai", "Lima")}}]
    [test] = read(
        as_csv(rows) if kind else rows, kind, mapping={"prompt": "inputs.input", "expected": "outputs.output"}
    )
    assert ([each.content for each in test.history], test.prompt, test.expected) == (["Be brief."], "Peru?", ("Lima",))


@pytest.mark.parametrize(
    "answer",
    [
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look", "arguments": '{"a": 1}'}}]},
        {
            "type": "ai",
            "content": "",
            "tool_calls": [{"name": "look", "args": {"a": 1}, "id": "c", "type": "tool_call"}],
        },
    ],
)
def test_an_expected_message_gives_its_calls_and_another_object_stays_whole(read, answer):
    calling, other = read([{"input": "Peru?", "expectedOutput": each} for each in (answer, {"role": "assistant"})])
    assert [(call.name, call.arguments) for call in calling.expected_calls] == [("look", {"a": 1})]
    assert (calling.expected, other.expected) == ((), ('{"role":"assistant"}',))


def test_items_that_langfuse_archived_are_left_out_and_counted(cli, tmp_path):
    about = {"datasetId": "d", "sourceTraceId": None}
    items = [{"input": status, "status": status, **about} for status in ("ACTIVE", "ARCHIVED")]
    (tmp_path / "items.json").write_text(json.dumps({"data": items, "meta": {"page": 1}}))
    done = cli("tests", "import", "items.json")
    assert "1 Single-Turn test" in done.stdout and "1 item archived in Langfuse" in done.stderr


def test_the_page_asks_for_the_field_of_a_prompt_that_is_an_object(app):
    page = app("test_sets")
    page.file_uploader[0].upload("items.json", json.dumps(ITEMS).encode()).run()
    assert not page.error and "question" in page.warning[0].value
    next(box for box in page.selectbox if box.label == "Prompt").select("input.question").run()
    assert "Import 3 tests" in [button.label for button in page.button]
