import json
from base64 import b64encode
from dataclasses import replace

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold

from branchmark import diagnose, gate, track
from branchmark.actions.compare import compare_runs
from branchmark.actions.runs import duplicate, get_run
from branchmark.actions.tracking import log_experiments
from branchmark.evidence.reading import read_predictions
from branchmark.evidence.storing import to_bytes
from branchmark.lineage.evidence import fold_ratio

TRUTH = np.arange(200) % 2


def frame(skill, seed=0):
    noise = np.random.default_rng(seed).normal(size=len(TRUTH))
    return pd.DataFrame({"truth": TRUTH, "prediction": 1 / (1 + np.exp(-skill * (TRUTH - 0.5) - noise))})


def auc(table):
    return metrics.roc_auc_score(table.truth, table.prediction)


def logged(actor, name, parent=None, metric="roc_auc", split="5-fold", params=None, **what):
    with track(
        name, key=name, parent=parent, metric=metric, split=split, params=params or {"model": name}, git=False
    ) as run:
        run.log(**what)
    return get_run(actor, name).run


def test_folds_give_the_corrected_t_interval_whichever_way_is_better(actor):
    old, new = np.array([3.0, 3.4, 2.9, 3.3, 3.1]), np.array([2.8, 3.1, 2.8, 3.0, 2.9])
    assert logged(actor, "a", metric="mae", score=old).score == pytest.approx(3.14)
    edge = logged(actor, "b", "a", metric="mae", score=new).edge
    expected = stats.t.interval(0.95, 4, 0.22, np.sqrt((1 / 5 + 1 / 4) * (old - new).var(ddof=1)))
    assert edge.interval == pytest.approx(expected)
    assert compare_runs(actor, "a", "b").sentence == "+0.220, 95% interval +0.064 to +0.376 from 5 folds."


@pytest.mark.parametrize(
    ("split", "folds", "ratio"),
    [
        ({}, 5, 1 / 4),
        ({}, 10, 1 / 9),
        ({"strategy": "cv"}, 50, 1 / 4),
        ({"strategy": "KFold", "n_splits": 20}, 20, 1 / 19),
        ({"strategy": "LeaveOneGroupOut"}, 30, 1 / 29),
        ({"strategy": "10 x 5-fold"}, 50, 1 / 4),
        ({"strategy": "RepeatedKFold", "n_splits": 3, "n_repeats": 4}, 12, 1 / 2),
        ({"strategy": "ShuffleSplit", "n_splits": 50, "test_size": 0.25}, 50, 1 / 3),
        ({"strategy": "TimeSeriesSplit", "n_splits": 5}, 5, 1 / 3),
    ],
)
def test_the_split_says_how_much_folds_overlap(split, folds, ratio):
    assert fold_ratio(split, folds) == pytest.approx(ratio)


def test_folds_that_are_not_the_same_give_no_interval(actor):
    logged(actor, "a", split=KFold(3, shuffle=True), score=[0.7, 0.8, 0.9])
    with pytest.warns(UserWarning, match="without a random_state"):
        edge = logged(actor, "b", "a", split=KFold(3, shuffle=True), score=[0.8, 0.9, 0.99]).edge
    assert (edge.tone, edge.interval, edge.evidence) == ("better", None, None)
    assert "no interval" in compare_runs(actor, "a", "b").sentence


def test_a_seed_alone_is_noise(actor):
    logged(actor, "a", params={"random_state": 0}, predictions=frame(0))
    edge = logged(actor, "b", "a", params={"random_state": 1}, predictions=frame(3)).edge
    assert edge.interval[0] > 0 and edge.within_noise
    assert logged(actor, "c", "a", params={"random_state": 2}, score=0.99).edge.within_noise
    assert not logged(actor, "d", "a", params={"random_state": 2, "depth": 3}, score=0.99).edge.within_noise


def test_predictions_give_the_scores_and_a_delta_on_the_shared_rows_that_are_not_held_out(actor):
    old, new = frame(1).assign(holdout=np.arange(200) >= 160), frame(2, seed=1)[20:]
    run = logged(actor, "a", predictions=old)
    assert (run.score, run.holdout_score) == pytest.approx((auc(old[:160]), auc(old[160:])))
    edge = logged(actor, "b", "a", predictions=new.sample(frac=1, random_state=0)).edge
    assert edge.delta == pytest.approx(auc(new.loc[20:159]) - auc(old.loc[20:159]))
    assert (edge.evidence, edge.shared, edge.new, edge.dropped) == ("rows", 140, 40, 20)


