"""The named parts of a run's metrics, such as each field's accuracy, in the terminal."""

from branchmark import formats
from branchmark.cli.output import say, table
from branchmark.model.run import Summary

SHOWN_PARTS = 20  # of each metric


def print_parts(summary: Summary) -> None:
    for metric, parts in summary.parts.items():
        lowest_first = sorted(parts.items(), key=lambda item: item[1].mean if item[1].interval else 2)
        rows = [
            (
                f"part {formats.shorten(name, 50)}",  # a CI runner obeys some lines of a log, so a name starts none
                f"{part.tests:,}",
                formats.percent(part.mean) if part.interval else formats.number(part.mean),
                formats.rate_interval(part.interval) if part.interval else "",
            )
            for name, part in lowest_first[:SHOWN_PARTS]
        ]
        say("\n" + table((f"metric {formats.shorten(metric, 40)}", "tests", "mean", "95% interval"), rows))
        if len(parts) > SHOWN_PARTS:
            say(f"And {len(parts) - SHOWN_PARTS:,} more.")
