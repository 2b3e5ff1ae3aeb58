import pytest

from branchmark import formats
from branchmark.actions import launch, runs
from branchmark.actions.leaderboard import leaderboard
from branchmark.actions.tracking import log_experiments
from branchmark.analysis.leaderboard import Condition
from branchmark.errors import BadInput
from branchmark.model.spec import RunSpec
from tests.analysis.runs import marked
from tests.support.lineage import logged
from tests.support.reading import field, frame, plots, words


def trial(name, score, *, metric="roc_auc", fields=(), **parameters):
    return logged(name, score, settings={"parameters": parameters}, metric=metric, **dict(fields))


def listed(app, **query):
    return frame(app("runs", view="list", **query))


def test_sorting_and_filtering_cover_all_runs(app, actor):
    log_experiments(
        actor, [trial(f"t{n}", 0.9 - n / 100, depth=n, seed=1, tree={"kind": "ab"[n % 2]}) for n in range(40)]
    )
    assert "t0" not in listed(app)["Run"]
    best = listed(app, sort="score")
    assert (best["Run"][:2], best["Rank"][:2], len(best["Run"])) == (["t0", "t1"], ["1 of 40", "2 of 40"], 25)
    assert listed(app, sort="setting:depth")["depth"][:12] == [str(n) for n in range(12)]
    bounds = {"min.setting:depth": "2", "max.setting:depth": "5", "is.setting:tree.kind": "b"}
    narrowed = listed(app, sort="score", **bounds)
    assert (narrowed["Run"], narrowed["Rank"]) == (["t3", "t5"], ["4 of 40", "6 of 40"])
    assert listed(app, **{"min.score": "nan", "max.score": "x"})["Run"][0] == "t39"
    board = leaderboard(actor)
    offered = [column.title for column in board.offered(board.runs, board.differing(board.runs))]
    assert offered[:2] == ["depth", "tree.kind"] and offered.index("seed") > offered.index("Score")


def test_the_first_columns_pass_over_settings_in_which_only_a_stray_run_differs(app, actor):
    usual = [trial(f"t{n}", 0.5, a=1, b=1, c=1, rate=n) for n in range(30)]
    log_experiments(actor, [*usual, trial("stray", 0.5, a=2, b=2, c=2, rate=0)])
    assert [title for title in listed(app) if title in ("a", "b", "c", "rate")] == ["rate", "a", "b"]


def test_runs_of_another_kind_do_not_make_a_setting_look_varied(app, actor):
    usual = [trial(f"t{n}", 0.5, a=1, b=1, c=1, rate=n) for n in range(5)]
    log_experiments(actor, [*usual, trial("stray", 0.5, a=2, b=2, c=2, rate=0)])
    for name in ("one", "two"):
        marked(actor, "+-", name=name)
    assert "rate" in listed(app)


def test_an_evaluations_delta_has_its_interval(app, actor):
    marked(actor, "+---", name="weak")
    good = marked(actor, "+++-", name="good", parent="weak")
    assert listed(app)["95% interval"][0] == formats.delta_interval(good.edge.interval)


def test_the_filter_offers_the_score_before_the_settings(app, actor):
    log_experiments(actor, [trial(f"t{n}", 0.5, rate=n) for n in range(2)])
    offered = field(app("runs", view="list"), "Filter by").options
    assert offered.index("Score") < offered.index("rate")


def test_a_searched_number_keeps_its_exponent_in_sight(app, actor):
    log_experiments(actor, [trial(f"t{n}", 0.5, rate=rate) for n, rate in enumerate([1.2192611236720829e-05, 0.12345])])
    assert listed(app, sort="setting:rate")["rate"] == ["1.219e-05", "0.12345"]


