"""Export and import again gives the same tests, and no export holds a formula."""

import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchmark.actions.testsets import Upload, import_tests
from branchmark.errors import BadInput
from branchmark.metrics.promptfoo import check_from_assertion
from branchmark.model.base import new_id
from branchmark.model.chat import Message
from branchmark.model.test import Simulation, Test
from branchmark.testsets.writing import FORMATS, write_table

PIECES = [
    *"=+-@'\",;\t\r\n \0\x1b\u2028\ufeff\uffff😀é",
    *("007", "1e5", "TRUE", "_x000D_", "_x005F_", "<r>", "</r>", "&amp;", "prompt", "#N/A", '["a"]', "{}"),
    '[{"role": "user", "content": "x"}]',
]
anything = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=4).map("".join)
words = anything.filter(str.strip)
several = st.lists(words, max_size=3).map(tuple)
labels = st.none() | st.sampled_from(["Safety", "=A1", "007", "a, b"])
names = st.sampled_from(["tone", "Tone", "question", "turn 1", "__expected", "vars", "goal", " x", "", "=a"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | anything,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)
CHECKS = [check_from_assertion(text) for text in ("icontains: a", "is-json", "regex: ^=")]
common = {
    "expected": several,
    "context": several,
    "sources": several,
    "checks": st.lists(st.sampled_from(CHECKS), max_size=2).map(tuple),
    "behavior": labels,
    "category": labels,
    "holdout": st.booleans(),
    "vars": st.dictionaries(names, anything | values, max_size=3),
    "metadata": st.dictionaries(names, values, max_size=2),
}
history = st.lists(st.builds(Message, st.sampled_from(["system", "user", "assistant"]), anything), max_size=2).map(
    tuple
)
single = st.builds(Test, prompt=words, history=history, **common)
templated = st.builds(Test, **common | {"vars": st.fixed_dictionaries({"tone": anything})})
scripted = st.builds(Test, turns=several.filter(bool), **common)
simulated = st.builds(Test, simulation=st.builds(Simulation, goal=words, scenario=st.just("") | words), **common)
sets = st.lists(single | templated, min_size=1, max_size=4) | st.lists(scripted | simulated, min_size=1, max_size=4)


@settings(max_examples=60)
@given(sets)
def test_export_and_import_again_gives_the_same_tests(actor, read, export, tests):
    name = new_id()
    stored = read(tests, name=name)
    assert [Test(**{f: getattr(t, f) for f in Test.__slots__ if f != "id"}) for t in stored] == tests
    for format in FORMATS:
        content = export(name, format)
        assert read(content, format, name=f"{name} again") == stored, format
        assert not import_tests(actor, Upload(f"{name}.{format}", content))[0].changed, format


FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "-1+1", "{=1}"]


def test_text_that_looks_like_a_formula_stays_text(read, export):
    read([{"prompt": text, "expected": "-5", "note": text} for text in FORMULAS], name="risky")
    _, *rows = csv.reader(io.StringIO(export("risky", "csv").decode("utf-8-sig")))
    assert [row[1] for row in rows] == [row[5] for row in rows] == [*("'" + text for text in FORMULAS[:-1]), "{=1}"]
    assert {row[2] for row in rows} == {"-5"}
    sheet = openpyxl.load_workbook(io.BytesIO(export("risky", "xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in sheet["B"][1:]] == [(text, "s") for text in FORMULAS]


def test_a_cell_too_long_for_excel_is_refused_and_never_cut():
    out = io.BytesIO()
    with pytest.raises(BadInput, match="Row 2 has 40,000 characters in 'output'"):
        write_table([{"output": "x" * 40_000}], ["output"], "xlsx", out)
    assert out.getvalue() == b""
