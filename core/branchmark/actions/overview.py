"""The overview: how the scores on one question moved, and where the latest run stands."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from sqlmodel import Session, select

from branchmark.access.actor import Actor
from branchmark.actions.tree import experiment_forest
from branchmark.formats import count
from branchmark.lineage import wording
from branchmark.model.edge import Edge
from branchmark.model.run import ACTIVE, SAME_OUTPUTS
from branchmark.model.tree import Node, OutsideModel
from branchmark.runs.edges import edge_between
from branchmark.store.tables.runs import Evaluation, Revision, Run
from branchmark.store.tables.tracking import Registration

MAX_QUESTIONS = 30


@dataclass(frozen=True)
class Production:
    node: Node
    model: str
    version: int
    score: float | None
    """Of the revision that was registered."""
    edge: Edge | None
    """From it to the latest run, unless that is the same."""


@dataclass(frozen=True)
class ScoreHistory:
    runs: list[Node]
    """Those with a score, oldest first, without copies and re-scores."""
    latest_part: str
    """Which tests the latest run took, where that is not the whole set."""
    best: Node | None
    """The Group best of the newest group that ran the whole set, or else of the newest group."""
    best_among: str
    """That group, in words."""
    production: Production | None
    new_tests: list[Node]
    """Each run whose version of the test set is not that of the run before."""


@dataclass(frozen=True)
class Overview:
    total: int
    active: list[Node]
    questions: dict[str, str]
    """Titles by id, the most recently run first. A question is a test set, or a group of tracked experiments."""
    question: str | None
    history: ScoreHistory | None
    production_without_experiment: list[OutsideModel]


def overview(actor: Actor, question: str | None = None) -> Overview:
    """The history is on `question`, or else on the one that was run last."""
    tree = experiment_forest(actor).tree
    nodes = [node for node in tree.nodes if not node.archived]
    asked = defaultdict(list)
    for node in reversed(nodes):
        if node.score is not None and node.source not in SAME_OUTPUTS:
            asked[_question(node)].append(node)
    chosen = question if question in asked else next(iter(asked), None)
    with actor.read() as session:
        titles: dict[str, str] = {}
        for key in dict.fromkeys([*list(asked)[:MAX_QUESTIONS], *filter(None, [chosen])]):
            title = _title(session, asked[key][0])
            titles[key] = f"{title} · from {asked[key][-1].name}" if title in titles.values() else title
        history = _score_history(session, tree.nodes, asked[chosen][::-1]) if chosen else None
    return Overview(len(nodes), active_runs(actor), titles, chosen, history, tree.production_without_experiment)


def active_runs(actor: Actor) -> list[Node]:
    return [node for node in experiment_forest(actor).tree.nodes if node.status in ACTIVE and not node.archived]


def ended_runs(actor: Actor) -> object:
    """All that the Overview shows apart from the active runs. It stays equal while those only make progress."""
    tree = experiment_forest(actor).tree
    return [node for node in tree.nodes if node.status not in ACTIVE], tree.production_without_experiment


def _question(node: Node) -> str:
    if node.kind == "evaluation":
        return f"{node.test_set_id}:{node.metric}" if node.metric else str(node.test_set_id)
    return node.group or f"{node.type}:{node.metric}"


def _title(session: Session, node: Node) -> str:
    if node.kind == "evaluation":
        return f"{node.test_set} · {wording.measure(node)}"
    run = session.get(Run, node.id)
    revision = session.get(Revision, (run.id, run.revision)) if run and node.group else None
    settings = revision.experiment.settings if revision else None
    about = [settings.target or settings.data, settings.split.get("strategy")] if settings else []
    return " · ".join(map(str, filter(None, [wording.tracked_task(node.type, node.metric), *about])))


def _score_history(session: Session, nodes: list[Node], runs: list[Node]) -> ScoreHistory:
    members = list({node.group: node for node in reversed(runs) if node.group}.values())  # one of each, newest first
    ranked = next((node for node in members if not _part(session, node)), members[0] if members else None)
    group = [node for node in nodes if ranked and node.group == ranked.group]
    best = next((node for node in group if node.group_best), None)
    among = count(sum(node.source != "replicate" for node in group), "run")
    if best and best.kind == "evaluation":
        tests = _part(session, best) or f"all {count(session.get_one(Run, best.id).tests, 'selection test')}"
        among += f" on {tests} of version {best.version}"
    new_tests = [node for before, node in pairwise(runs) if node.version != before.version]
    return ScoreHistory(runs, _part(session, runs[-1]), best, among, _production(session, nodes, runs[-1]), new_tests)


def _part(session: Session, node: Node) -> str:
    """Empty for a run of the whole test set, and for a tracked one."""
    stored = session.get(Evaluation, node.id)
    if stored is None:
        return ""
    sample, only = stored.snapshot.sample, stored.snapshot.filter
    filtered = only.behaviors or only.categories or only.ids or only.contains
    return f"a sample of {sample.size:,}" if sample else "a filtered part" if filtered else ""


def _production(session: Session, nodes: list[Node], latest: Node) -> Production | None:
    live = (node for node in reversed(nodes) if node.stage == "production" and _question(node) == _question(latest))
    if (node := next(live, None)) is None:
        return None
    query = select(Registration, Run).join(Run).where(Run.id == node.id, Registration.stage == "production")
    found, newest = session.exec(query).first(), session.get(Run, latest.id)
    if found is None or newest is None:
        return None
    entry, run = found
    number = entry.run_revision or run.revision
    earlier = session.get(Revision, (run.id, number)) if number != run.revision else None
    same = run.id == newest.id and earlier is None
    edge = None if same else edge_between(session, run, newest, revision=number)
    return Production(node, entry.model, entry.version, earlier.experiment.score if earlier else node.score, edge)