def test_a_child_keeps_its_revisions_predictions_and_a_copy_has_its_own(actor):
    logged(actor, "a", predictions=frame(1))
    edge = logged(actor, "b", "a", predictions=frame(2)).edge
    assert logged(actor, "a", predictions=frame(1)).revision == 1
    assert logged(actor, "a", predictions=frame(4)).revision == 2
    assert get_run(actor, "b").run.edge == edge.model_copy(update={"parent_changed": True})
    assert compare_runs(actor, "a", duplicate(actor, "a").id).evidence == "rows"


def test_predictions_that_are_logged_later_give_the_edges_an_interval(actor):
    logged(actor, "a", score=auc(frame(1)))
    assert logged(actor, "b", "a", predictions=frame(2)).edge.interval is None
    assert logged(actor, "a", score=auc(frame(1)), predictions=frame(1)).revision == 1
    logged(actor, "a", score=auc(frame(1)))
    assert get_run(actor, "b").run.edge.evidence == "rows"


@pytest.mark.parametrize(
    ("bad", "message", "score"),
    [
        (frame(2).rename(index={5: 4}), "repeat an id: row 4", 0.9),
        (frame(2).assign(prediction=lambda own: own.prediction.mask(own.index == 7)), "NaN or infinity: row 7", 0.9),
        (frame(2).astype(object).replace({frame(2).prediction[9]: "n/a"}), "it is not in row 9", 0.9),
        (frame(2).assign(truth=1), "one class only", 0.9),
        (frame(2).assign(truth=[1, *TRUTH[1:]]), "differs from the parent's in row 0", None),
        (frame(2), "Its score is 0.6, but its predictions give roc_auc 0.9", 0.6),
        (object(), "Predictions are a data frame", 0.9),
    ],
)
def test_bad_predictions_cost_no_run(actor, bad, message, score):
    logged(actor, "a", predictions=frame(1))
    with pytest.warns(UserWarning) as warned:
        run = logged(actor, "b", "a", predictions=bad, score=score)
    assert message in str(warned[0].message)
    assert (run.status, run.edge.comparable, run.edge.interval) == ("succeeded", True, None)


def test_a_rounded_score_agrees(actor):
    logged(actor, "a", predictions=frame(1), score=round(auc(frame(1)), 3))
    assert get_run(actor, "a").experiment.predicted.gives_score


def test_a_search_brings_its_folds_only_for_the_metric_that_it_measured(actor):
    X = frame(2)[["prediction"]]
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 99]}, scoring="neg_root_mean_squared_error", cv=4).fit(X, TRUTH)
    assert logged(actor, "a", metric="rmse", model=search).score == pytest.approx(-search.best_score_)
    assert len(get_run(actor, "a").experiment.folds) == 4
    search = GridSearchCV(LogisticRegression(), {"C": [1]}).fit(X, TRUTH)
    assert logged(actor, "b", metric=None, model=search).metric == "accuracy"
    with pytest.warns(UserWarning, match="scored by accuracy"):
        assert logged(actor, "c", model=search).score is None


