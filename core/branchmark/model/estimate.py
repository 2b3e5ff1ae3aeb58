"""What a run would take, as far as its parent tells."""

from branchmark.model.base import Value


class Bill(Value):
    """None stands for what is not known."""

    calls: int
    """To the endpoint, at most."""
    reused: int = 0
    """Outputs that come from the parent, held-out ones too."""
    seconds: float | None = None
    cost: float | None = None
    """In dollars, with the judges and the simulated user."""


class Estimate(Bill):
    tests: int
    based_on: str | None = None
    """The name of the run whose times and token counts it goes by."""
    max_cost: float | None = None
    with_reuse: Bill | None = None
    """The same run with its parent's outputs, where it may take some and does not."""
    no_reuse: str | None = None
    """Why a child may take none."""
