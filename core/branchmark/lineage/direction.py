"""Which way a tracked metric is better, and which split its score is from."""

import re
from functools import lru_cache

from branchmark.evidence.names import plain_name
from branchmark.model.experiment import Direction, Experiment
from branchmark.model.run import Split

_HIGHER = """
    accuracy acc balanced_accuracy top_k_accuracy precision recall sensitivity specificity f1 f2 fbeta f_measure
    roc_auc auc auroc auc_roc pr_auc auc_pr aucpr auprc average_precision jaccard iou dice matthews_corrcoef mcc
    cohen_kappa kappa positive_likelihood_ratio r2 r_squared explained_variance d2_absolute_error d2_pinball
    d2_tweedie d2_log_loss d2_brier pearson spearman kendall_tau log_likelihood
    silhouette calinski_harabasz adjusted_rand rand ari mutual_info adjusted_mutual_info normalized_mutual_info ami nmi
    homogeneity completeness v_measure fowlkes_mallows dunn
    ndcg dcg map mean_average_precision mrr mean_reciprocal_rank hit_rate hit_ratio label_ranking_average_precision
    lift confidence conviction leverage
"""
_LOWER_OF_ANY_SIGN = ["loss", "cross_entropy", "aic", "aicc", "bic"]
_LOWER = """
    log_loss logloss binary_logloss multi_logloss mlogloss brier brier_score_loss hinge_loss
    hamming_loss zero_one_loss error_rate negative_likelihood_ratio perplexity
    mae mse rmse msle rmsle medae max_error mean_absolute_error mean_squared_error root_mean_squared_error
    mean_squared_log_error root_mean_squared_log_error median_absolute_error mean_absolute_percentage_error
    mean_poisson_deviance mean_gamma_deviance mean_tweedie_deviance mean_pinball_loss
    mape smape mdape wape wmape mase msse rmsse wrmsse nrmse crps pinball_loss quantile_loss wql
    davies_bouldin inertia coverage_error label_ranking_loss
"""
_KNOWN: dict[str, Direction] = dict.fromkeys(_HIGHER.split(), "higher")
_KNOWN.update((name, "lower") for name in (*_LOWER.split(), *_LOWER_OF_ANY_SIGN))

# Around the name itself: how it was averaged, and a ranking's cut-off.
_HOW = re.compile(r"^(macro|micro|weighted)_|(_(score|macro|micro|weighted|samples|ovr|ovo)|(@|_at_)(\d+|k))+$")


@lru_cache(maxsize=256)
def usual_direction(metric: str) -> Direction | None:
    """From the table of usual names; never a guess."""
    if ":" in metric:  # a statistic of one class
        from branchmark.evidence.kinds import find_statistic

        return statistic.direction if (statistic := find_statistic(metric)) else None
    name = _bare_name(metric)
    if name.startswith("neg_"):  # scikit-learn negates its losses, so that higher is better
        return "higher" if _KNOWN.get(name[4:]) == "lower" else None
    return _KNOWN.get(name)


@lru_cache(maxsize=256)
def _bare_name(metric: str) -> str:
    return _HOW.sub("", plain_name(metric))


def has_wrong_sign(experiment: Experiment) -> bool:
    """Such as an `rmse` below zero, as `cross_val_score` gives it. The usual direction would rank it upside down."""
    if experiment.direction or not (experiment.metric and experiment.score):
        return False
    name = _bare_name(experiment.metric)
    loss = name.removeprefix("neg_")
    return _KNOWN.get(loss) == "lower" and loss not in _LOWER_OF_ANY_SIGN and (experiment.score < 0) == (loss == name)


def direction_setting(experiment: Experiment) -> Direction | None:
    """What the run's settings say, whatever it scored."""
    return experiment.direction or (usual_direction(experiment.metric) if experiment.metric else None)


def direction_of(experiment: Experiment) -> Direction | None:
    return None if has_wrong_sign(experiment) else direction_setting(experiment)


def split_of(type: str) -> Split:
    """The split that a type of run takes its selection score from."""
    if type == "forecast":
        return "CV"
    return "in-sample" if type in ("clustering", "anomaly", "association") else "val"
