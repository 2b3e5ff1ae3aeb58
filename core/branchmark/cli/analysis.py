"""Commands that read finished runs: results, compare, slices, gate, follow, troubled, helped and review."""

import functools
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from branchmark import formats
from branchmark.actions.compare import FullComparison
from branchmark.actions.exports import FILE_TYPES, ExportFormat, export_results, format_of
from branchmark.analysis.sentence import largest, measure_lines, reading
from branchmark.analysis.side_by_side import SideBySide
from branchmark.analysis.tool_use import shift_texts
from branchmark.cli.files import deliver
from branchmark.cli.gate import GateOptions, gate_options
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import complain, print_json, print_table, print_tools, report, say, table
from branchmark.cli.preference import exit_status, given_options, judge_options, preference_lines
from branchmark.cli.side_by_side import print_side_by_side
from branchmark.connection import connect
from branchmark.model.gate import GateRules
from branchmark.model.scores import number_name
from branchmark.sdk import analysis
from branchmark.sdk.busy import busy
from branchmark.sdk.comparing import gate_run
from branchmark.sdk.files import write_reports
from branchmark.store.tables.reviews import ReviewVerdict

SHOWN_ROWS = 20


@click.command()
@click.argument("run")
@click.option(
    "--format",
    type=click.Choice(list(FILE_TYPES)),
    help="By default the file's ending says, or else jsonl.",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="In place of standard output.")
@click.option("--holdout", is_flag=True, help="Include the held-out results.")
@where_options
def results(run: str, format: ExportFormat | None, output: Path | None, holdout: bool, **where: Any) -> None:
    """Export a run's results, one for each test and repeat."""
    format = format or format_of(output)
    deliver(lambda out: connect(**where).call(export_results, run, format, out, holdout=holdout), output, format)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="[PARENT] CHILD [MORE]...")
