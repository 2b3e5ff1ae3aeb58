"""promptfoo folders that convert whole. The endpoint echoes the last message, so a test's variables decide its output.

A test's description ends with the verdict that promptfoo gives it, which tests/integration/promptfoo confirms.
"""

import json
from collections import Counter
from pathlib import Path

from branchmark.yaml_text import write_yaml

MODEL = {"id": "openai:chat:m", "config": {"apiBaseUrl": "{{ env.MOCK_URL }}"}}


def echo(body):
    if "question" in body:
        return {"data": [{"text": body["question"]}]}
    if "input" in body:
        said = body["input"] if isinstance(body["input"], str) else body["input"][-1]["content"]
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said}]}
        return {"status": "completed", "output": [message], "usage": {"input_tokens": 1, "output_tokens": 1}}
    said = body["messages"][-1]["content"]
    if not body["model"].startswith("claude"):
        return said
    text = said if isinstance(said, str) else said[0]["text"]
    usage = {"input_tokens": 1, "output_tokens": 1}
    return {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else (json.dumps if name.endswith(".json") else write_yaml)(content)
        Path(name).write_text(text, encoding="utf-8")


def config(**fields):
    return {"promptfooconfig.yaml": {"prompts": ["{{ say }}"], "providers": [MODEL]} | fields}


def our_verdicts(cli):
    """Converts the current folder, runs it, and counts each description with its verdict."""
    cli("convert", "--force")
    done = json.loads(cli("run", "-c", "eval.yaml", "--json").stdout)
    tests = map(json.loads, cli("tests", "export", Path.cwd().name, "--format", "jsonl").stdout.splitlines())
    named = {test["id"]: test["metadata"]["description"] for test in tests}
    exports = [
        cli("results", run["id"], "--format", "jsonl").stdout for run in (done if isinstance(done, list) else [done])
    ]
    return Counter(
        (named[row["test_id"]], row["verdict"]) for row in map(json.loads, "".join(exports).encode().splitlines())
    )


def has(value, kind="contains", **rest):
    return {"type": kind, "value": value, **rest}


def group(*asserts, **rest):
    return {"type": "assert-set", "assert": list(asserts), **rest}


def cases(name, asserts, passing, failing, **rest):
    return [
        {"description": f"{name} {say!r}: {verdict}", "vars": {"say": say}, "assert": asserts, **rest}
        for verdict, outputs in (("pass", passing), ("fail", failing))
        for say in outputs
    ]


A, B, C = has("a"), has("b"), has("c")
SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}

