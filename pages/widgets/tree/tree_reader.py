"""How one reader is looking at the tree. What a colleague should see too is in the URL; folds and zoom are here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import streamlit as st

from branchmark.lineage.forest import Forest
from branchmark.lineage.layout import layout
from branchmark.lineage.outline import Outline, outline, unfolded
from pages.widgets.shell.links import set_query
from pages.widgets.tree.canvas import COLUMN, ROW, Point

_KEY = "tree.reader"


@dataclass
class Reader:
    subject: object = None  # the workspace with its filters; another one starts the view afresh
    view: int = 0
    whole: bool = False  # zoomed out to everything that is drawn
    selected: str | None = None
    centre: str | None = None  # the run that the folds were chosen around. Clicks leave it, so cards stay put.
    opened: set[str] = field(default_factory=set)
    closed: set[str] = field(default_factory=set)
    steady: tuple[str | None, ...] = ()  # the first of these cards keeps its place when others come and go
    places: dict[str, Point] = field(default_factory=dict)
    drawer: tuple[str, str] | None = None  # what to open, and for which run
    _outlined: tuple[object, Outline] | None = None

    def look_at(self, subject: object, selected: str | None) -> None:
        """Follows the URL, which a link may have changed."""
        if subject != self.subject or selected not in (self.selected, None):
            self.subject, self.centre, self.opened, self.closed = subject, selected, set(), set()
            self.selected = selected
            self.refit()
        self.selected = selected

    def refit(self, *, whole: bool = False) -> None:
        self.view, self.whole = self.view + 1, whole

    def select(self, run_id: str | None) -> None:
        self.selected, self.steady = run_id, (run_id,)
        set_query(node=run_id)

    def go_to(self, run_id: str | None) -> None:
        """Selects a run that may be folded away or out of sight."""
        self.select(run_id)
        if run_id and run_id not in self.places:
            self.centre, self.opened, self.closed = run_id, set(), set()
        if run_id:
            self.refit()

    def unfold(self, forest: Forest, drawn: Outline, item: str) -> None:
        fold = drawn.folds[item]
        self.steady = (fold.below, item, fold.above)
        self.closed.discard(fold.above or "")
        self.opened |= {*drawn.runs, *unfolded(forest, fold)}

    def outline(self, forest: Forest, wanted: Collection[str], first: Sequence[str]) -> Outline:
        """`wanted` follows from the forest and the subject."""
        first = [*filter(None, [self.centre]), *first]
        asked = (forest, self.subject, first, frozenset(self.opened), frozenset(self.closed))
        if not self._outlined or self._outlined[0] != asked:
            opened = self.opened | {self.selected or ""}
            self._outlined = asked, outline(forest, wanted, first=first, opened=opened, closed=self.closed)
        return self._outlined[1]

    def place(self, drawn: Outline) -> Mapping[str, Point]:
        fresh = {item: (column * COLUMN, row * ROW) for item, (column, row) in layout(drawn.parents).items()}
        steady = next((item for item in (*self.steady, *fresh) if item in fresh and item in self.places), None)
        across, down = (self.places[steady][axis] - fresh[steady][axis] if steady else 0 for axis in (0, 1))
        self.places = {item: (x + across, y + down) for item, (x, y) in fresh.items()}
        return self.places


def current_reader() -> Reader:
    reader: Reader = st.session_state.setdefault(_KEY, Reader())
    return reader
