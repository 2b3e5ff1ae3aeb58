"""Identity, hold-outs, edits and versions."""

import itertools
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlmodel import select

from branchmark.actions import testsets
from branchmark.actions.imports import confirm_import, preview_import
from branchmark.actions.results import ResultFilter, list_results
from branchmark.errors import BadInput, Conflict, Forbidden, NotFound
from branchmark.model.test import Test
from branchmark.store.tables.testsets import Version
from tests.support.runs import run_outputs


def prompts(count, start=0):
    return [f"Question {number}" for number in range(start, start + count)]


def test_an_id_is_the_files_or_follows_the_input(read):
    first = {test.prompt: test for test in read("prompt,expected\na,1\nb,2\n")}
    second = {test.prompt: test for test in read("question,answer,behavior\nnew,0,\nb,2,Facts\na,other,\n")}
    assert (first["a"].id, first["b"].id) == (second["a"].id, second["b"].id)
    assert first["b"].key == second["b"].key
    assert first["a"].key != second["a"].key
    added, kept, own = read(f"id,prompt\n,a\n{first['a'].id},a\n 7 ,a\n")
    assert (added.id, kept.id, own.id) == (first["a"].id[:-1] + "2", first["a"].id, "7")


def test_only_a_changed_file_makes_a_version(actor):
    outcomes = [testsets.import_tests(actor, rows)[0] for rows in (["a", "b"], ["a", "b"], ["b", "a"])]
    assert [(one.version.number, one.changed) for one in outcomes] == [(1, True), (1, False), (2, True)]
    with pytest.raises(BadInput, match="is Single-Turn, and these tests are Multi-Turn"):
        testsets.import_tests(actor, [{"turns": ["a"]}])


def test_a_hold_out_is_stable_across_versions(read, export):
    def held(tests):
        return {test.prompt for test in tests if test.holdout}

    first = held(read(prompts(1_000), name="set", holdout=20))
    assert 160 < len(first) < 240
    grown = read([*prompts(500, 1_000), *reversed(prompts(1_000)), *prompts(50)], name="set")
    assert held(grown) & set(prompts(1_000)) == first < held(grown)
    assert held(grown).isdisjoint(test.prompt for test in grown if not test.holdout)
    assert held(read(export("set", "csv"), name="set", holdout=30)) > held(grown)
    assert not read([{"prompt": min(first), "holdout": False}], name="set")[0].holdout


def test_a_stored_set_is_held_out_as_an_import_would(actor, read):
    read(prompts(100), name="later")
    version = testsets.hold_out(actor, "later", 20)
    assert version.digest == testsets.import_tests(actor, prompts(100), holdout=20)[0].version.digest
    assert version.held_out > 0 == testsets.hold_out(actor, "later", 0).held_out


def test_held_out_tests_appear_only_on_request_and_never_to_an_agent(actor, export):
    testsets.import_tests(actor, ["open"])
    testsets.import_tests(actor, ["open", {"id": "h", "prompt": "secret", "holdout": True}])
    assert testsets.list_tests(actor, "tests", search="secret") == ([], 0)
    assert [test.prompt for test in testsets.list_tests(actor, "tests", holdout=True)[0]] == ["secret"]
    diff = testsets.diff_test_set(actor, "tests")
    assert (diff.added, diff.hidden, diff.changes) == (1, 1, [])
    assert b"secret" in export("tests", "jsonl") and b"secret" not in export("tests", "jsonl", holdout=False)
    agent = replace(actor, agent=True)
    for ask in (
        lambda: testsets.get_test(actor, "tests", "h"),
        lambda: testsets.get_test(agent, "tests", "h", holdout=True),
        lambda: testsets.list_tests(agent, "tests", holdout=True),
        lambda: testsets.diff_test_set(agent, "tests", holdout=True),
    ):
        with pytest.raises(Forbidden):
            ask()


def test_search_looks_at_values_in_any_case(actor):
    rows = [
        {"prompt": "ÄPFEL", "behavior": "A"},
        {"prompt": "x", "expected": 'say "100%"'},
        {"prompt": "y", "n": "äpfel"},
    ]
    testsets.import_tests(actor, rows)

    def found(search, **options):
        return [test.prompt for test in testsets.list_tests(actor, "tests", search=search, **options)[0]]

    assert (found("äpfel"), found("äpfel", behavior="A"), found("äpfel", offset=1)) == (
        ["ÄPFEL", "y"],
        ["ÄPFEL"],
        ["y"],
    )
    assert (found('"100%'), found("prompt")) == (["x"], [])


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from(["add", "edit", "delete"]), st.sets(st.integers(0, 9), min_size=1)), max_size=5)
)
def test_edits_give_the_version_that_an_import_of_the_same_tests_would(actor, read, steps):
    tests = read(prompts(12), name="set")
    for number, (step, picks) in enumerate(steps):
        chosen = [tests[pick] for pick in sorted(picks) if pick < len(tests) - 1]
        if step == "add" or not chosen:
            tests.append(testsets.save_test(actor, "set", Test(prompt="Question 1", behavior="New")))
        elif step == "edit":
            edited = testsets.save_test(actor, "set", Test(prompt=f"Edit {number}", category="c"), replaces=chosen[0])
            assert edited.id == chosen[0].id
            tests[tests.index(chosen[0])] = edited
        else:
            testsets.delete_tests(actor, "set", [test.id for test in chosen])
            tests = [test for test in tests if test not in chosen]
    assert testsets.list_tests(actor, "set") == (tests, len(tests))
    edited, imported = testsets.get_test_set(actor, "set").version, testsets.import_tests(actor, tests)[0].version
    facts = {"digest", "tests", "held_out", "behaviors", "categories"}
    assert edited.model_dump(include=facts) == imported.model_dump(include=facts)


