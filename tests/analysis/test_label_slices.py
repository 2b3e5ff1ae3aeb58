"""An LLM classifier's diagnostics are sliced by its tests' columns."""

import pytest

import branchmark
from branchmark.actions.diagnostics import moved_rows
from branchmark.analysis.listed_rows import Where
from tests.support.runs import run_outputs


def mail(actor, name, wrong_in=None, **spec):
    rows = []
    for n in range(100):
        truth, language = ["ham", "spam"][n % 2], "de" if n % 4 < 2 else "en"
        about = {"language": language, "labels": ["all", language], "ticket": f"T{n}"}
        answer = "ham" if language == wrong_in else truth
        test = {"id": f"t{n}", "prompt": f"Mail {n:03}", "expected": truth, "metadata": about, "holdout": n >= 80}
        rows.append(test | {"output": answer})
    run_outputs(actor, rows, name=name, metrics=["label"], score_by="macro_f1", **spec)


def test_a_run_and_a_pair_are_sliced_by_a_column_of_the_tests(actor):
    mail(actor, "a")
    mail(actor, "b", "de", parent="a")
    for holdout, rows in ((False, 40), (True, 10)):
        slices = branchmark.diagnose("b", holdout=holdout).slices
        assert [(one.column, one.value, one.rows, one.score) for one in slices] == [
            ("metadata:language", "de", rows, pytest.approx(1 / 3)),
            ("metadata:language", "en", rows, 1),
        ]
    assert [one.value for one in branchmark.diagnose("a", "b").slices if one.clearly_worse] == ["de"]
    rows, _ = moved_rows(actor, "a", "b", "broken", limit=100, where=Where(column="metadata:language", value="de"))
    assert {row.id for row in rows} == {f"t{n}" for n in range(1, 80, 4)}
