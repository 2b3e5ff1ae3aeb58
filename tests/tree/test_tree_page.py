"""The tree view and the Overview, under AppTest."""

import json
from urllib.parse import unquote
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

import branchmark
from branchmark.actions.registry import register
from branchmark.actions.runs import archive_runs, duplicate
from branchmark.actions.sessions import begin_step, in_step
from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import experiment_tree
from pages.widgets.tree.canvas_text import fit, width, wrap
from tests.support.lineage import logged
from tests.support.reading import buttons, figures, follow, links, markup, plots, press, words
from tests.support.runs import run_outputs


def ids(actor):
    return {node.name: node.id for node in experiment_tree(actor, archived=True).nodes}


def drawn(page):
    """The text of each card, and the level stretch of each arrow, by run."""
    data = json.loads(json.loads(page.get("component_instance")[0].proto.json_args)["data"])
    assert not any("title" in node or node["div"]["innerHTML"] for node in data["nodes"])
    images = {node["id"]: node["image"] for node in data["nodes"] if "card" in node}
    cards = {
        at: " ".join(ElementTree.fromstring(unquote(uri.partition(",")[2])).itertext()) for at, uri in images.items()
    }
    return cards, {edge["id"][6:]: edge for edge in data["edges"] if edge["id"].startswith("level:")}


def answers(passing, total=60):
    return [
        {"id": f"t{n}", "prompt": f"q{n}", "expected": "yes", "output": "yes" if n in passing else "no"}
        for n in range(total)
    ]


def test_cards_and_arrows_say_everything_in_words_too(actor, app):
    run_outputs(actor, answers(range(20)), name="base")
    run_outputs(actor, answers(range(1, 50)), name="up", parent="base", hypothesis="More passes")
    run_outputs(actor, answers(range(19)), name="noise", parent="base")
    run_outputs(actor, answers(range(20)), name="other", parent="base", metrics=["exact_match"])
    duplicate(actor, "base")
    register(actor, "base", "bot", "production")
    register(actor, "noise", "bot", "shadow")
    register(actor, None, "bought", "production")
    run, page = ids(actor), app("runs")
    cards, arrows = drawn(page)
    for name, parts in {
        "base": ["33.3%", "val", "Root", "Succeeded", "In production"],
        "up": ["▲ +48.3 vs parent", "Group best"],
        "noise": ["▼ −1.7 vs parent", "within noise", "In shadow"],
        "other": ["Not comparable with its parent"],
        "base (copy)": ["Same as parent"],
    }.items():
        assert [part for part in parts if part not in cards[run[name]]] == []
    assert [at for at, arrow in arrows.items() if arrow["dashes"]] == [run["base (copy)"]]
    assert [at for at, arrow in arrows.items() if arrow["background"]["enabled"]] == [run["up"]]
    assert arrows[run["noise"]]["width"] < arrows[run["other"]]["width"] < arrows[run["up"]]["width"]
    assert len({arrows[run[name]]["color"]["color"] for name in ("up", "noise", "other")}) == 3
    assert "More passes" in arrows[run["up"]]["label"]
    assert "bought version 1: no experiment" in words(page)

    page = app("runs", set="tests", test="t0")
    cards, arrows = drawn(page)
    assert ("✓ Passes" in cards[run["base"]], "✕ Fails" in cards[run["up"]]) == (True, True)
    assert [at for at, arrow in arrows.items() if "Broke here" in arrow["label"]] == [run["up"]]
    assert "Broke at up" in words(page)
    assert "No run of" in app("runs", set="tests", test="nowhere").error[0].value


def test_the_panel_lists_the_first_60_changes_and_its_cautions(actor, app):
    wide = {"data": "new", "features": ["b", "<c>"], "parameters": {f"p{n}": n for n in range(70)}}
    log_experiments(actor, [logged("a", 0.6, settings={"features": ["a", "b"]}), logged("b", 0.7, "a", settings=wide)])
    log_experiments(actor, [logged("a", 0.9)])
    page = app("runs", node=ids(actor)["b"])
    text = words(page)
    for part in ["parent changed since", "data differs", "+ <c>", "− a", "p56", "and 13 more changes"]:
        assert part in text
    assert "p57" not in text
    assert "Edit settings" in buttons(page)
    labels = set(buttons(app("runs", role="viewer", node=ids(actor)["a"])))
    assert "Open" in labels and not labels & {"Edit settings", "Set parent", "Sweep"}