def test_a_stale_edit_or_preview_is_refused(actor, read):
    [test] = read(["a"], name="set")
    preview = preview_import(actor, ["c"], name="set", append=True)
    testsets.save_test(actor, "set", Test(prompt="b"), replaces=test)
    with pytest.raises(Conflict):
        testsets.save_test(actor, "set", Test(prompt="c"), replaces=test)
    with pytest.raises(Conflict):
        confirm_import(actor, preview)
    assert [test.prompt for test in read(["c"], name="set", append=True)] == ["b", "c"]


def test_diff_and_restore(actor):
    testsets.import_tests(actor, [{"prompt": "same"}, {"prompt": "edited", "expected": "1"}, {"prompt": "gone"}])
    testsets.import_tests(actor, [{"prompt": "new"}, {"prompt": "edited", "expected": "2"}, {"prompt": "same"}])
    diff = testsets.diff_test_set(actor, "tests")
    assert [(c.kind, c.test.prompt, c.fields) for c in diff.changes] == [
        ("changed", "edited", ["expected"]),
        ("added", "new", []),
        ("removed", "gone", []),
    ]
    assert testsets.restore_version(actor, "tests", 1).number == 3
    assert testsets.diff_test_set(actor, "tests", 1, 3).unchanged == 3
    with pytest.raises(NotFound, match="no version 9"):
        testsets.diff_test_set(actor, "tests", 9)


def test_deleting_a_set_changes_no_past_run(actor):
    run = run_outputs(actor, [{"prompt": "q", "expected": "a", "output": "a"}])
    testsets.save_test(actor, run.test_set_id, Test(prompt="later"))
    testsets.delete_test_set(actor, run.test_set_id)
    with actor.read() as session:
        assert session.exec(select(Version.id)).all() == [run.version_id]
    assert list_results(actor, run.id, ResultFilter(), 0, 10)[1] == 1


def test_the_commands(cli, tmp_path):
    (tmp_path / "faq.csv").write_text("Q,answer\nWhy?,So\n")
    assert "--map prompt=COLUMN" in cli("tests", "import", "faq.csv", status=2).stderr
    assert "Cannot read" in cli("tests", "import", "missing.csv", status=2).stderr
    assert cli("tests", "import", "faq.csv", "--map", "prompt=Q").stdout == "faq: 1 Single-Turn test, version 1\n"
    record = json.loads(cli("tests", "export", "faq", "--format", "jsonl").stdout)
    assert record | {"id": ""} == {
        "id": "",
        "prompt": "Why?",
        "expected": "So",
        "behavior": None,
        "holdout": False,
        "vars": {},
    }
    cli("tests", "export", "faq", "--output", "faq.xlsx")
    assert "(unchanged)" in cli("tests", "import", "faq.xlsx").stdout
    cli("tests", "export", "nope", "--output", "faq.xlsx", status=2)
    assert (tmp_path / "faq.xlsx").stat().st_size

    (tmp_path / "more.txt").write_text("How?\n")
    cli("tests", "import", "more.txt", "--name", "faq", "--append")
    assert "1 added, 0 removed, 0 changed, 1 the same" in cli("tests", "diff", "faq").stdout
    assert json.loads(cli("tests", "diff", "faq", 2, 1, "--json").stdout)["changes"][0]["before"]["prompt"] == "How?"
    assert [(s["name"], s["tests"]) for s in json.loads(cli("tests", "list", "--json").stdout)] == [("faq", 2)]
    cli("tests", "delete", "faq", status=1)
    assert "Single-Turn" in cli("tests", "list").stdout
    cli("tests", "delete", "faq", "--yes")
    assert "no test sets" in cli("tests", "list").stdout


def test_every_page_of_every_listing_is_a_slice_of_the_tests_that_match(actor):
    rows = [{"prompt": f"q{n} {'kw'[n % 2]}", "behavior": "xyz"[n % 3], "holdout": n % 4 == 0} for n in range(14)]
    testsets.import_tests(actor, rows, name="tests")
    for holdout, behavior, search in itertools.product((False, True), (None, "x", "none"), ("", "w")):
        wanted = [row for row in rows if row["holdout"] == holdout and behavior in (None, row["behavior"])]
        prompts = [row["prompt"] for row in wanted if search in row["prompt"]]
        for offset, limit in ((0, None), (1, 2), (3, 0), (2, 50), (50, 5)):
            only = {"search": search, "behavior": behavior, "holdout": holdout}
            tests, total = testsets.list_tests(actor, "tests", **only, offset=offset, limit=limit)
            assert ([test.prompt for test in tests], total) == (prompts[offset:][:limit], len(prompts))
