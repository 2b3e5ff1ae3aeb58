"""A file as people save it gives the tests of a clean one, or a message that names the cause."""

import datetime
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from branchmark.actions.testsets import import_tests
from branchmark.errors import Forbidden
from branchmark.testsets import limits, table
from branchmark.testsets.decoding import CODE_PAGES

PAIRS = [('Où est le café, "Zoé"?', "À côté; là"), ("Two\nlines", "007")]
CLEAN = 'prompt,expected\n"Où est le café, ""Zoé""?",À côté; là\n"Two\nlines",007\n'
RECORDS = [{"prompt": prompt, "expected": expected} for prompt, expected in PAIRS]
FRAME = pd.DataFrame(RECORDS)
SEMICOLONS = FRAME.to_csv(sep=";", index=False)
LINES = FRAME.to_json(orient="records", lines=True, force_ascii=False)


def pairs(tests):
    return [(test.prompt, *test.expected) for test in tests]


def test_every_ordinary_form_gives_the_same_tests(read, workbook):
    rows = [["prompt", "expected"], *PAIRS]
    forms = {
        "byte order mark": (CLEAN.encode("utf-8-sig"), "csv"),
        "UTF-16 without a mark": (CLEAN.encode("utf-16-be"), "csv"),
        "Unicode Text": (FRAME.to_csv(sep="\t", index=False).encode("utf-16"), "txt"),
        "semicolons": (SEMICOLONS, "CSV"),
        "sep line": ("sep=;\n" + SEMICOLONS, "csv"),
        "tabs": (FRAME.to_csv(sep="\t", index=False), "tsv"),
        "CRLF": (FRAME.to_csv(index=False, lineterminator="\r\n"), "csv"),
        "CR": (CLEAN.replace("d\n", "d\r").replace("à\n", "à\r"), "csv"),
        "loose header": (CLEAN.replace("prompt,expected", " PROMPT ,Expected Output\u00a0"), "csv"),
        "spaces after commas": ('prompt, expected\n"Où est le café, ""Zoé""?", À côté; là\n"Two\nlines", 007', "csv"),
        "titles": ("Prompt\nMade by, Ann\n\n,\n" + CLEAN, "csv"),
        "titles and semicolons": ("Tests, spring;\n;\n" + SEMICOLONS, "csv"),
        "empty rows and columns": ("\n" + CLEAN.replace("d\n", "d,,\n,,,\n\n") + " , \n", "csv"),
        "pandas index": (FRAME.to_csv(), "csv"),
        "copied from a chat": (f"```csv\n{CLEAN}```\n", "csv"),
        "joined files": (CLEAN.replace("là\n", "là\nprompt,expected\n"), "csv"),
        "JSON": (json.dumps(RECORDS, indent=1), "json"),
        "JSON in an object": (json.dumps({"name": "x", "tags": ["a"], "data": RECORDS}, indent=1), "json"),
        "JSON with an object on each line": ("[" + ",\n".join(map(json.dumps, RECORDS)) + "]", "json"),
        "JSON by column": (FRAME.to_json(), "json"),
        "JSON with a list for each column": (json.dumps(FRAME.to_dict("list")), "json"),
        "JSON Lines": ("\n" + LINES.replace("\n", "\r\n\r\n"), "jsonl"),
        "JSON Lines as .json": (LINES.encode("utf-16"), "json"),
        "Parquet": (FRAME.set_axis([5, 1]).iloc[[0, 1]].to_parquet(), "parquet"),
        "workbook": (workbook(Tests=rows), "xlsx"),
        "workbook with more": (
            workbook(Notes=[["Read me"]], Tests=[["Title"], [], *([None, *r] for r in rows)]),
            "xlsx",
        ),
        "DataFrame": (FRAME, ""),
        "dictionaries": (iter(RECORDS), ""),
    }
    clean = read(CLEAN)
    assert pairs(clean) == PAIRS
    for form, (content, extension) in forms.items():
        assert read(content, extension) == clean, form


@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl"])
def test_cells_keep_their_text_through_an_export(read, export, format):
    cells = ["007", "N/A", "None", "1e5", "TRUE", "0", " padded ", "'=1", "-5", "NaN", "null", "[1]"]
    tests = read("prompt,expected,note\n" + "".join(f"{c},{c},{c}\n" for c in cells), name="cells")
    assert [(t.prompt, t.expected, t.vars) for t in tests] == [(c, (c,), {"note": c}) for c in cells]
    assert read(export("cells", format), format) == tests