ASSERTIONS = config(
    prompts=["file://say.json"],  # promptfoo would take a bare 12 for a list of messages
    tests=[
        *cases("equals", [has("Paris", "equals")], ["Paris"], ["paris", "Paris ", "Paris."]),
        *cases("number", [has(4.0, "equals")], ["4"], ["4.0"]),
        *cases("not-equals", [has("no", "not-equals")], ["No"], ["no"]),
        *cases("icontains", [has("ÉTÉ", "icontains")], ["l'été"], ["ete"]),
        *cases("not-icontains", [has("sorry", "not-icontains")], ["fine"], ["SORRY!"]),
        *cases("any", [has(["x", 7], "contains-any")], ["17", "ox"], ["X"]),
        *cases("not-any", [has("x, y", "not-contains-any")], ["z"], ["y"]),
        *cases("not-all", [has(["x", "y"], "not-icontains-all")], ["x"], ["Y X"]),
        *cases("starts", [has("Yes", "starts-with")], ["Yes."], [" Yes", "yes"]),
        *cases("regex", [has(r"^\d+$", "regex")], ["12"], ["١٢", "1\n2"]),
        *cases("not-regex", [has("a+b", "not-regex")], ["ba"], ["caab"]),
        *cases("halves", [has(r"[\uD800-\uDBFF]", "not-regex")], ["fine"], ["fine 😀"]),
        *cases("two for an emoji", [has("^.{1,3}$", "regex"), has("a", "levenshtein", threshold=2)], ["a😀"], ["ab😀"]),
        *cases("pattern", [has({"pattern": r"^\p{Lu}\d$"}, "is-json")], ['"É1"'], ['"É١"', r'"É1\n"']),
        *cases("one name", [A | {"metric": "m", "weight": 0}, B | {"metric": "m"}], ["b"], ["a"]),
        *cases("json", [has("file://schema.json", "contains-json")], ['See {"n": 1}.'], ['See {"n": "1"}.', "none"]),
        *cases("not-json", [{"type": "not-is-json"}], ["hello"], ["1"]),
        *cases("edits", [has("kitten", "levenshtein", threshold=1)], ["mitten"], ["sitting"]),
        *cases("words", [has({"min": 2, "max": 3}, "word-count")], ["a b"], ["a", "a b c d"]),
        *cases("file", [has("file://word.txt")], ["a {{ word }}"], ["word"]),
        *cases("template", [has("{{ say | upper }}")], ["LOUD"], ["quiet"]),
        *cases("latency", [{"type": "latency", "threshold": 60_000}], ["x"], []),
        *cases("all", [A, B], ["ab"], ["a", "b"]),
        *cases("weights alone", [A | {"weight": 9}, B | {"weight": 0.1}], ["ab"], ["a"]),
        *cases("no weight", [A, B | {"weight": 0}], ["a"], ["b"]),
        *cases("half", [A, B], ["a", "b"], ["c"], threshold=0.5),
        *cases("weighted", [A | {"weight": 2}, B, C | {"weight": 0}], ["a"], ["bc"], threshold=0.6),
        *cases("thirds", [A, B, C], ["abc"], ["ab"], threshold=0.67),
        *cases("tenths", [A | {"weight": 0.1}, B | {"weight": 0.2}, C | {"weight": 0.7}], ["c"], ["ab"], threshold=0.7),
        *cases("no partial credit", [has(["a", "b"], "contains-all"), C], ["ab"], ["a"], threshold=0.2),
        *cases("no near miss", [has("abcd", "levenshtein", threshold=0), has("x")], ["abcd"], ["abc"], threshold=0.2),
        *cases("negated share", [has("a", "not-contains"), B], ["c"], ["a"], threshold=0.5),
        *cases("set", [group(A, B)], ["ab"], ["a"]),
        *cases("set of enough", [group(A, B, threshold=0.5), C], ["ac", "bc"], ["c", "ab"]),
        *cases("set without weight", [group(A, weight=0), B], ["ab"], ["b"]),
        *cases("set's score", [group(A, B, threshold=1, weight=2), C], ["ac", "ab"], ["a", "c"], threshold=0.6),
        *cases("set that always passes", [group(A, threshold=0), B], ["b"], ["a"]),
    ],
) | {"schema.json": SCHEMA, "word.txt": "{{ word }}\n", "say.json": [{"role": "user", "content": "{{ say }}"}]}

