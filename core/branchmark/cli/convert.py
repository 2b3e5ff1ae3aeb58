"""The command that converts a promptfoo config."""

import os
import shlex
import sys
from pathlib import Path

import click

from branchmark.cli.options import json_option
from branchmark.cli.output import complain, print_json, say
from branchmark.errors import BadInput, file_errors
from branchmark.execution.code_files import is_reference
from branchmark.formats import count
from branchmark.promptfoo import convert as converting
from branchmark.sdk.busy import busy
from branchmark.sdk.files import whole_file

_USUAL = ("promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json")


@click.command()
@click.argument("config", type=Path, default=".")
@click.option("--output", type=Path, metavar="FOLDER", help="Where to write.  [default: beside the config]")
@click.option("--leave-out", is_flag=True, help="Convert the rest, if some parts cannot be carried over.")
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Score every test by this too.")
@click.option("--force", is_flag=True, help="Replace eval.yaml and eval-tests.jsonl, if they exist.")
@json_option
def convert(
    config: Path, output: Path | None, leave_out: bool, metrics: tuple[str, ...], force: bool, as_json: bool
) -> None:
    """Turn a promptfoo CONFIG, or its folder, into eval.yaml and eval-tests.jsonl.

    It lists what it cannot carry over, and then writes nothing unless --leave-out is given. It runs no code.
    """
    with file_errors(f"Cannot read {config}", BadInput):
        if config.is_dir():
            config = next((config / name for name in _USUAL if (config / name).exists()), config / _USUAL[0])
    folder = output or config.parent
    with busy("Converting"):
        done = converting.convert(config, [_from(folder, name) if is_reference(name) else name for name in metrics])
    files = {folder / name: content for name, content in done.files.items() if leave_out or not done.losses}
    _write(files, folder, done.sources, force)
    if as_json:
        written = {"files": list(map(str, files)), "tests": done.tests, "runs": done.runs}
        print_json(written | {"left_out": done.losses, "notes": done.notes})
    if done.losses:
        complain("\n  ".join(["Left out:" if files else "These cannot be carried over:", *map(str, done.losses)]))
    size = f"{count(done.tests, 'test')}, {count(done.runs, 'run')}"
    if not files:
        way_out = f"--leave-out converts the rest: {size}." if done.files else "Without these, nothing is left to run."
        complain(f"Nothing was written. {way_out}")
        sys.exit(2)
    if not as_json:
        spec = folder / converting.SPEC_FILE
        say(f"Wrote {spec} and {folder / converting.TESTS_FILE}: {size}.")
        gate = "add" if done.runs == 1 else "follow it with: branchmark gate RUN"
        steps = [
            f"Next: branchmark run -c {shlex.quote(str(spec))}",
            f"For a failed test to fail a CI job, as in promptfoo, {gate} --min-score 100%",
        ]
        for line in done.notes + steps:
            say(line)


def _from(folder: Path, reference: str) -> str:
    """eval.yaml names a function's file from its own folder."""
    file, _, function = reference.rpartition(":")
    return f"{Path(os.path.relpath(file, folder)).as_posix()}:{function}"


def _write(files: dict[Path, bytes], folder: Path, sources: set[Path], force: bool) -> None:
    with file_errors(f"Cannot write to {folder}", BadInput):
        for path in files:
            if path.resolve() in sources:
                raise BadInput(f"{path} is a part of the promptfoo config. Choose another folder (--output).")
            if (path.exists() or path.is_symlink()) and not force:
                raise BadInput(f"{path} exists. Choose another folder (--output), or replace it (--force).")
        for path, content in files.items():
            with whole_file(path) as out:
                out.write(content)
