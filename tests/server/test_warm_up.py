"""What the server prepares before its first visitor."""

import gc

from starlette.applications import Starlette
from starlette.testclient import TestClient

from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import experiment_tree
from branchmark.actions.workspaces import local_actor
from branchmark.runs import tree
from branchmark.server.document import Script
from pages.widgets import warm_up
from tests.support.lineage import logged
from tests.support.runs import run_outputs


def test_the_first_visitor_finds_each_tree_read(actor, monkeypatch):
    run_outputs(actor, [{"prompt": "2+2?", "expected": "4", "output": "4"}], name="evaluated")
    log_experiments(other := local_actor("other"), [logged("tracked")])
    local_actor("empty")
    monkeypatch.setattr(gc, "freeze", lambda: None)
    warm_up._warm_up(actor.workspace)
    monkeypatch.delattr(tree, "_read")
    assert [experiment_tree(one).nodes[0].name for one in (actor, other)] == ["evaluated", "tracked"]


def test_a_script_is_compressed_for_those_who_take_that():
    script = Script("greeting", text := "console.log('héllo')\n" * 100)
    client = TestClient(Starlette(routes=[script]))
    packed, plain = (client.get(script.path, headers={"Accept-Encoding": name}) for name in ("gzip, br", "identity"))
    assert packed.text == plain.text == text
    assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 10
