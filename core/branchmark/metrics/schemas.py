"""Users' JSON Schemas. They reach no network or file, and their patterns and their whole work are bounded in time."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from branchmark.formats import shorten
from branchmark.installs import require
from branchmark.metrics.base import MetricError
from branchmark.metrics.patterns import compile_pattern, search
from branchmark.model.base import is_unicode

Errors = Iterator[ValidationError]

_limit: ContextVar[tuple[float, float]] = ContextVar("limit")  # the deadline in the thread's CPU time, and its seconds


def compile_schema(schema: dict[str, Any]) -> Any:
    """A validator. ValueError where the schema is wrong, or refers outside itself."""
    try:
        dialect: Any = validators.validator_for(schema, default=Draft202012Validator)
        dialect.check_schema(schema, format_checker=None)
        root = specification_with(dialect.ID_OF(dialect.META_SCHEMA) or "").create_resource(_without_dialects(schema))
        keywords = _check(root, Registry().resolver_with_root(root))
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: {error.json_path}: {shorten(error.message, 200)}") from None
    except (RecursionError, TypeError, AttributeError):
        raise ValueError("not a valid JSON Schema") from None
    if {"unevaluatedProperties", "patternProperties"} <= keywords:  # the library would match these without a timeout
        raise ValueError("unevaluatedProperties cannot be used with patternProperties; use additionalProperties")
    if "format" in keywords:
        require("schema formats")
    return _bounded(dialect)(root.contents, registry=Registry())


def with_deadline(check: Callable[[str], str | None], output: str, seconds: float) -> str | None:
    """Runs `check`, whose calls of `violation` share one time limit however many values the output holds."""
    _limit.set((time.thread_time() + seconds, seconds))
    return check(output)


def violation(validator: Any, value: Any) -> str | None:
    """Where the value breaks the schema. TimeoutError where the time is over."""
    try:
        first = next(validator.iter_errors(value), None)
    except RecursionError:
        raise MetricError("The schema refers to itself without end, or the output is nested too deeply.") from None
    error = first and best_match([first])
    return error and f"{shorten(error.json_path, 100)}: {_abridged(error.message)}"


def _abridged(message: str) -> str:
    """The message opens with the whole value, and ends with what is wrong with it."""
    return message if len(message) <= 240 else f"{message[:80]} … {message[-150:]}"


def _without_dialects(value: Any) -> Any:
    """At a `$schema`, the library would go back to its own unbounded validator."""
    if isinstance(value, dict):
        return {
            key: _without_dialects(part) for key, part in value.items() if key != "$schema" or type(part) is not str
        }
    return [_without_dialects(part) for part in value] if isinstance(value, list) else value


def _check(resource: Resource[Any], resolver: Any) -> set[str]:
    """Tries every reference and pattern, and returns the keywords in use."""
    schema = resource.contents
    if not isinstance(schema, dict):
        return set()
    for reference in [schema[key] for key in ("$ref", "$dynamicRef") if key in schema]:
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f"{shorten(reference, 80)!r} is not in this schema, and nothing is fetched") from None
    for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
        compile_pattern(pattern)
    return set(schema).union(*(_check(inner, resolver.in_subresource(inner)) for inner in resource.subresources()))


@cache
def _bounded(dialect: Any) -> Any:
    own = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
        "format": _format,
    }
    extend: Callable[..., Any] = validators.extend
    return extend(dialect, {name: _timed(check) for name, check in (dialect.VALIDATORS | own).items()})


def _timed(check: Callable[..., Any]) -> Callable[..., Any]:
    def in_time(*arguments: Any) -> Any:
        _check_deadline()
        return check(*arguments)

    return in_time


def _check_deadline() -> float:
    """Returns the seconds that were allowed."""
    deadline, seconds = _limit.get()
    if time.thread_time() > deadline:
        raise TimeoutError(f"Checking against the schema was stopped after {seconds:g} s.")
    return seconds


def _matches(pattern: str, text: str) -> bool:
    return search(compile_pattern(pattern), text, _check_deadline()) is not None


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


@lru_cache(maxsize=64)
def format_checker(name: str) -> Callable[[str], bool] | None:
    """jsonschema's own need a library for each format, and take any text with an @ for an address."""
    require("schema formats")
    import jsonschema_rs

    try:
        return jsonschema_rs.Draft202012Validator(
            {"format": name},
            validate_formats=True,
            ignore_unknown_formats=False,
            email_options=jsonschema_rs.EmailOptions(require_tld=True),
        ).is_valid
    except ValueError:
        return None


def _format(validator: Any, name: str, value: Any, schema: Any) -> Errors:
    """A format that the standard lacks is only a note, as it says."""
    if isinstance(value, str) and (check := format_checker(name)) and not (is_unicode(value) and check(value)):
        yield ValidationError(f"{value!r} is not a valid {name}")


def _pattern_properties(validator: Any, patterns: dict[str, Any], value: Any, schema: Any) -> Errors:
    for key in value if isinstance(value, dict) else ():
        for pattern, inner in patterns.items():
            if _matches(pattern, key):
                yield from validator.descend(value[key], inner, path=key)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    for key in value if isinstance(value, dict) else ():
        if key in named or any(_matches(pattern, key) for pattern in patterns):
            continue
        if allowed is False:
            yield ValidationError(f"{key!r} is not an allowed property")
        else:
            yield from validator.descend(value[key], allowed, path=key)


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Errors:
    """The library compares every pair of objects."""
    if wanted and isinstance(value, list) and len(set(map(_comparable, value))) < len(value):
        yield ValidationError("the items are not all different")


def _comparable(value: Any) -> Hashable:
    """Equal where JSON values are: 1 is 1.0, but is not true."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(part)) for key, part in value.items())
    return tuple(map(_comparable, value)) if isinstance(value, list) else (type(value) is bool, value)
