"""The HTML that starts a page: Streamlit's own, with what spares the browser some waiting."""

import gzip
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from branchmark.model.base import fingerprint

# Without the address, a browser at /team first looks for the server under /team/, and pauses before it tries again.
# With the rest, it connects without waiting for two other requests.
SERVER_HINT = (
    'window.__streamlit = {BACKEND_BASE_URL: new URL(".", location).href,'
    " HOST_CONFIG: {allowedOrigins: [location.origin], useExternalAuthToken: false}}"
)


def page_route(path: str, head: Callable[[Mapping[str, str]], str]) -> Route:
    """`head` gives what a page adds to the document's head, from its query."""
    html = (package_folder("streamlit") / "static" / "index.html").read_text("utf-8")
    start, _, rest = html.replace("<head>", f"<head><script>{SERVER_HINT}</script>").partition("</head>")

    async def document(request: Request) -> HTMLResponse:
        return HTMLResponse(f"{start}{head(request.query_params)}</head>{rest}", headers={"Cache-Control": "no-cache"})

    return Route(f"/{path}", document)


@cache
def element_script(name: str) -> str:
    """It then loads while the browser connects. Streamlit would ask for it only on meeting such an element."""
    scripts = package_folder("streamlit").glob(f"static/static/js/{name}.*.js")
    return "".join(f'<script type="module" src="./static/js/{script.name}" async></script>' for script in scripts)


def icon_font() -> str:
    """A font that comes late has the page laid out twice."""
    fonts = package_folder("streamlit").glob("static/static/media/MaterialSymbols*.woff2")
    return "".join(f'<link rel="preload" href="./static/media/{font.name}" as="font" crossorigin>' for font in fonts)


class Script(Route):
    """Its path changes with its text, so a browser keeps it for good."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(f"/scripts/{name}.{fingerprint(text)}.js", self._serve)
        self._text = text.encode()
        # Streamlit would compress it for each browser, and keep every page waiting meanwhile.
        self.compressed = cache(partial(gzip.compress, self._text, 6))

    def _serve(self, request: Request) -> Response:
        headers = {"Cache-Control": "private, max-age=31536000", "Vary": "Accept-Encoding"}
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            return Response(self._text, headers=headers, media_type="text/javascript")
        return Response(self.compressed(), headers=headers | {"Content-Encoding": "gzip"}, media_type="text/javascript")


def package_folder(name: str) -> Path:
    """Without importing the package."""
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent
