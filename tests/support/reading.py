"""Finding things in an AppTest by what people see."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import plotly.graph_objects
import pyarrow
from bs4 import BeautifulSoup
from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.util import calc_hash


def field(at, label):
    kinds = (at.text_input, at.text_area, at.selectbox, at.multiselect, at.number_input, at.toggle, at.checkbox)
    [found] = [widget for kind in (*kinds, at.button_group) for widget in kind if widget.label == label]
    return found


def unfold(at, label):
    [folded] = [expander for expander in at.expander if expander.label.startswith(label)]
    at.session_state[folded.key] = True
    return at.run()


def fill(at, values):
    """By label, in order, as a field may appear only after an earlier one has changed."""
    for label, value in values.items():
        field(at, label).set_value(value).run()
        assert not at.exception
    return at


def press(at, label):
    """Streamlit's button, an entry of its menu, or a button in markup."""
    for menu in at.menu_button:
        for entry in menu.options:
            if _plain(entry) == label:
                assert not menu.click(entry).run().exception
                return at
    ours = [
        (part, found) for part, soup in _parts(at.main) for found in soup.select("[data-action]") if found.text == label
    ]
    [button] = [button for button in at.button if button.label == label] + ours
    if isinstance(button, tuple):
        states, events = at._tree.get_widget_states(), [{"event": "pressed", "value": button[1]["data-action"]}]
        states.widgets.add(id=_make_trigger_id(button[0].proto.id, "events"), json_trigger_value=json.dumps(events))
        at._run(states)
    else:
        button.click().run()
    assert not at.exception
    return at


def follow(at, label):
    """Opens the tab, or else the first link, with this text."""
    if label in [tab.label for tab in at.tabs]:
        at.query_params["tab"] = label
        assert not at.run().exception
        return at
    address = urlsplit(next(address for text, address in _links(at) if text == label))
    if address.path:
        at.query_params.clear()
        at._page_hash = calc_hash(address.path.removeprefix("./") or "runs")
    for name, values in parse_qs(address.query, keep_blank_values=True).items():
        at.query_params[name] = values
        if values == [""]:
            del at.query_params[name]
    assert not at.run().exception
    return at


def buttons(at):
    """With the links that look like one."""
    return [button.label for button in at.button] + [found.text for found in markup(at.main).select(".button")]


def links(at):
    return dict(_links(at.main))


def headings(at):
    return [heading.text for heading in markup(at.main).select("h1")]


def figures(at):
    return {figure["aria-label"]: figure.strong.text for figure in markup(at.main).select(".figure")}


def table(at):
    """The first table's cells, by column."""
    found = markup(at.main).table
    rows = [[cell.text for cell in row.select("td:not(.tick)")] for row in found.select("tbody tr:has(td)")]
    return {title.text: [row[place] for row in rows] for place, title in enumerate(found.select("thead th"))}


def frame(at):
    """The first table of numbers as it reads, by column."""
    shown = at.dataframe[0]
    texts = pyarrow.ipc.open_stream(shown.proto.arrow_data.styler.display_values).read_pandas()
    pairs = zip(shown.value.items(), texts.T.to_numpy(), strict=True)
    return {
        title: [list(one) if pd.api.types.is_list_like(one) else text for one, text in zip(own, read, strict=True)]
        for (title, own), read in pairs
    }


def plots(at):
    return [plotly.graph_objects.Figure(json.loads(chart.proto.spec)) for chart in at.get("plotly_chart")]


def words(at):
    """All the page's prose, without Markdown's escapes."""
    kinds = (at.subheader, at.markdown, at.caption, at.info, at.warning, at.error, at.text, at.code)
    prose = "\n".join(str(element.value) for kind in kinds for element in kind).replace("\\", "")
    return f"{prose}\n{markup(at).text}"


def markup(block):
    return BeautifulSoup("\n".join(str(soup) for _, soup in _parts(block)), "html.parser")


def _links(block):
    yield from ((link.text, link["href"]) for link in markup(block).select("a"))
    for link in block.get("page_link"):
        yield _plain(link.proto.label), f"./{link.proto.page}?{link.proto.query_string}"


def _plain(label):
    return re.sub(r"^:material/\w+: |^:primary\[(.*)\]$", lambda found: found[1] or "", label).replace("\\", "")


def _parts(block):
    for part in block:
        if part.type == "bidi_component" or (part.type == "html" and not part.proto.body.startswith("<style>")):
            html = part.proto.body if part.type == "html" else _sent(part).get("html", "")
            yield part, BeautifulSoup(html, "html.parser")


def _sent(component):
    return json.loads(component.proto.json)
