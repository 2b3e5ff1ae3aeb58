"""The pages: their scripts, titles and addresses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1]
HOME = "runs"
CHARTS = "Plotly"  # no element of Streamlit's: see charts.py
_TREE = "ComponentInstance Checkbox Button DownloadButton"
_PAGED = "TextInput Pagination"
_RUNS = {None: _TREE, "tree": _TREE, "list": "Pagination"}
_RUN = {None: _PAGED, "Results": _PAGED, "Breakdown": CHARTS, "Endpoint health": CHARTS}


@dataclass(frozen=True)
class Route:
    stem: str
    title: str
    icon: str
    section: str | None  # None keeps it out of the sidebar
    draws: str = ""  # Streamlit's names for the elements that it opens with, whose scripts are then loaded early
    views: Mapping[str | None, str] = field(default_factory=dict)  # more of them by tab or view; None is the first

    @property
    def script(self) -> str:
        return str(FOLDER / f"{self.stem}.py")

    @property
    def path(self) -> str:
        return "" if self.stem == HOME else self.stem.replace("_", "-")

    def elements(self, view: str | None) -> list[str]:
        return f"Html {self.draws} {self.views.get(view, '')}".split()


ROUTES = {
    route.stem: route
    for route in [
        Route("overview", "Overview", "space_dashboard", "", CHARTS),
        Route("runs", "Runs", "account_tree", "", "BidiComponent TextInput", _RUNS),
        Route("execute", "Execute", "play_circle", "", "TextInput TextArea Button"),
        Route("compare", "Compare", "compare_arrows", ""),
        Route("insights", "What helped", "lightbulb", "", "Pagination", {"Cost and latency": CHARTS}),
        Route("test_sets", "Test sets", "checklist", "Set up", "Button"),
        Route("endpoints", "Endpoints", "cable", "Set up", "Button"),
        Route("metrics", "Metrics", "straighten", "Set up", "BidiComponent Selectbox TextInput"),
        Route("behaviors", "Behaviors", "category", "Set up", "Button"),
        Route("team", "Team", "group", "Set up", "Button"),
        Route("registry", "Registry", "verified", "Track", "Button BidiComponent"),
        Route("plans", "Plans", "assignment", "Track", "Button"),
        Route("sessions", "Agent sessions", "smart_toy", "Track"),
        Route("adopt", "Import experiments", "move_to_inbox", "Track", "Button"),
        Route("run", "Run", "science", None, "BidiComponent", _RUN),
        Route("review", "Review", "rate_review", None, "Button ButtonGroup TextInput"),
        Route("test_set", "Test set", "checklist", None, f"Button MenuButton BidiComponent {_PAGED}"),
    ]
}
