"""The connection pool of one origin, with its proxy, DNS results and trusted certificates."""

import asyncio
import re
import time
import urllib.request
from collections.abc import Iterable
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
from branchmark.model.endpoint import EndpointConfig

CONNECT_SECONDS = 10
RESOLVE_SECONDS, UNRESOLVED_SECONDS = 60, 0.2  # how long a DNS result, or the lack of one, is cached
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


class Pool:
    """Resolves host names itself, so that the client connects only to addresses that passed the link-local check."""

    def __init__(
        self, url: httpx.URL, header_names: Iterable[str], config: EndpointConfig, proxy_auth: str | None
    ) -> None:
        self._url, self._config, self._proxy_auth = url, config, proxy_auth
        self._proxy = config.proxy or _system_proxy(url)
        self._header_order = ["Host", *header_names, "Accept-Encoding", "Content-Length"]
        self._client: wreq.Client | None = None
        self._addresses: set[str] = set()
        self._valid_until = 0.0
        self._resolving = asyncio.Lock()

    async def client(self) -> wreq.Client:
        """Concurrent calls share one DNS lookup. Once a client exists, only the call that starts a lookup waits."""
        if time.monotonic() > self._valid_until and not (self._client and self._resolving.locked()):
            async with asyncio.timeout(self._config.timeout), self._resolving:
                if time.monotonic() > self._valid_until:
                    await self._resolve()
        if self._client is None:
            raise Unreachable(f"Cannot connect to {'the proxy' if self._proxy else self._url.host}: no such name.")
        return self._client

    def expire_addresses(self) -> None:
        """Forces a new DNS lookup. A failure to connect may mean that the host's address has changed."""
        self._valid_until = 0.0

    def close(self) -> None:
        """Drops the client, which closes its connections and thread. A traceback may keep the pool itself alive."""
        self._client = None

    async def _resolve(self) -> None:
        """If the lookup fails, the earlier addresses stay in use."""
        first_hop = (httpx.URL(self._proxy) if self._proxy else self._url).raw_host.decode()
        try:
            if self._proxy and not self._client:  # only a check: the proxy may resolve names that this machine cannot
                await asyncio.to_thread(allowed_addresses, self._url.raw_host.decode())
            addresses = await asyncio.to_thread(allowed_addresses, first_hop)
        except BadInput as error:
            raise EndpointDown(str(error)) from None
        if addresses and set(addresses) != self._addresses:
            self._client, self._addresses = self._new_client(first_hop, addresses), set(addresses)
        self._valid_until = time.monotonic() + (RESOLVE_SECONDS if self._client else UNRESOLVED_SECONDS)

    def _new_client(self, first_hop: str, addresses: list[str]) -> wreq.Client:
        names = wreq.DnsOptions(system_dns=True)
        names.add_resolve(first_hop, [ip_address(address) for address in addresses])
        route: dict[str, Any] = {"no_proxy": True}
        if self._proxy:
            password = self._config.proxy and self._proxy_auth
            proxy = wreq.Proxy.all(self._proxy, custom_http_auth=password) if password else wreq.Proxy.all(self._proxy)
            route = {"proxies": [proxy]}
        if self._url.scheme == "https" or (self._proxy or "").startswith("https"):
            route["tls_verify"] = _certificate_store(self._config.ca_certificates)
        return wreq.Client(
            runtime=wreq.Runtime(workers=1),  # the library's own would have no thread left after a fork
            dns_options=names,
            redirect=wreq.redirect.Policy.none(),
            headers={"Accept": "*/*"},
            orig_headers=self._header_order,
            http1_only=True,  # HTTP/2 would put all calls on one connection, which most servers limit to 100
            http1_options=Http1Options(max_headers=256, ignore_invalid_headers_in_responses=True),
            timeout=timedelta(seconds=self._config.timeout),  # asyncio's would cost a twelfth of a call's CPU time
            connect_timeout=timedelta(seconds=CONNECT_SECONDS),
            tcp_user_timeout=timedelta(days=1),  # the endpoint's own timeout decides
            pool_idle_timeout=timedelta(seconds=15),
            **route,
        )


@lru_cache(maxsize=8)
def _certificate_store(certificates: str | None) -> wreq.CertStore:
    """The system's store and the usual authorities. The default paths are those of SSL_CERT_FILE and SSL_CERT_DIR."""
    import wassima

    roots = wassima.root_der_certificates(hybrid_store=True)
    return wreq.CertStore(roots, _CERTIFICATE.findall(certificates or ""), default_paths=True)


def _system_proxy(url: httpx.URL) -> str | None:
    """Asks requests, because wreq ignores ports in NO_PROXY, and does not apply its `*` to IP addresses."""
    if url.host in _LOOPBACK or not urllib.request.getproxies():  # which saves a slow import
        return None
    import requests

    proxies = requests.Session().merge_environment_settings(str(url), {}, None, None, None)["proxies"]
    proxy: str | None = proxies.get(url.scheme) or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"
