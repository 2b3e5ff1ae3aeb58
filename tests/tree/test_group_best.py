from branchmark.lineage.compare import Tracked
from branchmark.lineage.groups import RankedRun, evaluation_group, group_best, sent_variables, sweep_best, tracked_group
from tests.support.lineage import TEST_SET, experiment, side


def run(name, score, **fields):
    return RankedRun(name, score, **{"group_key": 1, "settings_key": hash(name), **fields})


def test_the_best_score_of_each_group_wins_in_its_direction():
    losses = [run("c", 0.4, group_key=2, direction="lower"), run("d", 0.5, group_key=2, direction="lower")]
    assert group_best([run("a", 0.7), run("b", 0.8), *losses]) == {"b", "c"}


def test_a_group_needs_two_runs_with_a_score_and_a_direction():
    assert (
        group_best([run("a", 0.7), run("b", None), run("c", 1, group_key=None), run("d", 2, group_key=None)]) == set()
    )


def test_a_tie_goes_to_the_earliest():
    assert group_best([run("a", 0.3), run("b", 0.1 + 0.2)]) == {"a"}


def test_a_constraint_rules_out_its_parent_and_that_parents_settings_but_they_still_count():
    leaky, again = run("leaky", 0.99, settings_key=7), run("again", 0.98, settings_key=7)
    honest = run("honest", 0.7, constraint=True, parent_id="leaky", parent_settings_key=7)
    assert group_best([leaky, again]) == {"leaky"}
    assert group_best([leaky, honest]) == group_best([leaky, again, honest]) == {"honest"}


def test_evaluations_are_ranked_only_on_identical_tests_scored_alike():
    group = evaluation_group(side({1: 1, 2: 0}))
    assert evaluation_group(side({2: [1, 1], 1: [0, 0]}, model="large", test_set=TEST_SET | {"version": 2})) == group
    others = [side({1: 1}), side({1: 1, 2: 0}, scoring=2), side({1: 1, 2: 0}, sample={"size": 2}), side(None)]
    assert group not in map(evaluation_group, others)


def test_runs_that_sent_other_variables_are_not_ranked_together():
    keys = [sent_variables(side([1], variables=sent)) for sent in (5, 6, -1)]
    old, new, plain = (
        run(name, score, vars_key=key) for name, score, key in zip("abc", (0.9, 0.5, 0.6), keys, strict=True)
    )
    assert group_best([old, new]) == set()
    assert group_best([old, new, plain]) == {"c"}


def test_tracked_runs_are_grouped_as_they_are_compared():
    assert tracked_group(Tracked(experiment())) == tracked_group(
        Tracked(experiment(0.1, data="leads", algorithm=["SVM"]))
    )
    assert tracked_group(Tracked(experiment(type="forecast"))) != tracked_group(
        Tracked(experiment(type="forecast", data="leads"))
    )
    assert tracked_group(Tracked(experiment(metric="vibes"))) is None


def test_the_best_of_a_sweep_says_how_many_were_tried():
    tried = [run(name, score, sweep_id="s") for name, score in (("a", 0.5), ("b", 0.7), ("c", 0.6))]
    assert sweep_best([*tried, run("d", 0.9), run("e", 0.9, sweep_id="alone")]) == {"b": 3}
