"""The dashboard in Chromium against bare Streamlit pages, and a run's pace while people browse."""

import asyncio
import os
import random
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from statistics import median, quantiles

from playwright.sync_api import Page

from benchmarks.harness import Endpoint, endpoint, print_header, print_row, scratch
from benchmarks.pages import crowd, servers
from benchmarks.pages.browser import CANVAS, GRID, chromium, click, grid_painted, load
from benchmarks.pages.views import BARE_PARTS, View, all_views, view
from benchmarks.pages.workspaces import EVALUATIONS, EXPERIMENTS, kept_home
from branchmark.access.actor import Actor
from branchmark.access.keys import owner_key
from branchmark.actions.launch import cancel, launch
from branchmark.actions.runs import get_run
from branchmark.actions.workspaces import local_actor
from branchmark.model.run import ACTIVE
from branchmark.model.spec import RunSpec

PAGES_A_BASELINE = 4
SETTLING_SECONDS = 2
MOST_FOR_A_PAGE, MOST_FOR_THE_TREE = 5, 2.5  # times the baseline; a page aims for 3
FIRST, LATER = "first visit", "later visits"
CLICKS = ("the click that opens the panel", "a later click", "a later click")
LARGE_TREE = "The large tree"
LARGE_SCRIPTS = ("Runs: tree", "Overview", "Execute")

Timing = tuple[str, float, float]  # what was timed, its baseline's seconds in the same round, and its own
Timings = dict[str, list[tuple[str, float, float]]]  # the same by what was timed, each with the kind of visit


def run(quick: bool) -> None:
    with _workspace(quick) as (actor, port, link), servers.bare() as bare:
        views, starts, rounds = all_views(actor), *((1, 1) if quick else (5, 2))
        with servers.dashboard(port) as ours:
            _new_browsers(link, ours.url, bare.url, views, starts)
        _loads(port, link, bare.url, views, starts, rounds, tree=True)
        with servers.dashboard(port):
            _pace(actor, link, views, rounds)


def run_views(quick: bool, names: tuple[str, ...]) -> None:
    """Only the loads of the views whose names start so, after one start of the server."""
    with _workspace(quick) as (actor, port, link), servers.bare() as bare:
        views = all_views(actor)
        known = [*(each.name for each in views), LARGE_TREE]
        if unknown := [name for name in names if not any(each.startswith(name) for each in known)]:
            raise SystemExit(f"No view's name starts with {unknown[0]!r}. The views are: {'; '.join(known)}.")
        chosen = [each for each in views if each.name.startswith(names)]
        _loads(port, link, bare.url, chosen, 1, 5, tree=LARGE_TREE.startswith(names))


@contextmanager
def _workspace(quick: bool) -> Iterator[tuple[Actor, int, str]]:
    """A copy of the kept one, with a port for its dashboard and the owner's link there."""
    kept = kept_home(quick)
    with scratch() as folder:
        os.environ["BRANCHMARK_HOME"] = str(shutil.copytree(kept, folder / "home"))
        actor, port = local_actor(EVALUATIONS), servers.free_port()
        yield actor, port, f"http://127.0.0.1:{port}/?key={owner_key(actor.db.home)}"


def _loads(port: int, link: str, bare: str, views: list[View], starts: int, rounds: int, *, tree: bool) -> None:
    pages, trees = defaultdict(list), defaultdict(list)
    with chromium() as page:

        def visit_all(ours: str) -> tuple[list[Timing], list[Timing]]:
            loads = _visit_pages(page, ours, bare, views)
            return loads, _visit_tree(page, ours, bare, local_actor(EXPERIMENTS)) if tree else []

        with servers.dashboard(port) as ours:
            page.request.get(link)
            for _ in range(2):  # the browser fetches the scripts, and then keeps them compiled
                visit_all(ours.url)
        for _ in range(starts):
            with servers.dashboard(port) as ours:
                time.sleep(SETTLING_SECONDS)
                for visit in (FIRST, *[LATER] * rounds):
                    for timed, timings in zip((pages, trees), visit_all(ours.url), strict=True):
                        _note(timed, visit, timings)
    if views:
        _print_ratios("page, against an empty one", pages, MOST_FOR_A_PAGE)
    if tree:
        _print_ratios("the large tree, against a bare agraph", trees, MOST_FOR_THE_TREE)


