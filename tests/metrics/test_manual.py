import re
from pathlib import Path

from branchmark.metrics.describe import settings_of
from branchmark.metrics.kinds import all_kinds
from branchmark.metrics.resolve import resolve_metrics
from branchmark.model.spec import RunSpec
from branchmark.yaml_text import read_yaml
from docs.generate import metric_reference

DOCS = Path(__file__).parents[2] / "docs"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / "metrics.md").read_text(encoding="utf-8"), re.DOTALL)[1]


def test_the_reference_is_current():
    written = (DOCS / "metric-reference.md").read_text(encoding="utf-8")
    assert written == metric_reference(), "Run: make docs"


def test_every_field_says_what_it_is_for():
    assert [(kind.kind, field.name) for kind in all_kinds() for field in settings_of(kind) if not field.about] == []


def test_the_yaml_example_resolves(actor):
    spec = RunSpec.model_validate(read_yaml(example("yaml").encode(), "the example"))
    given = {"source": None, "set_metric_ids": [], "behaviors": [], "test_type": "single_turn"}
    with actor.read() as session:
        resolved = resolve_metrics(session, actor.workspace, custom=spec.metrics, score_by=spec.score_by, **given)
    assert [one.kind for one in resolved.definitions] == ["contains", "contains_none", "latency", "numeric_judge"]
