"""Our prompt templates and request bodies. Each is tried on every test, and must give what promptfoo would send."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.presets import preset_for
from branchmark.endpoints.templates import ChatTemplate, PromptTemplate, compile_prompt
from branchmark.errors import BadInput
from branchmark.metrics.scoring import unused_name
from branchmark.model.chat import Message, Request
from branchmark.model.chat_template import template_text
from branchmark.promptfoo.cases import Case
from branchmark.promptfoo.http_provider import sent_body, with_messages
from branchmark.promptfoo.losses import Lost
from branchmark.promptfoo.nunjucks import as_jinja
from branchmark.promptfoo.prompts import Prompt, chat_in, messages_in, rendered
from branchmark.promptfoo.providers import Provider
from branchmark.promptfoo.source import Source

Template = str | list[dict[str, Any]]


@dataclass
class Filled:
    """A test, with what promptfoo sends for each prompt."""

    case: Case
    texts: dict[Prompt, str]
    messages: dict[Prompt, list[Message]]
    prompt: str  # its variable of that name, which is a field of our tests
    vars: dict[str, Any]


def fill(source: Source, prompts: Sequence[Prompt], cases: Sequence[Case]) -> tuple[list[Prompt], list[Filled]]:
    """A prompt that fits no test is left out. Otherwise it is the test that is."""
    tests = []
    for case in cases:
        own = dict(case.vars)
        is_text = isinstance(own.get("prompt"), str) and own["prompt"].strip()
        tests.append(Filled(case, {}, {}, own.pop("prompt") if is_text else "", own))
    kept = []
    for prompt in prompts:
        failed = []
        for test in tests:
            try:
                test.texts[prompt] = rendered(source, prompt, test.case)
                test.messages[prompt] = messages_in(test.texts[prompt])
            except Lost as reason:
                failed.append((test.case.place, reason))
        if failed and len(failed) == len(tests):
            source.losses.add("prompt", prompt.place, failed[0][1])
            continue
        for place, problem in failed:
            source.losses.add("test", place, f"With {prompt.place}: {problem}")
        kept.append(prompt)
        tests = [test for test in tests if prompt in test.messages]
    return kept, tests


def templates(source: Source, prompts: Sequence[Prompt], tests: Sequence[Filled]) -> dict[Prompt, Template]:
    """Where no template gives promptfoo's text, each test gets that text as a variable."""
    translated = {prompt: found for prompt in prompts if (found := _translated(prompt, tests))}
    for _, compiled in translated.values():
        for name in sorted(compiled.variables - {"prompt", "env"}):
            if not any(name in test.vars for test in tests):
                source.notes.append(f"No test has the variable `{name}`. It is empty, as it is in promptfoo.")
            for test in tests:
                test.vars.setdefault(name, "")
    result: dict[Prompt, Template] = {}
    for number, prompt in enumerate(prompts, 1):
        if prompt in translated and all(_sent(translated[prompt][1], test) == test.messages[prompt] for test in tests):
            result[prompt] = translated[prompt][0]
            continue
        name = unused_name(f"prompt_{number}", {name for test in tests for name in test.vars})
        placeholder = f"{{{{ {name} }}}}" if name.isidentifier() else f'{{{{ vars["{name}"] }}}}'
        is_chat = any(len(test.messages[prompt]) > 1 for test in tests)
        for test in tests:
            test.vars[name] = list(map(asdict, test.messages[prompt])) if is_chat else test.messages[prompt][0].content
        result[prompt] = [{"messages": placeholder}] if is_chat else placeholder
        source.notes.append(f"No template of ours words {prompt.place} alike, so each test holds its text as `{name}`.")
    return result


def _translated(prompt: Prompt, tests: Sequence[Filled]) -> tuple[Template, PromptTemplate | ChatTemplate] | None:
    raw = tests[0].case.around(prompt.raw)
    with suppress(Lost, BadInput, ValueError):
        template: Template = as_jinja(raw)
        if chat_in(raw):
            template = [{"role": each.role, "content": as_jinja(each.content)} for each in messages_in(raw)]
        return template, compile_prompt(template_text(template))
    return None


def _sent(template: PromptTemplate | ChatTemplate, test: Filled) -> list[Message] | None:
    values = {**test.vars, "prompt": test.prompt}
    with suppress(CallError):
        if isinstance(template, ChatTemplate):
            return template.messages(values)
        return [Message("user", template.render(values))]
    return None


def fit_body(source: Source, provider: Provider, prompts: Sequence[Prompt], tests: Sequence[Filled]) -> None:
    """Raises `Lost` unless the HTTP provider's body is promptfoo's for every test."""
    if tests and all(chat_in(test.texts[prompt]) for test in tests for prompt in prompts):
        provider.endpoint["body"] = with_messages(provider.endpoint["body"])
    preset = preset_for(provider.config)
    for test in tests:
        for prompt in prompts:
            theirs = sent_body(source, provider.body, test.case.vars | {"prompt": test.texts[prompt]})
            try:
                is_same = preset.body(Request(test.messages[prompt], vars=test.vars)) == theirs
            except CallError:
                is_same = False
            if not is_same:
                raise Lost(f"No body template of ours gives its request for {test.case.place} and {prompt.place}")
