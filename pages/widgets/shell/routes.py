"""The pages: their scripts, titles and addresses."""

from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2]
HOME = "runs"


@dataclass(frozen=True)
class Route:
    stem: str
    title: str
    icon: str
    section: str | None  # None keeps it out of the sidebar

    @property
    def script(self) -> str:
        return str(FOLDER / f"{self.stem}.py")

    @property
    def path(self) -> str:
        return "" if self.stem == HOME else self.stem.replace("_", "-")


ROUTES = {
    route.stem: route
    for route in [
        Route("overview", "Overview", "space_dashboard", ""),
        Route("runs", "Runs", "account_tree", ""),
        Route("execute", "Execute", "play_circle", ""),
        Route("compare", "Compare", "compare_arrows", ""),
        Route("insights", "What helped", "lightbulb", ""),
        Route("test_sets", "Test sets", "checklist", "Set up"),
        Route("endpoints", "Endpoints", "cable", "Set up"),
        Route("metrics", "Metrics", "straighten", "Set up"),
        Route("behaviors", "Behaviors", "category", "Set up"),
        Route("team", "Team", "group", "Set up"),
        Route("registry", "Registry", "verified", "Track"),
        Route("plans", "Plans", "assignment", "Track"),
        Route("sessions", "Agent sessions", "smart_toy", "Track"),
        Route("adopt", "Import experiments", "move_to_inbox", "Track"),
        Route("run", "Run", "science", None),
        Route("side_by_side", "Side by side", "view_column", None),
        Route("review", "Review", "rate_review", None),
        Route("test_set", "Test set", "checklist", None),
    ]
}
