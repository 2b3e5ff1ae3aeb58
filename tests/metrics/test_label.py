import pytest

from branchmark.metrics.labels import Classes

MAIL = ["ham", "spam"]


@pytest.mark.parametrize(
    ("classes", "answer", "named"),
    [
        (MAIL, "**Ham.**", "ham"),
        (MAIL, "This message is spam, as it asks for money.", "spam"),
        (MAIL, "It reads like spam at first.\n\nLabel: ham", "ham"),
        (MAIL, "Spam.\nReal ham has a greeting.", "spam"),
        (MAIL, "Spam, not ham.", "spam"),
        (MAIL, '{"label": "spam"}', "spam"),
        (MAIL, "<label>spam</label>", "spam"),
        (MAIL, "It isn’t spam.", None),
        (MAIL, "non-spam", None),
        (MAIL, "Spam: no", None),
        (MAIL, "Spam?", None),
        (MAIL, "spam or ham", None),
        (MAIL, "Label: spam, or maybe ham", None),
        (MAIL, "ham\nspam", None),
        (MAIL, "I cannot tell whether this is spam.", None),
        (MAIL, "A hamster wrote it.", None),
        (["spam", "not_spam"], "It is NOT SPAM!", "not_spam"),
        (["positive", "very positive"], "Very positive.", "very positive"),
        (["positive", "negative"], "Sentiment: Mixed\n\nIt starts positive, but then turns sour.", None),
        (["positive", "negative"], '{"sentiment": "mixed", "positive": 0.3}', None),
        (["positive", "negative"], "Intent: refund\nSentiment: negative", "negative"),
        (MAIL, "Spam\nCategory: phishing", "spam"),
        (MAIL, "Answer: Yes. This is spam.", "spam"),
        (MAIL, "Classification: spam email", "spam"),
        (MAIL, "Unlikely to be spam", None),
        (MAIL, "There is nothing to suggest spam.", None),
        (MAIL, "is_spam = False", None),
        (MAIL, "This is spam. Any anti-spam filter would say so.", "spam"),
        (["refund", "cancel"], "refund_status", None),
        (["refund", "cancel"], "Intent: refund/exchange", None),
        (["refund", "cancel"], "refund or cancel-order", None),
        (["yes", "no"], "I have no idea.", None),
        (["yes", "no"], "No, it does not.", "no"),
        (["A", "A-", "B"], "That is a hard one.", None),
        (["A", "A-", "B"], "a-", "A-"),
        (["C", "C#", "C++"], "It is written in C++.", "C++"),
        (["-1", "1"], "-1", "-1"),
        (["1", "5"], "1.5", None),
        (["<=50K", ">50K"], ">50k.", ">50K"),
        (["👍", "👎"], "👎", "👎"),
    ],
)
def test_which_class_an_answer_names(classes, answer, named):
    assert Classes(classes).named_in(answer) == named
