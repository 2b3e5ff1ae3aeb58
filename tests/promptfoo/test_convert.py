"""`branchmark convert`: what it carries over, what it lists, and what it never does."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchmark.errors import BadInput
from branchmark.promptfoo.convert import convert
from branchmark.yaml_text import read_yaml
from tests.promptfoo.suites import MODEL, SUITES, A, B, config, group, has, model, our_verdicts, point_at, write

GOOD = {"description": "good: pass", "vars": {"say": "a"}, "assert": [A]}
CODE = has("output.length < 9", "javascript")
RUBRIC = has("Is kind", "llm-rubric")
KEY = "sk-" + "Ab1" * 10


@pytest.fixture(autouse=True)
def mock(endpoint, monkeypatch):
    point_at(endpoint, monkeypatch)


def spec():
    return read_yaml(Path("eval.yaml").read_bytes(), "eval.yaml")


def written():
    return list(map(json.loads, Path("eval-tests.jsonl").read_text(encoding="utf-8").splitlines()))


def converted(**fields):
    write(config(**{"tests": [GOOD]} | fields))
    return convert(Path("promptfooconfig.yaml"))


def beside(**test):
    return {"tests": [GOOD, GOOD | test]}


def http(**settings):
    body = {"url": "{{ env.MOCK_URL }}", "method": "POST", "body": {"question": "{{ prompt }}"}}
    return {"id": "http", "config": body | settings}


@pytest.mark.parametrize(("suite", "results"), [("assertions", 87), ("sources", 32)])
def test_a_converted_config_runs_to_promptfoos_verdicts(suite, results, cli):
    write(SUITES[suite])
    verdicts = our_verdicts(cli)
    assert [each for each in verdicts if not each[0].endswith(f": {each[1]}")] == []
    assert verdicts.total() == results


def test_a_prompt_stays_a_template_where_ours_words_it_alike(cli):
    write(SUITES["prompts"])
    assert "each test holds its text as `prompt_6`" in cli("convert").stdout
    prompts = {each["name"]: each["prompt_template"] for each in spec()["grid"]["prompt"]}
    assert prompts["prompts/two.txt #2"] == "Two {{ say }}"
    assert prompts["chat.json"][0] == {"role": "system", "content": "You are {{ role }}."}
    assert prompts["loop.json"] == [{"messages": "{{ prompt_6 }}"}]
    assert written()[0]["vars"]["prompt_8"] == "some 0 true ."
    assert json.loads(cli("run", "-c", "eval.yaml", "--dry-run", "--json").stdout) == {"runs": 13, "calls": 26}


def test_providers_and_prompts_become_a_grid_with_promptfoos_defaults(cli, endpoint):
    prompts = [{"raw": "{{ say }}", "label": "plain"}, {"raw": "{{ say }}!", "label": "loud", "config": {"seed": 2}}]
    providers = [MODEL | {"label": "m"}, model("openai:o3", temperature=1) | {"prompts": ["plain"]}]
    write(config(prompts=prompts, providers=providers, tests=[GOOD], evaluateOptions={"maxConcurrency": 2}))
    assert our_verdicts(cli) == {("good: pass", "pass"): 3}
    assert [each["name"] for each in spec()["grid"]["variant"]] == ["m · plain", "m · loud", "openai:o3 · plain"]
    assert spec()["concurrency"] == 2
    usual = {"model": "m", "temperature": 0, "max_tokens": 1024}
    sent = [{key: value for key, value in body.items() if key != "messages"} for body in endpoint.bodies]
    assert sent == [usual, usual | {"seed": 2}, {"model": "o3"}]


def test_each_grader_becomes_a_judge(cli, endpoint):
    def answer(body):
        return "a" if body["model"] == "m" else json.dumps({"reason": "So.", "category": "yes", "score": 0.6})

    endpoint.answer = answer
    tests = [
        GOOD | {"description": "usual", "assert": [RUBRIC | {"metric": "tone"}]},
        GOOD | {"description": "negated", "assert": [has("Is rude", "not-llm-rubric", provider=model("openai:own"))]},
        GOOD | {"description": "scored", "assert": [RUBRIC | {"threshold": 0.7}], "options": {"provider": "openai:j"}},
    ]
    write(config(tests=tests))
    assert set(our_verdicts(cli)) == {("usual", "pass"), ("negated", "fail"), ("scored", "fail")}
    assert {body["model"] for body in endpoint.bodies} == {"m", "gpt-6-sol", "own", "j"}
    assert written()[0]["checks"][0]["name"] == "tone"


def test_a_judge_sees_the_filled_prompt_and_keeps_the_threshold_of_a_cell(cli, endpoint):
    endpoint.answer = lambda body: "a" if body["model"] == "m" else json.dumps({"reason": "So.", "score": 0.6})
    rows = "say,__expected,__description\nRome,llm-rubric(0.5): Is kind,low\nOslo,llm-rubric(0.8): Is kind,high\n"
    write(config(prompts=["Where is {{ say }}?"], tests="file://t.csv") | {"t.csv": rows})
    assert set(our_verdicts(cli)) == {("low", "pass"), ("high", "fail")}
    assert ["Where is " in str(body) for body in endpoint.bodies if body["model"] != "m"] == [True, True]


@pytest.mark.parametrize(
    ("fields", "part", "named", "tests"),
    [
        (beside(**{"assert": [A, CODE]}), "assertion", "tests[1].assert[1]: `javascript` runs code", 2),
        (beside(**{"assert": [A, has("b", "similar")]}), "assertion", "`similar`", 2),
        (beside(**{"assert": [A, B | {"transform": "output.b"}]}), "assertion", "`transform`", 2),
        (beside(**{"assert": [A, has("file://value.py")]}), "assertion", "is code", 2),
        (beside(**{"assert": [A, {"type": "not-is-refusal"}]}), "assertion", "other phrases", 2),
        (beside(**{"assert": [A, {"type": "cost", "threshold": 1}]}), "assertion", "needs the prices", 2),
        (beside(**{"assert": [A, group(B, CODE, threshold=0.5)]}), "assertion", "needs every assertion", 2),
        (beside(**{"assert": [A, RUBRIC], "options": {"rubricPrompt": "x"}}), "assertion", "rubricPrompt", 2),
        (beside(**{"assert": [CODE]}), "test", "no assertion left", 1),
        (beside(**{"assert": [group(CODE)]}), "test", "no assertion left", 1),
        (beside(**{"assert": []}), "test", "no assertion that can fail", 1),
        (beside(**{"assert": [A | {"weight": 0}]}), "test", "no assertion that can fail", 1),
        (beside(**{"assert": [A, group(B | {"weight": 0}, threshold=0.5)]}), "assertion", "No output reaches", 2),
        (beside(**{"assert": [A, group(threshold=0.5)]}), "assertion", "No output reaches", 2),
        (beside(**{"assert": [A, has(1, "regex")]}), "assertion", "fails every output", 2),
        (beside(threshold=0), "test", "no assertion that can fail", 1),
        (beside(**{"assert": [A, CODE], "threshold": 0.5}), "test", "needs every assertion", 1),
        (beside(**{"assert": [A, RUBRIC], "threshold": 0.5}), "test", "cannot be weighted", 1),
        (beside(options={"transform": "output.trim()"}), "test", "`options.transform`", 1),
        (beside(asserts=[B]), "test", "`asserts`", 1),
        (beside(provider="openai:other"), "test", "`provider`", 1),
        (beside(vars={"say": "file://make.py"}), "test", "is code", 1),
        (beside(vars={"say": "{{ env.APP_TOKEN }}"}), "test", "looks like a secret", 1),
        ({"tests": [GOOD, "file://make.py:tests"]}, "test", "is code", 1),
        ({"tests": [GOOD, "huggingface://datasets/a/b"]}, "test", "huggingface://", 1),
        (
            {"tests": [GOOD | {"options": {"storeOutputAs": "x"}}, GOOD | {"vars": {"say": "{{x}}"}}, GOOD]},
            "test",
            "`x`",
            1,
        ),
        ({"prompts": ["{{ say }}", "{{ say | shout }}"]}, "prompt", "`shout`", 1),
        ({"prompts": ["{{ say }}", "{{ say.toUpperCase() }}"]}, "prompt", "Call", 1),
        ({"prompts": ["{{ say }}", "{% if say == 1 %}x{% endif %}"]}, "prompt", "different types", 1),
        ({"prompts": ["{{ say }}", "{{ _conversation }}"]}, "prompt", "earlier tests", 1),
        ({"prompts": ["{{ say }}", "file://make.py:prompt"]}, "prompt", "is code", 1),
        ({"prompts": ["{{ say }}", '[{"role": "user", "content": [1]}]']}, "prompt", "more than a role", 1),
        ({"providers": [MODEL, "bedrock:nova"]}, "provider", "`bedrock`", 1),
        ({"providers": [MODEL, "openai:embedding:e"]}, "provider", "`openai:embedding`", 1),
        ({"providers": [MODEL, "exec:python make.py"]}, "provider", "is code", 1),
        ({"providers": [MODEL, model("openai:m", mcp={"a": 1})]}, "provider", "`config.mcp`", 1),
        ({"providers": [MODEL, model("openai:m", tools=[])]}, "provider", "tools", 1),
        ({"providers": [MODEL, model("openai:m", user="{{ say }}")]}, "provider", "`say`", 1),
        ({"providers": [MODEL, MODEL | {"transform": "output"}]}, "provider", "`transform`", 1),
        ({"providers": [MODEL, http(transformResponse="json.a.trim()")]}, "provider", "is code", 1),
        ({"providers": [MODEL, http(body={"q": "{{ prompt }}", "a": "{{ no }}"})]}, "provider", "No body template", 1),
        ({"providers": [http()], **beside(**{"assert": [A, has('"a": 1')]})}, "assertion", "spaces in JSON", 2),
        ({"providers": [http(transformResponse="json.a")], **beside(**{"assert": [has('"a":1')]})}, "test", "left", 1),
        ({"providers": [model("openai:chat:Qwen3-8B")]}, "setting", "providers[0].config.showThinking", 1),
        ({"extensions": ["file://make.py:hook"]}, "setting", "extensions", 1),
        ({"defaultTests": {"assert": [B]}}, "setting", "defaultTests", 1),
        ({"evaluateOptions": {"filterRange": "0:1"}}, "setting", "evaluateOptions.filterRange", 1),
        ({"env": {"OPENAI_TEMPERATURE": 1}}, "setting", "env.OPENAI_TEMPERATURE", 1),
    ],
)
def test_what_cannot_be_carried_over_is_listed_by_name(fields, part, named, tests):
    Path("make.py").write_text("open('ran', 'w')")
    done = converted(**fields)
    assert [loss for loss in done.losses if loss.part == part and named in str(loss)], done.losses
    assert done.tests == tests
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "fields", "is_listed"),
    [
        ("openai:chat:m", {"passthrough": {"thinking": {"type": "enabled"}}}, True),
        ("openai:chat:m", {"passthrough": {"thinking": True}}, True),
        ("openai:chat:m", {"passthrough": {"thinking": {"type": "disabled"}}}, False),
        ("deepseek:deepseek-v4-pro", {}, True),
        ("deepseek:deepseek-flash", {}, True),
        ("deepseek:deepseek-flash", {"passthrough": {"thinking": {"type": "disabled"}}}, False),
        ("deepseek:deepseek-flash", {"showThinking": False}, False),
    ],
)
def test_thinking_that_promptfoos_assertions_would_read_is_listed(name, fields, is_listed):
    done = converted(providers=[model(name, **fields)])
    assert [loss.places for loss in done.losses] == [["providers[0].config.showThinking"]] * is_listed


def test_a_test_that_is_lost_does_not_hide_its_assertions():
    done = converted(tests=[GOOD, GOOD | {"options": {"timeout": 5}, "assert": [A, CODE]}])
    assert [(loss.part, loss.places) for loss in done.losses] == [
        ("test", ["tests[1]"]),
        ("assertion", ["tests[1].assert[1]"]),
    ]
    assert done.tests == 1


def test_nothing_is_left_out_unless_it_is_told_to(cli):
    write(config(tests=[GOOD | {"assert": [A, CODE]}, GOOD | {"assert": [CODE]}]))
    refused = cli("convert", "--json", status=2)
    assert "--leave-out converts the rest: 1 test, 1 run." in refused.stderr
    assert [loss["places"] for loss in json.loads(refused.stdout)["left_out"]][1] == ["tests[1]"]
    assert sorted(path.name for path in Path().iterdir()) == ["promptfooconfig.yaml"]
    cli("convert", "--leave-out")
    assert "# Left out: assertion tests[0].assert[1], tests[1].assert[0]: `javascript`" in Path("eval.yaml").read_text()
    assert [test["metadata"]["left_out"] for test in written()] == ["javascript"]


def test_tests_without_assertions_need_a_metric(cli):
    write(config(prompts=["Hello"], tests=[{"description": "bare"}]) | {"own.py": "def short(output): return False"})
    assert "nothing is left to run." in cli("convert", "--leave-out", status=2).stderr
    cli("convert", "--metric", "own.py:short", "--output", "out")
    assert json.loads(cli("run", "-c", "out/eval.yaml", "--json").stdout)["failed"] == 1


def test_an_answer_alone_does_not_stand_in_for_assertions_that_are_left_out(cli):
    write(config(tests=[GOOD | {"assert": [CODE]}, GOOD | {"assert": []}]))
    done = cli("convert", "--leave-out", "--metric", "answered")
    assert "1 test, 1 run" in done.stdout
    assert "a metric other than `answered`" in done.stderr
    assert "2 tests, 1 run" in cli("convert", "--leave-out", "--metric", "length:80", "--force").stdout


def test_the_command_that_it_suggests_fails_on_a_failed_test(cli):
    write(config(tests=[GOOD, GOOD | {"assert": [B]}]))
    assert "add --min-score 100%" in cli("convert").stdout
    cli("run", "-c", "eval.yaml", "--min-score", "100%", status=1)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_make_no_difference(end):
    Path("two.txt").write_bytes(f"One{end}{{{{ say }}}}{end}---{end}Two {{{{ say }}}}{end}".encode())
    grid = read_yaml(converted(prompts=["file://two.txt"]).files["eval.yaml"], "eval.yaml")["grid"]
    assert [each["prompt_template"] for each in grid["prompt"]] == ["One\n{{ say }}", "Two {{ say }}"]


@pytest.mark.parametrize(("name", "text"), [("t.csv", "say,__expected\n"), ("t.jsonl", "\n"), ("t.yaml", "# none")])
def test_an_empty_file_of_tests_is_refused(name, text):
    write({name: text})
    with pytest.raises(BadInput, match="holds no tests"):
        converted(tests=[GOOD, f"file://{name}"])


def test_a_yaml_file_may_be_larger_than_an_eval_yaml():
    write(config(tests="file://t.yaml") | {"t.yaml": f"- vars: {{say: {'a' * 2**20}}}\n  assert: [{json.dumps(A)}]"})
    assert convert(Path("promptfooconfig.yaml")).tests == 1


def test_no_file_is_replaced_unasked_and_no_source_ever(cli):
    write(config(tests=[GOOD]) | {"eval.yaml": "mine"})
    assert "--force" in cli("convert", status=2).stderr
    assert (Path("eval.yaml").read_text(), Path("eval-tests.jsonl").exists()) == ("mine", False)
    write(config(tests="file://eval.yaml") | {"eval.yaml": [GOOD]})
    assert "is a part of the promptfoo config" in cli("convert", "--force", status=2).stderr


@pytest.mark.parametrize(
    ("fields", "variable"),
    [
        ({"providers": [model("openai:m", apiKey=KEY)]}, "PROVIDER_API_KEY"),
        ({"providers": [model("openai:m", apiKey="{{ env.APP_TOKEN }}")]}, "APP_TOKEN"),
        ({"providers": [http(headers={"X-App": KEY})]}, "PROVIDER_API_KEY"),
        ({"providers": [http(headers={"X-App": "{{ env.MOCK_WORD }}"})]}, "MOCK_WORD"),
        ({"env": {"OPENAI_API_KEY": KEY}}, "OPENAI_API_KEY"),
        ({"providers": [http(url=f"http://127.0.0.1:9/?key={KEY}")]}, None),
        ({"providers": [http(url=f"http://me:{KEY}@127.0.0.1:9/")]}, None),
        ({"providers": [http(body={"q": "{{ prompt }}", "api_key": KEY})]}, None),
        ({"providers": [http(body={"q": "{{ prompt }}", "t": "{{ env.APP_TOKEN }}"})]}, None),
        ({"providers": [model("openai:m", passthrough={"user": KEY})]}, None),
    ],
)
def test_a_key_is_neither_written_nor_shown(fields, variable):
    done = converted(**fields)
    assert KEY not in repr(done) and "value-of" not in repr(done)
    assert (f"api_key_env: {variable}\n".encode() in done.files["eval.yaml"]) if variable else not done.files


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tests": "file://missing.csv"}, "No file matches missing.csv"),
        ({"tests": [{"assert": [{"$ref": "#/nowhere"}]}]}, "points at nothing"),
        ({"tests": [{"$ref": "#/tests/0"}]}, "form a circle"),
        ({"tests": [{"assert": ["contains"]}]}, r"tests\[0\].assert\[0\] must be an assertion"),
        ({"tests": [{"vars": {key: list("0123456789") for key in "abcdef"}}]}, "more than 200,000 tests"),
        ({"prompts": [f"Use {KEY}"]}, "looks like an API key"),
        ({"providers": []}, "no `providers`"),
    ],
)
def test_a_faulty_config_is_refused(fields, message):
    with pytest.raises(BadInput, match=message):
        converted(**fields)


NAMES = """id config label raw prompts vars assert type value threshold weight metric options provider tests headers
body url apiKey prefix metadata $ref repeat delay path thinking response_format"""
KEYS = st.sampled_from(NAMES.split())
WORDS = ["", "a", "{{ say }}", "{%", "contains", "equals", "is-json", "assert-set", "llm-rubric", "openai:m", "http"]
ANYTHING = st.recursive(
    st.sampled_from([None, True, -1, 0, 0.5, 2, *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
PLACES = [
    lambda key, value: {"tests": [GOOD | {key: value}]},
    lambda key, value: {"tests": [GOOD | {"options": {key: value}, "assert": [RUBRIC]}]},
    lambda key, value: {"tests": [GOOD | {"assert": [A | {key: value}, group(B) | {key: value}], "threshold": 0.5}]},
    lambda key, value: {"providers": [MODEL | {key: value}, model("openai:m", **{key: value}), http(**{key: value})]},
    lambda key, value: {"prompts": [{"raw": "a", key: value}]},
    lambda key, value: {"scenarios": [{key: value}], "evaluateOptions": {key: value}},
    lambda key, value: {key: value, "defaultTest": value, "env": value},
]


@settings(max_examples=25)
@given(st.sampled_from(PLACES), KEYS, ANYTHING)
def test_any_value_in_any_place_converts_or_gets_a_message(place, key, value):
    try:
        done = converted(**place(key, value))
    except BadInput as error:
        assert str(error).strip()
    else:
        assert done.files or done.losses


@pytest.mark.parametrize(
    "body",
    [
        {"token": "SECRET"},
        {"key": "SECRET"},
        {"db": "postgres://app:SECRET@db.example/shop"},
        {"db": "{{ env.DATABASE_URL }}"},
        {"login": "{{ env.DB_PASS }}"},
        {"login": "{{ env.APP_JWT }}"},
    ],
)
def test_a_secret_of_no_known_shape_is_listed_and_not_copied_into_the_body(body):
    secret = "3f9a1c2e-77b4-4e0a-9d51-0c8e6b2f4a17"
    write({".env": f"DATABASE_URL=postgres://app:{secret}@db.example/shop\nDB_PASS={secret}\nAPP_JWT={secret}\n"})
    body = {name: value.replace("SECRET", secret) for name, value in body.items()}
    found = converted(providers=[http(body={"question": "{{ prompt }}"} | body)])
    assert "looks like a secret" in str(found.losses[0]) and secret not in repr(found)
