"""The parameters that promptfoo sends for a provider's `config`, its own defaults included."""

import re
from typing import Any

from branchmark.promptfoo.losses import Lost, as_mapping, as_number, require_known

DEFAULTS = {"temperature": 0, "max_tokens": 1024}

_NO_DEFAULT = {"deepseek": "max_tokens", "mistral": "temperature"}
_REASONS = re.compile(r"(^|/|ft:)(o[134]|gpt-[56])")
_NO_SAMPLING = re.compile(r"claude-(opus-4-[7-9]|([a-z]+-)?[5-9]\b)")
_THINKS_UNASKED = re.compile(r"claude-([a-z]+-)?[5-9]\b")
_SHOWS_THINKING = re.compile(r"(?i)deepseek-(r1|reasoner)|gpt-oss|qwq|qwen-?3|magistral|thinking")
_SHOWS_UNLESS_DISABLED = re.compile(r"(?i)deepseek-(v4|flash)")
_SHARED = ("temperature", "top_p", "user", "metadata", "store", "service_tier", "prompt_cache_key")
_CHAT = (
    *(*_SHARED, "seed", "stop", "presence_penalty", "frequency_penalty", "response_format"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity"),
)
_RESPONSES = (*_SHARED, "max_output_tokens", "reasoning", "truncation")
_ANTHROPIC = ("temperature", "top_p", "top_k", "max_tokens", "stop_sequences", "metadata", "service_tier", "thinking")
_RENAMED = {
    "google": {"temperature": "temperature", "topP": "top_p", "maxOutputTokens": "max_tokens", "stopSequences": "stop"},
    "ollama": {name: name for name in ("temperature", "top_p", "seed", "stop")} | {"num_predict": "max_tokens"},
}


def shows_thinking(model: str, config: dict[str, Any]) -> bool:
    """Whether promptfoo is known to put the model's thinking before its answer. Takes the setting out of `config`."""
    passed = as_mapping(config.get("passthrough"), "`passthrough`").get("thinking")
    is_disabled = isinstance(passed, dict) and passed.get("type") == "disabled"
    is_on = not is_disabled and (passed or _SHOWS_UNLESS_DISABLED.search(model))
    return bool(config.pop("showThinking", is_on or _thinks(config) or _SHOWS_THINKING.search(model)))


def _thinks(config: dict[str, Any]) -> bool:
    return as_mapping(config.get("thinking"), "`thinking`").get("type") not in (None, "disabled")


def parameters(vendor: str, preset: str, model: str, config: dict[str, Any]) -> dict[str, Any]:
    if "tools" in config or "functions" in config:
        raise Lost("It has tools, whose calls promptfoo's assertions read as the output's text. Use `expected_calls`")
    config.pop("maxRetries", None)
    extra = as_mapping(config.pop("extra_body" if preset == "anthropic" else "passthrough", None), "`passthrough`")
    require_known(extra, extra.keys() - {"tools", "functions"}, "passthrough.")
    defaults = {} if config.pop("omitDefaults", False) else _without(DEFAULTS, _NO_DEFAULT.get(vendor, ""))
    if renamed := _RENAMED.get(vendor):
        require_known(config | extra, renamed, "config.")
        return {renamed[key]: value for key, value in config.items()}
    if preset == "anthropic":
        return _anthropic(model, config, _thinks(config)) | extra
    return (_responses if preset == "responses" else _chat)(model, config, defaults) | extra


def _chat(model: str, config: dict[str, Any], defaults: dict[str, int]) -> dict[str, Any]:
    require_known(config, _CHAT, "config.")
    if _REASONS.search(model):
        return _without(config, "max_tokens", *_unsent_sampling(model, config.get("reasoning_effort")))
    unsent = ["max_completion_tokens", "verbosity"] + ["reasoning_effort"] * ("gpt-oss" not in model)
    return _without(defaults | config, *unsent)


def _responses(model: str, config: dict[str, Any], defaults: dict[str, int]) -> dict[str, Any]:
    shape = as_mapping(config.pop("response_format", None), "`response_format`")
    effort, verbosity = config.pop("reasoning_effort", None), config.pop("verbosity", None)
    require_known(config, _RESPONSES, "config.")
    text: dict[str, Any] = {"verbosity": verbosity} if verbosity else {}
    if shape.get("type") == "json_schema":
        named = shape | as_mapping(shape.get("json_schema"), "`json_schema`")
        schema = {"name": named.get("name", "response_schema"), "schema": named.get("schema"), "strict": True}
        text["format"] = {"type": "json_schema", **schema}
    elif shape:
        text["format"] = {"type": shape.get("type")}
    config |= {"text": text} if text else {}
    if not _REASONS.search(model):
        return {key.replace("max_", "max_output_"): value for key, value in defaults.items()} | config
    reasoning = ({"effort": effort} if effort else {}) | as_mapping(config.get("reasoning"), "`reasoning`")
    effort = reasoning.get("effort")
    unsent = [*_unsent_sampling(model, effort), *(["top_p"] if effort not in (None, "none") else [])]
    return _without(config | ({"reasoning": reasoning} if reasoning else {}), *unsent)


def _unsent_sampling(model: str, effort: object) -> list[str]:
    if "gpt-6" in model:
        return [] if effort == "none" else ["temperature", "top_p"]
    return ["temperature"]


def _anthropic(model: str, config: dict[str, Any], thinks: bool) -> dict[str, Any]:
    require_known(config, _ANTHROPIC, "config.")
    params = DEFAULTS | ({"max_tokens": 2048} if thinks or _THINKS_UNASKED.search(model) else {}) | config
    if _NO_SAMPLING.search(model):
        return _without(params, "temperature", "top_k", "top_p")
    if not thinks:
        return _without(params, *(["temperature"] if "top_p" in config else []))
    budget = int(as_number(config["thinking"].get("budget_tokens", 0), "`budget_tokens`"))
    if as_number(params["max_tokens"], "`max_tokens`") <= budget:
        params["max_tokens"] = budget + 1024
    if "top_p" in params:
        params["top_p"] = max(as_number(params["top_p"], "`top_p`"), 0.95)
    return _without(params, "temperature", "top_k")


def _without(params: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name not in names}
