import json
import random
import re
import shlex
from contextlib import suppress

import pytest

from branchmark.actions import endpoints as actions
from branchmark.endpoints.curl.endpoint import from_curl
from branchmark.endpoints.curl.shell import curl_words
from branchmark.endpoints.lookup import check_config
from branchmark.errors import BadInput
from branchmark.model.endpoint import EndpointConfig

KEY = "Planted0123456789abcdefgh"
URL = "https://app.example/ask"
ASK = """-d '{"question": "Where is it?"}'"""


def read(command):
    """What a command gives, which must be fit to save, and show its key nowhere."""
    pasted = from_curl(command)
    check_config(EndpointConfig.model_validate(pasted.config))
    assert "Planted" not in repr(pasted)
    return pasted


def notes(pasted):
    return "\n".join(pasted.notes)


@pytest.mark.parametrize(
    "command",
    [
        r"""curl 'https://app.example/ask' -H 'authorization: Bearer KEY' \
  --data-raw $'{"q":"It\'s late\u0021","tag":"a\\"b\\n \xe9&%x"}'""",
        r"""curl --location 'https://app.example/ask' \
--header 'Content-Type: application/json' \
--header 'Authorization: Bearer KEY' \
--data '{
    "q": "It'\''s late!", "tag": "a\"b\n é&%x"
}'""",
        r"""curl ^"https://app.example/ask^" ^
  -H ^"authorization: Bearer KEY^" ^
  --data-raw ^"^{^\^"q^\^":^\^"It's late^!^\^",^

^\^"tag^\^":^\^"a^\^\^\^"b^\^\n ^é^&^%^x^\^"^}^" """,
        r"""curl "https://app.example/ask" ^
  -H "authorization: Bearer KEY" ^
  --data-raw "^{^\^"q^\^":^\^"It's late^!^\^",^\^"tag^\^":^\^"a^\^\^\^"b^\^\n é&^%^x^\^"^}" """,
        r'''curl "https://app.example/ask" -X POST -H "Authorization: Bearer KEY"
  --data-raw "{""q"":""It's late!"",""tag"":""a\\""b\\n é&%x""}"''',
        r"""$ curl -sSL -XPOST app.example/ask --url https://app.example/ask --oauth2-bearer KEY \
  --json "{\"q\":\"It's late!\",\"tag\":\"a\\\"b\\n é&%x\"}" | jq .""",
        'PS C:\\> curl.exe https://app.example/ask `\r\n -H "Authorization: Bearer KEY" `\r\n'
        ' -d \'{"q":"Is it late?","tag":"a\\"b\\n é&%x"}\'',
        r"""```bash
export OTHER=1
# Ask it
curl https://app.example/ask \  -H "Authorization: Bearer KEY"
  -d @- <<'EOF'
{"q": "It's late!", "tag": "a\"b\n é&%x"}
EOF
```""",
    ],
    ids=["chrome", "postman", "chrome cmd", "older chrome cmd", "firefox cmd", "typed", "powershell", "here-document"],
)
def test_one_request_reads_alike_however_it_was_copied(command):
    pasted = read(command.replace("KEY", KEY))
    body = {"q": "{{ input }}", "tag": 'a"b\n é&%x'}
    assert pasted.config == {"preset": "http", "url": URL, "method": "POST", "body": body}
    assert (pasted.secret.text, len(pasted.notes)) == (KEY, 1)


def test_any_words_survive_the_quoting_of_bash_and_cmd():
    def for_cmd(word):
        return '^"' + re.sub(r"[^\w ']", r"^\g<0>", re.sub(r'["\\]', r"\\\g<0>", word)).replace("^\n", "^\n\n") + '^"'

    draw = random.Random(0)
    for _ in range(300):
        words = ["".join(draw.choices("ab \n'\"\\$`^&|;#%!{é-", k=draw.randint(1, 9))) for _ in range(3)]
        words = [URL, *words]
        assert (
            curl_words(
                "curl " + " \\\n  ".join(f"'{URL}'" if word == URL else shlex.quote(word) for word in words)
            ).arguments
            == words
        )
        assert curl_words("curl " + " ^\n  ".join(map(for_cmd, words))).arguments == words


