"""The one middleware in front of pages, websocket and API: our Host, our Origin, a key, a bounded size."""

import sys
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from branchmark.access.actor import Actor
from branchmark.access.keys import OWNER, Cookies
from branchmark.actions.links import link_actor, link_of_key
from branchmark.errors import Forbidden, StorageError
from branchmark.server.headers import with_policy
from branchmark.server.signin import CHALLENGE, SIGN_OUT, posted_key, sign_in_page
from branchmark.server.site import Site
from branchmark.server.sockets import while_allowed
from branchmark.store.database import open_database

MAX_BODY = 201 * 2**20  # the largest upload, with room for its envelope
MAX_FORM = 8192
COOKIE_SECONDS = 90 * 24 * 3600
_BAD_KEY = "That key is not valid, or its link was revoked."


class Guard:
    def __init__(self, app: ASGIApp, site: Callable[[], Site]) -> None:
        self._app = app
        self._bounded_app = RequestBodyLimitMiddleware(app, max_body_size=MAX_BODY)
        self._site = site()
        self._prefix = quote(self._site.prefix)
        self._db = open_database()
        self._cookies = Cookies(self._db.home)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        try:
            handler = await self._handler(scope)
        except StorageError as error:
            print(error, file=sys.stderr)  # it may name hosts and paths, and the caller is not known yet
            handler = JSONResponse({"detail": "The database is not available. The server's log says why."}, 503)
        except Forbidden as error:
            handler = JSONResponse({"detail": str(error)}, 403)
        if scope["type"] == "http":
            with suppress(ClientDisconnect):
                await handler(scope, _noting_cut_off(scope, receive), with_policy(send, self._prefix))
        elif isinstance(handler, Response):
            await send({"type": "websocket.close", "code": 1008})
        else:
            await handler(scope, receive, send)

    async def _handler(self, scope: Scope) -> ASGIApp:
        """What answers this request: the application, the sign-in, or a refusal."""
        request = HTTPConnection(scope)
        self._check_sender(request)
        if self._prefix and scope["path"] == self._site.prefix:
            return RedirectResponse(_with_query("/", request))  # `with_policy` puts the prefix back
        self._strip_prefix(scope)

        path, method = scope["path"], scope.get("method")
        is_page = scope["type"] == "http" and not path.startswith("/api/")
        if path == SIGN_OUT and method == "POST":
            return self._sign_out()
        if is_page and method == "POST":
            return RequestBodyLimitMiddleware(self._sign_in_by_form, max_body_size=MAX_FORM)
        if is_page and "key" in request.query_params:
            return await self._sign_in(request, request.query_params["key"])

        link_id = await self._link_id(request)
        if link_id and path.startswith("/static/"):
            return self._app  # Streamlit's own scripts, a hundred a visit, are not worth a look at the database each
        actor = await self._actor(link_id) if link_id else None
        if link_id is None or actor is None:
            return _unauthorized(request, is_page=is_page, revoked=link_id is not None)

        scope.setdefault("state", {})["actor"] = actor
        if scope["type"] == "websocket":
            return self._app if link_id == OWNER else while_allowed(self._app, lambda: self._actor(link_id))
        if method not in ("GET", "HEAD") and not path.startswith("/api/"):
            actor.require_editor()  # uploads reach no action that could refuse them
        return self._bounded_app

    def _check_sender(self, request: HTTPConnection) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._site.allows_host(host):
            raise Forbidden("This server does not answer to that name. Start it with --public-url set to its address.")
        if origin is not None and not self._site.allows_origin(origin, host):
            raise Forbidden("Requests from other sites are refused. Behind a proxy, start with --public-url.")
        # Behind a proxy Streamlit would take our own Origin for a foreign one, and look up its address outside.
        del MutableHeaders(scope=request.scope)["origin"]

    def _strip_prefix(self, scope: Scope) -> None:
        """A proxy may pass the public URL's path on or remove it. The application never sees it."""
        if self._prefix and scope["path"].startswith(self._site.prefix + "/"):
            scope["path"] = scope["path"].removeprefix(self._site.prefix)
            scope["raw_path"] = quote(scope["path"]).encode()

    async def _link_id(self, request: HTTPConnection) -> str | None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return await run_in_threadpool(link_of_key, self._db, key.strip())
        return self._cookies.link_id(request.cookies.get(self._cookies.name, ""))

    async def _actor(self, link_id: str) -> Actor | None:
        return await run_in_threadpool(link_actor, self._db, link_id)

    async def _sign_in_by_form(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        response = await self._sign_in(request, posted_key(await request.body()))
        await response(scope, receive, send)

    async def _sign_in(self, request: HTTPConnection, key: str) -> Response:
        """Swaps the key for a cookie, and goes on to the same address without the key."""
        link_id = await run_in_threadpool(link_of_key, self._db, key)
        if link_id is None:
            return sign_in_page(_BAD_KEY)
        # A relative address holds behind any proxy, and cannot lead to another site.
        here = "./" + quote(request.scope["path"].rpartition("/")[2])
        response = RedirectResponse(_with_query(here, request, without="key"), 303)
        response.set_cookie(
            self._cookies.name,
            self._cookies.issue(link_id),
            max_age=COOKIE_SECONDS,
            path=self._prefix + "/",
            secure=self._site.url.startswith("https:"),
            httponly=True,
            samesite="lax",
        )
        return response

    def _sign_out(self) -> Response:
        response = RedirectResponse("./", 303)
        response.delete_cookie(self._cookies.name, path=self._prefix + "/")
        return response


def _noting_cut_off(scope: Scope, receive: Receive) -> Receive:
    """Logs a body that ends early, whichever route was reading it."""
    expecting = scope["method"] not in ("GET", "HEAD")

    async def next_message() -> Message:
        nonlocal expecting
        message = await receive()
        if expecting and message["type"] == "http.disconnect":
            print(f"{scope['method']} {quote(scope['path'])} was cut off, and nothing was stored.", file=sys.stderr)
        expecting = expecting and message.get("more_body", False)
        return message

    return next_message


def _with_query(path: str, request: HTTPConnection, without: str | None = None) -> str:
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != without])
    return f"{path}?{query}" if query else path


def _unauthorized(request: HTTPConnection, *, is_page: bool, revoked: bool) -> Response:
    problem = "Your link was revoked." if revoked else ""
    if is_page and "text/html" in request.headers.get("accept", ""):
        return sign_in_page(problem)
    if is_page:  # an open page's own request, whose answer it shows in a dialog
        return PlainTextResponse(f"{problem} Reload the page to sign in.".lstrip(), 401, CHALLENGE)
    needed = 'This needs a key: send "Authorization: Bearer KEY". `branchmark link` makes one.'
    detail = problem or (_BAD_KEY if "authorization" in request.headers else needed)
    return JSONResponse({"detail": detail}, 401, CHALLENGE)