def _new_browsers(link: str, ours: str, bare: str, views: list[View], rounds: int) -> None:
    """The views with the largest scripts, each as the first page of a browser that has fetched none."""

    def first_load(url: str, needs: tuple[str, ...] = ()) -> float:
        with chromium() as page:
            page.request.get(link)
            return load(page, url, needs)

    shown, timed = [each for each in views if each.name in LARGE_SCRIPTS], defaultdict(list)
    for _ in range(rounds):
        empty = first_load(bare)
        _note(timed, FIRST, [(each.name, empty, first_load(ours + each.address, each.needs)) for each in shown])
    _print_ratios("in a new browser, against an empty page in one", timed, MOST_FOR_A_PAGE)


def _visit_pages(page: Page, ours: str, bare: str, views: list[View]) -> list[Timing]:
    """The order is shuffled, as a page also pays for clearing away the one before it."""
    empty, times, views = [], {}, [*views, *BARE_PARTS]
    for index, each in enumerate(random.sample(views, len(views))):
        if index % PAGES_A_BASELINE == 0:
            empty.append(load(page, bare))
        times[each] = {each.name: load(page, (bare if each in BARE_PARTS else ours) + each.address, each.needs)}
        if GRID in each.needs:
            times[each][f"{each.name} (painted)"] = grid_painted(page)
    return [(name, median(empty), seconds) for each in views for name, seconds in times[each].items()]


def _visit_tree(page: Page, ours: str, bare: str, actor: Actor) -> list[Timing]:
    def visit(url: str, shown_for: Callable[[str], str]) -> Iterator[float]:
        yield load(page, url, [CANVAS])
        clicked = set()
        for _ in CLICKS:
            target = next(each for each in page.evaluate("targets()") if each["id"] not in clicked)
            clicked.add(target["id"])
            yield click(page, target, shown_for(target["id"]))

    baseline = list(visit(f"{bare}/?graph", lambda node: f"Clicked {node}"))
    own = list(visit(f"{ours}/?workspace={actor.workspace}", lambda node: get_run(actor, node).run.name))
    return list(zip(("the page", *CLICKS), baseline, own, strict=True))


def _note(timed: Timings, visit: str, timings: list[Timing]) -> None:
    for name, baseline, seconds in timings:
        timed[name].append((visit, baseline, seconds))


def _print_ratios(title: str, timed: Timings, most: float) -> None:
    visits = dict.fromkeys(visit for own in timed.values() for visit, _, _ in own)
    print_header(title, "baseline", *visits)
    for name, own in timed.items():
        ratios = (median(seconds / unit for when, unit, seconds in own if when == visit) for visit in visits)
        cells = (f"{ratio:.1f}×" + f", over {most}×" * (ratio > most) for ratio in ratios)
        print_row((name, f"{median(unit for _, unit, _ in own):.2f} s", *cells))
    print()


def _pace(actor: Actor, link: str, views: list[View], rounds: int) -> None:
    """One run in the server's worker, which is left alone and browsed by turns."""
    print_header(
        f"a run while {crowd.PEOPLE} people browse",
        "alone",
        "pace kept",
        "pages",
        "failed",
        "median",
        "p90",
    )
    for latency, at_once in ((0.2, 128), (0, 64)):
        with endpoint(latency) as server:
            spec = RunSpec(parent="Large child", endpoint={"url": server.url}, concurrency=at_once, repeats=10)
            running = launch(actor, spec.model_copy(update={"model": "echo"}))
            watched = [view("The run", "run", run=running.id)] * (len(views) // 4)
            while server.stats()["answered"] < 1000:
                time.sleep(0.2)
            alone, browsed, visits = [], [], crowd.Visits()
            for _ in range(rounds):
                alone.append(_rate(server, asyncio.sleep(4)))
                browsed.append(_rate(server, crowd.browse(link, views + watched, 15, visits)))
            cancel(actor, running.id)
            while get_run(actor, running.id).run.status in ACTIVE:
                time.sleep(0.2)
        waits = (f"{seconds:.2f} s" for seconds in (median(visits.seconds), quantiles(visits.seconds, n=10)[-1]))
        name, kept = f"{latency * 1000:.0f} ms, {at_once} at once", f"{sum(browsed) / sum(alone):.0%}"
        print_row((name, f"{median(alone):,.0f} a second", kept, len(visits.seconds), len(visits.failures), *waits))
        for failure in visits.failures:
            print(failure, file=sys.stderr)


def _rate(server: Endpoint, meanwhile: Coroutine) -> float:
    """The calls a second that the endpoint answers."""
    answered, started = server.stats()["answered"], time.monotonic()
    asyncio.run(meanwhile)
    return (server.stats()["answered"] - answered) / (time.monotonic() - started)
