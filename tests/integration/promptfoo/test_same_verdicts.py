"""The real promptfoo and a converted config send the same requests, and give the same verdicts."""

import json
import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.promptfoo.suites import SUITES, our_verdicts, point_at, write

VERSION = "0.126.0"
QUIET = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}


@pytest.fixture(scope="session")
def promptfoo():
    """PROMPTFOO names an installed one."""
    folder = Path(sys.prefix) / f"promptfoo-{VERSION}"
    command = Path(os.environ.get("PROMPTFOO") or folder / "node_modules/.bin/promptfoo")
    if not command.exists():
        flags = ["--silent", "--no-audit", "--ignore-scripts"]  # the scripts download browsers and runtimes
        subprocess.run(["npm", "install", *flags, "--prefix", folder, f"promptfoo@{VERSION}"], check=True)
    return command


@pytest.fixture(autouse=True)
def only_loopback(promptfoo, monkeypatch):
    """promptfoo reports home even with telemetry off, so all else goes to a proxy that refuses."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        for name, value in {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1"}.items():
            for spelling in (name, name.upper(), f"npm_config_{name}"):
                monkeypatch.setenv(spelling, value)
        yield


def their_verdicts(promptfoo):
    flags = ["--no-cache", "--no-table", "--no-progress-bar", "--no-write", "--output", "theirs.json"]
    environment = os.environ | QUIET | {"PROMPTFOO_CONFIG_DIR": str(Path("promptfoo-home").resolve())}
    done = subprocess.run([promptfoo, "eval", *flags], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 100), done.stdout + done.stderr
    results = json.loads(Path("theirs.json").read_text())["results"]["results"]
    verdicts = {0: "pass", 1: "fail", 2: "error"}
    return Counter(
        (
            each["testCase"]["description"],
            verdicts[each["failureReason"]] + each.get("error", "") * (each["failureReason"] == 2),
        )
        for each in results
    )


def taken_requests(endpoint):
    requests = Counter()
    for body, headers in zip(endpoint.bodies, endpoint.headers, strict=True):
        key = headers.get("x-api-key") or headers.get("Authorization")
        requests[json.dumps([in_short_form(body), key], sort_keys=True)] += 1
    endpoint.bodies.clear()
    endpoint.headers.clear()
    return requests


def in_short_form(body):
    """Without what only spells out the API's default, and with one form for a message of plain text."""
    defaults = {"stream": False, "text": {"format": {"type": "text"}}, "top_p": 1, "safe_prompt": False}
    body = {key: value for key, value in body.items() if value is not None and defaults.get(key) != value}
    if isinstance(body.get("input"), str):
        body["input"] = [{"role": "user", "content": body["input"]}]
    for holder, key in [(body, "system"), *((message, "content") for message in body.get("messages", ()))]:
        if isinstance(holder.get(key), list):
            [block] = holder[key]
            holder[key] = block["text"]
    return body


@pytest.mark.parametrize("suite", SUITES)
def test_the_same_requests_and_verdicts(suite, promptfoo, cli, endpoint, monkeypatch):
    point_at(endpoint, monkeypatch)
    write(SUITES[suite])
    theirs, their_requests = their_verdicts(promptfoo), taken_requests(endpoint)
    assert [each for each in theirs if not each[0].endswith(f": {each[1]}")] == []
    ours, our_requests = our_verdicts(cli), taken_requests(endpoint)
    differing = [*(f"ours: {each}" for each in our_requests - their_requests), *(their_requests - our_requests)]
    assert not differing, "\n".join(differing)
    assert ours == theirs
    print(f"{suite}: {ours.total()} verdicts")
