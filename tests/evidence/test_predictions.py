import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.tree import DecisionTreeClassifier

from branchmark.errors import BadInput
from branchmark.evidence import charts
from branchmark.evidence.columns import MAX_ROWS
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.reading import read_predictions
from branchmark.evidence.storing import from_bytes, to_bytes
from tests.support.predictions import read_answers

FRAME = pd.DataFrame(
    {"truth": [1, 0, 1], "prediction": [0.9, 0.2, 0.4], "holdout": [False, False, True], "city": ["a", None, "b"]},
    index=[30, 4, 100],
)


def plain(table):
    def listed(column):
        if hasattr(column, "codes"):
            return [column.names[code] for code in column.codes]
        return None if column is None else column.tolist()

    columns = table.ids, table.truth, table.predicted, table.scores, table.groups, table.holdout
    return table.classes, *map(listed, columns), {name: listed(column) for name, column in table.slices.items()}


WITH_IDS = FRAME.reset_index(names="id")


@pytest.mark.parametrize(
    "data",
    [
        FRAME[::-1],
        FRAME.convert_dtypes(),
        FRAME.astype({"truth": bool, "city": "category"}),
        FRAME.rename(columns={"prediction": "probability_1"}),
        dict(FRAME.items()),
        WITH_IDS.astype({"id": float, "truth": float}),
        WITH_IDS.to_dict("list"),
        WITH_IDS.to_dict("records"),
        pa.Table.from_pandas(WITH_IDS),
        WITH_IDS.fillna("").astype(str).assign(truth=["True", "false ", "True"]).to_dict("records"),
        WITH_IDS.assign(truth=["1.0", "0.0", "1"]),
    ],
)
def test_every_way_to_hold_the_rows_gives_the_same_table(data):
    assert plain(read_predictions(data)) == plain(read_predictions(FRAME))


def test_held_out_rows_stay_apart():
    table = read_predictions(FRAME)
    assert (table.selection().ids.tolist(), table.held_out().ids.tolist()) == ([4, 30], [100])


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"id": ["a", "b", "a"]}, "repeat an id: row a"),
        ({"id": ["a", None, "b"]}, "position 1, counting from 0, has no id"),
        ({"id": ["a", "b", "c" * 201]}, "longer than 200"),
        ({"prediction": [0.1, np.nan, np.inf]}, "NaN or infinity: rows b, c"),
        ({"prediction": [0, None, 1]}, "no prediction, or NaN: row b"),
        ({"prediction": [0.1, "n/a", 0.3]}, "not in row b"),
        ({"prediction": ["no", "yes", "no"]}, "not a class of the truth"),
        ({"prediction": [0.1, 0.2]}, "differ in length"),
        ({"prediction": 0.5}, "must be a list"),
        ({"prediction": np.ones((3, 3)) / 3}, "3 probabilities, but the truth has 2"),
        ({"prediction": [[0.5, 0.5], [0.5, 0.1], [1, 0]]}, "do not add up to 1: row b"),
        ({"prediction": [[0.5, 0.5], [0.5], [1, 0]]}, "different lengths"),
        ({"truth": [1, 1, 1]}, "one class only: the truth is 1 in rows a, b, c"),
        ({"truth": [1, np.nan, 0]}, "no truth, or NaN: row b"),
        ({"truth": ["fraud", "legit", "legit"]}, "not clear of which class"),
        ({"truth": [0, 1, 2]}, "not clear of which class"),
        ({"truth": [0, 1, 2], "probability_0": [1, 0, 0], "prediction": [0, 1, 1]}, "lack the column probability_1"),
        ({"group": [1, None, 2]}, "no group, or NaN: row b"),
        ({"holdout": ["yes", "val", "no"]}, "neither true nor false: row b"),
        ({"id": ["a", "a", "b"], "repeat": [0, 1, 0]}, "differ in their truth: row a"),
    ],
)
def test_bad_predictions_name_their_rows(changed, message):
    good = {"id": ["a", "b", "c"], "truth": [0, 1, 1], "prediction": [0.1, 0.2, 0.3]}
    with pytest.raises(BadInput, match=message):
        read_predictions(good | changed, find_statistic("roc_auc"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no rows"),
        ("file.csv", "a data frame, a mapping"),
        ({"y": [1], "prediction": [1]}, "called truth. They have y, prediction"),
        ({"truth": [1.5]}, "called prediction"),
        ({"truth": [1.5, 2], "prediction": [1, 1e200]}, "over 1e"),
        ({"truth": [1.5, 2], "prediction": [1, "n/a"]}, "must be a number, which it is not in row 1"),
        ({"truth": FRAME["truth"], "prediction": FRAME["prediction"][::-1]}, "different indexes"),
        ({"truth": range(MAX_ROWS + 1)}, "The limit is 5,000,000 rows"),
    ],
)
def test_what_is_no_table_of_predictions_is_refused(data, message):
    with pytest.raises(BadInput, match=message):
        read_predictions(data)


def test_the_statistic_says_whether_whole_numbers_are_classes():
    stars = {"truth": [1, 2, 10], "prediction": [1, 2, 2]}
    assert read_predictions(stars).classes == ("1", "2", "10")
    assert read_predictions(stars, find_statistic("mae")).classes == ()


@pytest.mark.parametrize("classes", [["true", "false"], ["1", "01"], ["1.0", "2.0"], [0.5, 1.5, 2], [True, False]])
def test_a_prediction_spelled_like_its_truth_is_right(classes):
    accuracy, columns = find_statistic("accuracy"), {"truth": classes, "prediction": classes}
    for table in (read_answers(columns), read_predictions(columns, accuracy)):
        assert (len(table.classes), accuracy.value(table)) == (len(classes), 1)


