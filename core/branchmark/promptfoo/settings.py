"""A config's keys other than its prompts, providers and tests."""

import re
from dataclasses import dataclass, field
from typing import Any

from branchmark.model.spec import MAX_CONCURRENCY
from branchmark.promptfoo.losses import as_mapping, as_number
from branchmark.promptfoo.source import Source

_READ = {"prompts", "providers", "targets", "tests", "defaultTest", "scenarios", "env", "description", "tags"}
_OPTIONS = ("evaluateOptions", "commandLineOptions")
# These say where results go and how they are shown.
_NO_EFFECT = {"$schema", "metadata", "outputPath", "sharing", "writeLatestResults"}
_OPTIONS_WITHOUT_EFFECT = {
    *("cache", "showProgressBar", "progressBar", "silent", "verbose", "table", "tableCellMaxLength"),
    *("share", "write", "watch", "output", "description"),
}
_LOST = {
    "extensions": "Its hooks are code, which may change tests and results",
    "nunjucksFilters": "Its filters are code",
    "redteam": "It generates attacks and grades them with plugins",
    "derivedMetrics": "Formulas over named metrics have no counterpart",
    "tracing": "Traces are read from an endpoint's reply or a Python function's spans",
}


@dataclass
class Settings:
    spec: dict[str, Any] = field(default_factory=dict)
    endpoint: dict[str, Any] = field(default_factory=dict)  # for each provider
    grader: Any = None


def read_settings(source: Source) -> Settings:
    config, settings, text = source.config, Settings(), source.folder.text(source.path)
    for key, value in config.items():
        is_store = key not in _LOST and _holds_shared_parts(key, text)
        if value and not (key in _READ or key in _OPTIONS or key in _NO_EFFECT or is_store):
            source.losses.add("setting", key, _LOST.get(key, "It is not a key that the conversion knows"))
    if tags := as_mapping(config.get("tags"), "`tags`"):
        settings.spec["tags"] = [f"{name}={value}" for name, value in tags.items()]
    for group in _OPTIONS:
        for key, value in as_mapping(config.get(group), f"`{group}`").items():
            place = f"{group}.{key}"
            if not value or key in _OPTIONS_WITHOUT_EFFECT:
                continue
            if key == "maxConcurrency":
                settings.spec["concurrency"] = min(int(as_number(value, place)), MAX_CONCURRENCY)
            elif key == "repeat":
                settings.spec["repeats"] = int(as_number(value, place))
            elif key == "delay":
                settings.endpoint["requests_per_minute"] = 60_000 / as_number(value, place)
            elif key == "timeoutMs":
                settings.endpoint["timeout"] = as_number(value, place) / 1000
            elif key == "grader":
                settings.grader = value
            else:
                source.losses.add("setting", place, "It has no counterpart")
    return settings


def _holds_shared_parts(key: str, text: str) -> bool:
    """Whether anchors or `$ref`s point into it. promptfoo reads such a key in no other way."""
    block = re.search(rf"(?m)^{re.escape(key)}:.*(\n([ \t#-].*)?)*", text)
    has_anchor = block is not None and re.search(r"[:-] +&\w", block[0]) is not None
    return has_anchor or f"#/{key}" in text or key == "assertionTemplates" or key.startswith("x-")
