"""How `compare` prints three or more runs."""

from branchmark import formats
from branchmark.analysis.side_by_side import ComparedRun, SideBySide
from branchmark.cli.output import print_table, say, table
from branchmark.lineage.settings import value_text

SETTING_WIDTH = 24


def print_side_by_side(found: SideBySide) -> None:
    say(table(("run", "score", "errors", "delta", "95% interval", "fixed", "broken", ""), map(_line, found.runs)))
    for run in found.runs:
        if run.verdict == "not comparable" and run.comparison:
            hint = " Add --shared to compare the tests that they share." * (run.comparison.way_out == "shared_only")
            say(f"{run.name}: {run.comparison.reason}{hint}")
    if found.tests:
        say(f"\nThey disagree on {found.disagreements:,} of {formats.count(found.tests, 'test')}.")
    names = {run.id: formats.shorten(run.name, SETTING_WIDTH) for run in found.runs}
    rows = [(row.name, *(value_text(at, SETTING_WIDTH) for at in row.values)) for row in found.settings if row.differs]
    rows += [
        (name, *(formats.score(run.metrics.get(name), run.kind) for run in found.runs))
        for name in dict.fromkeys(name for run in found.runs for name in run.metrics)
    ]
    print_table(("", *names.values()), rows, apart=True)
    for test in found.listed:
        say(f"\n{formats.shorten(test['test_id'], 40)}: {formats.shorten(test['prompt'], 200)}")
        for run_id, results in test["results"].items():
            for result in results:
                said = formats.shorten(result["output"] or result["error"] or "", 300)
                say(f"  {result['verdict'] or '':5}  {names[run_id]}: {said}")


def _line(run: ComparedRun) -> list[str]:
    against, change = run.comparison, ["", "", "", ""]
    if against and against.delta is not None:
        change[0] = formats.delta(against.delta, run.kind)
        if against.interval:
            change[1] = formats.delta_interval(against.interval, run.kind)
        if run.kind == "evaluation":
            change[2:] = f"{against.fixed:,}", f"{against.broken:,}"
    score = " ".join(filter(None, [formats.score(run.score, run.kind), run.metric]))
    notes = [run.verdict, *run.caveats, f"{run.cut_off:,} cut off" * bool(run.cut_off)]
    notes.append(run.status * (run.status != "succeeded"))
    return [formats.shorten(run.name, 40), score, f"{run.errors:,}", *change, ", ".join(filter(None, notes))]
