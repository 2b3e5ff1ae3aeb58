import branchmark
from tests.analysis.runs import marked
from tests.support.reading import fill, press


def undo_button(at):
    return next(button for button in at.button if button.label == "Undo")


def test_undo_takes_back_only_a_review_of_the_list_on_show(actor, app):
    run = marked(actor, "--++")
    at = fill(press(app("review", run=run.id), "Pass"), {"Results": "Passes"})
    assert undo_button(at).disabled
    press(press(at, "Fail"), "Undo")
    assert [(own.test_id, own.verdict) for own in branchmark.review(run).reviews] == [("t0", "pass")]
    assert undo_button(at).disabled
    press(fill(at, {"Results": "Failures"}), "Undo")
    assert branchmark.review(run).reviews == []


def test_a_review_that_was_taken_back_is_not_offered_for_undoing(actor, app):
    run = marked(actor, "--")
    at = press(press(press(app("review", run=run.id), "Pass"), "Previous"), "Take back")
    assert undo_button(at).disabled
