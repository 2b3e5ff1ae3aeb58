"""Where a newcomer to the demo should look first."""

import htpy as h

from branchmark.access.actor import Actor
from branchmark.actions.tree import experiment_forest
from branchmark.demo.identity import FIRST_MODEL, HASTY_AGENT, NOISY_GAIN, STOPPED_EARLY
from pages.widgets.elements.markup import row, show
from pages.widgets.shell.links import anchor


def demo_tour(actor: Actor) -> None:
    """A link is left out once its run has been deleted or archived."""
    ids = {node.name: node.id for node in reversed(experiment_forest(actor).tree.nodes) if not node.archived}
    agent, stopped, models, noisy = map(ids.get, (HASTY_AGENT, STOPPED_EARLY, FIRST_MODEL, NOISY_GAIN))
    stops = [
        agent
        and anchor(
            "compare",
            "The step where an agent broke",
            symbol="footprint",
            look="button",
            child=agent,
            tab="Broken tests",
        ),
        stopped and anchor("run", "A run that stopped early", symbol="timer", look="button", run=stopped),
        models
        and noisy
        and anchor("runs", "A real gain, and noise", symbol="query_stats", look="button", focus=models, node=noisy),
    ]
    if any(stops):
        show(row(h.b["Start here"], stops))
