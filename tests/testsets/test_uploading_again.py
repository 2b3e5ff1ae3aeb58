"""What a set keeps when a file comes again: its tests, their sides, its columns and its behaviors' names."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchmark.actions import testsets
from branchmark.actions.behaviors import list_behaviors, save_behavior
from branchmark.actions.imports import preview_import
from branchmark.model.base import new_id
from branchmark.model.test import Test


def rows(ids, wording=""):
    return [{"id": str(number), "prompt": f"Question {number}{wording}"} for number in ids]


def sides(actor, name):
    return {test.id: side for side in (False, True) for test in testsets.list_tests(actor, name, holdout=side)[0]}


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(["replace", "append", "share", "mark", "restore"]), st.integers(0, 30)), max_size=6
    )
)
def test_no_test_changes_sides_until_a_person_moves_it(actor, steps):
    name = new_id()
    testsets.import_tests(actor, rows(range(20)), name=name, holdout=40)
    known = sides(actor, name)
    for index, (step, start) in enumerate(steps):
        file = rows(range(start, start + 20), "!" * index)
        if step == "mark":
            test = testsets.get_test(actor, name, min(sides(actor, name)), holdout=True)
            known[test.id] = not test.holdout
            testsets.save_test(actor, name, replace(test, holdout=not test.holdout), replaces=test)
        elif step == "restore":
            testsets.restore_version(actor, name, 1)
        else:
            share = {"holdout": 3 * start} if step == "share" else {}
            testsets.import_tests(actor, file, name=name, append=step != "replace", **share)
        now = sides(actor, name)
        assert now == {id: known.setdefault(id, side) for id, side in now.items()}


def test_only_a_new_share_moves_tests_and_raising_it_releases_none(actor, read):
    def held(tests):
        return {test.id for test in tests if test.holdout}

    first = held(read(rows(range(100)), name="set", holdout=20))
    assert held(read(rows(range(100), "?"), name="set", holdout=20)) == first
    raised = held(read(rows(range(100), "?"), name="set", holdout=30))
    assert raised > first
    assert testsets.hold_out(actor, "set", 30).held_out == len(raised)
    assert held(read(rows(range(100), "?"), name="set", holdout=10)) < raised
    assert not held(read(rows(range(100), "?"), name="set", holdout=0))


@pytest.mark.parametrize("append", [False, True])
def test_an_older_export_releases_no_test_that_was_held_out_since(actor, read, export, append):
    _, second, _ = read("id,prompt,holdout\n1,a,no\n2,b,no\n3,c,yes\n", name="set")
    older = export("set", "csv", holdout=True)
    testsets.save_test(actor, "set", replace(second, holdout=True), replaces=second)
    assert [test.holdout for test in read(older, name="set", append=append)] == [False, True, True]
    # No export ever said no for the third, so a person wrote that.
    edited = [row | {"holdout": "no"} for row in rows([1, 2, 3])]
    [imported] = testsets.import_tests(actor, edited, name="set", append=append)
    assert sides(actor, "set") == {"1": False, "2": True, "3": False}
    assert "says no for 1 test that someone has held out" in imported.notes[-1]
    assert not any(test.holdout for test in read(edited, name="set", append=append, holdout=0))


def test_what_a_file_held_out_a_file_releases(read):
    for cell in ("no", "yes", "no"):
        assert [test.holdout for test in read(f"id,prompt,holdout\n1,a,no\n2,b,{cell}\n", name="set")][1] == (
            cell == "yes"
        )


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize(
    ("stored", "saved", "expected"),
    [
        ("1 2 10", "1.0 2.0 10.0", "1 2 10"),
        ("1.0 2.0 0.0", "1 2 0", "1.0 2.0 0.0"),
        ("007 010", "7 10", "007 010"),
        ("1 1.1", "1 1.1 1.0 1.10", "1 1.1 1.0 1.10"),
        ("01 1", "01 1 1.0", "01 1 1.0"),
    ],
)
def test_an_id_that_a_program_respelled_is_the_same_test(read, stored, saved, expected, append):
    def file(ids):
        return "id,prompt\n" + "".join(f"{id},Question {n}\n" for n, id in enumerate(ids.split()))

    read(file(stored), name="set")
    assert [test.id for test in read(file(saved), name="set", append=append)] == expected.split()


def test_a_duplicate_of_a_marked_test_joins_it(actor, read):
    read([{"id": "a", "prompt": "secret", "holdout": True}, "open"], name="set")
    assert [test.holdout for test in read(["secret", "secret", "open"], name="set")] == [True, True, False]
    assert testsets.save_test(actor, "set", Test(prompt="secret")).holdout


def test_the_same_file_added_again_changes_nothing(actor):
    mixed = [{"prompt": "a"}, {"turns": ["b", "c"]}]
    same_prompt = [{"prompt": "Sum up", "text": text} for text in "xyy"]
    for file in (["a", "b", "a"], rows(range(5)), mixed, same_prompt):
        name = new_id()
        testsets.import_tests(actor, file, name=name, holdout=30)
        for again in (file, file[::-1], file[:1]):
            assert not any(one.changed for one in testsets.import_tests(actor, again, name=name, append=True))


def test_adding_updates_a_test_in_place_and_keeps_what_the_file_has_no_column_for(actor, read):
    read("id,prompt,expected,behavior,tone\n1,a,x,Facts,dry\n2,b,y,,warm\n", name="set")
    a, b, c = read("prompt,expected\nc,3\na,1\n", name="set", append=True)
    assert (a.id, a.expected, a.behavior, a.vars) == ("1", ("1",), "Facts", {"tone": "dry"})
    assert (b.expected, c.prompt) == (("y",), "c")
    _, b, c, d = read("id,prompt\n2,B\n3,c\n4,a\n", name="set", append=True)
    assert (b.prompt, b.expected, c.id, c.expected, d.id) == ("B", ("y",), "3", ("3",), "4")
    [draft] = preview_import(actor, [{"id": "1", "prompt": "A"}, "B", "e"], name="set", append=True).reading.drafts
    assert (draft.updated, len(draft.staged)) == (1, 5)


def test_a_shared_prompt_with_new_variables_is_a_new_test_but_an_edited_test_is_not(actor, read):
    read("prompt,text\nSum up,x\nSum up,y\n", name="set")
    assert [test.vars["text"] for test in read("prompt,text\nSum up,z\n", name="set", append=True)] == ["x", "y", "z"]
    [test] = read(["Helo"], name="edited")
    testsets.save_test(actor, "edited", Test(prompt="Hello"), replaces=test)
    for prompt in ("Hello", "Helo"):
        assert [found.id for found in read([prompt], name="edited", append=True)] == [test.id]


def test_an_export_without_the_held_out_tests_does_not_drop_them(read, export):
    tests = read(rows(range(20)), name="set", holdout=40)
    header, _, *rest = export("set", "csv", holdout=False).splitlines(keepends=True)
    dropped = next(test for test in tests if not test.holdout)
    assert read(b"".join([header, *rest]), name="set", keep_held_out=True) == [t for t in tests if t != dropped]


def test_the_mapping_is_remembered_for_files_that_it_suits(actor, read, export):
    read("Ask,Reply,id\nq,a,1\n", name="set", mapping={"prompt": "Ask", "expected": "Reply", "id": ""})
    first, second = read("Title\nAsk,Reply,id,behavior\nq,a,1,\nr,b,1,Tone\n", name="set")
    assert (second.prompt, second.expected, second.behavior, second.vars) == ("r", ("b",), "Tone", {"id": "1"})
    assert read(export("set", "csv"), name="set") == [first, second]
    [imported] = testsets.import_tests(actor, [{"Ask": "q", "Right": "a"}], name="set")
    assert "The column 'Reply' held `expected` last time" in imported.notes[-1]
    assert read("Ask,prompt\nold,new\n", name="set")[0].prompt == "new"


def test_a_renamed_behavior_does_not_come_back(actor, read):
    content = "prompt,behavior\nq,Saftey\n"
    read(content, name="set")
    save_behavior(actor, "Safety", [], ref="Saftey")
    save_behavior(actor, "Harm", [], ref="Safety")
    assert read(content, name="set")[0].behavior == "Harm"
    assert testsets.restore_version(actor, "set", 1).behaviors == {"Harm": 1}
    assert [behavior.name for behavior in list_behaviors(actor)] == ["Harm"]
    save_behavior(actor, "Saftey", [])
    assert read(content, name="set")[0].behavior == "Saftey"


def test_a_run_for_the_server_reads_its_file_as_the_server_would(actor, dashboard, cli, tmp_path, monkeypatch):
    def file(wording):
        lines = "".join(f"{number},Question {number}{wording},a,a,Tnoe\n" for number in range(30))
        return f"id,Ask,expected,output,behavior\n{lines}".encode()

    testsets.import_tests(actor, testsets.Upload("t.csv", file("")), mapping={"prompt": "Ask"}, holdout=40)
    save_behavior(actor, "Tone", [], ref="Tnoe")
    (tmp_path / "t.csv").write_bytes(file("?"))
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "job"))
    cli("run", "t.csv", "--output-column", "output", "--metric", "contains", "--server", dashboard.link())
    diff = testsets.diff_test_set(actor, "t", 2, 3, holdout=True)
    assert [change.fields for change in diff.changes] == [["prompt"]] * 30
    assert testsets.get_test_set(actor, "t").version.number == 2
