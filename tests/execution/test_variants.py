"""Variants in a grid, and prompt templates that are chats."""

import json
from pathlib import Path

import pytest

from branchmark.actions import runs
from branchmark.actions.sweep import distinct_grid
from branchmark.endpoints.templates import compile_prompt
from branchmark.errors import BadInput
from branchmark.yaml_text import write_yaml

CHAT = [
    {"role": "system", "content": "Speak {{ tone }}."},
    {"messages": "{{ shots }}"},
    {"role": "user", "content": "Q: {{ prompt }}"},
]
SHOTS = [{"role": "user", "content": "{{ 1 }}"}, {"role": "assistant", "content": "one"}]


@pytest.fixture
def config(endpoint, monkeypatch):
    monkeypatch.setenv("LARGE_KEY", "a-key-for-large")
    test = {"prompt": 'say "hi"', "expected": "hi", "vars": {"tone": "low", "shots": SHOTS}}
    Path("tests.json").write_text(json.dumps([test]))
    Path("short.txt").write_text("{{ prompt }}!\n")
    large = {"url": endpoint.url.replace("127.0.0.1", "localhost"), "model": "l", "api_key_env": "LARGE_KEY"}
    grid = {
        "provider": [
            {"name": "small", "endpoint": {"url": endpoint.url, "model": "s"}, "params": {"seed": 1}},
            {"name": "large", "endpoint": large},
        ],
        "prompt": [
            {"name": "chat", "prompt_template": CHAT},
            {"name": "short", "prompt_template": {"file": "short.txt"}},
        ],
    }
    spec = {"tests": "tests.json", "metrics": ["contains"], "params": {"top_p": 1}, "grid": grid}
    Path("eval.yaml").write_text(write_yaml(spec))


def sent(endpoint):
    keys = [headers.get("Authorization") for headers in endpoint.headers]
    return [
        (body["model"], body.get("seed"), body["top_p"], key) for body, key in zip(endpoint.bodies, keys, strict=True)
    ]


EACH = [("s", 1, 1, None)] * 2 + [("l", None, 1, "Bearer a-key-for-large")] * 2


def test_a_variant_sets_its_endpoint_and_parameters_together(cli, config, endpoint):
    done = json.loads(cli("run", "-c", "eval.yaml", "--json").stdout)
    assert [run["name"] for run in done] == ["small · chat", "small · short", "large · chat", "large · short"]
    assert sent(endpoint) == EACH
    opening, last = {"role": "system", "content": "Speak low."}, {"role": "user", "content": 'Q: say "hi"'}
    assert endpoint.bodies[0]["messages"] == [opening, *SHOTS, last]
    assert endpoint.prompts[1] == 'say "hi"!'


def test_a_flag_fixes_a_setting_in_every_variant(cli, config, endpoint):
    cli("run", "-c", "eval.yaml", "--param", "seed=7", "--prompt-template", "x {{ prompt }}")
    assert [body["seed"] for body in endpoint.bodies] == [7, 7]
    assert endpoint.prompts == ['x say "hi"'] * 2


def test_the_names_of_key_variables_stay_off_a_team_server(actor, dashboard, cli, config, endpoint, monkeypatch):
    monkeypatch.setenv("BRANCHMARK_HOME", str(Path("laptop").resolve()))
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    cli("run", "-c", "eval.yaml", "--server", dashboard.link())
    assert sent(endpoint) == EACH
    assert "LARGE_KEY" not in runs.get_run(actor, "large · chat").snapshot.model_dump_json()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"provider": [{"model": "m"}]}, "Cannot sweep 'provider'"),
        ({"provider": [{"name": "a", "repeats": 2}]}, "cannot set 'repeats'"),
        ({"provider": [{"name": "a", "params": 1}]}, "params"),
        ({"provider": [{"name": "a", "params": {"seed": 1}}], "params.seed": [2]}, "sets params.seed both in"),
        ({"prompt": [{"name": "a", "prompt_template": ["text"]}]}, "a list of messages"),
    ],
)
def test_a_wrong_variant_is_refused(grid, message):
    with pytest.raises(BadInput, match=message):
        distinct_grid(grid)


@pytest.mark.parametrize("last", [{"role": "assistant", "content": "a"}, {"role": "user", "content": "a", "name": "x"}])
def test_a_chat_that_cannot_be_sent_as_written_is_refused(last):
    with pytest.raises(BadInput, match="prompt template"):
        compile_prompt(json.dumps([CHAT[0], last]))
