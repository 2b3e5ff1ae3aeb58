"""How a run may stop early."""

from pydantic import Field

from branchmark.model.base import Value


class Stopping(Value):
    seed: int = 0
    """Of the order of the tests. Each launch draws its own, so that nobody tunes to the tests that come first."""
    race: bool = False
    """It stops once it is behind another run of its sweep, whatever its delta against the parent."""
    only_worse: bool = False
    """Only a fall stops it, as its gate could not pass on a part of the tests."""
    tolerance: float = Field(0, ge=0, lt=1)
    """A fall stops it only once it is shown to be larger than this."""
    unshared: int = 0
    """The parent's tests that were edited or dropped."""
