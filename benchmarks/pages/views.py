"""Every page, and each tab that reads much."""

from dataclasses import dataclass
from urllib.parse import urlencode

from benchmarks.pages.browser import CANVAS, CHART, GRID, TABLE
from benchmarks.pages.workspaces import EVALUATIONS, EXPERIMENTS
from branchmark.access.actor import Actor
from branchmark.actions.runs import get_run


@dataclass(frozen=True)
class View:
    name: str
    path: str
    query: str
    needs: tuple[str, ...]

    @property
    def address(self) -> str:
        return f"/{self.path}?{self.query}"


def view(name: str, path: str, *needs: str, **query: object) -> View:
    return View(name, path, urlencode({"workspace": EVALUATIONS} | query, doseq=True), needs)


# What Streamlit's own parts cost on a page that has nothing else.
BARE_PARTS = (
    view("Streamlit alone: a grid of 25 rows", "", GRID, grid=1),
    view("Streamlit alone: a chart of 25 points", "", CHART, chart=1),
    view("Streamlit alone: both", "", GRID, CHART, grid=1, chart=1),
    view("Streamlit alone: an empty page in a menu of 14", "page1", menu=1),
    view("Streamlit alone: a grid in that page", "page1", GRID, menu=1, grid=1),
)


def all_views(actor: Actor) -> list[View]:
    small, large = (get_run(actor, name).run for name in ("Trial 50", "Large child"))
    pair = {"parent": large.parent_id, "child": large.id}
    return [
        view("Runs: tree", "", CANVAS),
        view("Runs: list", "", GRID, view="list"),
        view("Runs: leaderboard", "", GRID, view="list", sort="score", **{"min.setting:skill": "60"}),
        view("Runs: plot", "", GRID, CHART, view="list", plot="true", x="cost"),
        view("Runs: leaderboard of experiments", "", GRID, workspace=EXPERIMENTS, view="list", sort="score"),
        view("Side by side, eight", "side-by-side", TABLE, run=[f"Trial {number}" for number in range(8)]),
        view("Side by side, large", "side-by-side", TABLE, run=[large.parent_id, large.id], show="disagree"),
        view("Overview", "overview", CHART, question=small.test_set_id),
        view("Run, small", "run", TABLE, run=small.id),
        view("Run, large", "run", TABLE, run=large.id),
        view("Run, large: breakdown", "run", CHART, run=large.id, tab="Breakdown"),
        view("Run, large: endpoint health", "run", CHART, run=large.id, tab="Endpoint health"),
        view("Run, large: sliced", "run", CHART, run=large.id, tab="Breakdown", by="var:difficulty"),
        view("Run, large: sorted", "run", TABLE, run=large.id, sort="metric:contains"),
        view("Review, large", "review", run=large.id),
        view("Execute", "execute"),
        view("Execute, from the large run", "execute", parent=large.id),
        view("Compare, small", "compare", TABLE, parent=small.parent_id, child=small.id),
        view("Compare, large", "compare", TABLE, **pair),
        view("Compare, large: broken tests", "compare", **pair, tab="Broken tests"),
        view("Compare, large: sliced", "compare", TABLE, **pair, by="var:difficulty"),
        view("What helped", "insights", TABLE, GRID, task="Support"),
        view("What helped: cost and latency", "insights", CHART, task="Support", tab="Cost and latency"),
        view("What helped: flipping", "insights", TABLE, task="Support", tab="Flipping"),
        view("Test sets", "test-sets"),
        view("Test set, large", "test-set", TABLE, set=large.test_set_id),
        view("Endpoints", "endpoints"),
        view("Metrics", "metrics"),
        view("Behaviors", "behaviors"),
        view("Team", "team"),
        view("Registry", "registry"),
        view("Plans", "plans"),
        view("Agent sessions", "sessions"),
        view("Import experiments", "adopt"),
    ]
