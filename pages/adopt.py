"""Bringing in experiments that were trained elsewhere: from MLflow, Inspect, a file or a script."""

from typing import get_args

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.adopt import Survey, adopt_mlflow, survey_mlflow
from branchmark.actions.tracking import log_experiments, summary_of
from branchmark.errors import validating
from branchmark.formats import count
from branchmark.lineage.direction import usual_direction
from branchmark.model.experiment import Direction, ExperimentType
from branchmark.testsets.table import Upload
from branchmark.tracking.adopted_versions import ProductionConflict
from branchmark.tracking.adoption import Adoption
from branchmark.tracking.log_file import read_log
from pages.widgets.elements.markup import show
from pages.widgets.elements.name_field import name_field
from pages.widgets.elements.text import md
from pages.widgets.shell.links import base_url, link
from pages.widgets.shell.shell import current_actor, empty, explained, header
from pages.widgets.test_sets.import_log import forget_log, log_form

WIDTH = 760
LINE = """\
{"key": "baseline", "metric": "roc_auc", "score": 0.80, "settings": {"algorithm": "LightGBM"}}
{"key": "blend", "parent": "baseline", "metric": "roc_auc", "score": 0.83, "settings": {"algorithm": "CatBoost"}}"""
SCRIPT = """\
import branchmark

with branchmark.track("baseline", metric="roc_auc", data="churn_2025", target="churned") as run:
    model = run.configure(LogisticRegression()).fit(X_train, y_train)
    run.log(model, score=roc_auc_score(y_val, model.predict_proba(X_val)[:, 1]))"""


def from_mlflow(actor: Actor) -> None:
    with st.form("mlflow", border=False):
        url = st.text_input("Tracking server", placeholder="http://mlflow.internal:5000")
        token = st.text_input("Token", type="password", placeholder="If it needs one. It is not stored.")
        if st.form_submit_button("Connect"):
            st.session_state["adopt.surveys"] = {}
            st.session_state.pop("adopt.conflicts", None)
    if "adopt.surveys" not in st.session_state:
        return
    with explained():
        everything = survey(actor, url, token, ())
        chosen = st.multiselect("Experiments", everything.experiments, placeholder="All experiments")
        choose_and_adopt(actor, url, token, chosen, survey(actor, url, token, tuple(chosen)))
        if "adopt.conflicts" in st.session_state:
            settle_production(actor, url, token, *st.session_state["adopt.conflicts"])


def survey(actor: Actor, url: str, token: str, experiments: tuple[str, ...]) -> Survey:
    known: dict[tuple[str, ...], Survey] = st.session_state["adopt.surveys"]
    if experiments not in known:
        if not experiments:  # so that a server which failed is asked again only by Connect
            del st.session_state["adopt.surveys"]
        with st.spinner("Reading MLflow…"):
            known[experiments] = survey_mlflow(actor, url, token=token, experiments=experiments)
        st.session_state["adopt.surveys"] = known
    return known[experiments]


def choose_and_adopt(actor: Actor, url: str, token: str, experiments: list[str], found: Survey) -> None:
    left, right = st.columns(2)
    with left:
        metric = name_field(
            "Selection metric", found.metrics, "", key="adopt.metric", placeholder="Runs are ranked on it"
        )
    with right:
        offered = [name for name in found.metrics if name != metric or name in found.datasets]
        about = "Optional: shown, and never ranked"
        held_out = name_field("Held-out metric", offered, "", key="adopt.held out", placeholder=about) or None
    left, right = st.columns(2)
    datasets = found.datasets.get(metric, [])
    dataset = left.selectbox("Selection dataset", datasets, index=None) if datasets else None
    others = [name for name in found.datasets.get(held_out or "", []) if (held_out, name) != (metric, dataset)]
    held_out_dataset = right.selectbox("Held-out dataset", others, index=None) if others else None
    left, right = st.columns(2)
    usual, ways = usual_direction(metric) if metric else None, get_args(Direction)
    direction = left.selectbox(
        "Direction", ways, ways.index(usual) if usual else None, format_func=lambda way: f"{way.title()} is better"
    )
    kind = right.selectbox("Type", get_args(ExperimentType), format_func=str.title)
    with st.expander("Advanced"):
        registry = st.checkbox("Adopt the model registry", True, help="The aliases champion and challenger set stages.")
        nested = st.checkbox("Adopt nested runs, such as folds and trials")
        target = st.text_input("Target", help="Ranks all these runs together. By default, each experiment apart.")
    ready = metric and direction and (dataset or not datasets) and (held_out_dataset or not others)
    if not st.button("Adopt", type="primary", disabled=not ready):
        return
    with validating("The adoption"):
        asked = Adoption(
            metric=metric,
            dataset=dataset,
            holdout_metric=held_out,
            holdout_dataset=held_out_dataset,
            direction=None if direction == usual else direction,
            type=kind,
            experiments=experiments,
            target=target.strip() or None,
            nested=nested,
            registry=registry,
        )
    adopt(actor, url, token, asked)