@pytest.mark.parametrize(
    ("url", "header", "body", "preset"),
    [
        ("https://api.openai.com/v1/chat/completions", "Authorization: Bearer", "messages", "openai"),
        ("https://api.deepseek.com/chat/completions", "Authorization: Bearer", "messages", "openai"),
        ("https://api.openai.com/v1/responses", "Authorization: Bearer", "input", "responses"),
        (
            "https://a.example/openai/deployments/d/chat/completions?api-version=2024-10-21",
            "api-key:",
            "messages",
            "azure",
        ),
        (
            "https://api.anthropic.com/v1/messages",
            "anthropic-version: 2023-06-01' -H 'x-api-key:",
            "messages",
            "anthropic",
        ),
    ],
)
def test_a_providers_example_gets_its_preset(url, header, body, preset):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    pasted = read(f"curl '{url}' -H '{header} {KEY}' -d '{json.dumps({'model': 'm', body: turns, 'top_p': 1})}'")
    assert (pasted.config, pasted.secret.text) == ({"preset": preset, "url": url, "model": "m"}, KEY)
    assert check_config(EndpointConfig(**pasted.config)).url == url
    assert pasted.notes == [
        "These are settings of a run, so give them when you execute one: the system prompt, 'top_p'."
    ]


@pytest.mark.parametrize(
    ("command", "auth", "secret"),
    [
        (f"'{URL}?key=KEY' {ASK}", ("query", "key"), "KEY"),
        (f"{URL}?v=1&accessToken=KEY {ASK}", ("query", "accessToken"), "KEY"),
        (f"{URL} -H 'X-Goog-Api-Key: KEY' {ASK}", ("header", "X-Goog-Api-Key"), "KEY"),
        (f"{URL} -u ann:KEY {ASK}", ("basic", "ann"), "KEY"),
        (f"https://ann:KEY@app.example/ask {ASK}", ("basic", "ann"), "KEY"),
        (f"{URL} -u KEY: {ASK}", (None, None), "\nAuthorization: Basic UGxhbnRlZDAxMjM0NTY3ODlhYmNkZWZnaDo="),
        (f"{URL} -H 'Authorization: Token KEY' {ASK}", (None, None), "\nAuthorization: Token KEY"),
        (
            f"{URL} -b 'sid=KEY; a=s1$o1' -H 'X-CSRFToken: abc' {ASK}",
            (None, None),
            "\nCookie: sid=KEY; a=s1$o1\nX-CSRFToken: abc",
        ),
        (f"{URL} -H 'X-Gate: KEY' {ASK}", (None, None), "\nX-Gate: KEY"),
        (f"{URL} -x ann:KEY@proxy.example:3128 {ASK}", (None, None), "\nProxy-Authorization: ann:KEY"),
        (f"""{URL} -d '{{"q": "Hi", "token": "KEY"}}'""", ("body", "token"), "KEY"),
        (
            f"'{URL}?code=KEY' -H 'Authorization: Bearer KEY2' {ASK}",
            ("query", "code"),
            "KEY\nAuthorization: Bearer KEY2",
        ),
    ],
)
def test_the_key_becomes_the_secret_wherever_it_stands(command, auth, secret):
    pasted = read("curl " + command.replace("KEY", KEY))
    assert (pasted.config.get("auth"), pasted.config.get("auth_name")) == auth
    assert pasted.secret.text == secret.replace("KEY", KEY)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (f"""{URL} -d '{{"q": "Hi", "user": {{"password": "KEY"}}}}'""", "'password' in the body looks like a secret"),
        (f"'{URL}?key=KEY&sig=KEY2' {ASK}", "'sig' in the query looks like a secret"),
        (f"""{URL} -H 'Authorization: Bearer KEY' -d '{{"q": "Hi", "as": ["KEY"]}}'""", "'as' in the body"),
        (f"{URL}/sk-KEY/chat {ASK}", "path holds a key"),
        (
            f"{URL} -H 'Referer: {URL}?key=KEY' -H 'sec-ch-ua: x' -H 'Idempotency-Key: 1' {ASK}",
            "Referer, sec-ch-ua, Idem",
        ),
        (f"{URL} -k {ASK}", "--insecure is left out. Certificates"),
        (f"--cert me.pem:KEY {URL} {ASK}", "--cert is left out"),
        (f"{URL} -H 'X-Thread-Id: 7' {ASK}", "Each test gets a new X-Thread-Id"),
        (f"{URL} -X PATCH {ASK}", "method is now POST"),
        (f"{URL} -d q=Hi --data-urlencode 'lang=en gb'", "sends a form"),
        (f"{URL} {ASK} ;\ncurl https://other.example", "Only the first"),
        (f"https://app.example/chats/5f2c9a10/ask {ASK}", "one conversation"),
        (f"https://YOUR_RESOURCE.example/ask {ASK}", "URL holds a placeholder"),
        (f"""{URL} -d '{{"q": "Hi", "tenant": "{{{{tenant}}}}"}}'""", "'tenant' in the body holds a placeholder"),
    ],
)
def test_what_cannot_be_carried_over_is_named(command, named):
    assert named in notes(read("curl " + command.replace("KEY", KEY)))


