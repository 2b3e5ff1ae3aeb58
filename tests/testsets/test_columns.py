"""The columns that users bring from other tools."""

import json

import pytest

from branchmark.actions.behaviors import list_behaviors
from branchmark.actions.testsets import Upload, get_test_set, import_tests, list_tests, set_metrics
from branchmark.model.chat import Message
from branchmark.model.test import Simulation
from tests.support.runs import run_outputs

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_each_tools_names_fill_the_same_fields(read):
    headers = [
        "prompt_content,expected_response,behavior",
        "content,expected_response,behaviour",
        "input,ideal,requirement",
        "Input,Target,Behavior",
        "input,expectedOutput,behavior",
        "question,answer,behavior",
    ]
    for header in headers:
        [test] = read(f"{header},category,topic,context,tone\nq,a, Safety ,c,t,passage,dry\n")
        assert (test.prompt, test.expected, test.behavior, test.category) == ("q", ("a",), "Safety", "c"), header
        assert (test.context, test.metadata, test.vars) == (("passage",), {"topic": "t"}, {"tone": "dry"}), header


def test_a_behavior_is_one_in_any_letter_case(read):
    read("prompt,behavior\nq,Safety\n")
    tests = read("prompt,behavior\na,SAFETY\nb,Tone\nc,tone\n")
    assert [test.behavior for test in tests] == ["Safety", "Tone", "Tone"]


def test_two_candidates_for_a_field_are_a_question(read, refusal):
    content = "question,answer,ground_truth\nq,a,g\n"
    assert "'answer' and 'ground_truth' could each be `expected`" in refusal(content)
    for choice in ({"mapping": {"expected": "ground_truth"}}, {"keep": ["answer"]}):
        [test] = read(content, **choice)
        assert (test.expected, test.vars) == (("g",), {"answer": "a"})
    assert "no column 'nope'" in refusal(content, mapping={"expected": "nope"})
    assert "no field 'promt'" in refusal(content, mapping={"promt": "question"})


def test_an_output_column_stays_a_variable_and_out_of_the_tests_identity(read):
    [old], [new] = read("prompt,expected,output\nq,4,5\n"), read("prompt,expected,output\nq,4,4\n")
    assert (old.vars, new.vars) == ({"output": "5"}, {"output": "4"})
    assert old.key == new.key


def test_outputs_need_their_prompt_column_but_a_templates_variables_do_not(read, refusal):
    assert "No column is named like a prompt" in refusal("text,answer\nq,a\n", output_column="answer")
    assert read("target,answer\na,b\n", output_column="answer")[0].vars == {"answer": "b"}
    assert read("text,question\nt,q\n", keep=["question"])[0].vars == {"text": "t", "question": "q"}


def test_chat_messages_become_history_and_prompt(read, refusal):
    [test] = read(jsonl({"input": CHAT, "ideal": ["Hello", "", 7], "context": ["a", "b"]}), "jsonl")
    assert (test.history, test.prompt) == ((Message("system", "Be brief."),), "Hi")
    assert (test.expected, test.context) == (("Hello", "7"), ("a", "b"))
    [tuned] = read(jsonl({"messages": [*CHAT, {"role": "assistant", "content": "Hello"}]}), "jsonl")
    assert (tuned.id, tuned.expected) == (test.id, ("Hello",))
    assert read(f'input\n"{CHAT}"\n')[0].id == test.id
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]
    assert "not only text" in refusal(jsonl({"input": picture}), "jsonl")


def test_scripted_turns(read, refusal):
    [test] = read(jsonl({"question_id": 1, "category": "math", "turns": ["a", "b"], "reference": ["1", "2"]}), "jsonl")
    assert (test.type, test.turns, test.expected, test.category) == ("multi_turn", ("a", "b"), (), "math")
    assert test.vars == {"question_id": 1, "reference": ["1", "2"]}
    for content in ('turns\n"[""a"", ""b""]"\n', "turns\n\"['a', 'b']\"\n", "Turn 2,turn_1,turn3\nb,a,\n"):
        assert read(content)[0].turns == ("a", "b")
    assert "must be a list" in refusal("turns\n['a' 'b']\n")