def test_an_unquoted_json_cell_is_kept_whole_or_refused_by_line(read, refusal):
    assert read('prompt,expected\nq,{"answer":""}\n')[0].expected == ('{"answer":""}',)
    assert "tests.csv line 4: " in refusal('prompt,expected\n"a\nb",c\nq,{"a":1,"b":2}\n')


def test_nan_is_null_and_long_numbers_keep_their_digits(read):
    [test] = read('{"prompt": 42, "expected": NaN, "x": NaN, "y": [Infinity], "z": 123456789012345678901234}', "jsonl")
    assert (test.prompt, test.expected) == ("42", ())
    assert test.vars == {"x": None, "y": ["Infinity"], "z": "123456789012345678901234"}


def test_the_same_prompt_twice_is_two_tests_and_a_blank_answer_is_none(read):
    first, second = read("prompt,expected\nSame,\nSame, \n")
    assert (first.id[:-1], first.id[-2:], second.id[-2:]) == (second.id[:-1], "-1", "-2")
    assert first.expected == second.expected == ()


def test_a_plain_list_has_a_prompt_on_each_line(read):
    prompts = ['Hello, "you"; hi', "a\tb", " indented", "Question?"]
    for content in ("\r\n\r\n".join(prompts), "Prompt\n" + "\n".join(prompts) + "\n"):
        assert [test.prompt for test in read(content, "txt")] == prompts
    assert [test.prompt for test in read(json.dumps(prompts), "json")] == prompts
    assert pairs(read("prompt\n a; b\nc, d\ne, input\n")) == [(" a; b",), ("c, d",), ("e, input",)]


def test_a_test_that_reads_like_a_header_stays_a_test(read):
    assert pairs(read("prompt\nfirst\nquestion\n")) == [("first",), ("question",)]
    tests = read("kind,text\nquestion,Why?\norder,Go\n", mapping={"prompt": "Text"})
    assert [(test.prompt, test.vars["kind"]) for test in tests] == [("Why?", "question"), ("Go", "order")]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("cp1252", "Größe"), ("cp1252", "What’s"), ("cp1250", "Łódź"), ("cp1251", "Привет"), ("cp1254", "Işık")),  # noqa: RUF001
        *(("cp932", "日本の表"), ("gbk", "中国首都"), ("cp949", "한국"), ("mac-roman", "José"), ("cp850", "Größe")),
    ],
)
def test_a_code_page_is_asked_for_and_never_guessed(read, refusal, encoding, word):
    content = ("prompt\r\n" + "What is the capital of France?\r\n" * 50 + f"Explain {word}\r\n").encode(encoding)
    message = refusal(content)
    assert message.startswith("tests.csv line 52 is not in UTF-8")
    assert f"  {encoding} ({CODE_PAGES[encoding]}): {word}" in message.splitlines()
    assert read(content, encoding=encoding)[-1].prompt == f"Explain {word}"


def test_bytes_that_no_code_page_would_mend_are_named(read, refusal):
    assert "line 3 is not in UTF-8, though" in refusal("prompt\nПривет\n".encode() + "café".encode("cp1252"))  # noqa: RUF001
    assert "does not look like text" in refusal(b"PK\x03\x04\x14\0\0\0\xff")
    assert "line 2 cannot be read as cp1252" in refusal(b"prompt\n\x81", encoding="cp1252")
    assert "cannot be read as 'zip'" in refusal(CLEAN, encoding="zip")
    assert read(CLEAN.encode("utf-8-sig"), encoding="utf-8") == read(CLEAN)


def test_a_workbook_gives_what_was_typed(read, workbook):
    cells = {
        42: "42",
        42.5: "42.5",
        0.1 + 0.2: "0.3",
        0.00001: "0.00001",
        True: "TRUE",
        (0.5, "0%"): "50%",
        (0.075, "0.0%"): "7.5%",
        (-0.5, "0%;[Red]-0%"): "-50%",
        (datetime.time(9, 30), "h:mm"): "9:30",
        (7, "000"): "007",
        datetime.datetime(2024, 3, 1): "2024-03-01",
        datetime.time(9, 30): "09:30:00",
        "#N/A": "#N/A",
        "a_x000D_\nb": "a\r\nb",
    }
    tests = read(workbook(Tests=[["prompt", "expected"], *(["q", cell] for cell in cells)]), "xlsx")
    assert [test.expected[0] for test in tests] == list(cells.values())