@click.option("--shared", "shared_only", is_flag=True, help="Compare the shared tests of different sets or samples.")
@click.option("--rescore", is_flag=True, help="Where the metrics differ, re-score PARENT's outputs with CHILD's.")
@click.option(
    "--show",
    type=click.Choice(["broken", "fixed", "disagree", "errors", "all", "wins", "losses", "ties"]),
    help="List those tests with their outputs. Two runs take broken or fixed, and with --judge also wins, losses, ties "
    "or errors. More runs take disagree, errors or all.",
)
@click.option("--limit", type=click.IntRange(1), default=SHOWN_ROWS, show_default=True, help="Tests to list.")
@click.option("--by", metavar="COLUMN", help="Give the delta of each slice of this column of the tests.")
@click.option("--slice", metavar="NAME", help="With --by and --show, list only the tests of this slice.")
@judge_options
@json_option
@where_options
def compare(runs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Say whether CHILD is better than PARENT, and where.

    PARENT may be any run. By default it is CHILD's parent, or else the run in production. Three to eight runs are set
    side by side, each against the first.
    """
    with nullcontext() if options["judge"] else busy("Comparing"):  # a judging shows its own progress
        found = analysis.compare(*runs, **given_options(options))
    if as_json:
        print_json(found)
    elif isinstance(found, SideBySide):
        print_side_by_side(found)
    else:
        _print_comparison(found)
        _print_tests(found)
    if options["judge"] and not options["dry_run"] and isinstance(found, FullComparison) and found.preference:
        sys.exit(exit_status(found.preference))


def _print_tests(found: FullComparison) -> None:
    if found.preference:
        say("\n".join(["", *preference_lines(found.preference)]))
    for test in found.tests:
        say(f"\n{formats.shorten(test['test_id'], 40)}: {formats.shorten(test['child']['prompt'], 200)}")
        before, after = test["parent"]["output"], test["child"]["output"]
        for sign, output in [("=", after)] if before == after else [("-", before), ("+", after)]:
            say(f"  {sign} {formats.shorten(output, 400)}")
        if aligned := test["alignment"]:
            say("\n".join(f"  {line}" for line in (aligned["sentence"], *aligned["diff"])))


def _print_comparison(found: FullComparison) -> None:
    sides = (
        f"{run.name} ({formats.score(run.score, found.kind)}{f', {run.cut_off:,} cut off' if run.cut_off else ''})"
        for run in (found.parent, found.child)
    )
    say(f"{' → '.join(sides)}: {found.label}")
    say(found.sentence)
    if found.corrected:
        say(found.corrected.sentence)
    if found.kind == "tracked" and found.evidence == "rows":
        say(f"To see where: branchmark diagnose {found.parent.id} {found.child.id}")
    if found.tests_to_settle:
        say(f"About {found.tests_to_settle:,} tests would settle it.")
    if found.way_out == "shared_only":
        say("Add --shared to compare the tests or rows that they share.")
    elif found.way_out == "rescore":
        say(f"Add --rescore to score the stored outputs of {found.parent.name!r} with the other run's metrics.")
    parts = {"behavior": found.behaviors, "category": found.categories, "metric": found.metrics, "mean": found.means}
    parts |= {f"part of {formats.shorten(metric, 30)}:": shifts for metric, shifts in found.parts.items()}
    shown = {part: largest(shifts, SHOWN_ROWS) for part, shifts in parts.items()}
    if found.by:
        shown = {formats.shorten(found.by.column, 40): found.by.slices}
    rows = [
        (
            f"{part} {formats.shorten(shift.name, 40)}",
            *(f"{shift.shared:,}", formats.percent(shift.before), formats.percent(shift.after)),
            *(formats.points(shift.delta), formats.delta_interval(shift.interval), reading(shift)),
        )
        for part, shifts in shown.items()
        for shift in shifts
    ]
    rows += [
        (
            f"mean of {number_name(formats.shorten(metric, 30), formats.shorten(shift.name, 40))}",
            *(f"{shift.shared:,}", formats.number(shift.before), formats.number(shift.after)),
            formats.delta(shift.delta, "tracked"),
            *(formats.delta_interval(shift.interval, "tracked") if shift.interval else "", ""),
        )
        for metric, shifts in found.numbers.items()
        for shift in shifts
    ]
    rows += [(label, "", old, new, change, "", "") for label, old, new, change in measure_lines(found.measures)]
    rows += [
        (name, "", formats.number(found.parent.metrics.get(name)), formats.number(value), "", "", "")
        for name, value in found.child.metrics.items()
    ]
    print_table(("", "tests", "before", "after", "change", "95% interval", ""), rows, apart=True)
    print_tools({shift.name: shift_texts(shift) for shift in found.tools})


@click.command()
@click.argument("run")
@click.option("--by", metavar="COLUMN", required=True, help="A column of the tests, such as behavior or a variable.")
@click.option("--holdout", is_flag=True, help="Slice the held-out tests in place of the others.")
@json_option
@where_options
def slices(run: str, by: str, as_json: bool, **options: Any) -> None:
    """Give a run's score for each value, or range of values, of a column of its tests."""
    with busy("Reading the tests"):
        found = analysis.slices(run, by, **options)
    rows = [
        (
            *(one.name, f"{one.tests:,}", formats.percent(one.score)),
            *(formats.rate_interval(one.interval) if one.interval else "", f"{one.errors:,}"),
        )
        for one in found.slices
    ]
    report(as_json, found, table((formats.shorten(found.column, 40), "tests", "score", "95% interval", "errors"), rows))


@click.command()
@click.argument("run")
@json_option
@where_options
@functools.partial(gate_options, evaluation=False)
def gate(run: str, gate: GateOptions, as_json: bool, **where: Any) -> None:
    """Hold a finished run against a CI gate. The exit status is 1 if it fails."""
    with busy("Checking"):
        connection = connect(**where)
        found = gate_run(connection, run, gate.rules or GateRules())
        write_reports(connection, found, gate.junit, gate.markdown)
    complain(repr(found))
    report(as_json, found)
    sys.exit(0 if found.passed else 1)


@click.command()
@click.argument("tests")
@click.option("--test", metavar="ID", help="The test to follow.")
@click.option("--behavior", help="The behavior to follow.")
@click.option("--row", metavar="ID", help="The predicted row to follow.")
@click.option("--by", metavar="COLUMN", help="The column of the predictions that --slice is of.")
@click.option("--slice", metavar="VALUE", help="The slice to follow.")
@json_option
@where_options
def follow(tests: str, as_json: bool, **options: Any) -> None:
    """Show how one test, behavior, row or slice did in each run, and which change broke it.

    TESTS is a test set. With --row or --slice it is a tracked run, and the runs of its tree are followed.
    """
    with busy("Reading the runs"):
        found = analysis.follow(tests, **options)
    rows = [
        (
            run.name,
            run.verdict,
            run.text or formats.percent(run.score),
            f"{run.change}: {run.label}" if run.change else "",
        )
        for run in found.values()
    ]
    report(as_json, found, table(("run", "verdict", "score", "against its parent"), rows))


@click.command()
@click.argument("tests")
@click.option("--limit", type=click.IntRange(1, 1000), default=SHOWN_ROWS, show_default=True, help="Of each list.")
@json_option
@where_options
def troubled(tests: str, limit: int, as_json: bool, **where: Any) -> None:
    """List the tests of the set TESTS that no run passes, and those that flip most."""
    with busy("Reading the runs"):
        lists = analysis.troubled(tests, limit=limit, **where)
    if as_json:
        print_json(lists)
        return
    for title, found in zip(("No run passes", "\nFlipping"), lists.values(), strict=True):
        runs = formats.count(found.runs, "run") + (f" scored by {found.scored_by}" if found.scored_by else "")
        say(f"{title}: {formats.count(found.total, 'test')}, over {runs}.")
        rows = [
            (t.test_id, f"{t.passed} of {t.runs}", f"{t.flips} of {t.chances}", formats.shorten(t.prompt, 70))
            for t in found.tests
        ]
        print_table(("test", "passed", "flips", "prompt"), rows)


@click.command()
@click.argument("task", required=False)
@json_option
@where_options
def helped(task: str | None, as_json: bool, **where: Any) -> None:
    """List the deltas of all comparable edges, the best first, and the Pareto fronts.

    TASK is a test set or a tracked metric. By default it is the set that was run last.
    """
    found = analysis.helped(task, **where)
    if as_json:
        print_json(found)
        return
    say(f"{found.task}: {formats.count(len(found.gains), 'comparable edge')}, {found.not_comparable:,} not comparable.")
    rows = [
        (
            formats.delta(gain.delta, found.kind),
            formats.delta_interval(gain.interval, found.kind) if gain.interval else "",
            *(reading(gain), gain.run, gain.label),
            formats.shorten(gain.hypothesis.expected, 60) if gain.hypothesis else "",
        )
        for gain in found.gains
    ]
    print_table(("delta", "95% interval", "", "run", "what changed", "hypothesis"), rows)
    for field in found.fields[:1]:
        best = sorted((p for p in field.points if p.on_cost_front or p.on_latency_front), key=lambda p: -p.score)
        lines = [
            (
                *(p.run, formats.percent(p.score), formats.money(p.cost and p.cost * 1000, at_most=p.cost_at_most)),
                formats.duration(p.latency),
                " and ".join(["cost"] * p.on_cost_front + ["latency"] * p.on_latency_front),
            )
            for p in best
        ]
        print_table(("run", "score", "cost per 1,000", "median latency", "on the front of"), lines, apart=True)


@click.command()
@click.argument("run")
@click.argument("test_id", required=False)
@click.argument("verdict", required=False, type=click.Choice(["pass", "fail"]))
@click.option("--comment", default="", help="Why.")
@click.option("--repeat", type=click.IntRange(0), default=0, help="Which of the test's results, from 0.")
@click.option("--undo", is_flag=True, help="Take the result's latest review back.")
@json_option
@where_options
def review(run: str, test_id: str | None, verdict: ReviewVerdict | None, as_json: bool, **options: Any) -> None:
    """Mark a result pass or fail. With RUN alone, show its reviewed score and each metric's agreement."""
    found = analysis.review(run, test_id, verdict, **options)
    scores = f"Score {formats.percent(found.score)}, reviewed {formats.percent(found.reviewed_score)}"
    summary = f"{scores}: {found.reviewed:,} of {formats.count(found.total, 'result')} reviewed."
    rows = [
        (row.metric, f"{row.agreed} of {row.reviewed}", formats.percent(row.rate), row.too_strict, row.too_lenient)
        for row in found.agreement
    ]
    report(as_json, found, summary, table(("metric", "agreed", "", "too strict", "too lenient"), rows) if rows else "")