SOURCES = config(
    prompts=["{{ greeting }} {{ say }}"],
    assertionTemplates={"hello": has("Hello", "starts-with", metric="tone")},
    defaultTest="file://default.yaml",
    tests=[
        {"description": "ref: pass", "vars": {"say": "x"}, "assert": [{"$ref": "#/assertionTemplates/hello"}]},
        {"description": "default: fail", "vars": {"say": "bad"}},
        {"description": "own variable: fail", "vars": {"say": "x", "greeting": "bad"}},
        {
            "description": "alone: pass",
            "vars": {"say": "bad"},
            "options": {"disableDefaultAsserts": True},
            "assert": [B],
        },
        {"description": "lists: pass", "vars": {"say": ["x", "y"], "greeting": ["Hi", "Ho", "file://words/1.txt"]}},
        {"description": "whole list: pass", "vars": {"say": ["x", "y"]}, "options": {"disableVarExpansion": True}},
        {"description": "pattern: pass", "vars": {"say": "file://words/*.txt"}, "assert": [has("o.$", "regex")]},
        {"description": "yaml: pass", "vars": {"say": "file://words/data.yaml"}, "assert": [has('{"n":[1,2]}')]},
        {"description": "composed: pass", "vars": {"say": "{{ who }}!\n", "who": "Ann"}, "assert": [has("o {{say}}")]},
        {"description": "file of variables: pass", "vars": "words/vars.yaml", "assert": [has("filed")]},
        "file://more/*.{yaml,json}",
        "file://more/lines.jsonl",
        "file://more/rows.csv",
    ],
    scenarios=[
        {
            "config": [{"vars": {"greeting": "Hej", "want": "Hej"}}, {"vars": {"want": "Hello"}, "assert": [has("e")]}],
            "tests": [
                {"description": "scenario: pass", "vars": {"say": "x"}, "assert": [has("{{ want }} x", "equals")]},
                {"description": "scenario's default: fail", "vars": {"say": "bad"}},
            ],
        }
    ],
) | {
    "default.yaml": {"vars": {"greeting": "Hello"}, "assert": [has("bad", "not-contains")]},
    "words/1.txt": "  two.\n\n",
    "words/2.txt": "zero!",
    "words/data.yaml": "n: [1.0, 2]",
    "words/vars.yaml": {"say": "filed"},
    "more/a.yaml": [{"description": "from the config's folder: pass", "vars": {"say": "file://words/2.txt"}}],
    "more/c.yaml": [
        {"description": "untrimmed value: fail", "vars": {"say": "two."}, "assert": [has("file://words/1.txt")]},
        {"description": "value in a set: pass", "vars": {"say": "x"}, "assert": [group(has("file://own.txt"))]},
    ],
    "more/d.yaml": (
        "- description: 'typed values: pass'\n  vars: {say: 007, greeting: no}\n  threshold: .5\n"
        "  assert: [{type: equals, value: no 7, weight: 2}, {type: contains, value: 1.50}]"
    ),
    "own.txt": "{{ say }}",
    "more/b.json": [{"description": "json: fail", "vars": {"say": 1.5}, "assert": [has("1.50")]}],
    "more/lines.jsonl": json.dumps({"description": "jsonl: pass", "vars": {"say": True}, "assert": [has("true")]}),
    "more/rows.csv": (
        "say,__expected1,__expected2,__threshold,__prefix,__description,__metadata:tags[]\n"
        'x,Hello x,"contains-any: q,x",,,csv: pass,"a,b"\n'
        "x,contains: y,,,,csv: fail,\n"
        "x,contains: y,contains: x,0.5,,csv threshold: pass,\n"
        "x,starts-with: Oh Hello,,,Oh ,csv prefix: pass,\n"
        ",icontains: hello,,,,csv blank: pass,\n"
        " x ,contains: o x,,,,csv spaces: fail,\n"
    ),
}

CHAT = [{"role": "system", "content": "You are {{ role }}."}, {"role": "user", "content": "Say {{ say }}"}]
VALUES = {"role": "a\npoet", "user": {"name": "Ann", "items": [1, 2]}, "turns": [{"user": "Hi"}, {"assistant": "Ho"}]}
PROMPTS = config(
    prompts=[
        "file://prompts/*.txt",
        "file://chat.json",
        "file://chat.yaml",
        "file://loop.json",
        {"id": "file://notes.md", "label": "notes"},
        "{% if list %}some{% elseif flag %}flag{% endif %} {{ list.length }} {{ flag }} {{ missing }}{{ nothing }}.",
        "{{ user.name | upper }} {{ user.items | join('+') }} {{ user.items }} {{ user | dump }} {{ user.no }}.",
        "{% for item in user.items %}{{ loop.index }}={{ item + 1 }} {% endfor %}{{ absent | default('none') }}",
        "{{ prompt }} {{ input }} {{ checks }} {{ id }} {{ say | safe }} {# unsaid #}{{ env.MOCK_WORD }}",
        "Open {{ brace",
        "- role: system\n  content: Be brief\n- role: user\n  content: {{ input }}",
    ],
    defaultTest={"vars": VALUES | {"input": "in", "checks": "c", "id": 7}, "assert": [has("zzz", "not-contains")]},
    tests=[
        {"description": "quoted: pass", "vars": {"say": 'a "b" \\ {{ c', "list": [], "flag": True, "prompt": "p"}},
        {"description": "plain: pass", "vars": {"say": "{{ id }} é", "flag": False, "nothing": None}},
    ],
) | {
    "prompts/two.txt": "One {{say}}\n---\n\nTwo {{ say }}\n",
    "prompts/one.txt": "Three {{ say }} {{ checks }}",
    "chat.json": CHAT,
    "chat.yaml": [CHAT[0], {"role": "user", "content": "1+1"}, {"role": "assistant", "content": "2"}, CHAT[1]],
    "loop.json": "[{% for turn in turns %}{% for role, text in turn %}"
    '{"role": "{{ role }}", "content": {{ text | dump }}},{% endfor %}{% endfor %}'
    '{"role": "user", "content": {{ say | dump }}}]',
    "notes.md": "# Task\n\n{{ say }}\n",
}


