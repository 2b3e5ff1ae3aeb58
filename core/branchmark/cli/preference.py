"""The options and the output of `compare --judge`."""

from collections.abc import Iterator
from typing import Any, get_args

import click

from branchmark import formats
from branchmark.cli.options import grouped
from branchmark.cli.output import complain
from branchmark.lineage.preference import kinds_of_ties, margin_sentence
from branchmark.model.preference import JudgeSpec, Preference, PreferenceGate

judge_options = grouped(
    click.option("--judge", metavar="ENDPOINT", help="Have it choose between the two runs' outputs, in both orders."),
    click.option("--judge-model", metavar="MODEL", help="In place of that endpoint's own."),
    click.option("--criteria", metavar="TEXT|@FILE", help="What makes an answer better, for the judge."),
    click.option("--gate", type=click.Choice(get_args(PreferenceGate)), help="Exit with 1 unless the judge finds so."),
    click.option("--concurrency", type=int, metavar="N", help="Calls to the judge at once.  [default: 16]"),
    click.option("--max-cost", type=float, metavar="DOLLARS", help="Stop judging before it spends more."),
    click.option("--dry-run", is_flag=True, default=None, help="Count the judge's calls, and make none."),
)


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Without those of a judging that were not given."""
    own = (*JudgeSpec.model_fields, "gate", "dry_run")
    given = {name: value for name, value in options.items() if value is not None or name not in own}
    if "criteria" in given:
        from branchmark.cli.spec_options import text_or_file

        given["criteria"] = text_or_file(given["criteria"])
    return given


def exit_status(found: Preference) -> int:
    """It says how a gate went. Without one, a judging must be whole."""
    if found.passed is None:
        return int(found.status != "succeeded")
    complain("The gate passed." if found.passed else f"The gate failed. {found.gate_reason}")
    return int(not found.passed)


def preference_lines(found: Preference) -> Iterator[str]:
    """Users' text starts no line, as a CI runner obeys some."""
    yield f"Judged by {formats.shorten(found.judge_model or found.judge, 60)}: {found.sentence}"
    if found.reason:
        yield f"Why: {formats.shorten(found.reason, 600)}"
    if found.delta is not None:
        cost = found.usage.cost and f", {formats.money(found.usage.cost, at_most=found.usage.at_most)}"
        ties = ", ".join(kinds_of_ties(found))
        yield f"Ties: {ties}. It took {formats.count(found.calls, 'call')}{cost or ''}."
    if votes := found.votes:
        yield f"People: {margin_sentence(votes)} {votes.agreed:,} of {votes.compared:,} agree with the judge."
    for pair in found.pairs:
        asked = next((text for role, text in reversed(pair.input) if role == "user"), "")
        yield f"\nTest {formats.shorten(pair.test_id, 40)}: {formats.shorten(asked, 200)}"
        for sign, side in (("-", pair.parent), ("+", pair.child)):
            yield f"  {sign} {formats.shorten(' / '.join(text for _, text in side), 400)}"
        for opinion in pair.opinions:
            yield f"  {opinion.prefers or 'error'}: {formats.shorten(opinion.reason, 400)}"
        if pair.error:
            yield f"  error: {formats.shorten(pair.error, 400)}"
