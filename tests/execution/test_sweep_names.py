from branchmark.actions.sweep import grid_specs, launch_sweep
from branchmark.model.spec import RunSpec
from tests.support.runs import echo_tests, evaluate

OPENING = "You are the assistant of a parcel service, and you answer questions about deliveries."


def names(actor, parent, setting, values):
    return [run.name for run in launch_sweep(actor, grid_specs(actor, RunSpec(parent=parent.id), {setting: values}))]


def test_a_prompt_is_named_by_what_it_changes(actor, endpoint):
    parent = evaluate(actor, endpoint, echo_tests(1), system_prompt=f"{OPENING} Be brief.")
    assert names(actor, parent, "system_prompt", [f"{OPENING} Be brief. Cite the policy.", OPENING]) == [
        "system prompt “Cite the policy.”",
        "system prompt without “Be brief.”",
    ]


def test_no_two_runs_get_one_name(actor, endpoint):
    parent = evaluate(actor, endpoint, echo_tests(1))
    again = [names(actor, parent, "params.temperature", [0])[0] for _ in range(3)]
    assert again == ["temperature 0", "temperature 0 (again)", "temperature 0 (again 2)"]
    assert names(actor, parent, "params.seed", [1, "1"]) == ["seed 1 (value 1)", "seed 1 (value 2)"]