def settle_production(actor: Actor, url: str, token: str, asked: Adoption, conflicts: list[ProductionConflict]) -> None:
    question = st.empty()
    with question.container():
        st.warning("  \n".join(md(str(conflict)) for conflict in conflicts), icon=":material/swap_horiz:")
        with st.container(horizontal=True):
            keep = st.button("Keep what is in production")
            replace = st.button("Use MLflow's", help="What is in production now is archived.")
    if keep or replace:
        question.empty()
        adopt(actor, url, token, asked.model_copy(update={"replace_production": replace}))


def adopt(actor: Actor, url: str, token: str, asked: Adoption) -> None:
    st.session_state.pop("adopt.conflicts", None)
    progress = st.empty()
    with st.spinner("Adopting…"):
        done = adopt_mlflow(
            actor, url, asked, token=token, on_progress=lambda read: progress.caption(f"Read {count(read, 'run')}")
        )
    progress.empty()
    report([done.summary, *done.notes])
    if done.conflicts:
        st.session_state["adopt.conflicts"] = asked, done.conflicts


def from_file(actor: Actor) -> None:
    upload = st.file_uploader("JSON Lines, one experiment a line")
    if upload is None:
        st.caption("For example:")
        st.code(LINE, language="json", wrap_lines=True)
    if st.button("Log experiments", type="primary", disabled=upload is None) and upload:
        with explained():
            report([_log(actor, upload.getvalue(), upload.name)])


def _log(actor: Actor, data: bytes, name: str) -> str:
    """A spinner would come late beside this work. A count would let any click stop it, and take it all back."""
    busy = st.empty()
    with busy:
        show(h.label(".meter")[h.span["Logging…"], h.progress])
    try:
        return summary_of(receipt.outcome for receipt in log_experiments(actor, read_log(data, name)))
    finally:
        busy.empty()


def from_inspect(actor: Actor) -> None:
    if uploaded := st.file_uploader("A log of Inspect's", ["eval", "json"]):
        log_form(actor, Upload(uploaded.name, uploaded.getvalue()), uploaded.file_id, None)
    else:
        forget_log()
        st.markdown("The log becomes a run, and its samples a test set. To bring a whole folder of logs:")
        st.code("branchmark import-inspect logs/ --chain", language="bash")


def from_script(actor: Actor) -> None:
    st.markdown("Put a block around the training. The run shows on the tree as soon as it starts.")
    st.code(SCRIPT, language="python")
    st.markdown("On another machine, point the script at this server, with the key of an editor link:")
    workspace = "" if actor.workspace == "default" else f" BRANCHMARK_WORKSPACE={actor.workspace}"
    st.code(f"export BRANCHMARK_SERVER={base_url()} BRANCHMARK_KEY=…{workspace}", language="bash", wrap_lines=True)
    link("team", "Make a link", symbol="add_link")


def report(lines: list[str]) -> None:
    st.success("  \n".join(map(md, lines)), icon=":material/check_circle:")
    link("runs", "See them on the tree", symbol="account_tree", view="tree")


SOURCES = {"MLflow": from_mlflow, "Inspect": from_inspect, "File": from_file, "Python script": from_script}

actor = current_actor()
header(
    "Import experiments",
    "Put models that were trained or evaluated elsewhere on the tree. Importing twice stores them once.",
)
source = st.segmented_control(
    "From",
    list(SOURCES),
    default="MLflow",
    required=True,
    label_visibility="collapsed",
    key="from",
    bind="query-params",
)
with st.container(width=WIDTH):
    if actor.can_edit:
        SOURCES[source](actor)
    else:
        empty("Your link can only view", "Ask a colleague for an editor link to import experiments.")
