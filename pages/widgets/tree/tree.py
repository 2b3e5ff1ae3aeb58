"""The tree view: its toolbar, the canvas, and the selected run's panel."""

from collections.abc import Collection, Iterator
from functools import partial

import htpy as h
import streamlit as st
from pydantic_core import to_json

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.runs import RunFilter, run_ids
from branchmark.actions.tree import experiment_forest, experiment_tree
from branchmark.lineage import wording
from branchmark.lineage.forest import Forest
from branchmark.lineage.outline import Outline, landmarks
from branchmark.model.run import ACTIVE
from pages.widgets.elements.badges import stage_badge
from pages.widgets.elements.choice import search_box, url_toggle
from pages.widgets.elements.markup import icon, joined, row, show, tinted
from pages.widgets.elements.select import distinct
from pages.widgets.elements.text import md
from pages.widgets.shell.links import anchor, here
from pages.widgets.shell.shell import empty, explained
from pages.widgets.shell.theme import palette
from pages.widgets.tree.canvas import Box, clicked_card, draw_canvas, steer_canvas, window_on
from pages.widgets.tree.panel import WIDTH as PANEL_WIDTH
from pages.widgets.tree.panel import open_drawer, panel
from pages.widgets.tree.tree_follow import FOLLOWING, follow_picker, trail_in_url, trail_summary
from pages.widgets.tree.tree_legend import legend
from pages.widgets.tree.tree_picture import Emphasis, picture
from pages.widgets.tree.tree_reader import Reader, current_reader

BUSY_SECONDS, IDLE_SECONDS = 2, 15
LISTED = 50  # runs that the list offers besides those that are drawn
LIST_WIDTH = 220
# The most that a new view takes in, so that cards stay readable: alone, beside the panel or the list, and between them.
ROOMS = (1240, 760), (800, 760), (520, 760)


def tree_view(actor: Actor, filters: RunFilter) -> None:
    reader = current_reader()
    drawer, reader.drawer = reader.drawer, None
    with st.spinner("Reading the runs…"):
        busy = _busy(experiment_forest(actor))

    @st.fragment(run_every=BUSY_SECONDS if busy else IDLE_SECONDS)
    def live() -> None:
        forest = experiment_forest(actor)
        if reader.drawer or (_busy(forest) != busy and not drawer):  # a whole rerun would close an open drawer
            st.rerun()
        with st.container(gap="xsmall"):
            _draw(actor, forest, reader, filters)

    live()
    if drawer:
        with explained():
            open_drawer(actor, *drawer)


def _busy(forest: Forest) -> bool:
    return any(node.status in ACTIVE for node in forest.tree.nodes)


def _draw(actor: Actor, forest: Forest, reader: Reader, filters: RunFilter) -> None:
    toolbar = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    notices = st.container(gap="xsmall")
    with toolbar:
        search = search_box("Search the tree", "find", "Search names, levers, hypotheses", width=250)
        listed = url_toggle("List beside the tree", "listed")
    selected, focus = (at if (at := st.query_params.get(name)) in forest.nodes else None for name in ("node", "focus"))
    session_id = st.query_params.get("session")
    unarchived = {node.id for node in forest.tree.nodes if not node.archived}
    wanted = forest.nodes.keys() & run_ids(actor, filters) if any(vars(filters).values()) else set(unarchived)
    if search:
        wanted &= forest.search(search)
    branch: set[str] = set()  # drawn whatever the filters say, which only fade it
    if focus:
        line = forest.line_of(focus)
        wanted &= line
        branch = {focus} if search else line & unarchived
    session = [node.id for node in forest.tree.nodes if node.session_id == session_id] if session_id else []
    with notices:
        trail = trail_in_url(actor, forest)
    emphasis = Emphasis(wanted, set(session), trail)
    reader.look_at((actor.workspace, filters, search, focus, session_id, trail and trail.title, listed), selected)
    first = [*(trail.breaks[:8] if trail else ()), *session]
    drawn = reader.outline(forest, wanted | branch | (forest.nodes.keys() & {reader.centre}), first)

    with toolbar:
        st.space("stretch")
        _tools(actor, reader)
    notes = list(_notes(forest, emphasis, focus, session_id, searched=bool(search)))
    if notes:
        with notices:
            show(notes)
    if not drawn.parents:
        empty("No run matches", "Change the search or the filters." if forest.nodes else "Execute a test set first.")
        return

    colours = palette()
    cards = picture(forest, drawn, reader.place(drawn), emphasis, colours)
    matches = sorted((forest.nodes[at] for at in drawn.runs if at in wanted), key=lambda node: node.created_at)
    marks = [None if search and selected not in wanted else selected, *first, *landmarks(matches)]
    room = None if reader.whole else ROOMS[bool(selected) + listed]
    with st.container(key="tree-row", horizontal=True, wrap=False, gap="xsmall"):
        if listed:
            with st.container(key="tree-runs", width=LIST_WIDTH, border=True):
                _run_list(forest, reader, drawn, wanted)
        with st.container(key="tree-canvas"):
            draw_canvas(cards, colours)
        window = window_on(cards, next((mark for mark in marks if mark in cards), None), room)
        _selection(actor, forest, reader, drawn, window, listed=listed)
    show(legend(colours, trail))