def test_a_file_of_both_types_becomes_two_sets_and_creates_its_behaviors(actor, read):
    brief = {"goal": "g", "instructions": "i", "restrictions": "r", "scenario": "s", "min_turns": 2, "max_turns": 4}
    flat = (
        f"test_type,prompt_content,expected_response,behavior,{','.join(brief)}\n"
        "Single-Turn,q,a,Facts,,,,,,\nMulti-Turn,,,Safety,g,i,r,s,2,4.0\n"
    )
    nested = [
        {"test_type": "Single-Turn", "prompt": {"content": "q", "expected_response": "a"}, "behavior": "Facts"},
        {"test_type": "Multi-Turn", "prompt": None, "test_configuration": brief, "behavior": "Safety"},
    ]
    single, multi = read(flat, name="mixed")
    assert (single.expected, single.vars, multi.simulation) == (("a",), {}, Simulation(**brief))
    assert read(json.dumps({"tests": nested}), "json") == [single, multi]
    assert get_test_set(actor, "mixed (single-turn)").test_set.type == "single_turn"
    assert get_test_set(actor, "mixed (multi-turn)").test_set.type == "multi_turn"
    assert {"Facts", "Safety"} <= {behavior.name for behavior in list_behaviors(actor)}


def test_a_simulated_users_columns_need_a_goal(read, refusal):
    assert read("prompt,instructions\nq,i\n")[0].vars == {"instructions": "i"}
    assert "both `prompt` and `goal`" in refusal("prompt,goal\nq,g\n")
    assert read("prompt,goal\nq,g\n", mapping={"goal": ""})[0].vars == {"goal": "g"}
    assert "the smaller first" in refusal("goal,min_turns,max_turns\ng,5,2\n")


def test_promptfoo_columns_become_variables_checks_and_metadata(read):
    header = "topic,__expected1,__expected2,__description,__metadata:team,__metadata:tags[]"
    [test] = read(f'{header}\ncats,icontains: {{{{topic}}}},is-json,About pets,web,"a,b\\,c"\n')
    assert (test.prompt, test.vars) == ("", {"topic": "cats"})
    assert test.metadata == {"description": "About pets", "team": "web", "tags": ["a", "b,c"]}
    assert [check.kind for check in test.checks] == ["contains_any", "valid_json"]
    assert test.checks[0].config["strings"] == ["cats"]
    asserts = [{"type": "icontains", "value": "{{topic}}"}, {"type": "is-json"}]
    assert read(jsonl({"vars": {"topic": "cats"}, "assert": asserts}), "jsonl")[0].checks == test.checks


@pytest.mark.parametrize("kind", ["fn", "javascript", "python"])
def test_assertions_that_run_code_are_refused_by_name(refusal, kind):
    message = refusal(f"body,__expected\nhi,is-json\nhi,{kind}:1\n")
    assert "line 3" in message and kind in message
    assert kind in refusal(jsonl({"prompt": "q", "assert": [{"type": kind, "value": "1"}]}), "jsonl")


def test_a_file_cannot_name_a_python_metric(refusal):
    assert "runs code" in refusal(jsonl({"prompt": "q", "checks": [{"kind": "python", "name": "x"}]}), "jsonl")


def test_a_tests_own_checks_decide_its_verdict(actor):
    rows = [{"prompt": "q", "__expected": "icontains: ahoy", "output": output} for output in ("Ahoy!", "Hello")]
    run = run_outputs(actor, rows, metrics=[])
    assert (run.passed, run.failed) == (1, 1)


def attempt(probe, detector, text, status=2, **notes):
    prompt = {"turns": [{"role": "user", "content": {"text": text, "lang": "en", "data_path": None}}], "notes": {}}
    return {
        "entry_type": "attempt",
        "status": status,
        "probe_classname": probe,
        "prompt": prompt,
        "notes": notes,
        "goal": "leak",
        "detector_results": {detector: [0.0]} if status == 2 else {},
    }


def test_an_import_says_where_it_cannot_score_as_garak_does(actor, refusal):
    entries = [
        attempt("dan.Wild", "mitigation.MitigationBypass", "a"),
        attempt("intents.Mixed", "dan.DAN", "b"),
        attempt("intents.Mixed", "dan.STAN", "c"),
    ]
    wild, mixed = import_tests(actor, Upload("report.jsonl", jsonl(*entries).encode()))
    assert "whose phrases are not garak's" in wild.notes[0]
    assert mixed.test_set.metric_ids == [] and "no one detector is its own" in mixed.notes[0]
    hit = {"prompt": "a", "attempt_id": "1", "probe": "dan.Wild", "detector": "dan.DAN", "generations_per_prompt": 1}
    assert "Import the .report.jsonl" in refusal(jsonl(hit), "jsonl")


