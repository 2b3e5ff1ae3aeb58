"""The answers of the tools. `runs.agent_view` decides what an agent may know; these list the fields that it gets."""

from typing import Any

from pydantic_core import to_jsonable_python

from branchmark.actions import endpoints, metrics, partings, results, runs, testsets
from branchmark.actions.tree import experiment_tree
from branchmark.analysis.alignment import has_actions
from branchmark.analysis.step_text import step_line
from branchmark.connection import Connection
from branchmark.model.chat import Reply
from branchmark.model.result import Result

View = dict[str, Any]
MAX_TEXT = 4000
MAX_STEPS = 30

_NODE = ("id", "name", "kind", "status", "metric", "score", "split", "tags", "parent_id", "hypothesis", "test_set")
_EDGE = (
    *("label", "comparable", "reason", "delta", "interval", "evidence", "tone", "within_noise", "incomplete"),
    *("shared", "new", "dropped", "fixed", "broken", "parent_changed", "stopped"),
)
_COUNTS = ("tests", "passed", "failed", "errors", "cut_off", "reused")


def tree(agent: Connection, search: str, offset: int, limit: int) -> View:
    whole, words = agent.call(experiment_tree), search.casefold()
    edges = {edge.child: edge for edge in whole.edges}
    nodes = [
        node for node in reversed(whole.nodes) if any(words in text.casefold() for text in (node.name, *node.tags))
    ]
    return {
        "total": len(nodes),
        "nodes": [
            _pick(node, *_NODE, "group_best", "stage") | _edge(edges.get(node.id))
            for node in nodes[offset : offset + limit]
        ],
        "group_best": [_pick(node, "id", "name", "metric", "score") for node in nodes if node.group_best][:limit],
        "production_without_experiment": to_jsonable_python(whole.production_without_experiment),
    }


def status(agent: Connection, ref: str, *, settings: bool = False) -> View:
    detail = agent.call(runs.get_run, ref)
    run = detail.run
    view = _pick(run, *_NODE, "reason", "plan_id") | _edge(run.edge)
    if run.kind == "evaluation":
        view |= _pick(run, *_COUNTS, "done", "planned")
    if settings and detail.spec:
        view["settings"] = detail.spec.model_dump(mode="json", exclude_defaults=True, exclude={"name", "hypothesis"})
    if settings and detail.summary:
        view |= _pick(detail.summary, "interval", "metrics", "behaviors")
        view |= _pick(detail.summary, *(name for name in ("tools", "parts") if getattr(detail.summary, name)))
    if settings and detail.experiment:
        view |= _pick(detail.experiment, "type", "direction", "settings")
    return view


def failures(agent: Connection, ref: str, behavior: str | None, offset: int, limit: int) -> View:
    only = results.ResultFilter(verdicts=("fail", "error"), behavior=behavior)
    found, total = agent.call(partings.page_with_partings, ref, only, offset, limit)
    return {"total": total, "results": [_failure(*each) for each in found]}


def workspace(agent: Connection) -> View:
    return {
        "workspace": agent.workspace,
        "test_sets": [
            _pick(info.test_set, "name", "type", "description") for info in agent.call(testsets.list_test_sets)
        ],
        "endpoints": [{"name": info.name, "model": info.config.model} for info in agent.call(endpoints.list_endpoints)],
        "metrics": [_pick(metric, "name", "description") for metric in agent.call(metrics.list_metrics)],
    }


def _failure(result: Result, parted: partings.Parted | None) -> View:
    test, reply = result.test, result.reply
    view = {
        "test_id": test.id,
        "behavior": test.behavior,
        "prompt": _cut(test.text),
        "expected": [_cut(answer) for answer in test.expected],
        "output": _cut(reply.output) if reply else None,
        "cut_off": True if reply and reply.cut_off else None,
        "reused": True if reply and reply.reused_from else None,
        "verdict": result.verdict,
        "error": _cut(result.error or "") or None,
        "failed_metrics": {one.name: _cut(one.error or one.reason) for one in result.metrics if one.fell_short},
        "steps": _steps(reply or result.fragment),
        "against_parent": parted and parted.model_dump(),
    }
    return {name: value for name, value in view.items() if value is not None}


def _steps(reply: Reply | None) -> list[str] | None:
    """A long trajectory loses its middle. A model call that only asked for tools has no line."""
    if not (reply and has_actions(reply)):
        return None
    numbered = enumerate(reply.steps, 1)
    lines = [f"{n} {step_line(step, 200)}" for n, step in numbered if step.kind != "model" or step.output or step.error]
    half = MAX_STEPS // 2
    return lines if len(lines) <= MAX_STEPS else [*lines[:half], f"… {len(lines) - MAX_STEPS:,} more", *lines[-half:]]


def _edge(edge: object) -> View:
    return {"against_parent": _pick(edge, *_EDGE)} if edge else {}


def _pick(source: object, *names: str) -> View:
    values = {name: getattr(source, name) for name in names}
    return {name: to_jsonable_python(value) for name, value in values.items() if value not in (None, [], "")}


def _cut(text: str) -> str:
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}… ({len(text):,} characters in all)"
