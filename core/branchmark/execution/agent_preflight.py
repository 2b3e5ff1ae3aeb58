"""An agent's run is checked on the tests that it may see, so that no refusal tells it anything of the others."""

from sqlmodel import Session

from branchmark.errors import BadInput
from branchmark.execution.functions import NO_FUNCTIONS
from branchmark.execution.preflight import Prepared, prepare, require_runnable
from branchmark.runs.hidden import hidden_tests


def with_hidden_tests(session: Session, workspace: str, visible: Prepared) -> Prepared:
    """Adds the hidden tests, for the held-out score, where all of them can run and the agent could tell no difference.

    Otherwise it adds none: a score over those that happen to fit would pass for the whole held-out score.
    """
    version_id = visible.snapshot.test_set.version_id
    hidden = hidden_tests(session, workspace).positions(session, version_id)
    if not hidden:
        return visible
    try:
        whole = prepare(session, workspace, visible.spec, NO_FUNCTIONS, version_id)
        require_runnable(whole)
    except BadInput:
        return visible
    same_tests = [at for at in whole.selected.positions if at not in hidden] == list(visible.selected.positions)
    return whole if same_tests and whole.snapshot == visible.snapshot else visible