def test_a_cell_merged_down_counts_for_each_of_its_rows(read, workbook):
    rows = [["behavior", "prompt"], [None, None], ["Facts", "a"], [None, "b"], [None, None], [None, "c"]]
    book, out = openpyxl.load_workbook(io.BytesIO(workbook(Notes=[["x"]], Tests=rows))), io.BytesIO()
    for cells in ("A1:A2", "A3:A5"):
        book["Tests"].merge_cells(cells)
    book.save(out)
    tests = read(out.getvalue(), "xlsx")
    assert [(test.prompt, test.behavior) for test in tests] == [("a", "Facts"), ("b", "Facts"), ("c", None)]


def test_two_sheets_of_tests_are_a_question(read, refusal, workbook):
    book = workbook(Spring=[["prompt"], ["a"]], Autumn=[["prompt"], ["b"]])
    assert "'Spring' and 'Autumn'. Choose one" in refusal(book, "xlsx")
    assert pairs(read(book, "xlsx", sheet="Autumn")) == [("b",)]
    assert "no sheet 'Winter'" in refusal(book, "xlsx", sheet="Winter")


def test_a_dataframe_keeps_whole_numbers_whole(read):
    frame = pd.DataFrame({"id": ["a", "b"], "input": ["x", "y"], "target": [42, None], "at": [pd.Timestamp(0), pd.NaT]})
    tests = read(frame.set_index("id"))
    assert [(t.id, t.expected, t.vars) for t in tests] == [
        ("a", ("42",), {"at": "1970-01-01"}),
        ("b", (), {"at": None}),
    ]
    assert read(frame.to_parquet(), "parquet") == tests


def test_a_float32_reads_as_it_was_typed(read):
    numbers = np.array([0.1, 2.7], np.float32)
    frame = pd.DataFrame({"prompt": ["x", "y"], "expected": numbers, "near": [numbers, numbers]})
    rows = [{"prompt": prompt, "expected": n, "near": numbers} for prompt, n in zip("xy", numbers, strict=True)]
    nullable = frame.astype({"expected": "Float32"})
    for tests in (read(frame), read(nullable), read(frame.to_parquet(), "parquet"), read(rows)):
        assert [(t.expected, t.vars) for t in tests] == [((text,), {"near": [0.1, 2.7]}) for text in ("0.1", "2.7")]


def test_rows_may_hold_the_gaps_and_dates_of_pandas_and_numpy(read):
    day, never = np.datetime64("2024-03-01", "ns"), np.datetime64("NaT", "ns")
    rows = [{"prompt": "x", "expected": value} for value in (day, never, pd.NaT, pd.NA)]
    assert [test.expected for test in read(rows)] == [("2024-03-01",), (), (), ()]
    zoned = pd.Series(pd.to_datetime(["2024-03-01"], utc=True))
    assert read([{"prompt": "x", "days": zoned}])[0].vars == {"days": ["2024-03-01 00:00:00+00:00"]}


