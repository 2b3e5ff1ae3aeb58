"""Users' text stays text in a real browser."""

import random
import sys
from datetime import timedelta

from branchmark.model.base import now
from branchmark.server.launch import app_folder
from pages.widgets.elements.text import md, when
from tests.support.dashboard import open_page
from tests.support.postgres import free_port

AWKWARD = [
    "![a](/fetched.png) [b](/followed) <img src=/fetched.png onerror=window.ran=1> <script>window.ran=1</script>",
    "http://localhost/a_b_ www.example.com a@example.com <http://localhost> mailto:a@example.com WWW.EXAMPLE.COM",
    ":tada: :+1: :-1: :material/home: :material_home: :streamlit: :red[a] ::b :::c 12:30:45 a:b",
    "$a$ $$b$$ `c` **d** _e_ __f__ ~g~ ~~h~~ a_b_c &amp; &#65; \\* \\",
    "a -> b <- c <-> d -- e >= f <= g ~= h",
    "-> a",
    "--",
    "<= a",
    "# a #",
    "> a",
    "- [x] a",
    "+ a",
    "1. a",
    "2) a",
    "---",
    "a ---------- b -->c --flag",
    "===",
    "a | b",
    "[^1]: a",
    "a] {b}",
    "a:",
    "```",
]
SPACED = "\n  indented\n   \n\tand\nended \n"
PIECES = [*"\\`*_{}[]()<>#+-.!|:~$&=@/;^'\"", " ", " ", "a", "1", "é", "www", "http://", "tada", "material/", ".com"]

GALLERY = """
import json, sys
import streamlit as st
from starlette.middleware import Middleware
sys.path.insert(0, {folder!r})
from branchmark.server.guard import Guard
from branchmark.server.lifespan import running
from branchmark.server.site import Site
from pages.widgets.elements import charts
from pages.widgets.elements import markup
from pages.widgets.elements import text

TEXTS = {texts!r}

def main():
    for name, form in [("plain", "{{}}"), ("badge", ":red-badge[{{}}]"), ("cell", "| a |\\n|-|\\n| {{}} |")]:
        st.container(key=name).markdown("\\n\\n".join(form.format(text.md(one)) for one in TEXTS))
    with st.container(key="labels"):
        for one in TEXTS[:{few}]:
            st.button(text.md(one))
    with st.container(key="diff"):
        markup.show(text.word_diff("Be very brief.\\n\\n  " + TEXTS[0], "Be thorough.\\n\\n  " + TEXTS[0]))
    with st.container(key="block"):
        markup.show(map(text.block, TEXTS + [{spaced!r}]))
    label = charts.plot_text("<a href='/b'>$c$</a> %{{x}} &amp; -->")
    charts.charts(charts.Chart("Bars", [dict(type="bar", y=[label], x=[1], orientation="h")], dict()))
    st.container(key="unescaped").markdown("![a](http://127.0.0.1:{outside}/a.png)")

site = Site(port={port})
guard = [Middleware(Guard, site=lambda: site)]
app = st.App(main, middleware=guard, lifespan=lambda _: running(site))
"""


def test_text_reads_as_typed_and_nothing_is_run_or_fetched(stopped_dashboard, page, endpoint, tmp_path):
    chance = random.Random(1)
    drawn = ("".join(chance.choices(PIECES, k=chance.randint(1, 9))) for _ in range(400))
    texts = [*AWKWARD, *filter(None, (" ".join(text.split()) for text in drawn))]
    port, outside = free_port(), endpoint.url.split(":")[2].split("/")[0]
    (tmp_path / ".streamlit").symlink_to(app_folder() / ".streamlit")
    (tmp_path / "gallery.py").write_text(
        GALLERY.format(
            folder=str(app_folder()), texts=texts, spaced=SPACED, few=len(AWKWARD), port=port, outside=outside
        )
    )
    stopped_dashboard.start(command=[sys.executable, "-m", "streamlit", "run", "gallery.py", "--server.port", port])
    answered, complaints = [], []
    page.on("response", lambda response: answered.append(response.url))
    page.on("console", lambda message: complaints.append(message.text))
    open_page(page, stopped_dashboard)

    assert page.locator(".ytick").text_content() == "<a href='/b'>$c$</a> %{x} &amp; -->"
    assert page.locator(".st-key-plain p").all_text_contents() == texts
    assert page.locator(".st-key-badge .stMarkdownBadge").all_text_contents() == texts
    assert page.locator(".st-key-cell td").all_text_contents() == texts
    assert page.locator(".st-key-labels button:visible").all_text_contents() == AWKWARD
    assert page.locator(".st-key-block pre").all_text_contents() == [*texts, SPACED]
    assert page.locator(".st-key-diff del").all_text_contents() == ["very brief"]
    assert page.locator(".st-key-diff ins").all_text_contents() == ["thorough"]
    assert page.locator(".st-key-diff").text_content().endswith(".\n\n  " + AWKWARD[0])
    assert page.get_by_test_id("stMain").locator("a, em, strong, .katex").count() == 0
    assert page.get_by_test_id("stMain").locator("img").count() == 1

    # That one image was left unescaped. The content policy stops it, and inline scripts too.
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None
    assert len([text for text in complaints if "Content Security Policy" in text and "a.png" in text]) >= 1
    assert all(url.startswith((stopped_dashboard.url, "blob:")) and "fetched" not in url for url in answered), answered


def test_ordinary_words_need_no_escapes():
    plain = "tests.csv line 14: top_k is 5, but gpt-4.1 (mini) wants 'a/b'."
    assert md(plain) == plain


def test_when():
    assert [when(now() - timedelta(minutes=n)) for n in (-1, 0, 5, 130)] == ["just now"] * 2 + ["5 min ago", "2 h ago"]
    assert when(now().replace(2020, 3, 4)) == "4 Mar 2020"