def test_numbers_are_sliced_at_quartiles_and_rare_values_together():
    rows = np.arange(101)
    slices = read_predictions({"truth": rows, "prediction": rows, "age": rows, "name": [f"n{n}" for n in rows]}).slices
    assert slices["age"].names[:4] == ("≤ 25", "> 25, ≤ 50", "> 50, ≤ 75", "> 75")
    assert np.bincount(slices["age"].codes).tolist() == [26, 25, 25, 25]
    assert np.bincount(slices["name"].codes)[slices["name"].names.index("(other)")] == 51


@pytest.mark.parametrize(
    "table",
    [
        read_predictions(FRAME),
        read_predictions({"id": [-1, 2**40], "truth": [0.1, 1e30], "prediction": [0.5, 2], "group": ["é", "a\nb"]}),
        read_predictions({"id": ["007", "é\0\nx"], "truth": ["a", "b"], "probability_a": [1e-30, 0.3]}),
        read_predictions({"truth": [0, 1], "prediction": [-3.5, 2.5]}),
        read_predictions(pd.DataFrame({"truth": [1.5, 2], "prediction": [1, 2]}, pd.date_range("2026", periods=2))),
        read_answers({"truth": list("abc"), "prediction": ["b", None, None], "error": [0, 0, 1]}),
    ],
)
def test_a_stored_table_comes_back_exactly(table):
    assert plain(from_bytes(to_bytes(table))) == plain(table)


def test_single_precision_probabilities_take_ten_bytes_a_row():
    chance = np.random.default_rng(0).random(10_000, np.float32)
    assert len(to_bytes(read_predictions({"truth": chance > 0.7, "prediction": chance}))) < 10_000 * 10 + 500


@pytest.mark.parametrize("rows", [60, 20_000])
def test_curves_are_scikit_learns_thinned(rows):
    random = np.random.default_rng(0)
    chance = random.random(rows)
    truth = random.random(rows) < chance
    table = read_predictions({"truth": truth, "prediction": chance})
    [positive] = charts.curve_classes(table)
    roc, curve = charts.roc_curve(table, positive), charts.precision_recall_curve(table, positive)
    assert max(len(roc.x), len(curve.x)) <= charts.MAX_POINTS
    assert sk.auc(roc.x, roc.y) == pytest.approx(sk.roc_auc_score(truth, chance), abs=1e-3)
    precision, recall, thresholds = sk.precision_recall_curve(truth, chance)
    at = np.searchsorted(thresholds, curve.thresholds[1:])
    assert np.allclose([curve.x[1:], curve.y[1:]], [recall[at], precision[at]])
    calibration = charts.calibration(table, positive)
    assert np.allclose([calibration.observed, calibration.predicted], calibration_curve(truth, chance, n_bins=10))


def test_the_confusion_matrix_has_a_column_for_answers_that_name_no_class():
    table = read_answers({"truth": list("aabbb"), "prediction": ["a", None, "a", "b", "b"], "error": [0, 0, 0, 0, 1]})
    matrix = charts.confusion(table)
    assert (matrix.predictions, matrix.counts) == (["a", "b", "(no class)"], [[1, 0, 1], [1, 1, 0]])
    assert [(own.rows, own.precision, own.recall) for own in charts.class_reports(table)] == [
        (2, 0.5, 0.5),
        (2, 1, 0.5),
    ]
    assert (charts.curve_classes(table), charts.roc_curve(table, "a"), charts.residuals(table)) == ([], None, None)


def test_the_confusion_matrix_of_many_classes_keeps_every_row():
    matrix = charts.confusion(read_answers({"truth": range(100), "prediction": range(99, -1, -1)}))
    assert (np.shape(matrix.counts), np.sum(matrix.counts), matrix.truths[-1]) == ((31, 31), 100, "(other)")


def test_thinned_residuals_keep_the_largest():
    truth = np.random.default_rng(0).normal(size=50_000)
    drawn = charts.residuals(read_predictions({"truth": truth, "prediction": np.zeros(50_000)}))
    assert len(drawn.ids) <= charts.MAX_RESIDUALS
    assert (min(drawn.residuals), max(drawn.residuals), sum(drawn.counts)) == (truth.min(), truth.max(), 50_000)


def test_evidence_needs_only_numpy_and_the_tree_not_even_that():
    script = """
import sys, branchmark.lineage.direction
assert "numpy" not in sys.modules
from branchmark.evidence import charts, delta, reading, storing
assert not {"scipy", "sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("labels", [["1", "2", "10"], [1, 2, 10], ["2", "10"], ["b", "a", "C"], ["-1", "-2", "0"]])
def test_the_columns_of_predict_proba_are_in_the_order_of_the_fitted_classes(labels):
    rows, truth = [[place] for place in range(len(labels))], pd.Series(labels)
    chances = DecisionTreeClassifier().fit(rows, truth).predict_proba(rows)
    table = read_predictions({"truth": truth, "prediction": chances})
    assert table.predicted.tolist() == table.truth.tolist()


@pytest.mark.parametrize("codes", [["1.1", "1.10"], ["250.0", "250.00"], ["1e2", "100"]])
def test_codes_that_equal_each_other_as_numbers_are_two_classes(codes):
    accuracy, columns = find_statistic("accuracy"), {"truth": [*codes, "3"], "prediction": [*codes[::-1], "3"]}
    assert accuracy.value(read_predictions(columns, accuracy)) == pytest.approx(1 / 3)
