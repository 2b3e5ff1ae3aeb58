"""How people spell the name of a tracked metric."""

import re

_WHERE = re.compile(r"^((best|mean)_)?(val|valid|validation|cv|oof|eval|test|train|training)_")


def plain_name(metric: str) -> str:
    """In lower case with underscores, and without where it was measured: `Val/ROC-AUC` is `roc_auc`."""
    return _WHERE.sub("", re.sub(r"[\s./-]+", "_", metric.strip().lower()))
