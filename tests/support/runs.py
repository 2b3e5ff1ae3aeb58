"""Real runs, made the short way."""

from branchmark.actions.launch import execute, launch
from branchmark.actions.results import visible
from branchmark.actions.testsets import import_tests
from branchmark.model.spec import RunSpec
from branchmark.runs.find import find_run
from branchmark.runs.results import iter_results


def echo_tests(count):
    """Tests that all pass under `contains` against the echoing endpoint."""
    return [{"prompt": f"Where is parcel {1000 + n}?", "expected": str(1000 + n)} for n in range(count)]


def run_spec(actor, **spec):
    """Launches the run spec, and executes it in this process."""
    return execute(actor, launch(actor, RunSpec(**spec), runner="local"))


def all_results(actor, ref, *, holdout=False):
    """Those that the actor may see, in file order. `holdout` includes the held-out ones."""
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        yield from iter_results(session, run, holdout=holdout, where=visible(session, actor, run))


def evaluate(actor, endpoint, rows=None, *, tests="tests", **spec):
    """Imports `rows`, if any, as the set `tests`, and runs that against a `MockEndpoint`.

    Without a parent, the model is `m` and the metric `contains`, unless `spec` says otherwise.
    """
    if rows is not None:
        import_tests(actor, rows, name=tests)
    usual = {} if "parent" in spec else {"model": "m"} | ({} if "metrics_source" in spec else {"metrics": ["contains"]})
    return run_spec(actor, **{"tests": tests, "endpoint": {"url": endpoint.url}, **usual, **spec})


def run_outputs(actor, rows, *, tests="tests", **spec):
    """Scores rows that hold their own `output`, with no endpoint. A row without one is an error.

    `run_outputs(actor, [{"prompt": "2+2?", "expected": "4", "output": "4"}], name="first")`
    """
    import_tests(actor, rows, name=tests, output_column="output")
    usual = {} if {"parent", "metrics_source"} & spec.keys() else {"metrics": ["contains"]}
    return run_spec(actor, **{"tests": tests, "output_column": "output", **usual, **spec})
