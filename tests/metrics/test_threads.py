from typing import ClassVar

from branchmark.metrics import base


def test_a_kind_can_be_found_only_once_its_class_is_whole(monkeypatch):
    """Runs that start at once in a new worker look kinds up while another thread is still importing them."""
    built = []

    class Watched(dict):
        def __setitem__(self, name, kind):
            built.append(kind.model_validate({}))

    monkeypatch.setattr(base, "KINDS", Watched())

    class Probe(base.Metric):
        kind: ClassVar = "probe"
        limit: int = 3

        async def score(self, case):
            return base.Score.of(True)

    assert [(type(metric), metric.limit) for metric in built] == [(Probe, 3)]