def test_links_narrow_the_tree_and_highlight_a_session(actor, app):
    log_experiments(actor, [logged("a"), logged("b", parent="a"), logged("c", parent="a"), logged("old", 0.9)])
    step = begin_step(actor, "s1", "Night shift", "Tune", "tuner")
    log_experiments(in_step(actor, step.step_token), [logged("d", parent="b")])
    archive_runs(actor, ["old", "b"])
    run = ids(actor)

    def shown(**query):
        cards = drawn(app("runs", **query))[0]
        return [name for name, at in run.items() if at in cards]

    assert shown(focus=run["c"]) == ["a", "c"]
    assert shown(find="try → d") == ["a", "b", "d"]
    page = app("runs", session="s1", node=run["d"])
    cards = drawn(page)[0]
    assert [at for at, text in cards.items() if "This session" in text] == [run["d"]]
    assert run["old"] not in cards and "archived" in cards[run["b"]]
    assert "The Group best old is archived" in words(page)
    assert "by tuner · session Night shift, step 1" in links(page)
    assert "not in this workspace" in words(app("runs", node="gone"))
    assert "No run matches" in words(app("runs", find="nothing"))


def test_the_overview_shows_the_lens_or_says_what_to_do(actor, app):
    assert "No scores yet" in words(app("overview"))
    run_outputs(actor, answers(range(20)), name="base", tags=["nightly"])
    run_outputs(actor, answers(range(50), 61), name="grown", parent="base", tags=["nightly"])
    register(actor, "base", "bot", "production")
    log_experiments(actor, [logged("training", None, status="running")])
    page = app("overview")
    assert list(figures(page).values()) == ["82.0%", "▲ +50.0", "–"]
    assert "On 60 shared, 1 new" in words(page) and "Running now" in words(page)
    [figure] = plots(page)
    assert [note.text for note in figure.layout.annotations] == ["test set v2"]
    run_outputs(actor, answers(range(10), 61), name="untagged", parent="grown")

    def drawn_runs(page):
        return [at for trace in plots(page)[0].data if trace.marker.size == 9 for at in trace.customdata]

    page, run = app("overview"), ids(actor)
    assert drawn_runs(page) == [run["base"], run["grown"], run["untagged"]]
    assert drawn_runs(follow(page, "● nightly")) == [run["base"], run["grown"]]


@given(st.text(max_size=200))
def test_any_text_fits_its_room(text):
    lines = [fit(text, 120, 13), *wrap(text, 120, 13, 3)]
    assert len(lines) <= 4
    assert all(width(line, 13) <= 120.001 and line.isprintable() for line in lines)


def test_focus_shows_the_whole_branch_of_a_run_that_a_search_or_filter_found(actor, app):
    found = logged("found", parent="a", tags=["keep"], settings={"recipe": {"name": "scaled"}})
    log_experiments(actor, [logged("a"), found, logged("below", parent="found"), logged("beside", parent="a")])
    run = ids(actor)
    page = app("runs", find="keep", node=run["found"])
    offered = {button["data-action"]: button.text for button in markup(page).select("[data-action]")}
    assert "Fold branch" not in offered
    branch = {run[name] for name in ("a", "found", "below")}
    assert drawn(press(page, offered["Focus"]))[0].keys() == branch
    assert drawn(app("runs", focus=run["found"], tag="keep"))[0].keys() == branch


def test_a_search_finds_the_runs_that_changed_a_lever(actor, app):
    run_outputs(actor, answers([0], 2), name="base")
    run_outputs(actor, answers([0], 2), name="tuned", parent="base", settings={"k": 3})
    run_outputs(actor, answers([0], 2), name="same", parent="base")
    run = ids(actor)
    assert drawn(app("runs", find="parameters"))[0].keys() == {run["base"], run["tuned"]}


def test_samples_and_rescores_do_not_replace_the_overviews_figures(actor, app):
    run_outputs(actor, answers(range(15), 20), name="base")
    run_outputs(actor, answers(range(18), 20), name="best", parent="base")
    for name in ("quick", "quicker"):
        run_outputs(actor, answers(range(20), 20), name=name, parent="best", sample={"size": 10})
    branchmark.rescore("base", metrics=["regex:never"])
    page = app("overview")
    assert (figures(page)["Latest"], figures(page)["Best so far"]) == ("100.0%", "90.0%")
    assert "On a sample of 10" in words(page) and "Of 2 runs on all 20 selection tests" in words(page)
    ticks = plots(page)[0].layout.xaxis.ticktext
    assert len(set(ticks)) == len(ticks) > 0
