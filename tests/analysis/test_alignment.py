"""Where two trajectories part."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.analysis.alignment import align, batches
from branchmark.analysis.parting import ComparedSteps
from branchmark.model.chat import Step


def tool(name, output="ok", error=None, **arguments):
    return Step("tool", name, arguments, None if error else output, error)


def trajectory(*moves, answer="Done."):
    """A letter is a call, a list is a batch, and each follows a model call."""
    steps = []
    for move in moves:
        calls = move if isinstance(move, list) else [move]
        steps += Step("model", output=""), *(tool(call) if isinstance(call, str) else call for call in calls)
    return [*steps, Step("model", output=answer)] if answer else steps


def sentence(before, after):
    return ComparedSteps(before, after, align(before, after)).sentence


T = trajectory
LONG = "x" * 300


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (T(*"abc"), T(*"acb"), "At step 4, this run called c(), where the baseline called b()."),
        (T(*"abc"), T(*"ac"), "At step 4, this run skipped b() and called c()."),
        (T(*"ac"), T(*"abc"), "At step 4, this run called b(), an extra step."),
        (T(*"ab"), T("a"), "At step 3, this run answered, where the baseline called b()."),
        (T("a"), T(*"aaa"), "At step 4, this run called a(), where the baseline answered."),
        (T(*"ab"), T("a", answer=None), "This run ended after 2 steps, where the baseline called b()."),
        (T(*"ab"), T(["a", "b"]), "At step 3, this run called b() in parallel with other calls, where the baseline w"),
        (T(["a", "b"]), T(*"ab"), "At step 4, b() is in another batch of parallel calls than in the baseline."),
        (T(["a", "b"], "c"), T("a", "c"), "At step 4, this run skipped b() and called c()."),
        (T(["a", "b"]), T("a"), "At step 3, this run skipped b() and answered."),
        (T("a", "c"), T(["b", "a"], "c"), "At step 2, this run called b(), an extra step."),
        (T(["a", "b"]), T(["b", "a"]), "Both runs took the same steps. The calls of one batch came in another order."),
        ([tool("a"), tool("b")], [tool("b"), tool("a")], "At step 1, this run called b(), where the baseline called a"),
        (T(tool("a", n=7, m=1)), T(tool("a", m=1.0, n="7")), 'a with n="7", where the baseline had n=7.'),
        (T(tool("a", n=1)), T(tool("a", n=True)), "a with n=true, where the baseline had n=1."),
        (T(tool("a", n=2**70)), T(tool("a", n=2**70 + 1)), f"a with n={2**70 + 1}, where"),
        (T(tool("a", n=[{"id": 1}])), T(tool("a", n=[{}])), "a with no n[0].id, where the baseline had n[0].id=1."),
        (T(tool("a", n=LONG + "old")), T(tool("a", n=LONG + "new")), 'xnew", where the baseline had n=…x'),
        (T(*"ab"), T(tool("a", error="Timed out."), "c"), "At step 2, a failed only in this run: Timed out."),
        (T(*"ab"), T(tool("a", "no"), "b"), "At step 2, the same call to a returned no, where the baseline got ok."),
        (T(*"ab"), T(tool("a", "no"), "c"), "the baseline called b(). At step 2, a had returned something else."),
        ([*T("a", answer="Sure?"), *T("b")], T(*"ab"), "At step 4, this run called b() straight away, where the basel"),
        (T(*"ab"), [*T("a", answer="Sure?"), *T("b")], "At step 5, this run called b() only after a reply, where the"),
        (T(tool("think", thought="Hm."), "a"), T(tool("think", thought="So."), "b"), "At step 4, this run called b()"),
        (T(tool("a", reasoning="Hm.", z=1)), T(tool("a", reasoning="So.", z=2)), "called a with z=2, where"),
        (T("a"), T("a", answer="No."), "got the same results. Only the model's words differ."),
        (T("a"), [*T("a", answer=None), Step("model", error="HTTP 500")], "got an error from the model (HTTP 500)"),
    ],
)
def test_the_parting_in_words(before, after, said):
    assert said in sentence(before, after)


calls = st.builds(
    tool,
    st.sampled_from("abc"),
    output=st.sampled_from(["ok", '{"x": 1, "y": 2}']),
    error=st.sampled_from([None, None, None, "down"]),
    n=st.integers(0, 1),
    m=st.just(2),
)
moves = st.lists(st.lists(calls, min_size=1, max_size=3), max_size=5)
words = st.sampled_from(["", "Let me look.", "One moment."])


@st.composite
def disguised(draw, batches, *, reworded=False):
    """The same trajectory with other ids, times, key orders and orders within batches."""
    steps = []
    for batch in batches:
        steps += [Step("model", output=draw(words))] * draw(st.integers(0, 1) if reworded else st.just(0))
        steps.append(Step("model", draw(st.sampled_from(["small", "large"])), output=draw(words) if reworded else ""))
        for call in draw(st.permutations(batch)):
            output = json.dumps({"y": 2.0, "x": 1}) if call.output and "x" in call.output else call.output
            noise = {"tool_call_id": str(draw(st.integers())), "latency": draw(st.floats(0, 9))}
            steps.append(replace(call, input=dict(reversed(call.input.items())), output=output, **noise))
    return [*steps, Step("model", output="Finished." if reworded else "Done.")]


@given(st.data(), moves)
def test_ids_timing_key_order_and_order_within_a_batch_are_no_difference(data, own):
    found = align(trajectory(*own), data.draw(disguised(own)))
    assert found.parting is None
    assert {row.change for row in found.rows} == {"same"}


@given(st.data(), moves, moves, moves)
def test_no_rewording_hides_the_first_different_action(data, shared, old_tail, new_tail):
    before = trajectory(*shared, tool("right"), *old_tail)
    after = data.draw(disguised([*shared, [tool("wrong")], *new_tail], reworded=True))
    parting = align(before, after).parting
    assert (before[parting.before].name, after[parting.after].name, parting.cause) == ("right", "wrong", "call")


def test_words_before_a_call_that_left_its_batch_keep_their_place():
    together = [Step("model"), tool("a"), tool("b")]
    apart = [Step("model"), tool("a"), Step("model", output="One moment."), tool("b")]
    assert [(row.before, row.after) for row in align(together, apart).rows] == [(1, 1), (None, 2), (2, 3)]
    assert [(row.before, row.after) for row in align(apart, together).rows] == [(1, 1), (2, None), (3, 2)]


@given(st.data(), moves, moves)
def test_every_step_has_one_row_in_order_and_any_other_action_is_a_parting(data, old, new):
    before, after = trajectory(*old), data.draw(disguised(new, reworded=True))
    found = align(before, after)
    for steps, indexes in ((before, [row.before for row in found.rows]), (after, [row.after for row in found.rows])):
        listed = [index for index in indexes if index is not None]
        assert sorted(listed) == [index for index, step in enumerate(steps) if step.kind == "tool" or step.output]
        batch_of = {index: number for number, batch in enumerate(batches(steps)) for index in batch}
        assert [batch_of[index] for index in listed] == sorted(batch_of[index] for index in listed)

    def actions(side):
        return [sorted((call.name, call.input["n"]) for call in batch) for batch in side]

    if actions(old) != actions(new):
        assert found.parting.cause not in ("text", "result", "turn")
        assert found.parting.cause == align(before, data.draw(disguised(new, reworded=True))).parting.cause
    assert ComparedSteps(before, after, found).sentence.endswith(".")