def test_bad_files_get_a_message_that_names_the_cause(refusal, workbook):
    cases = [
        ("", "csv", "is empty"),
        (" \n", "jsonl", "is empty"),
        ("prompt,expected\n", "csv", "holds no tests"),
        ("[]", "json", "holds no tests"),
        ("What is 2+2?,4\n", "csv", "No column is named like a prompt"),
        ("prompt,a,a\nx,1,2\n", "csv", "two columns are named 'a'"),
        ('prompt\nfine\n"never closed\nmore\n', "csv", "line 3: a quote opens here"),
        ('prompt\n"Hello" she said\n', "csv", "line 2: text follows a closing quote"),
        ("prompt,expected\nq,1\n,2\n", "csv", "line 3: the prompt is empty"),
        ("prompt,expected\na,b,c\n", "csv", "line 2: 3 fields, but the header has 2"),
        ("prompt,expected\nTwo\nlines,4\n", "csv", "line 2: 1 field, but the header has 2"),
        ("id,prompt\n1,a\n1,b\n", "csv", "line 3: the id '1' is that of line 2 too"),
        ("prompt,holdout\nq,maybe\n", "csv", "'holdout' must be true or false"),
        ('{"prompt": "a"}\n{"prompt": }\n', "jsonl", "line 2: it is not valid JSON"),
        ('{"prompt": "a", "prompt": "b"}\n{"prompt": "c"}', "jsonl", "line 1: it has the key"),
        ('[\n{"prompt": "a"},\n{"prompt"}\n]', "json", "at line 3"),
        ('{"prompt": "a"}\n7\n', "jsonl", "line 2: it must be an object"),
        ('{"prompt": {"a": 1}}', "json", "'prompt' must be text"),
        ('{"prompt": "\\ud800"}', "json", "not valid JSON"),
        ([{"prompt": "\ud800"}], "", "lone surrogate"),
        ([{"prompt": "a", "image": b"\x89PNG"}], "", "type bytes"),
        (b"PK\x03\x04" + bytes(200), "csv", "does not look like text"),
        (CLEAN, "xlsx", "cannot be read as an Excel workbook"),
        (workbook(Tests=[["prompt"], ["a", "stray"]]), "xlsx", "row 2: column 2 holds 'stray'"),
        (workbook(Tests=[["prompt", "expected"], ["q", "=1+1"]]), "xlsx", "row 2: B2 is a formula that was never"),
        (CLEAN, "parquet", "cannot be read as Parquet"),
        (CLEAN, "pdf", "Save it as .csv"),
    ]
    for content, extension, cause in cases:
        assert cause in refusal(content, extension), content


def test_every_bad_row_is_listed_and_nothing_is_stored(refusal):
    message = refusal("prompt,expected\nfine,1\n" + "a,b,c\n" * 500)
    assert "line 3:" in message and "line 12:" in message
    assert message.endswith("At least 90 more rows are bad.\nNothing was imported.")


def test_limits_are_refused_by_name(read, refusal, workbook, monkeypatch):
    assert len(read("prompt\n" + "x" * 1_000_000)[0].prompt) == 1_000_000
    assert "larger than 10 MB" in refusal("prompt\n" + "x" * (limits.MAX_TEST_BYTES + 1))
    assert "larger than 10 MB" in refusal([{"prompt": "x" * (limits.MAX_TEST_BYTES + 1)}])
    assert "1,000" in refusal("prompt," + ",".join(f"c{i}" for i in range(1_000)) + "\nq\n")
    for depth in (60, 100_000):
        assert "more than 50 levels" in refusal('{"prompt": "q", "x": ' + "[" * depth + "]" * depth + "}", "json")
    assert "more than 2,000,000 rows" in refusal("prompt\n" + "q\n" * 2_000_001)
    monkeypatch.setattr(table, "MAX_UNPACKED_BYTES", 1_000_000)
    packed = io.BytesIO(workbook(Tests=[["prompt"], ["q"]]))
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.xml", bytes(2_000_000))
    assert "unpacks to more than" in refusal(packed.getvalue(), "xlsx")
    assert "unpacks to more than" in refusal(pd.DataFrame({"prompt": ["x" * 10_000] * 200}).to_parquet(), "parquet")


def test_a_file_past_the_size_limit_is_not_read(refusal, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert "larger than 500 MB" in refusal(tmp_path / "huge.csv")


def test_only_a_local_editor_imports_a_path(actor, tmp_path):
    (tmp_path / "own.csv").write_text(CLEAN, encoding="utf-8")
    for stranger in (replace(actor, local=False), replace(actor, role="viewer")):
        for path in (tmp_path / "own.csv", "own.csv"):
            with pytest.raises(Forbidden):
                import_tests(stranger, path)


def test_text_that_looks_like_excels_escapes_stays_as_typed(read):
    typed, out = ["a_x000D_b", "a_x005F_b", "x005F_", "bell\x07"], io.BytesIO()
    with xlsxwriter.Workbook(out) as book:  # with shared strings, as spreadsheet programs save them
        book.add_worksheet().write_column(0, 0, ["prompt", *typed])
    assert [test.prompt for test in read(out.getvalue(), "xlsx")] == typed