@pytest.mark.parametrize(
    "given",
    [
        {"db": "postgresql://app:KEY@db.example/shop"},
        {"callback": "https://app.example/done?token=KEY"},
        {"config": '{"api_key": "KEY"}'},
        {"auth": "Basic KEY"},
        {"headers": [{"name": "Authorization", "value": "Bearer KEY"}]},
        {"credentials": {"value": "KEY"}},
        {"api_keys": {"search": "KEY"}},
        {"api_keys": ["KEY"]},
        {"pass": "KEY"},
        "-u KEY:X",
        "-H 'X-Authentication: KEY'",
        "-H 'X-Token-V2: KEY'",
        """-H 'X-Config: {"api_key":"KEY"}'""",
        "--url-query passcode=KEY",
    ],
)
def test_a_key_of_no_known_shape_is_told_by_what_surrounds_it(given):
    options = f"{given} {ASK}" if isinstance(given, str) else f"-d '{json.dumps({'q': 'Hi'} | given)}'"
    read(f"curl {URL} {options}".replace("KEY", "Planted2-77b4-4e0a-9d51-0c8e6b2f4a17"))


def test_a_value_that_only_resembles_a_secret_stays():
    kept = {"plan": "Basic monthly", "site": "https://app.example:8443/@ann?page=2", "keys": ["customer_2024_total"]}
    kept |= {"stop": "pad_token=[PAD]", "next": "https://app.example/?page_token=2", "form": 'As {"token": "word"}'}
    kept |= {"link": "https://app.example:8443?to=ann@app.example"}
    body = {"question": "Hi"} | kept
    assert read(f"curl {URL} -d '{json.dumps(body)}'").config["body"] == {"question": "{{ input }}"} | kept


@pytest.mark.parametrize(
    "placeholder",
    [
        "$OPENAI_API_KEY",
        "${OPENAI_API_KEY}",
        "$env:OPENAI_API_KEY",
        "%OPENAI_API_KEY%",
        "$(cat key)",
        "<token>",
        "{{key}}",
        "YOUR_API_KEY",
        "sk-...",
    ],
)
def test_a_placeholder_is_neither_expanded_nor_taken_for_the_key(placeholder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for command in (f'{URL} -H "Authorization: Bearer {placeholder}"', f'"{URL}?key={placeholder}"'):
        pasted = read(f"curl {command} {ASK}")
        assert not pasted.secret.text and "placeholder for the key" in notes(pasted)


@pytest.mark.parametrize(
    "option", ["-d @", "--json @", "--data-binary @", "--data-urlencode q@", "-F q=@", "-T ", "-H @", "-b ", "-K "]
)
def test_a_file_is_named_and_never_read(option, tmp_path):
    (tmp_path / "file").write_text(json.dumps({"model": KEY, "messages": []}))
    pasted = read(f"curl -X POST https://app.example/v1/chat/completions {option}{tmp_path / 'file'}")
    assert len(pasted.notes) == 1 and not pasted.secret.text and "model" not in pasted.config


def user(text):
    return {"role": "user", "content": text}


INPUT, SYSTEM = "{{ input }}", {"role": "system", "content": "Answer as briefly as you can."}


@pytest.mark.parametrize(
    ("body", "template"),
    [
        ({"query": "Hi", "system": "Be very brief.", "k": 3}, {"query": INPUT, "system": "Be very brief.", "k": 3}),
        ({"frage": "Wo ist es?", "lang": "de-DE-formal-x"}, {"frage": INPUT, "lang": "de-DE-formal-x"}),
        ({"contents": [{"parts": [{"text": "Hi"}]}]}, {"contents": [{"parts": [{"text": INPUT}]}]}),
        (
            {"messages": [user("A long one"), {"role": "assistant", "content": "Yes"}, user("Hi")]},
            {"messages": "{{ messages }}"},
        ),
        ({"messages": [SYSTEM, user("Hi")]}, {"messages": [SYSTEM, user(INPUT)]}),
        ({"message": "Hi", "chat_history": [["a b", "c"]]}, {"message": INPUT, "chat_history": []}),
        ({"message": "Hi", "sessionId": "s-1"}, {"message": INPUT, "sessionId": "{{ conversation_id }}"}),
        (
            {"query": "query A { a }", "variables": {"text": "Hi"}},
            {"query": "query A { a }", "variables": {"text": INPUT}},
        ),
        (
            {"q": f"Is sk-{KEY} mine?", "sort_key": "date", "eos_token": "</s>"},
            {"q": INPUT, "sort_key": "date", "eos_token": "</s>"},
        ),
        ({"q": "Hi", "system": f"Never say sk-{KEY} aloud"}, {"q": INPUT, "system": "Never say [secret] aloud"}),
        ({"a": "{{input}}", "text": "Hi there"}, {"a": INPUT, "text": "Hi there"}),
    ],
)
def test_the_prompts_place_is_marked(body, template):
    assert read(f"curl {URL} --json {shlex.quote(json.dumps(body))}").config["body"] == template


def test_the_query_of_a_get_becomes_the_body():
    config = read(f"curl -G '{URL}?lang=en&token={KEY}' --data-urlencode 'q=Where is it?'").config
    assert (config["url"], config["method"], config["body"]) == (URL, "GET", {"lang": "en", "q": INPUT})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("fetch('x')", "not a curl"),
        ("curl -s", "no URL"),
        (f"curl {URL} -d '{{", "never closed"),
        ("curl " + "x" * 300_000, "long"),
    ],
    ids=range(4),
)
def test_bad_input_gets_a_clear_error(text, said):
    with pytest.raises(BadInput, match=said):
        from_curl(text)