def model(name, **settings):
    return {"id": name, "config": MODEL["config"] | settings}


SHAPE = {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}
PROVIDERS = config(
    prompts=[{"raw": "{{ say }}", "label": "plain"}, {"id": "file://chat.json", "label": "chat"}],
    providers=[
        model("openai:gpt-4o-mini"),
        model("openai:chat:tuned", temperature=0.7, max_tokens=9, seed=1, stop=["x"], passthrough={"top_k": 2}),
        model("openai:chat:bare", omitDefaults=True) | {"prompts": ["chat"]},
        model("openai:gpt-5-mini", temperature=1, max_tokens=9, max_completion_tokens=99, reasoning_effort="low"),
        model("openai:chat:gpt-6-sol", temperature=0.5, reasoning_effort="none"),
        model("openai:chat:gpt-6-luna", temperature=0.5, top_p=0.5),
        model("openai:gpt-6-luna", reasoning={"effort": "low"}, max_output_tokens=99),
        model("openai:responses:gpt-4.1", response_format=SHAPE),
        model("anthropic:messages:claude-sonnet-4-5", apiBaseUrl="{{ env.MOCK_ROOT }}", top_p=0.5),
        model("anthropic:claude-haiku-4-5", apiBaseUrl="{{ env.MOCK_ROOT }}"),
        *(
            model(f"{name}:{name}-model")
            for name in ("openrouter", "groq", "togetherai", "deepseek", "xai", "cerebras")
        ),
        *(
            model(f"anthropic:claude-{name}", apiBaseUrl="{{ env.MOCK_ROOT }}", showThinking=False, **settings)
            for name, settings in {
                "sonnet-5": {"temperature": 0.5},
                "opus-4-7": {},
                "opus-4-5": {"thinking": {"type": "enabled", "budget_tokens": 3000}, "top_p": 0.5},
            }.items()
        ),
        model("mistral:mistral-small-latest"),
        {
            "id": "https",
            "prompts": ["plain"],
            "config": {
                "url": "{{ env.MOCK_URL }}/ask",
                "method": "POST",
                "headers": {"Content-Type": "application/json", "Authorization": "Bearer {{ env.APP_TOKEN }}"},
                "body": {"question": "{{prompt}}", "count": "{{ count }}", "said": "It is {{ input }}", "n": 1},
                "transformResponse": "json.data[0].text",
            },
        },
    ],
    defaultTest={"vars": {"role": "kind", "count": 2, "input": "late"}},
    tests=cases("model", [has("hi")], ["hi"], ["ho"]),
) | {"chat.json": CHAT}

SUITES = {"assertions": ASSERTIONS, "sources": SOURCES, "prompts": PROMPTS, "providers": PROVIDERS}
_VENDORS = ("OPENAI", "ANTHROPIC", "OPENROUTER", "GROQ", "TOGETHER", "DEEPSEEK", "XAI", "CEREBRAS", "MISTRAL")


def point_at(endpoint, monkeypatch):
    """Every provider of the suites, and the usual grader, is then the mock."""
    endpoint.answer = echo
    addresses = {
        "MOCK_URL": endpoint.url,
        "MOCK_ROOT": endpoint.url.removesuffix("/v1"),
        "OPENAI_API_BASE_URL": endpoint.url,
    }
    keys = {name: f"value-of-{name}" for name in ("APP_TOKEN", *(f"{vendor}_API_KEY" for vendor in _VENDORS))}
    monkeypatch.delenv("OPENAI_API_HOST", raising=False)
    for name, value in (addresses | keys | {"MOCK_WORD": "word"}).items():
        monkeypatch.setenv(name, value)
