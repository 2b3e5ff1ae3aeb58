"""The block that tells an agent how to start the server."""

import os
import sys
from typing import Any

from branchmark.access.secrets import KEY_VARIABLE
from branchmark.connection import Connection, LocalConnection

_NETWORK: tuple[str, ...] = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")
_STORAGE = ("BRANCHMARK_DATABASE_URL", KEY_VARIABLE)


def client_config(connection: Connection, name: str) -> dict[str, Any]:
    """Agents start a server with few of the shell's variables, and not all expand one, so it gives the values."""
    if isinstance(connection, LocalConnection):
        own, wanted = connection.environment, (*_STORAGE, *_NETWORK)
    else:
        own, wanted = connection.environment | {"BRANCHMARK_KEY": connection.key}, _NETWORK
    passed_on = {variable: value for variable, value in os.environ.items() if variable.upper() in wanted}
    server = {
        "command": sys.executable,
        "args": ["-P", "-m", "branchmark", "mcp", "--workspace", connection.workspace, "--name", name],
        "env": own | passed_on,
    }
    return {"mcpServers": {"branchmark": server}}