def test_a_damaged_command_fails_only_with_a_message():
    whole = """curl -sX POST 'https://u:p@app.example/v1/chat/completions?key=a' -H "A: b" -m 5"""
    whole += r""" -d $'{"messages":[{"role":"user"}],"a":["\u0041"]}'"""
    draw = random.Random(0)
    for _ in range(1000):
        at = draw.randrange(5, len(whole))
        with suppress(BadInput):
            assert from_curl(whole[:at] + draw.choice("\\'\"^[]{}@: \n") + whole[at + draw.randrange(9) :]).config[
                "preset"
            ]


def test_the_command_line_saves_an_endpoint_that_sends_the_same_request(cli, actor, endpoint, tmp_path):
    body = {"q": "Hi", "style": "{{ 7 * 7 }} {% raw %} {# {{{", "n": None, "api_key": KEY}
    (tmp_path / "command").write_text(f"curl {endpoint.url} -H 'X-Team: a' -b sid={KEY}2 -d '{json.dumps(body)}'")
    done = cli("endpoints", "save", "app", "--curl", tmp_path / "command", "--set", 'response={"output": "$.a"}')
    endpoint.answer = lambda _: {"a": "Hello"}
    trial = actions.test_connection(actor, ref="app", prompt="Hi")
    assert (trial.reply.output, endpoint.bodies) == ("Hello", [body])
    assert (endpoint.headers[0]["X-Team"], endpoint.headers[0]["Cookie"]) == ("a", f"sid={KEY}2")
    assert "Planted" not in done.output + trial.request + cli("endpoints", "--json").output


@pytest.mark.parametrize("box", ["curl command", "URL"])
def test_a_pasted_command_fills_in_the_form_and_its_key_is_not_shown_again(app, actor, endpoint, box):
    def field(label):
        return next(each for each in [*test.text_input, *test.text_area, *test.button] if each.label == label)

    test = app("endpoints", new=1)
    field("Name").set_value("mine").run()
    body = json.dumps({"model": "small", "messages": [], "seed": 1})
    field(box).set_value(
        f"curl {endpoint.url}/chat/completions -H 'Authorization: Bearer {KEY}' -b a={KEY} -d '{body}'"
    )
    (test if box == "URL" else field("Fill in the form").click()).run()
    assert (field("Model").value, field("Name").value) == ("small", "mine") and "seed" in test.info[0].value
    assert "Planted" not in repr([(each.value, each.proto) for each in [*test.text_input, *test.text_area, *test.info]])
    field("Save endpoint").click().run()
    actions.test_connection(actor, ref="mine")
    assert (endpoint.headers[0]["Authorization"], endpoint.headers[0]["Cookie"]) == (f"Bearer {KEY}", f"a={KEY}")
