from branchmark.actions.testsets import get_test_set, import_tests, set_metrics
from tests.support.reading import field, fill, press, words
from tests.support.runs import echo_tests


def test_the_second_to_save_a_sets_metrics_is_told_and_keeps_their_choice(actor, app):
    import_tests(actor, echo_tests(2), name="parcels")
    watching = app("test_set", set="parcels", tab="Metrics")
    late = fill(app("test_set", set="parcels", tab="Metrics"), {"Metrics": ["contains"]})
    set_metrics(actor, "parcels", ["exact_match"])
    assert field(watching.run(), "Metrics").value == ["exact_match"]
    assert "changed this set's metrics to exact_match" in words(press(late, "Save metrics"))
    assert get_test_set(actor, "parcels").metrics == ["exact_match"]
    press(late, "Save metrics")
    assert get_test_set(actor, "parcels").metrics == ["contains"]


def test_an_upload_meanwhile_is_no_conflict_for_the_metrics(actor, app):
    import_tests(actor, echo_tests(2), name="parcels")
    at = fill(app("test_set", set="parcels", tab="Metrics"), {"Metrics": ["contains"]})
    import_tests(actor, echo_tests(3), name="parcels")
    press(at, "Save metrics")
    assert get_test_set(actor, "parcels").metrics == ["contains"]