@st.fragment
def _selection(actor: Actor, forest: Forest, reader: Reader, drawn: Outline, window: Box, *, listed: bool) -> None:
    """A click on a run redraws only this."""
    if (clicked := clicked_card()) in drawn.folds:
        reader.unfold(forest, drawn, clicked)
        st.rerun()
    if clicked in forest.nodes:
        reader.select(clicked)
        if listed:
            st.rerun()
    steer_canvas(view=reader.view, window=window, selected=reader.selected, panel=PANEL_WIDTH)
    with explained():
        panel(actor, forest, reader, drawn)


def _run_list(forest: Forest, reader: Reader, drawn: Outline, wanted: Collection[str]) -> None:
    """Selects a run without the pointer, and says in words what each card shows."""
    newest = [node.id for node in forest.tree.nodes if node.id in wanted][: -LISTED - 1 : -1]
    runs = [forest.nodes[run_id] for run_id in dict.fromkeys([*drawn.runs, *newest])]
    runs.sort(key=lambda node: node.created_at, reverse=True)
    labels = distinct({node.id: md(formats.shorten(node.name, 60)) for node in runs})
    st.session_state["tree-list"] = reader.selected if reader.selected in labels else None
    st.radio(
        "Newest first",
        list(labels),
        format_func=labels.__getitem__,
        captions=[" · ".join([wording.selection_score(node), *wording.markers(node)]) for node in runs],
        key="tree-list",
        on_change=lambda: reader.go_to(st.session_state["tree-list"]),
    )
    if unlisted := len(set(wanted) - labels.keys()):
        st.caption(f"Search to list the other {unlisted:,}.")


def _tools(actor: Actor, reader: Reader) -> None:
    follow_picker(actor)
    st.button(
        "Fit",
        icon=":material/fit_screen:",
        on_click=partial(reader.refit, whole=True),
    )
    st.download_button(
        "JSON",
        lambda: to_json(experiment_tree(actor), indent=1),
        f"{actor.workspace}-tree.json",
        "application/json",
        icon=":material/download:",
        on_click="ignore",
    )


def _notes(
    forest: Forest, emphasis: Emphasis, focus: str | None, session_id: str | None, *, searched: bool
) -> Iterator[h.Node]:
    if outside := forest.tree.production_without_experiment:
        names = joined([(h.b[model.model], f" version {model.version}") for model in outside], ", ")
        yield h.p[stage_badge("production"), " ", names, ": no experiment on this tree."]
    if st.query_params.get("node") not in (None, *forest.nodes):
        yield _dismissible("The run in this link is not in this workspace.", "Dismiss", "node")
    hidden = [node for node in forest.tree.nodes if node.archived and node.id not in emphasis.wanted]
    if live := [anchor("run", node.name, run=node.id) for node in hidden if node.stage == "production"]:
        yield h.p[stage_badge("production"), " ", joined(live, ", "), ": archived, and still in production."]
    if best := [node for node in hidden if node.group_best]:
        yield h.p[tinted("orange", "★"), " The Group best ", h.b[best[-1].name], " is archived."]
    if focus:
        relatives = "the matches among its ancestors and descendants" if searched else "its ancestors and descendants"
        text = ("Showing ", h.b[forest.nodes[focus].name], f" with {relatives}.")
        yield _dismissible(text, "Show all", "focus")
    if session_id:
        experiments = formats.count(len(emphasis.session), "experiment")
        yield _dismissible(f"Highlighting the {experiments} of one agent session.", "Stop highlighting", "session")
    if emphasis.trail:
        yield _dismissible(trail_summary(emphasis.trail, forest), "Stop following", *FOLLOWING)


def _dismissible(text: h.Node, label: str, *parameters: str) -> h.Element:
    """Its link takes the parameters out of the URL."""
    return row(h.p(".rest")[text], h.a(".quiet", href=here(**dict.fromkeys(parameters)))[icon("close"), label])
