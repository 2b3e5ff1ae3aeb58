"""Resolving a host name, and refusing link-local addresses, where clouds serve their credentials."""

import socket
from contextlib import suppress

from branchmark.errors import BadInput
from branchmark.model.address import LINK_LOCAL, is_link_local


def allowed_addresses(host: str) -> list[str]:
    """Raises `BadInput` if any address is link-local. The list is empty if this machine cannot resolve the name."""
    addresses = []
    with suppress(OSError, UnicodeError):
        found = [] if is_link_local(host) else socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        addresses = [str(address[0]) for *_, address in found]
    if any(map(is_link_local, [host, *addresses])):
        raise BadInput(f"{host} cannot be called: {LINK_LOCAL}.")
    return addresses
