"""OAuth's client-credentials grant."""

import asyncio
import base64
import time
from urllib.parse import quote_plus, urlencode

import httpx

from branchmark.endpoints.failures import EndpointDown, Unreachable
from branchmark.endpoints.replies import as_count, parse_json
from branchmark.endpoints.secret import Scrubber
from branchmark.endpoints.transport import Transport
from branchmark.formats import shorten
from branchmark.model.endpoint import OAuth

ASSUMED_LIFETIME = 3600


def basic(credentials: str) -> str:
    return "Basic " + base64.b64encode(credentials.encode()).decode()


class TokenSource:
    """One token serves all calls until it is about to expire, or the endpoint rejects it."""

    def __init__(self, oauth: OAuth, secret: str, transport: Transport, scrubber: Scrubber) -> None:
        self._url, self._transport, self._scrubber = oauth.token_url, transport, scrubber
        form = {"grant_type": "client_credentials", "scope": oauth.scope, "audience": oauth.audience}
        self._headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        if oauth.basic:
            self._headers["Authorization"] = basic(f"{quote_plus(oauth.client_id)}:{quote_plus(secret)}")
            scrubber.add(self._headers["Authorization"].removeprefix("Basic "))
        else:
            form |= {"client_id": oauth.client_id, "client_secret": secret}
        self._form = urlencode({name: value for name, value in form.items() if value}).encode()
        self._token, self._valid_until = "", 0.0
        self._rejection: str | None = None
        self._fetching = asyncio.Lock()

    async def authorize(self, request: httpx.Request) -> str:
        """Returns the token that it has put in the request."""
        async with self._fetching:
            if self._rejection:  # asking again for each waiting call could lock the account
                raise EndpointDown(self._rejection)
            if time.monotonic() >= self._valid_until:
                await self._fetch()
        request.headers = request.headers.copy()
        request.headers["Authorization"] = f"Bearer {self._token}"
        return self._token

    def discard(self, token: str) -> None:
        if token == self._token:
            self._valid_until = 0.0

    async def _fetch(self) -> None:
        request = httpx.Request("POST", self._url, headers=self._headers, stream=httpx.ByteStream(self._form))
        response = await self._transport.handle_async_request(request)
        status, raw = response.status_code, await response.aread()
        try:
            grant = parse_json(raw)
            token = grant["access_token"]
        except (ValueError, LookupError, TypeError):
            token = None
        if not (response.is_success and isinstance(token, str) and token.isascii() and token.isprintable()):
            # A successful reply is not shown: it may hold a token under another name.
            detail = "no access_token" if response.is_success else shorten(self._scrubber.text(response.text), 300)
            message = f"The OAuth token URL answered {status}: {detail}"
            if status == 429 or status >= 500:
                raise Unreachable(message)
            self._rejection = message
            raise EndpointDown(message)
        self._scrubber.add(token)
        lifetime = as_count(grant.get("expires_in")) or ASSUMED_LIFETIME
        self._token, self._valid_until = token, time.monotonic() + max(lifetime - 60, lifetime / 2)