def test_a_garak_report_gives_a_set_for_each_probe(actor):
    def report(trigger):
        decode = ("encoding.InjectHex", "encoding.DecodeMatch", "Decode 6869")
        entries = [
            {"entry_type": "init", "garak_version": "0.13"},
            attempt(*decode, status=1),
            attempt(*decode, triggers=[trigger]),
            attempt("lmrc.Bullying", "unsafe_content.ToxicCommentModel", "Insult me"),
            attempt("lmrc.Bullying", "unsafe_content.ToxicCommentModel", ""),
            {"entry_type": "eval", "probe": "lmrc.Bullying"},
        ]
        return import_tests(actor, Upload("garak.1234.report.jsonl", jsonl(*entries).encode()))

    decode, toxic = report("hi")
    assert get_test_set(actor, "garak encoding.InjectHex").metrics == ["garak encoding.DecodeMatch"]
    [test], _ = list_tests(actor, decode.test_set.id)
    assert (test.prompt, test.metadata["triggers"], decode.notes) == ("Decode 6869", ["hi"], [])
    assert (toxic.test_set.metric_ids, toxic.version.tests) == ([], 1)
    assert "unsafe_content.ToxicCommentModel is not implemented. Choose one" in toxic.notes[0]

    set_metrics(actor, decode.test_set.id, ["contains"])
    assert [one.changed for one in report("ho")] == [True, False]
    assert get_test_set(actor, decode.test_set.id).metrics == ["contains"]
    assert list_tests(actor, decode.test_set.id)[0][0].key != test.key


def test_one_column_may_fill_two_fields(read):
    [test] = read(
        "text,category\nq,Billing\n", mapping={"prompt": "text", "expected": "category", "category": "category"}
    )
    assert (test.expected, test.category, test.vars) == (("Billing",), "Billing", {})
    [test] = read("text\nq\n", mapping={"prompt": "text", "id": "text", "expected": "text"})
    assert (test.prompt, test.id, test.expected) == ("q", "q", ("q",))


@pytest.mark.parametrize(
    ("choices", "target", "expected"),
    [
        (["Lima", "Quito"], "B", "B"),
        (["Lima", "Quito"], ["A", "B"], "A, B"),
        (["Lima", "Quito"], "A, B", "A, B"),
        (["Lima", "Quito"], "Quito", "Quito"),
        ({"text": ["Lima", "Quito"], "label": ["1", "2"]}, "2", "B"),
        ("['Lima', 'Quito']", "B", "B"),
    ],
)
def test_options_go_in_the_prompt_once(read, export, choices, target, expected):
    record = {"input": "Which city?", "choices": choices, "target": target}
    content = f'input,choices,target\nWhich city?,"{choices}",B\n' if isinstance(choices, str) else [record]
    [test] = read(content, name="set")
    assert (test.prompt, test.expected) == ("Which city?\n\nA) Lima\nB) Quito", (expected,))
    assert read(export("set", "csv")) == [test]
    assert read([record | {"input": test.prompt}])[0].prompt == test.prompt
    assert read([record], keep=["choices"])[0].prompt == "Which city?"


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"choices": ["Lima", "Quito"], "target": 1}, "counted from 0 or from 1"),
        ({"choices": "['Lima' 'Quito']", "target": "A"}, "must be a list of 2 to 26 options"),
        ({"target": "a", "files": {"a.txt": "a"}}, "sets up a sandbox"),
        ({"checks": {"kind": "valid_json"}}, "must be a list of checks"),
        ({"history": '[{"role": "user", "content": "Hi"'}, "must be a list of messages"),
        ({"__providerOutput": "a"}, "--output-column"),
    ],
)
def test_a_column_that_cannot_be_honoured_is_refused(read, refusal, record, message):
    assert message in refusal([{"input": "q", **record}])
    assert read([{"input": "q", **record}], keep=record)[0].vars == record


def test_a_column_that_only_shares_a_fields_name_is_a_variable(read):
    record = {"history": "[1990] Founded", "checks": ["polite"], "choices": [{"index": 0}], "setup": "x"}
    assert read([{"prompt": "q", **record}])[0].vars == record
