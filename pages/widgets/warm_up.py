"""What the first visitor would wait for, done while their browser is still opening."""

import gc
import importlib
import inspect
import pkgutil
import threading
from contextlib import suppress
from dataclasses import replace

from sqlmodel import SQLModel

from branchmark.actions.workspaces import list_workspaces, local_actor
from branchmark.errors import BranchmarkError
from branchmark.store.columns import Json, adapter
from pages.widgets.charts import plotly_script

PACKAGES = ("pages.widgets", "branchmark.actions", "branchmark.analysis")
LIBRARIES = ("branchmark.endpoints.sandbox", "PIL.Image")  # imported at first use
TREES = 8  # workspaces


def start(workspace: str) -> None:
    # Imported now: two threads that import it at once can each see it half loaded.
    importlib.import_module("pandas")
    threading.Thread(target=_warm_up, args=[workspace], name="warm-up", daemon=True).start()


def _warm_up(workspace: str) -> None:
    for package in PACKAGES:
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            importlib.import_module(f"{package}.{module.name}")
    for library in LIBRARIES:
        importlib.import_module(library)
    inspect.stack()  # Streamlit's first element and first component ask for it, and it begins by indexing every module
    for table in SQLModel.metadata.tables.values():
        for column in table.columns:
            if isinstance(column.type, Json):
                adapter(column.type.shape).rebuild()
    gc.freeze()  # what is loaded by now stays, so collections need not look at it
    with suppress(BranchmarkError):  # a page will say what is wrong
        _read(workspace)
    plotly_script().compressed()


def _read(first: str) -> None:
    """The trees are kept, and so is the SQL of what most pages ask for."""
    from branchmark.actions import endpoints, metrics, runs, testsets, tree

    owner = local_actor(first, create=False)
    for workspace in sorted(list_workspaces(owner), key=first.__ne__)[:TREES]:
        actor = replace(owner, workspace=workspace)
        if nodes := tree.experiment_forest(actor).tree.nodes:
            runs.get_run(actor, nodes[-1].id)
            tree.lineage_of(actor, nodes[-1].id)
        for listing in (
            runs.list_runs,
            runs.run_tags,
            testsets.list_test_sets,
            endpoints.list_endpoints,
            metrics.list_metrics,
        ):
            listing(actor)
