"""The rules again, on stored runs."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from branchmark.actions.helped import list_tasks
from branchmark.actions.overview import overview
from branchmark.actions.registry import register
from branchmark.actions.runs import archive_runs, delete_runs, duplicate, edit_run
from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import experiment_forest, experiment_tree, lineage_of
from branchmark.actions.workspaces import create_workspace
from branchmark.errors import BadInput
from branchmark.lineage import wording
from tests.support.lineage import logged
from tests.support.runs import run_outputs

CONSTRAINT = {"expected": "no leak", "kind": "constraint"}
WORKSPACES = count()


def by_name(actor):
    forest = experiment_forest(actor)
    return {node.name: (node, forest.edges.get(node.id)) for node in forest.tree.nodes}


def best(actor):
    return [node.name for node in experiment_tree(actor).nodes if node.group_best]


def answers(*outputs):
    return [{"prompt": f"q{n}", "expected": "yes", "output": output} for n, output in enumerate(outputs)]


def test_a_child_stays_tied_to_the_revision_that_it_came_from(actor):
    log_experiments(actor, [logged("a", 0.6), logged("b", 0.65, "a")])
    log_experiments(actor, [logged("a", 0.7, settings={"parameters": {"try": "anew"}})])
    node, edge = by_name(actor)["b"]
    assert (edge.label, edge.tone, edge.parent_changed) == ("try: a → b", "better", True)
    assert wording.outcome(node, edge) == "▲ +0.050 vs earlier revision"
    assert [change.before for change in lineage_of(actor, "b").changes] == ["a"]
    assert best(actor) == ["a"]


def test_an_edge_follows_its_parent_when_that_finishes(actor):
    log_experiments(actor, [logged("a", None, status="running"), logged("b", 0.65, "a")])
    assert wording.outcome(*by_name(actor)["b"]) == "Its parent has no score"
    log_experiments(actor, [logged("a", 0.7)])
    assert wording.outcome(*by_name(actor)["b"]) == "▼ −0.050 vs parent"


def test_a_copy_reads_copy_never_wins_and_outlives_its_original(actor):
    run_outputs(actor, answers("yes", "no"), name="a")
    duplicate(actor, "a")
    node, edge = by_name(actor)["a (copy)"]
    assert (edge.label, edge.source, wording.outcome(node, edge)) == ("copy", "replicate", "Same as parent")
    assert best(actor) == ["a"]
    delete_runs(actor, ["a"])
    assert wording.outcome(*by_name(actor)["a (copy)"]) == "Its parent was deleted"


def test_a_constraint_holds_once_it_has_succeeded_and_after_its_parent_is_deleted(actor):
    same = {"parameters": {"try": "leaky"}}
    log_experiments(actor, [logged("leaky", 0.99), logged("again", 0.98, settings=same)])
    log_experiments(actor, [logged("honest", None, "leaky", hypothesis=CONSTRAINT, status="running")])
    assert best(actor) == ["leaky"]
    log_experiments(actor, [logged("honest", 0.7, "leaky", hypothesis=CONSTRAINT)])
    assert best(actor) == ["honest"]
    delete_runs(actor, ["leaky"])
    assert best(actor) == ["honest"]


def test_a_partial_run_is_compared_but_not_ranked_and_a_grown_set_starts_a_group(actor):
    run_outputs(actor, answers("no", "no", "yes"), name="a")
    run_outputs(actor, answers("yes", None, None), name="timeouts", parent="a")
    run_outputs(actor, answers("yes", "no", "yes"), name="b", parent="a")
    run_outputs(actor, answers("yes", "yes", "yes", "yes"), name="grown", parent="b")
    tree = by_name(actor)
    assert wording.outcome(*tree["timeouts"]) == "+100.0, incomplete: 2 errors"
    assert wording.outcome(*tree["grown"]) == "▲ +33.3 on 3 shared, 1 new"
    assert best(actor) == ["b"]


def test_runs_of_two_kinds_are_not_comparable(actor):
    run_outputs(actor, answers("yes"), name="a")
    log_experiments(actor, [logged("b")])
    edit_run(actor, "b", parent="a")
    assert wording.outcome(*by_name(actor)["b"]) == "Not comparable with its parent"
    assert lineage_of(actor, "b").changes == []


def test_archiving_hides_a_run_and_cuts_no_lineage(actor):
    log_experiments(actor, [logged("a"), logged("b", parent="a"), logged("c", parent="a")])
    archive_runs(actor, ["a", "c"])
    tree = experiment_tree(actor)
    assert [(node.name, node.archived) for node in tree.nodes] == [("a", True), ("b", False)]
    assert (len(tree.edges), len(experiment_tree(actor, archived=True).edges)) == (1, 2)


def test_the_kept_tree_is_reused_until_anything_changes(actor):
    log_experiments(actor, [logged("a")])
    assert experiment_forest(actor) is experiment_forest(actor)
    edit_run(actor, "a", name="renamed", tags=[])
    register(actor, "renamed", "churn", "shadow")
    register(actor, "renamed", "leads", "validated")
    register(actor, None, "bought", "production")
    tree = experiment_tree(actor)
    assert [(node.name, node.stage) for node in tree.nodes] == [("renamed", "shadow")]
    assert [outside.model for outside in tree.production_without_experiment] == ["bought"]
    assert experiment_tree(create_workspace(actor, "other")).nodes == []


def test_an_agent_sees_no_held_out_score(actor):
    log_experiments(actor, [logged("a", holdout_score=0.123), logged("b", parent="a", holdout_score=0.123)])
    agent = replace(actor, agent=True)
    assert "0.123" not in repr([experiment_tree(agent), lineage_of(agent, "b"), overview(agent)])
    assert [node.holdout_score for node in experiment_tree(actor).nodes] == [0.123, 0.123]


def test_the_command_prints_the_tree_as_text_and_as_json(actor, cli):
    assert "No runs yet" in cli("tree").stdout
    log_experiments(actor, [logged("a", 0.5), logged("b", 0.75, "a"), logged("c", 0.25, "a")])
    assert cli("tree").stdout.splitlines() == [
        "a  0.500 val",
        "├─ b  0.750 val  ▲ +0.250 vs parent  no interval  [try: a → b]  ★ Group best",
        "└─ c  0.250 val  ▼ −0.250 vs parent  no interval  [try: a → c]",
    ]
    tree = json.loads(cli("tree", "--json").stdout)
    wanted = {"parent": tree["nodes"][0]["id"], "source": "logged", "levers": ["parameters"], "delta": 0.25}
    assert wanted.items() <= tree["edges"][0].items()
    cli("tree", "--workspace", "nowhere", status=2)


def test_the_overview_holds_the_latest_run_against_the_revision_in_production(actor):
    log_experiments(actor, [logged("other", metric="mae"), logged("live", 0.6), logged("top", 0.9), logged("new", 0.7)])
    register(actor, "live", "churn", "production")
    log_experiments(actor, [logged("live", 0.8), logged("training", None, status="running")])
    found = overview(actor)
    assert list(found.questions.values()) == ["supervised · roc_auc · won", "supervised · mae · won"]
    assert {f"{task.name} · won" for task in list_tasks(actor)} == set(found.questions.values())
    assert (found.history.best.name, found.history.production.score) == ("top", 0.6)
    assert found.history.production.edge.delta == approx(0.1)
    assert [node.name for node in found.active] == ["training"]


def test_the_overview_marks_where_the_test_set_changed(actor):
    for name, outputs in (("a", ["yes"]), ("b", ["yes"]), ("c", ["yes", "no"])):
        run_outputs(actor, answers(*outputs), name=name)
    duplicate(actor, "a")
    history = overview(actor).history
    assert ([node.name for node in history.runs], [node.name for node in history.new_tests]) == (["a", "b", "c"], ["c"])


RUN = st.fixed_dictionaries(
    {
        "score": st.sampled_from([0.1, 0.5, 0.5, 0.9, None]),
        "metric": st.sampled_from(["roc_auc", "log_loss", "vibes"]),
        "status": st.sampled_from(["succeeded", "succeeded", "succeeded", "failed"]),
        "hypothesis": st.sampled_from([None, None, CONSTRAINT]),
        "holdout_score": st.floats(0, 1),
    }
)


@settings(max_examples=15)
@given(runs=st.lists(RUN, min_size=2, max_size=10), data=st.data())
def test_random_forests_keep_the_rules(actor, runs, data):
    names = st.sampled_from([f"r{n}" for n in range(len(runs))])
    links = data.draw(st.lists(st.tuples(names, names), min_size=len(runs), max_size=15))

    def grow(**instead):
        here = create_workspace(actor, f"w{next(WORKSPACES)}")
        log_experiments(here, [logged(f"r{n}", **run | instead) for n, run in enumerate(runs)])
        for child, parent in links:
            with suppress(BadInput):
                edit_run(here, child, parent=parent)
        return experiment_forest(here)

    def outcomes(forest):
        return [(node.group_best, wording.outcome(node, forest.edges.get(node.id))) for node in forest.tree.nodes]

    forest = grow()
    assert sorted(forest.order) == sorted(forest.nodes)  # a run in a cycle is under no root
    winners = [node for node in forest.tree.nodes if node.group_best]
    assert set(Counter(node.metric for node in winners).values()) <= {1}
    for winner in winners:
        rivals = [node.score for node in forest.tree.nodes if node.group == winner.group and not node.rebaselined]
        assert winner.score == (min if winner.metric == "log_loss" else max)(rivals)
    assert outcomes(grow(holdout_score=None)) == outcomes(forest)
