from branchmark.actions import runs
from tests.execution.test_tool_loop import RESULTS, TOOLS
from tests.support.reading import field, fill, press, unfold, words
from tests.support.runs import echo_tests, evaluate


def test_the_form_takes_its_parents_tool_results_and_changes_them(app, actor, endpoint):
    parent = evaluate(actor, endpoint, echo_tests(2), tools=TOOLS, tool_results=RESULTS, max_steps=4)
    at = unfold(app("execute", parent=parent.id), "Advanced")
    assert field(at, "Most model calls").value == 4 and "lamp" in field(at, "Tool results").value
    assert "names 'gte'" in words(fill(at, {"Tool results": '{"gte": 1}'}))
    press(fill(at, {"Tool results": '{"get": 1}', "Most model calls": None, "Name": "child"}), "Execute Test Set")
    made = runs.get_run(actor, "child").snapshot
    assert (made.tool_results, made.max_steps) == ({"get": 1}, None)
