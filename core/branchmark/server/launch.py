"""Starting the dashboard in this process."""

import errno
import importlib
import os
import socket
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import uvicorn

from branchmark.access.keys import owner_key
from branchmark.actions.workspaces import local_actor
from branchmark.errors import BadInput
from branchmark.server.site import DEFAULT_PORT, PUBLIC_URL_VARIABLE, Site

PORTS_TRIED = 20
MAX_MESSAGE = 32 * 2**20  # from a page; files come by HTTP


def serve(site: Site, port: int | None) -> None:
    """Blocks until the server is stopped. Without a port it takes the first free one from 8501, and with 0 any."""
    owner_key(local_actor(site.workspace).db.home)  # trouble with the data is a message now, not a traceback later
    # A proxy points at one port, so with a public URL no other will do.
    spare = PORTS_TRIED if port is None and not site.public_url else 1
    with _listen(site.host, DEFAULT_PORT if port is None else port, spare) as listener:
        if site.public_url:
            os.environ[PUBLIC_URL_VARIABLE] = site.public_url
        sys.path.insert(0, str(app_folder()))
        app = importlib.import_module("streamlit_app").app
        app.state["site"] = replace(site, port=listener.getsockname()[1])
        config = uvicorn.Config(
            app,
            lifespan="on",
            access_log=False,  # it would hold the keys of links
            log_level="warning",
            server_header=False,
            ws_max_size=MAX_MESSAGE,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=3,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run(sockets=[listener])


def app_folder() -> Path:
    """The checkout's pages, or else the copy in the installed package."""
    package = Path(__file__).resolve().parents[1]
    return package / "_app" if (package / "_app").is_dir() else package.parents[1]


def _listen(host: str, port: int, tries: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            reason = str(error.strerror).partition(" (")[0]
            raise BadInput(f"Cannot listen on {host}, port {port}: {reason}. Check --host and --port.") from None
    if tries == 1:
        raise BadInput(f"Port {port} is in use, perhaps by Branchmark. Stop that program, or choose another --port.")
    return _listen(host, port + 1, tries - 1)
