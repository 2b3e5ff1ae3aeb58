"""The large workspaces, made by the product's own actions and kept between runs."""

import os
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import HERE, endpoint
from branchmark.access.actor import Actor
from branchmark.actions.endpoints import save_endpoint, save_project
from branchmark.actions.launch import execute, launch
from branchmark.actions.registry import register
from branchmark.actions.testsets import import_tests, set_metrics
from branchmark.actions.tracking import log_experiments
from branchmark.actions.workspaces import local_actor
from branchmark.execution.functions import Code
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.spec import RunSpec

KEPT = HERE / ".workspaces"
EVALUATIONS, EXPERIMENTS = "evaluations", "experiments"
TAGS = ["nightly", "prompt", "retrieval", "safety"]
BEHAVIORS = ["Answers correctly", "Admits not knowing", "Refuses misuse", "Stays polite"]
CATEGORIES = ["delivery", "returns", "payment", "warranty", "accounts", "sizes", "repairs", "vouchers"]
SENTENCE = "my order parcel has not come yet when will it ship can you refund the frame wheel size wrong card"
# The echo returns this, so the variant decides which of the harder tests pass.
TEMPLATE = "{{ prompt }} {{ answer if difficulty | int + answer | int * %d %% 23 < 85 else 'I cannot say.' }}"


def kept_home(quick: bool) -> Path:
    home = KEPT / ("quick" if quick else "full")
    if not home.exists():
        print(f"Building {home}, once. Delete it after a change of the schema.", file=sys.stderr)
        unfinished = home.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        os.environ["BRANCHMARK_HOME"] = str(unfinished)
        shrink, dice = 10 if quick else 1, random.Random(0)
        _experiments(local_actor(EXPERIMENTS), 5000 // shrink, dice)
        actor = local_actor(EVALUATIONS)
        _evaluations(actor, 1000 // shrink, dice)
        _large_pair(actor, 100_000 // shrink, dice)
        actor.db.engine.dispose()
        unfinished.rename(home)
    return home


def _add_tests(actor: Actor, name: str, count: int, dice: random.Random) -> None:
    import_tests(actor, _tests(count, dice), name=name, keep=["answer", "difficulty"])
    set_metrics(actor, name, ["contains"])


def _tests(count: int, dice: random.Random) -> Iterator[dict[str, object]]:
    for number in dice.sample(range(10**8, 10**9), count):
        yield {
            "prompt": " ".join(dice.choices(SENTENCE.split(), k=dice.randint(6, 30))).capitalize() + "?",
            "expected": str(number),
            "behavior": dice.choice(BEHAVIORS),
            "category": dice.choice(CATEGORIES),
            "holdout": dice.random() < 0.1,
            "answer": str(number),
            "difficulty": str(dice.randrange(100)),
        }


def _evaluations(actor: Actor, count: int, dice: random.Random) -> None:
    """Each is a child of an earlier one, and passes a different share of the same 1,000 tests."""

    async def assistant(prompt: str, answer: str, difficulty: str, skill: int) -> dict[str, object]:
        right = int(difficulty) + dice.gauss(0, 8) < skill
        output = f"You asked: {prompt} " + (f"Your reference is {answer}." if right else "I cannot say.")
        return {"output": output, "input_tokens": len(prompt), "output_tokens": len(output), "cost": skill / 1e6}

    _add_tests(actor, "Support", 1000, dice)
    code, runs = Code(endpoint=assistant), []
    for number in range(count):
        start = {"parent": dice.choice(runs).id} if runs else {"tests": "Support", "metrics": ["contains"]}
        params = {"skill": dice.randint(55, 90), dice.choice(["top_k", "temperature", "chunk"]): dice.randint(1, 9)}
        spec = RunSpec(**start, name=f"Trial {number}", params=params, tags=[dice.choice(TAGS)])
        runs.append(execute(actor, launch(actor, spec, runner="local", functions=code.describe()), code=code))
    register(actor, runs[count // 2].id, "assistant", "production")


def _large_pair(actor: Actor, tests: int, dice: random.Random) -> None:
    """Two, so that there is a large comparison."""
    _add_tests(actor, "Large", tests, dice)
    save_project(actor, "Shop")
    with endpoint() as server:
        save_endpoint(actor, "Echo", "Shop", EndpointConfig(url=server.url, model="echo"))
        first = {"tests": "Large", "endpoint": "Echo", "metrics": ["contains"], "concurrency": 64}
        for name, start, variant in (("Large parent", first, 3), ("Large child", {"parent": "Large parent"}, 5)):
            spec = RunSpec(**start, name=name, prompt_template=TEMPLATE % variant)
            execute(actor, launch(actor, spec, runner="local"))


def _experiments(actor: Actor, count: int, dice: random.Random) -> None:
    lines = [
        {
            "key": f"Trial {number}",
            "metric": "roc_auc",
            "score": round(dice.uniform(0.6, 0.9), 4),
            "parent": f"Trial {dice.randrange(number)}" if number >= 3 else None,
            "settings": {"target": "won", "parameters": {"learning_rate": round(dice.random(), 3)}},
            "tags": [dice.choice(TAGS)],
        }
        for number in range(count)
    ]
    log_experiments(actor, lines)