def test_scores_are_ordered_only_within_their_ranking(app, actor):
    log_experiments(actor, [trial("far", 9, metric="rmse"), trial("near", 2, metric="rmse"), trial("auc", 0.7)])
    marked(actor, "+---", name="weak")
    marked(actor, "+++-", name="good", parent="weak")
    marked(actor, "++!!", name="partial", parent="weak")
    launch.launch(actor, RunSpec(parent="good", name="waiting"))
    marked(actor, "++", name="easy", tests="other")
    shown = listed(app, sort="score")
    assert list(zip(shown["Run"], shown["Rank"], strict=True)) == [
        ("easy", "1 of 1"),
        ("good", "1 of 2"),
        ("weak", "2 of 2"),
        ("auc", "1 of 1"),
        ("near", "1 of 2"),
        ("far", "2 of 2"),
        ("partial", "Not ranked"),
        ("waiting", "Not ranked"),
    ]
    assert len(set(shown["Ranked among"][:6])) == 4
    assert listed(app, sort="rate:contains")["Run"][:4] == ["easy", "good", "weak", "partial"]
    weak = runs.get_run(actor, "weak").run.id
    assert listed(app, sort="score", order="asc", ranking=weak)["Run"] == ["weak", "good"]
    assert listed(app, ranking=weak, **{"min.score": "75"})["Run"] == ["good"]
    assert plots(app("runs", view="list", plot="true", x="errors"))[0].data[0].hovertext == ("easy",)
    assert plots(app("runs", view="list", plot="true", x="name", ranking=weak))[0].data[0].y == (0.75, 0.25)


@pytest.mark.parametrize("key", ["holdout", "logged:test_auc"])
def test_nothing_sorts_filters_or_plots_by_held_out_scores(app, actor, key):
    held = {name: {"holdout_score": at, "metrics": {"test_auc": at}} for name, at in {"a": 0.9, "b": 0.1}.items()}
    log_experiments(actor, [trial(name, 0.5, fields=fields) for name, fields in held.items()])
    board = leaderboard(actor)
    for attempt in (
        lambda: board.ordered(board.runs, key, descending=True),
        lambda: board.filtered(board.runs, [Condition(key, low=0.5)]),
        lambda: board.plotted(board.runs, "score", key),
    ):
        with pytest.raises(BadInput, match="held-out"):
            attempt()
    page = app("runs", view="list", sort=key, column=key, **{f"min.{key}": "0.5"})
    assert frame(page)[board.columns[key].title] == ["0.100", "0.900"]
    assert "nothing sorts" in words(page)


def test_odd_settings_keep_their_own_columns_and_values(app, actor):
    long = "Answer the question. " * 9
    given = {"a": (10, long + "Yes."), "b": ("auto", long + "No."), "c": (9.0, None)}
    log_experiments(actor, [trial(name, 0.5, Score=size, prompt=prompt) for name, (size, prompt) in given.items()])
    shown = listed(app, sort="setting:Score")
    assert (shown["setting:Score"], len(set(shown["prompt"]))) == (["9", "10", "auto"], 3)
    assert listed(app, **{"is.setting:prompt": "unset"})["Run"] == ["c"]


def test_the_columns_follow_runs_that_change_or_go(actor):
    log_experiments(actor, [trial("a", 0.5, depth=1), trial("b", 0.6, width=2)])
    assert "setting:width" in leaderboard(actor).columns
    log_experiments(actor, [trial("a", 0.7, depth=3)])
    runs.delete_runs(actor, ["b"])
    board = leaderboard(actor)
    assert (board.values_of(board.runs, "setting:depth"), "setting:width" in board.columns) == ({3: 1}, False)


def test_a_report_only_metric_has_a_column_for_each_definition(actor):
    for word in ("yes", "no"):
        style = {"name": "style", "kind": "regex", "config": {"pattern": word}, "report_only": True}
        marked(actor, "++-", name=word, metrics=["contains", style])
    board = leaderboard(actor)
    assert len(board.rankings) == 1
    assert len({column.title for key, column in board.columns.items() if key.startswith("rate:style")}) == 2
