"""A small workspace with a little of everything, and what it must read as wherever it ends up."""

from dataclasses import replace
from io import BytesIO

from sqlmodel import SQLModel, select

from branchmark.access.actor import Actor
from branchmark.actions import attachments, audits, links, plans, registry, reviews, sessions
from branchmark.actions.results import get_result
from branchmark.actions.runs import get_run
from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import experiment_tree
from branchmark.actions.workspaces import create_workspace
from tests.support.runs import run_outputs


def owner_of(db):
    return create_workspace(Actor(db, "default", "owner", "editor", local=True), "default")


def fill(actor):
    actor = replace(actor, name="owner")
    rows = [{"prompt": f"{n} + {n}?", "expected": str(2 * n), "holdout": n == 3} for n in range(4)]
    run_outputs(actor, [row | {"output": "0 ✓ 'a'\n\t\\N"} for row in rows], name="guess")
    run_outputs(actor, [row | {"output": row["expected"]} for row in rows], name="add", parent="guess")
    reviews.review(actor, "guess", (1, 0), "pass", "Close enough.")
    for drawn in audits.draw_sample(actor, "add", 2).sample:
        reviews.change_review(actor, "add", reviews.ReviewChange(test_id=drawn.test_id, verdict="fail"))

    tracked = {"type": "supervised", "metric": "roc_auc", "status": "succeeded"}
    shallow = tracked | {"key": "shallow", "score": 0.8, "settings": {"parameters": {"depth": 2}}}
    deep = tracked | {"key": "deep", "parent": "shallow", "score": 0.85, "settings": {"parameters": {"depth": 6}}}
    log_experiments(actor, [shallow, deep])
    log_experiments(actor, [deep | {"curves": {"loss": {"steps": [0, 2**40], "values": [0.5, None]}}}])
    attachments.attach_file(actor, "deep", "model.bin", BytesIO(bytes(range(256))))
    registry.register(actor, "deep", "churn")
    plans.create_plan(actor, plans.draft_plan(actor, {"parameters": {"depth": 9}}, parent="deep"))
    sessions.begin_step(actor, "session1", "Tuning", "Try deeper trees")
    links.create_link(actor, "ci", "editor")


def check(actor):
    tree = experiment_tree(actor)
    names = {node.id: node.name for node in tree.nodes}
    assert {node.name: round(node.score, 2) for node in tree.nodes} == {
        "guess": 0.33,
        "add": 1,
        "shallow": 0.8,
        "deep": 0.85,
    }
    assert {(names[edge.parent], names[edge.child], round(edge.delta, 2)) for edge in tree.edges} == {
        ("guess", "add", 0.67),
        ("shallow", "deep", 0.05),
    }
    result = get_result(actor, "guess", 1, 0)
    assert (result.test.prompt, result.reply.output, result.verdict) == ("1 + 1?", "0 ✓ 'a'\n\t\\N", "fail")
    assert get_run(actor, "deep").experiment.settings.parameters == {"depth": 6}
    assert reviews.get_review(actor, "guess", (1, 0)).comment == "Close enough."
    assert [version.model for version in registry.list_registrations(actor)] == ["churn"]
    assert [link.name for link in links.list_links(actor)] == ["ci"]


def all_rows(db):
    """Every value of every table, decoded."""
    with db.read() as session:
        return {
            name: sorted(session.connection().execute(select(*table.c)).all(), key=repr)
            for name, table in SQLModel.metadata.tables.items()
        }
