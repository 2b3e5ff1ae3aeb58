"""The ways in which a call fails."""

from branchmark.errors import BranchmarkError
from branchmark.model.chat import Reply


class CallError(BranchmarkError):
    """This call failed, so its test is an error. Other calls may succeed."""

    partial: Reply | None = None  # the steps that an agent took before it failed


class EndpointDown(BranchmarkError):
    """No call can succeed for now, so the run is interrupted."""

    def __init__(self, message: str, endpoint: str | None = None) -> None:
        super().__init__(message)
        self.endpoint = endpoint  # its name, once the client has added it


class Unreadable(CallError):
    """The reply is not what the endpoint's configuration describes."""


class Transient(CallError):
    """A temporary failure, so the call is retried."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait  # seconds, if the endpoint said


class Throttled(Transient):
    """The endpoint asks for fewer calls."""


class TimedOut(Transient):
    """No whole answer came in time."""


class Unreachable(Transient):
    """No connection was made, so the test is not the cause."""


class Rejected(CallError):
    """The endpoint refused the key, or redirected. If every call ends like this, the key or the URL is wrong."""


class BadRequest(CallError):
    """The endpoint works, and will not take this request."""


def timed_out(seconds: float) -> TimedOut:
    return TimedOut(f"No whole answer came within the timeout of {seconds:g} seconds.")
