"""Filters that look inside stored JSON go by its structure, whatever text it holds."""

import pytest
from sqlmodel import select

from branchmark.actions.results import ResultFilter, list_results
from branchmark.actions.slices import get_slicing
from branchmark.model.chat import ToolCall
from branchmark.model.metric import MetricResult
from branchmark.runs.find import has_tag
from branchmark.runs.results import any_has, metric_value, result_row, with_tests
from branchmark.store.bulk import insert_rows
from branchmark.store.tables.runs import ResultRow, Run
from tests.support.runs import all_results, run_outputs

NAMES = ["a", "A", "a.b", 'say "hi"', "é%_", "\\u0000", "back\\", "7", '","a']
TRAP = '\0 \\\0 \\u0000 {"name":"a","passed":false'


def rewritten(actor, change, tests=3):
    run = run_outputs(actor, [{"prompt": f"{n}", "expected": "b", "output": "b"} for n in range(tests)])
    results = list(all_results(actor, run.id))
    for result in results:
        change(result)
    with actor.write() as session:
        insert_rows(session, ResultRow, [result_row(run.id, each) for each in results], replace_where="1 = 1")
    return run


def test_results_are_filtered_and_sorted_by_any_metric(actor):
    def scored(result):
        at = result.position
        result.metrics = [MetricResult(name, n != at, 1 / (1 + at), TRAP) for n, name in enumerate(NAMES)]
        result.metrics.append(MetricResult("broken", error=TRAP))

    run = rewritten(actor, scored, len(NAMES))
    for position, name in enumerate(NAMES):
        lines, total = list_results(actor, run.id, ResultFilter(metric=name))
        assert ([line.position for line in lines], total) == ([position], 1)
    for name in ("broken", "unknown", "\0"):
        assert list_results(actor, run.id, ResultFilter(metric=name)) == ([], 0)
    value = metric_value('say "hi"')
    with actor.read() as session:
        rows = session.connection().execute(with_tests(run, value, metric_value("broken")).order_by(value)).all()
    assert rows == [(1 / n, None) for n in range(len(NAMES), 0, -1)]


def test_results_are_sliced_by_any_variable(actor):
    given = ["é", 7, 0.5, True, [1, "a"], None]
    rows = [
        {"prompt": f"{n}", "expected": "b", "output": "b", "note": TRAP, **dict.fromkeys(NAMES[2:], value)}
        for n, value in enumerate(given)
    ]
    run = run_outputs(actor, rows)
    expected = {"é": [0], "7": [1], "0.5": [2], "true": [3], "1": [4], "a": [4], "(missing)": [5]}
    for name in NAMES[2:]:
        assert get_slicing(actor, run.id, name).slices == expected


@pytest.mark.parametrize("context", [[], [TRAP]])
def test_a_field_of_a_reply_is_not_confused_with_a_tools_argument(actor, context):
    def change(result):
        result.reply.tool_calls = [ToolCall("find", {"context": TRAP, "cost_at_most": True})]
        result.reply.context = context if result.position == 2 else []

    run = rewritten(actor, change)
    with actor.read() as session:
        found = [any_has(session, run.id, name) for name in ("context", "cost_at_most", "input_tokens", "tool_calls")]
    assert found == [bool(context), False, False, True]


def test_a_tag_matches_only_itself(actor):
    rows = [{"prompt": "a", "expected": "b", "output": "b"}]
    first, second = (run_outputs(actor, rows, tags=tags).id for tags in (NAMES[::2], NAMES[1::2]))
    with actor.read() as session:
        found = [session.exec(select(Run.id).where(has_tag(tag))).all() for tag in (*NAMES, "say", "\0")]
    assert found == [[first], [second]] * 4 + [[first], [], []]
