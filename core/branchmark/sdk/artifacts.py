"""Reading a tracked run's curves and files from Python."""

from io import BytesIO
from typing import Unpack

from branchmark.actions.attachments import download_file, list_files
from branchmark.actions.curves import get_curves
from branchmark.connection import Where, connection_of
from branchmark.sdk.analysis import RunRef, run_ref


def curves(
    run: RunRef, *names: str, revision: int | None = None, **where: Unpack[Where]
) -> dict[str, dict[int, float | None]]:
    """Each curve's values by step, as `pandas.DataFrame` takes them. By default, all of the run's curves."""
    found = connection_of(run, **where).call(get_curves, run_ref(run), names, revision=revision)
    return {name: dict(zip(points.steps, points.values, strict=True)) for name, points in found.items()}


def files(run: RunRef, *names: str, revision: int | None = None, **where: Unpack[Where]) -> dict[str, bytes]:
    """Each file's content by its name. By default, all of the run's files."""
    connection, ref, contents = connection_of(run, **where), run_ref(run), {}
    for name in names or [file.name for file in connection.call(list_files, ref, revision=revision)]:
        connection.call(download_file, ref, name, out := BytesIO(), revision=revision)
        contents[name] = out.getvalue()
    return contents
