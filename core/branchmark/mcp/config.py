"""The block that tells an agent how to start the server."""

import os
import sys
from typing import Any

from branchmark.access.actor import Actor
from branchmark.access.secrets import KEY_VARIABLE

_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PASSED_ON = ("BRANCHMARK_DATABASE_URL", KEY_VARIABLE, *_NETWORK)


def client_config(actor: Actor, name: str) -> dict[str, Any]:
    """Agents start a server with few of the shell's variables, and not all expand one, so it gives the values."""
    passed_on = {variable: value for variable, value in os.environ.items() if variable.upper() in _PASSED_ON}
    server = {
        "command": sys.executable,
        "args": ["-P", "-m", "branchmark", "mcp", "--workspace", actor.workspace, "--name", name],
        "env": {"BRANCHMARK_HOME": str(actor.db.home), **passed_on},
    }
    return {"mcpServers": {"branchmark": server}}
