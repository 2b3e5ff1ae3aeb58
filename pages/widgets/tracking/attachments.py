"""A tracked run's files. Images and Plotly figures are drawn, HTML reads as its source, and nothing is run."""

import base64
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath

import htpy as h
import pandas as pd
import plotly.io
import streamlit as st
from PIL import Image, ImageOps

from branchmark.access.actor import Actor
from branchmark.actions.attachments import delete_file, download_file, list_files
from branchmark.model.artifacts import PLOTLY_ENDING
from branchmark.runs.attachments import Attached
from branchmark.store.tables.runs import Run
from pages.widgets.elements.markup import note, row, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.elements.text import block, md
from pages.widgets.shell.dialogs import confirm, refresh_page
from pages.widgets.tracking.curves import LIVE_SECONDS

PAGE = 6
MAX_PIXELS = 50_000_000
SHOWN_PIXELS = (1400, 1400)
SHOWN_ROWS, SHOWN_COLUMNS = 200, 100
MAX_DRAWN = 5 * 2**20  # bytes of SVG or of a Plotly figure, which the browser gets whole
_IMAGES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".gif": "GIF", ".webp": "WEBP"}
_TABLES = {".csv": ",", ".tsv": "\t"}
_TEXTS = {".txt", ".log", ".md", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".py", ".html", ".htm"}
_PICTURE = "display:block; margin:auto; max-width:100%; max-height:420px; background:#fff; border-radius:4px"


def run_files(actor: Actor, run: Run) -> None:
    files = list_files(actor, run.id)
    if run.status == "running":
        _watch(actor, run.id, files)
    if not files:
        return
    show(h.h3[f"Files ({len(files):,})"])
    place, offset = st.container(), pager(len(files), key="page.files", size=PAGE)
    pictures_first = sorted(files, key=lambda file: not file.name.lower().endswith((*_IMAGES, ".svg", PLOTLY_ENDING)))
    page = pictures_first[offset : offset + PAGE]
    for start in range(0, len(page), 2):
        for column, file in zip(place.columns(2, gap="xsmall"), page[start : start + 2], strict=False):
            with column.container(border=True, gap="xsmall"):
                _heading(actor, run, file)
                _preview(actor, run, file)


@st.fragment(run_every=LIVE_SECONDS)
def _watch(actor: Actor, run_id: str, drawn: list[Attached]) -> None:
    if list_files(actor, run_id) != drawn:
        refresh_page()


def _heading(actor: Actor, run: Run, file: Attached) -> None:
    size = f"{file.size / 2**20:.1f} MB" if file.size >= 2**20 else f"{max(1, round(file.size / 2**10))} KB"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        show(row(h.h4(style="overflow-wrap:anywhere")[file.name], tinted("gray", size)))
        st.download_button(
            "Download",
            partial(_content, actor, run, file),
            file_name=file.name,
            mime="application/octet-stream",
            key=f"file.download.{file.name}",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
        if actor.can_edit and st.button(
            "Delete", key=f"file.delete.{file.name}", type="tertiary", icon=":material/delete:"
        ):
            text = f"{md(file.name)} will be deleted from every revision of this run. This cannot be undone."
            confirm("Delete this file?", text, "Delete", partial(delete_file, actor, run.id, file.name), "Deleted.")


def _preview(actor: Actor, run: Run, file: Attached) -> None:
    is_figure, ending = file.name.lower().endswith(PLOTLY_ENDING), PurePosixPath(file.name).suffix.lower()
    if (is_figure or ending == ".svg") and file.size > MAX_DRAWN:
        show(note(f"Too large to draw here: the limit is {MAX_DRAWN // 2**20} MB."))
    elif is_figure:
        _figure(file, _content(actor, run, file))
    elif ending == ".svg":  # as an image it runs no script, and loads nothing
        show(_picture(file, "image/svg+xml", _content(actor, run, file)))
    elif ending in _IMAGES:
        shown = _scaled(actor.workspace, run.id, file, partial(_content, actor, run, file))
        limit = f"This is no image, or one of over {MAX_PIXELS // 10**6} megapixels."
        show(_picture(file, "image/png", shown) if shown else note(limit))
    elif ending in _TABLES:
        _table(file, _content(actor, run, file), _TABLES[ending])
    elif ending in _TEXTS:
        show(block(_content(actor, run, file).decode(errors="replace")))


def _table(file: Attached, content: bytes, delimiter: str) -> None:
    """Its cells read as they were written. A file that is no table is shown as its source."""
    try:
        cells = pd.read_csv(
            BytesIO(content), sep=delimiter, header=None, dtype=str, na_filter=False, nrows=SHOWN_ROWS + 2
        )
    except ValueError:
        show(block(content.decode(errors="replace")))
        return
    shown = cells.iloc[1 : SHOWN_ROWS + 1, :SHOWN_COLUMNS].rename(columns=str)
    titles = {name: title or " " for name, title in zip(shown.columns, cells.iloc[0], strict=False)}
    st.dataframe(shown, column_config=titles, hide_index=True, alt=file.name)
    if shown.shape != (len(cells) - 1, len(cells.columns)):
        show(note(f"At most {SHOWN_ROWS} rows and {SHOWN_COLUMNS} columns are shown. Download has them all."))


def _picture(file: Attached, media_type: str, content: bytes) -> h.Node:
    return h.img(src=f"data:{media_type};base64,{base64.b64encode(content).decode()}", alt=file.name, style=_PICTURE)


@st.cache_data(max_entries=4 * PAGE, show_spinner=False)
def _scaled(workspace: str, run_id: str, file: Attached, _read: "partial[bytes]") -> bytes | None:
    """The other arguments are the cache's key."""
    try:
        with Image.open(BytesIO(_read()), formats=list(_IMAGES.values())) as image:
            if image.width * image.height > MAX_PIXELS:
                return None
            image.thumbnail(SHOWN_PIXELS)
            upright = ImageOps.exif_transpose(image)
            (upright if upright.mode == "I;16" else upright.convert("RGBA")).save(out := BytesIO(), "PNG")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return out.getvalue()


def _figure(file: Attached, content: bytes) -> None:
    try:
        figure = plotly.io.from_json(content, skip_invalid=True)
    except Exception:  # Plotly has no one error for what it cannot read
        show(note("This is no Plotly figure."))
        return
    st.plotly_chart(figure, height=400, key=f"file.figure.{file.name}", config={"displaylogo": False}, alt=file.name)


def _content(actor: Actor, run: Run, file: Attached) -> bytes:
    download_file(actor, run.id, file.name, out := BytesIO(), revision=run.revision)
    return out.getvalue()
