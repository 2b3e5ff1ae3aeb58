"""The statistics, and how to find one by its name."""

import re
from contextlib import suppress

from pydantic import ValidationError

from branchmark.evidence.kinds import labels, ranking, regression, scores
from branchmark.evidence.names import plain_name
from branchmark.evidence.statistic import KINDS, Statistic

__all__ = ["find_statistic", "labels", "ranking", "regression", "scores"]

_OPTIONS = {
    "negated": re.compile(r"^(neg)_"),
    "k": re.compile(r"(?:@|_at_)(\d{1,9})(?=_|$)"),
    "average": re.compile(r"^(macro|micro|weighted)_|_(macro|micro|weighted)(?=_|$)"),
    "multi_class": re.compile(r"_(ovr|ovo)(?=_|$)"),
}


def find_statistic(name: str) -> Statistic | None:
    """By a usual name, such as `val_auc`, `f1_macro`, `neg_log_loss` or `ndcg@10`. `recall:spam` is of one class."""
    head, _, positive = name.partition(":")
    base = plain_name(head)
    options: dict[str, object] = {"positive": positive.strip()} if positive else {}
    for option, pattern in _OPTIONS.items():
        if found := pattern.search(base):
            options[option] = option == "negated" or found[found.lastindex or 0]
            base = pattern.sub("", base, count=1)
    for kind in KINDS:
        if base.removesuffix("_score") in kind.names and (kind.lower_is_better or "negated" not in options):
            with suppress(ValidationError):
                return kind.model_validate(options)
    return None
