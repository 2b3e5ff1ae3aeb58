"""The levers: which settings each covers, for both kinds of run. `LEVERS` is the one place that lists them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from branchmark.lineage import labels
from branchmark.lineage.direction import direction_setting
from branchmark.lineage.settings import Change, Setting, canonical, differences, each
from branchmark.model.base import fingerprint
from branchmark.model.experiment import Experiment
from branchmark.model.metric import MetricDef
from branchmark.model.spec import GIT_COMMIT, Lever, Snapshot
from branchmark.model.tools import tool_name

NO_CHANGE = "no settings changed"
COPY = "copy"
_VALUES = "values_hash"  # of a Python metric. It is a separate setting, as older runs lack it.


@dataclass(frozen=True, slots=True)
class Executed:
    """An evaluation's settings, with the models that its replies named."""

    snapshot: Snapshot
    models: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class LeverRule:
    tracked: Callable[[Experiment], list[Setting]]
    evaluation: Callable[[Executed], list[Setting]]
    label: Callable[[list[Change]], str] = labels.listed

    def read(self, run: Experiment | Executed) -> list[Setting]:
        return self.tracked(run) if isinstance(run, Experiment) else self.evaluation(run)


def _dataset(run: Experiment) -> list[Setting]:
    return [Setting("data", run.settings.data), Setting("target", run.settings.target)]


def _test_set(run: Executed) -> list[Setting]:
    tests = run.snapshot.test_set
    return [Setting("test set", tests.name, tests.id), Setting("test set version", tests.version)]


def _recipe(run: Experiment) -> list[Setting]:
    recipe = run.settings.recipe
    if recipe is None:
        return []
    version = None if recipe.version is None else str(recipe.version)
    return [Setting("recipe", recipe.name), Setting("recipe version", version)]


def _prompts(run: Executed) -> list[Setting]:
    snapshot = run.snapshot
    return each({"system prompt": snapshot.system_prompt or None, "prompt template": snapshot.prompt_template or None})


def _learners(run: Experiment) -> list[Setting]:
    return [Setting("algorithm", " + ".join(run.settings.algorithm) or None, sorted(run.settings.algorithm))]


def _model_settings(run: Executed) -> list[Setting]:
    snapshot, endpoint, function = run.snapshot, run.snapshot.endpoint, run.snapshot.function
    settings = [
        Setting("model", snapshot.model or (endpoint.config.model if endpoint else None)),
        Setting("served model", sorted(run.models) or None, only_if_both=True),
        Setting("output column", None if snapshot.transcript else snapshot.output_column),
        Setting("transcript column", snapshot.output_column if snapshot.transcript else None),
        *(Setting(f"{field} column", column, only_if_both=True) for field, column in snapshot.logged.items()),
    ]
    if endpoint:
        settings.append(Setting("endpoint", endpoint.name, endpoint.id or endpoint.config.url))
        settings.append(Setting("endpoint settings", endpoint.config.settings, only_if_both=True))
    if function:
        settings.append(Setting("function", function.name))
        settings.append(Setting("function source", function.source_hash, only_if_both=True))
        settings.append(Setting("function values", function.values_hash, only_if_both=True))
    return settings


def _columns(run: Experiment) -> list[Setting]:
    fitted = run.settings.features
    columns = Setting("features", None if fitted is None else sorted(set(fitted)), only_if_both=True)
    return [columns, *each(run.settings.feature_settings, "features.")]


def _tools(run: Executed) -> list[Setting]:
    tools = {tool_name(tool) or canonical(tool): tool for tool in run.snapshot.tools}
    definitions = (Setting(f"tool {name}", tool, only_if_both=True) for name, tool in tools.items())
    given = run.snapshot.tool_results.items()
    results = (Setting(f"result of {name}", "null" if value is None else value) for name, value in given)
    return [Setting("tools", sorted(tools) or None), *definitions, *results]


def _validation(run: Experiment) -> list[Setting]:
    return [Setting("split" if key == "strategy" else f"split {key}", at) for key, at in run.settings.split.items()]


def _selection(run: Executed) -> list[Setting]:
    kept, sample = run.snapshot.filter, run.snapshot.sample
    lists = {"behaviors": kept.behaviors, "categories": kept.categories, "ids": kept.ids}
    return [
        *(Setting(f"filter {name}", sorted(set(values)) or None) for name, values in lists.items()),
        Setting("filter text", kept.contains or None, kept.contains.casefold()),
        Setting("sample", sample and sample.size),
        Setting("sample seed", sample and sample.seed, only_if_both=True),
    ]


def _metric(run: Experiment) -> list[Setting]:
    # The setting's name includes the metric, so that changing the metric does not also show as a change of direction.
    return [
        Setting("metric", run.metric),
        Setting(f"direction of {run.metric}", direction_setting(run) or "unknown", only_if_both=True),
    ]


