"""How reliably a run with repeats passes its tests."""

from branchmark.formats import percent
from branchmark.store.tables.runs import Run
from pages.widgets.elements.figures import Figure

SHOWN = 3  # values of k below the largest


def reliability_figures(run: Run) -> list[Figure]:
    """For all the repeats, with some smaller k beneath."""
    curves = (("pass^", "Every one", run.pass_all_k), ("pass@", "At least one", run.pass_at_k))
    return [
        Figure(
            f"{sign}{len(curve)}",
            percent(curve[-1]),
            [
                f"{who} of {len(curve)} tries passes",
                " · ".join(f"{sign}{k}\N{NO-BREAK SPACE}{percent(curve[k - 1])}" for k in _smaller(len(curve))),
            ],
        )
        for sign, who, curve in curves
        if len(curve) > 1
    ]


def _smaller(most: int) -> list[int]:
    return sorted({max(1, round(most * step / (SHOWN + 1))) for step in range(1, SHOWN + 1)} - {most})
