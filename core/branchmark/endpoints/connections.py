"""A pool of connections to one origin: by which proxy, to which addresses, and trusting which certificates."""

import asyncio
import re
import time
import urllib.request
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

import httpx
import wreq
from wreq.http1 import Http1Options

from branchmark.endpoints.addresses import allowed_addresses
from branchmark.endpoints.failures import EndpointDown, Unreachable
from branchmark.errors import BadInput

CONNECT_SECONDS = 10
RESOLVE_SECONDS, UNKNOWN_SECONDS = 60, 0.2  # for how long an answer about a name holds
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


@dataclass(frozen=True)
class Network:
    proxy: str | None
    proxy_authorization: str | None
    certificates: str | None


class Pool:
    """It resolves names itself, so that the client connects only to addresses that were checked."""

    def __init__(self, url: httpx.URL, header_names: Iterable[str], network: Network) -> None:
        self._url, self._network = url, network
        self._proxy = network.proxy or _machine_proxy(url)
        self._spellings = ["Host", *header_names, "Accept-Encoding", "Content-Length"]
        self._client: wreq.Client | None = None
        self._addresses: set[str] = set()
        self._good_until = 0.0
        self._resolving = asyncio.Lock()

    async def client(self) -> wreq.Client:
        """Calls share one look-up, and while there is a client, only the call that makes it waits."""
        if time.monotonic() > self._good_until and not (self._client and self._resolving.locked()):
            async with self._resolving:
                if time.monotonic() > self._good_until:
                    await self._renew()
        if self._client is None:
            raise Unreachable(f"Cannot connect to {'the proxy' if self._proxy else self._url.host}: no such name.")
        return self._client

    def doubt(self) -> None:
        """After a failure to connect: the name may have moved."""
        self._good_until = 0.0

    def close(self) -> None:
        """The connections and the thread end with the client's last reference, and a traceback may hold the pool."""
        self._client = None

    async def _renew(self) -> None:
        """A name that is suddenly unknown keeps its addresses."""
        near = (httpx.URL(self._proxy) if self._proxy else self._url).raw_host.decode()
        try:
            if self._proxy and not self._client:  # it may know a name that this machine does not
                await asyncio.to_thread(allowed_addresses, self._url.raw_host.decode())
            addresses = await asyncio.to_thread(allowed_addresses, near)
        except BadInput as error:
            raise EndpointDown(str(error)) from None
        if addresses and set(addresses) != self._addresses:
            self._client, self._addresses = self._connected(near, addresses), set(addresses)
        self._good_until = time.monotonic() + (RESOLVE_SECONDS if self._client else UNKNOWN_SECONDS)

    def _connected(self, near: str, addresses: list[str]) -> wreq.Client:
        names = wreq.DnsOptions(system_dns=True)
        names.add_resolve(near, [ip_address(address) for address in addresses])
        route: dict[str, Any] = {"no_proxy": True}
        if self._proxy:
            password = self._network.proxy and self._network.proxy_authorization
            proxy = wreq.Proxy.all(self._proxy, custom_http_auth=password) if password else wreq.Proxy.all(self._proxy)
            route = {"proxies": [proxy]}
        if self._url.scheme == "https" or (self._proxy or "").startswith("https"):
            route["tls_verify"] = _trust(self._network.certificates)
        return wreq.Client(
            runtime=wreq.Runtime(workers=1),  # the library's own would have no thread left after a fork
            dns_options=names,
            redirect=wreq.redirect.Policy.none(),
            headers={"Accept": "*/*"},
            orig_headers=self._spellings,
            http1_only=True,  # HTTP/2 would put all calls on one connection, which most servers limit to 100
            http1_options=Http1Options(max_headers=256, ignore_invalid_headers_in_responses=True),
            connect_timeout=timedelta(seconds=CONNECT_SECONDS),
            tcp_user_timeout=timedelta(days=1),  # the endpoint's own timeout decides
            pool_idle_timeout=timedelta(seconds=15),
            **route,
        )


@lru_cache(maxsize=8)
def _trust(certificates: str | None) -> wreq.CertStore:
    """The system's store and the usual authorities. The default paths are those of SSL_CERT_FILE and SSL_CERT_DIR."""
    import wassima

    roots = wassima.root_der_certificates(hybrid_store=True)
    return wreq.CertStore(roots, _CERTIFICATE.findall(certificates or ""), default_paths=True)


def _machine_proxy(url: httpx.URL) -> str | None:
    """wreq's own reading of NO_PROXY knows no ports, and its `*` leaves out addresses."""
    if url.host in _LOOPBACK or not urllib.request.getproxies():  # which saves a slow import
        return None
    import requests

    proxies = requests.Session().merge_environment_settings(str(url), {}, None, None, None)["proxies"]
    proxy: str | None = proxies.get(url.scheme) or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"
