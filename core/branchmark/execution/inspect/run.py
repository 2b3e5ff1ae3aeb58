"""A whole Inspect log as tests that hold their transcripts, and the run spec that scores them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from branchmark.endpoints.replies import set_reasoning_apart
from branchmark.errors import BadInput, validating
from branchmark.execution.inspect.log import Header, read_log
from branchmark.execution.inspect.samples import Attempt, attempt_of
from branchmark.execution.inspect.scores import Attempts, Scale, Scoring, number, scoring_of
from branchmark.formats import count, shorten
from branchmark.model.address import secret_fields
from branchmark.model.base import MAX_NAME, fingerprint
from branchmark.model.chat import Reply
from branchmark.model.spec import GIT_COMMIT, MAX_REPEATS, MAX_TAGS, RunSpec
from branchmark.model.test import Test
from branchmark.testsets.cells import plain
from branchmark.testsets.table import BadRow, Upload, check_rows

TRANSCRIPT = "transcript"
NO_ANSWER = "[no answer]"
# How Inspect connects changes no answer, and a header may hold a key.
_NOT_PARAMS = {"max_retries", "timeout", "attempt_timeout", "max_connections", "adaptive_connections", "extra_headers"}
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")


@dataclass
class InspectRun:
    header: Header
    attempts: Attempts  # of every sample that was to run, in the dataset's order
    epochs: int
    scoring: Scoring
    spec: RunSpec
    notes: list[str]

    @property
    def key(self) -> str:
        """The same for a log in either format. It differs once the log was scored again, or has more samples."""
        task, scoring = self.header.eval, self.scoring
        scores = [
            (sample, epoch, repr(scoring.cells(attempt)))
            for sample, epochs in self.attempts.items()
            for epoch, attempt in sorted(epochs.items())
        ]
        found = fingerprint(task.eval_id, task.task_id, task.created, scoring.metrics, scoring.score_by, scores)
        return f"inspect:{found % 2**64:016x}"

    def tests(self, known: Mapping[str, Test]) -> Iterator[Test]:
        """The log lacks the input of a sample that never ran. If it is `known`, that test stays shared."""
        for sample, epochs in self.attempts.items():
            stand_in = known.get(sample) or Test(sample, f"[sample {sample} did not run]")
            test = epochs[min(epochs)].test if epochs else stand_in
            repeats = [self._cells(epochs.get(epoch + 1)) for epoch in range(self.epochs)]
            yield (
                replace(test, vars={}, per_repeat=tuple(repeats))
                if self.epochs > 1
                else replace(test, vars=repeats[0], per_repeat=())
            )

    def _cells(self, attempt: Attempt | None) -> dict[str, Any]:
        if attempt is None:
            return {TRANSCRIPT: {"messages": [], "reply": {"error": "Inspect did not run this sample in this epoch."}}}
        reply = {key: value for key, value in attempt.reply.items() if value or key == "output"}
        return {
            TRANSCRIPT: {"messages": attempt.messages, "reply": reply},
            **attempt.measures,
            **self.scoring.cells(attempt),
        }


def read_run(file: Upload, scorer: str | None = None, scale: Scale | None = None) -> InspectRun:
    if scale and not scale[0] < scale[1] < scale[0] + 1e18:
        raise BadInput("A scale is its lowest score and then its highest, such as 1 10.")
    header, samples = read_log(file)
    task = header.eval
    found: Attempts = {}
    for sample in samples:
        found.setdefault(str(sample.id), {})[sample.epoch] = attempt_of(sample, task.model, file.name)
    if not found:
        raise BadInput(f"{file.name} holds no samples. Inspect ended before the first, or ran with --no-log-samples.")
    attempts: Attempts = {str(sample): {} for sample in task.sample_ids or ()} | found
    planned = task.config.get("epochs")
    epochs = max(planned if isinstance(planned, int) else 1, *(max(each) for each in found.values()))
    if epochs > MAX_REPEATS:
        raise BadInput(f"{file.name} has {epochs:,} epochs. A run can have {MAX_REPEATS} repeats.")
    check_rows(file.name, len(attempts) * epochs)
    if header.status != "success" and not task.sample_ids:
        raise BadInput(
            f"{file.name} did not finish, and does not say which samples it lacks. Try `inspect eval-retry`."
        )
    with validating(file.name):
        scoring = scoring_of(header, attempts, scorer, scale, file.name)
        spec, left_out = _spec(header, scoring, file.name)
    notes = [*_gaps(header, attempts, epochs), *scoring.notes, *_keep_scores(attempts, scoring, scale)]
    if left_out:
        notes.append(f"These settings look like secrets, and are left out: {', '.join(left_out)}.")
    return InspectRun(header, attempts, epochs, scoring, spec, notes)


def _gaps(header: Header, attempts: Attempts, epochs: int) -> Iterator[str]:
    if missing := len(attempts) * epochs - sum(map(len, attempts.values())):
        yield f"The log's status is {header.status}, and it lacks {count(missing, 'result')}. Each counts as an error."
    if header.invalidated:
        yield "Someone marked samples of this log as invalid. They count here, as in Inspect's own figures."


def _keep_scores(attempts: Attempts, scoring: Scoring, scale: Scale | None) -> Iterator[str]:
    """Here an error has no score and an empty answer scores 0, but Inspect may have scored either otherwise."""
    failed = silent = 0
    lowest = scale[0] if scale else 0
    for sample, epochs in attempts.items():
        for attempt in epochs.values():
            own = number(attempt.values.get(scoring.deciding))
            if own is not None and (error := attempt.reply.pop("error")):
                attempt.reply["steps"] = [*(attempt.reply["steps"] or ()), {"kind": "other", "error": error}]
                failed += 1
            set_reasoning_apart(answer := Reply(attempt.reply["output"]))
            counted = {own} if scoring.reduced is None else {own, scoring.reduced[sample]}
            if counted != {lowest} and not (answer.output.strip() or attempt.reply.get("error")):
                attempt.reply |= {"output": NO_ANSWER, "reasoning": attempt.reply["reasoning"] or answer.reasoning}
                silent += own not in (None, lowest)
    if failed:
        yield f"Inspect scored {count(failed, 'result')} in spite of an error, which is now its last step."
    if silent:
        yield f"Inspect gave credit to {count(silent, 'empty answer')}. That counts, and each reads {NO_ANSWER}."


def _spec(header: Header, scoring: Scoring, file: str) -> tuple[RunSpec, list[str]]:
    task = header.eval
    params = {
        key: value for key, value in (task.model_generate_config | header.plan_config).items() if key not in _NOT_PARAMS
    }
    prompts = [params.pop("system_message", None)]
    settings = {**task.task_args, **{name: task.config.get(name) for name in _LIMITS}}
    settings |= {"task_version": task.task_version, "solver": " + ".join(step.solver for step in header.solvers)}
    for step in header.solvers:
        own = dict(step.params)
        if step.solver == "system_message":
            prompts.append(own.pop("template", None))
        for key, value in own.items():
            name = f"{step.solver}.{key}"
            while name in settings:  # a solver that is used twice
                name += "+"
            settings[name] = value
    if task.commit:
        settings[GIT_COMMIT] = task.commit
    secret = [key for given in (params, settings) for key, value in given.items() if any(secret_fields({key: value}))]
    try:
        params, settings = (plain({k: v for k, v in given.items() if k not in secret}) for given in (params, settings))
    except BadRow as problem:
        raise BadInput(f"{file}: a setting {problem}.") from None
    spec = RunSpec(
        tests=shorten(task.task, MAX_NAME),
        transcript_column=TRANSCRIPT,
        model=task.model,
        system_prompt="\n\n".join(map(str, filter(None, prompts))) or None,
        params=params,
        settings=settings,
        metrics=list(scoring.metrics),
        score_by=scoring.score_by,
        tags=(header.tags or task.tags or [])[:MAX_TAGS],
        inherit=False,
    )
    return spec, secret
