"""A run starts only on the preview that its user saw, though colleagues edit tests, endpoints and metrics meanwhile."""

from contextlib import suppress
from dataclasses import dataclass

from branchmark.actions.launch import Origin, Preview, preview
from branchmark.errors import BadInput, Conflict
from branchmark.model.spec import RunSpec
from pages.widgets.execute.execute_fields import Form
from pages.widgets.shell.shell import page_state

_SHOWN = "execute.shown"


@dataclass(frozen=True)
class _Shown:
    spec: RunSpec
    preview: Preview
    outdated: bool  # someone else has changed what the form comes to, and its user has not been asked since


def shown_preview(form: Form, spec: RunSpec, source: Origin = "clone") -> Preview:
    """Today's preview. It notes whether the last one, for the fields as they were then, still holds."""
    last: _Shown | None = page_state().get(_SHOWN)
    found, outdated = preview(form.actor, spec, source=source), False
    if last and last.preview.snapshot.test_set.id == found.snapshot.test_set.id:
        outdated = True
        with suppress(BadInput):
            again = found if last.spec == spec else preview(form.actor, last.spec, source=source)
            outdated = last.outdated or (again.snapshot, again.calls) != (last.preview.snapshot, last.preview.calls)
    page_state()[_SHOWN] = _Shown(spec, found, outdated)
    return found


def require_seen() -> None:
    """Refuses one click, so that the next is on the new preview."""
    last: _Shown = page_state()[_SHOWN]
    if last.outdated:
        page_state()[_SHOWN] = _Shown(last.spec, last.preview, outdated=False)
        raise Conflict(
            "The tests, the endpoint or the metrics changed while this form was open, so nothing was started. "
            "Check the new preview, and press the button again."
        )


def forget_shown() -> None:
    """For a form that is opened, or that has no preview on show."""
    page_state().pop(_SHOWN, None)
