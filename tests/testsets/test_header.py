"""Finding the header among titles and tests that look like one."""

import pytest

MAPPING = {"prompt": "Message", "expected": "Reply"}
TABLE = [["No.", "Message", "Reply", "Area"], [1, "One?", "1", "Maths"], [2, "Two?", "2", "Maths"]]


@pytest.mark.parametrize(
    "title", [[["Bot tests", None, None, "May"], []], [["Bot tests"], ["Owner:", "Kim"]], [["Area", "Sales"]], []]
)
def test_titles_are_narrower_than_a_header_that_needs_mapping(read, refusal, workbook, title):
    book = workbook(Tests=[*title, *TABLE])
    assert "The header reads 'No.', 'Message', 'Reply', 'Area'" in refusal(book, "xlsx")
    for mapping in ({"prompt": "Message"}, MAPPING, MAPPING | {"category": "Area"}):
        assert [test.prompt for test in read(book, "xlsx", mapping=mapping)] == ["One?", "Two?"]


def test_a_titles_comma_is_not_the_delimiter(read, refusal):
    content = 'Tests, May\nMessage;Reply\nIs 1,5 more?;yes\n"Net; gross?";2,5\nHello, you;Hi\n'
    assert "The header reads 'Message', 'Reply'" in refusal(content)
    assert [test.expected for test in read(content, mapping=MAPPING)] == [("yes",), ("2,5",), ("Hi",)]


def test_a_test_that_reads_like_a_header_drops_no_test_above_it(read, refusal):
    content = "Message,Reply,Kind,Area\na,1,Greeting,x\nb,2,Question,Reference\nc,3,Order,x\n"
    assert "The header reads 'Message'" in refusal(content)
    assert [test.prompt for test in read(content, mapping=MAPPING)] == ["a", "b", "c"]
    assert "line 1 (Message) or line 3 (question)" in refusal("Message\nhello\nquestion\nbye\n")


def test_a_title_as_wide_as_the_header_is_a_question(read, refusal, workbook):
    title, table = ["Bot tests", "May"], [["Question", "Reply"], ["q", "a"], ["r", "b"]]
    book = workbook(Tests=[title, *table])
    assert "row 1 (Bot tests | May) or row 2 (Question | Reply). Choose one" in refusal(book, "xlsx")
    for answer in ({"header_row": 2}, {"mapping": {"expected": "Reply"}}, {"mapping": {"prompt": "Question"}}):
        assert [test.prompt for test in read(book, "xlsx", **answer)] == ["q", "r"]
    assert len(read(workbook(Tests=[title, [], *table]), "xlsx")) == 2
    assert len(read("# Exported today\n# By Kim\nprompt\nq\n")) == 1
    assert len(read("Bot tests,May\nprompt,expected\nq,a\n")) == 1


def test_a_chosen_row_is_remembered_and_checked(read, refusal):
    content = "Bot tests;May\nQuestion;Reply\nq;a\n"
    assert read(content, name="set", header_row=2) == read(content, name="set")
    assert len(read('"a title that opens a quote" oops\n' + "note\n" * 40 + "prompt\nq\n", header_row=42)) == 1
    assert "nothing that starts on line 9" in refusal(content, header_row=9)
    assert "has no header row" in refusal('{"prompt": "q"}', "json", header_row=1)


def test_the_command_and_eval_yaml_choose_the_row(cli, tmp_path):
    (tmp_path / "t.csv").write_text("Bot tests,May,Kim\nQuestion,Answer,Said\nq,a,a\n")
    assert "--header-row 2" in cli("tests", "import", "t.csv", status=2).stderr
    assert cli("tests", "import", "t.csv", "--header-row", 2).stdout == "t: 1 Single-Turn test, version 1\n"
    (tmp_path / "eval.yaml").write_text("tests: {file: t.csv, name: u, header_row: 2}\nmetrics: [exact_match]\n")
    assert '"passed":1' in cli("run", "-c", "eval.yaml", "--output-column", "Said", "--json").stdout.replace(" ", "")