def _scoring(run: Executed) -> list[Setting]:
    snapshot, resolved = run.snapshot, run.snapshot.metrics
    bodies = {definition.name: _metric_fields(definition) for definition in resolved.definitions}

    def named(setting: str, names: Sequence[str], *, only_if_both: bool = False) -> Setting:
        identity = sorted(canonical(bodies.get(name)) for name in names)
        return Setting(setting, " + ".join(sorted(names)) or None, identity, only_if_both)

    user, kinds = snapshot.simulated_user, sorted({definition.kind for definition in resolved.definitions})
    return [
        named("metric", list(bodies)),
        Setting("scored by", resolved.aggregate)
        if resolved.aggregate
        else named("scored by", [resolved.score_by] if resolved.score_by else []),
        *(Setting(f"metric version of {kind}", resolved.version_of(kind), only_if_both=True) for kind in kinds),
        *(Setting(f"values of {d.name}", d.config.get(_VALUES), only_if_both=True) for d in resolved.definitions),
        *(Setting(f"metric {name}", body, only_if_both=True) for name, body in bodies.items()),
        *(
            named(f"metrics of {behavior}", names, only_if_both=True)
            for behavior, names in resolved.by_behavior.items()
        ),
        Setting("simulated user", user and user.model_dump()),
        *(
            Setting(f"helper {name}", {"model": helper.config.model, **helper.config.settings}, only_if_both=True)
            for name, helper in snapshot.helpers.items()
        ),
    ]


def _metric_fields(definition: MetricDef) -> dict[str, Any]:
    config = {field: value for field, value in definition.config.items() if field != _VALUES}
    return {**config, **definition.model_dump(include={"kind", "scope", "report_only"})}


def _parameters(run: Experiment) -> list[Setting]:
    return [Setting("experiment type", run.type), *_commit_last(run.settings.parameters)]


def _request_settings(run: Executed) -> list[Setting]:
    snapshot = run.snapshot
    own = {"repeats": snapshot.repeats, "stream": snapshot.stream, "concurrency": snapshot.concurrency}
    own |= {"max_steps": snapshot.max_steps} if snapshot.max_steps else {}
    # One name may be a parameter, a recorded setting and an option at once, and none may hide another.
    sent = {f"{name} (sent)" if name in own else name: value for name, value in snapshot.params.items()}
    recorded = {f"{name} (recorded)" if name in own | sent else name: at for name, at in snapshot.settings.items()}
    # A run launched in the browser records no commit, which must not show as a change of code.
    return [replace(one, only_if_both=one.name == GIT_COMMIT) for one in _commit_last(sent | recorded | own)]


def _commit_last(values: Mapping[str, Any]) -> list[Setting]:
    """The commit goes last: it changes with almost every run, so it is the least informative change."""
    settings = each(values)
    return sorted(settings, key=lambda setting: setting.name == GIT_COMMIT) if GIT_COMMIT in values else settings


LEVERS: dict[Lever, LeverRule] = {  # biggest change first
    "data": LeverRule(_dataset, _test_set, labels.data),
    "recipe": LeverRule(_recipe, _prompts, labels.recipe),
    "algorithm": LeverRule(_learners, _model_settings, labels.algorithm),
    "features": LeverRule(_columns, _tools, labels.features),
    "split": LeverRule(_validation, _selection),
    "metric": LeverRule(_metric, _scoring),
    "parameters": LeverRule(_parameters, _request_settings, labels.parameters),
}


class Settings:
    """A run's settings by lever, read once. A parent may be compared with thousands of children."""

    def __init__(self, run: Experiment | Executed) -> None:
        self._read: dict[Lever, list[Setting]] = {}
        self._compared: dict[Lever, list[tuple[str, str]]] = {}
        for lever, rule in LEVERS.items():
            read = self._read[lever] = [one for one in rule.read(run) if one.value is not None]
            self._compared[lever] = [(one.name, one.compared) for one in read]

    def changes_from(self, parent: "Settings") -> list[Change]:
        changes = []
        for lever, compared in self._compared.items():
            if compared != parent._compared[lever]:
                changes += differences(lever, parent._read[lever], self._read[lever])
        return changes

    def identity(self, lever: Lever) -> list[tuple[str, str]]:
        """A key for this lever's settings. Two runs that recorded the same values have equal keys."""
        compared = self._compared[lever]
        if lever == "metric":  # renaming one must not change the key, and the setting `metric` holds every definition
            return sorted([pair for pair in compared if not pair[0].startswith("metric ")])
        return sorted(compared)

    @property
    def key(self) -> int:
        return fingerprint([self.identity(lever) for lever in LEVERS])


def changes_of(parent: Experiment | Executed, child: Experiment | Executed) -> list[Change]:
    return Settings(child).changes_from(Settings(parent))


def evaluation_changes(parent: Snapshot, child: Snapshot) -> list[Change]:
    return changes_of(Executed(parent), Executed(child))


def levers_of(changes: Sequence[Change]) -> list[Lever]:
    return list(dict.fromkeys(change.lever for change in changes))


def label_of(changes: Sequence[Change]) -> str:
    texts = [LEVERS[lever].label([c for c in changes if c.lever == lever]) for lever in levers_of(changes)]
    return " · ".join(texts) or NO_CHANGE


class FlatSetting(NamedTuple):
    lever: Lever
    value: Any


def flat_settings(run: Experiment | Executed) -> dict[str, FlatSetting]:
    """By name, the biggest lever first. A nested setting gives one for each key, such as `optimizer.lr`."""
    found: dict[str, FlatSetting] = {}
    for lever, rule in LEVERS.items():
        for setting in rule.read(run):
            for name, value in _leaves(setting.name, setting.value):
                found[f"{name} ({lever})" if name in found else name] = FlatSetting(lever, value)
    return found


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner)
    elif value is not None:
        yield name, value
