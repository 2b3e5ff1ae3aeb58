"""Reading and clicking the tree's canvas from Playwright."""

from html import unescape
from re import sub
from urllib.parse import unquote

from tests.support.dashboard import settle, wait_for

FRAME = 'iframe[title$=".agraph"]'
NETWORK = "document.querySelector('.st-key-tree-steering [data-testid=stBidiComponentRegular]')?.steering?.network"
_CARDS = "Object.values(network.body.nodes).filter(node => node.options.card)"


def on_network(page, expression, value=None):
    """Evaluates JavaScript over `network` and `value`, once every card is drawn."""
    script = f"""value => {{
        const network = {NETWORK}
        return network && {_CARDS}.every(node => node.shape.width) && [{expression}]
    }}"""
    return wait_for(lambda: page.evaluate(script, value), "the canvas")[0]


def cards(page):
    """The text on each card, by the id of its run or fold."""
    images = on_network(page, f"{_CARDS}.map(node => [node.id, node.options.image])")
    texts = {name: unquote(image.partition(",")[2]) for name, image in images}
    return {item: " ".join(unescape(sub(r"<[^>]*>", " ", svg)).split()) for item, svg in texts.items()}


def edge_labels(page):
    """The words on the arrow into each card."""
    edges = on_network(page, "network.body.data.edges.get().filter(edge => edge.label).map(e => [e.id, e.label])")
    plain = {name.removeprefix("level:"): sub(r"</?(b|i|code)>", "", label) for name, label in edges}
    return {item: " ".join(label.replace("\u200b", "").split()) for item, label in plain.items()}


def viewpoint(page):
    return on_network(page, "[network.getScale(), network.getViewPosition()]")


def click_node(page, item):
    """Clicks a run's card, or a fold, with the mouse. A card that is out of sight is first brought to the middle."""
    wait_for(lambda: item in cards(page), f"the card {item}")
    locate = """(() => {
        const node = network.body.nodes[value], at = network.canvasToDOM(node), {steering} = network
        if (at.x < 5 || at.x > steering.freeWidth() - 5 || at.y < 5 || at.y > steering.frame.clientHeight - 5)
            network.moveTo({position: {x: node.x, y: node.y}})
        return network.canvasToDOM(node)
    })()"""
    position = on_network(page, locate, item)
    page.frame_locator(FRAME).locator("canvas").click(position=position)
    settle(page)
