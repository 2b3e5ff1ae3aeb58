"""A test, behavior, row or slice that is followed through the tree."""

from dataclasses import dataclass

from branchmark.analysis.follow import Followed


@dataclass(frozen=True)
class Trail:
    title: str
    runs: dict[str, Followed]
    alerts: tuple[str, str]  # the words for a change that made it worse, and better
    unharmed: str = "No change made it worse."

    @property
    def breaks(self) -> list[str]:
        return [run_id for run_id, followed in self.runs.items() if followed.change == "broke"]