def test_a_log_names_csv_and_parquet_files(actor, cli, tmp_path):
    old, new = frame(1)[50:], frame(2)[50:]
    old.to_csv(tmp_path / "a.csv", sep=";", decimal=",", encoding="utf-8-sig")
    new.to_parquet(tmp_path / "b.parquet")
    lines = [
        {"key": "a", "metric": "auc", "predictions": "a.csv"},
        {"key": "b", "metric": "auc", "predictions": "b.parquet", "parent": "a"},
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    cli("log", tmp_path / "log.jsonl")
    edge = get_run(actor, "b").run.edge
    assert (edge.shared, edge.delta) == (150, pytest.approx(auc(new) - auc(old)))


def test_a_server_reads_no_file_and_trusts_no_packed_table(actor):
    with pytest.raises(Exception, match="only `branchmark log` reads a file"):
        log_experiments(actor, [{"key": "a", "metric": "auc", "predictions": "a.csv"}])
    table = read_predictions(frame(1))
    sent = b64encode(to_bytes(replace(table, truth=table.truth + 7))).decode()
    [receipt] = log_experiments(actor, [{"key": "a", "metric": "auc", "score": 0.7, "packed_predictions": sent}])
    assert "damaged" in receipt.notes[0]
    log_experiments(actor, [{"key": "b", "metric": "auc", "predictions": frame(1).to_dict("records")}])
    assert get_run(actor, "b").run.score == pytest.approx(auc(frame(1)))


def test_an_edge_never_contradicts_the_means_of_the_folds(actor):
    logged(actor, "a", predictions=frame(1), score=[0.6, 0.9, 0.99])
    edge = logged(actor, "b", "a", predictions=frame(1.2), score=[0.6, 0.85, 0.99]).edge
    assert (edge.tone, edge.evidence) == ("worse", "folds")


def test_predictions_go_to_a_team_server_and_their_diagnostics_come_back(dashboard, cli):
    server = dashboard.link()
    for name, parent, skill in (("a", None, 1), ("b", "a", 2)):
        with track(name, parent=parent, metric="roc_auc", server=server) as run:
            run.log(predictions=frame(skill).assign(half=np.arange(200) < 100))
    found = diagnose("a", "b", show="fixed", limit=2, server=server)
    assert (found.total.delta, len(found.listed)) == (pytest.approx(auc(frame(2)) - auc(frame(1))), 2)
    assert "half 1" in cli("diagnose", "b", "--show", "wrong", "--server", server).stdout
    api = httpx.Client(base_url=f"{dashboard.url}/api/workspaces/default/", headers=dashboard.headers, timeout=90)
    sent = {"key": "c", "parent": "a", "metric": "roc_auc", "predictions": frame(3).to_dict("list")}
    assert api.post("experiments", json={"experiments": [sent]}).json()[0]["notes"] == []
    assert api.get("runs/c/diagnostics").json()["score"] == pytest.approx(auc(frame(3)))
    assert api.get("compare/diagnostics?child=c").json()["total"]["shared"] == 200
    assert api.get("compare/rows?child=c&show=all&column=half&value=1").json()["total"] == 100
    assert api.get("runs/c/wrong-rows").json()["total"] == ((frame(3).prediction > 0.5) != TRUTH).sum()
    assert api.get("runs/c/diagnostics?holdout=true").status_code == 404


@pytest.mark.parametrize(("metric", "sign"), [("rmse", -1), ("val_log_loss", -1), ("neg_mean_absolute_error", 1)])
def test_a_loss_with_the_wrong_sign_is_not_ranked_upside_down(actor, metric, sign):
    logged(actor, "good", metric=metric, score=[sign * 1.0, sign * 1.1])
    worse = logged(actor, "worse", "good", metric=metric, score=[sign * 3.0, sign * 3.1])
    assert (worse.edge.tone, worse.direction) == ("neutral", None) and "other sign" in worse.edge.reason
    assert not gate("worse", no_regression=True) and not gate("worse", min_score=sign * 2)


def test_a_loss_that_can_be_negative_keeps_its_direction(actor):
    logged(actor, "a", metric="bic", score=-10)
    assert logged(actor, "b", "a", metric="bic", score=-20).edge.tone == "better"


@pytest.mark.filterwarnings("ignore:.*was logged")
@pytest.mark.parametrize("scores", [(0.8, 0.9), ([0.8, 0.7], [0.9, 0.9])])
def test_a_gate_misses_no_rows_where_the_metric_is_the_users_own(actor, scores):
    def gated(name, table, score, parent="all"):
        with track(name, parent=parent, metric="profit", direction="higher", split="2-fold", git=False) as run:
            run.log(predictions=table, score=score)
        return gate(name, no_regression=True)

    gated("all", frame(1), scores[0], None)
    assert gated("same", frame(2), scores[1])
    assert "lacks 50 rows" in (report := gated("easy", frame(1)[:150], scores[1])).checks[-1].detail and not report
    assert gate("easy", no_regression=True, allow_dropped=True)
    assert not gated("relabelled", frame(1).assign(truth=1 - TRUTH), scores[1])


@pytest.mark.filterwarnings("ignore:.*was logged")
def test_a_gate_takes_no_score_that_the_predictions_do_not_bear_out(actor):
    logged(actor, "base", predictions=frame(1))
    for name, table in {"nan": frame(2).assign(prediction=np.nan), "contradicted": frame(0)}.items():
        logged(actor, name, "base", predictions=table, score=0.99)
        assert "do not bear out" in (report := gate(name, no_regression=True)).checks[-1].detail and not report
    logged(actor, "rounded", "base", predictions=frame(2), score=round(auc(frame(2)), 2))
    assert gate("rounded", no_regression=True)
    # Where both scores are of other data, the rows must still be no worse.
    for name, skill, passes in (("worse", -1, False), ("better", 1, True)):
        logged(actor, name, "contradicted", predictions=frame(skill), score=0.995)
        assert gate(name, no_regression=True).passed == passes


def test_a_higher_precision_does_not_pay_for_rows_that_only_broke(actor):
    truth = list("aaaabbbbcccc")
    for name, parent, answers in (("base", None, "aaaaaabbcccc"), ("child", "base", "abbbccbbcccc")):
        logged(actor, name, parent, metric="precision:a", predictions={"truth": truth, "prediction": list(answers)})
    report = gate("child", no_regression=True)
    assert report.edge.delta == pytest.approx(1 / 3) and not report
    assert "breaks 3 rows and fixes none" in report.checks[-1].detail
