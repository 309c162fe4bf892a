"""Binds the routes to aiohttp: access, parsing, and errors as problem documents."""

import difflib
import functools
import hmac
import ipaddress
import logging
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from stream_app.config import Config, Http
from stream_app.serve import cluster, openapi, schema
from stream_app.serve.holding import Moving
from stream_app.serve.metrics import Metrics
from stream_app.serve.questions import Inquiry
from stream_app.serve.routes import ROUTES, Api, NoSuchStream, Route
from stream_app.state.packing import pack, unpack
from stream_app.state.queries import QueryError

logger = logging.getLogger(__name__)

_PAGE = Path(__file__).parent / "page"
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def install(app: web.Application, config: Config, api: Api) -> None:
    """Add every route. Only those named in `public` answer without the token."""
    metrics = Metrics(api.holdings, config.metrics.keys)

    async def scrape(_request: web.Request) -> web.Response:
        return web.Response(body=metrics.text(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def describe(_request: web.Request) -> web.Response:
        return _json(openapi.document())

    async def alive(_request: web.Request) -> web.Response:
        return _json({"status": "alive"})

    async def ready(_request: web.Request) -> web.Response:
        if not all(holding.serving for holding in api.holdings.values()):
            raise Moving("This worker is joining the group or recovering its state.")
        return _json({"status": "ready"})

    async def peer(request: web.Request) -> web.Response:
        holding = api.holding(request.match_info["stream"])
        answers = await cluster.answer(holding, unpack(await request.read(), Inquiry))
        return web.Response(body=pack(answers), content_type="application/msgpack")

    public: dict[str, Handler] = {"/healthz": alive, "/readyz": ready}
    for file in _PAGE.iterdir():
        public["/" if file.name == "index.html" else f"/static/{file.name}"] = _serving(file)
    for path, handler in {**public, "/metrics": scrape, "/openapi.json": describe}.items():
        app.router.add_get(path, handler)
    app.router.add_post(cluster.PEER_PATH, peer)
    for route in ROUTES:
        # aiohttp's own pattern for a segment leaves out braces, which a key may hold.
        path = route.path.replace("}", ":[^/]+}")
        app.router.add_route(route.method, path, _calling(api, route))
    app.middlewares.append(_gate(config.http, set(public)))


def _serving(file: Path) -> Handler:
    async def handle(_request: web.Request) -> web.FileResponse:
        return web.FileResponse(file, headers=_PAGE_HEADERS)

    return handle


def _calling(api: Api, route: Route) -> Handler:
    query, body = route.types.get("query"), route.types.get("body")

    async def handle(request: web.Request) -> web.Response:
        arguments: dict[str, Any] = dict(request.match_info)
        if query:
            arguments["query"] = _read_query(dict(request.query), query)
        if body:
            arguments["body"] = msgspec.json.decode(await request.read(), type=body)
        return _json(await route.handler(api, **arguments))

    return handle


def _read_query(given: dict[str, str], kind: Any) -> Any:
    """A stray parameter is ignored, but a misspelt one would give a wrong answer in silence."""
    for name in given.keys() - kind.__struct_fields__:
        for meant in difflib.get_close_matches(name.lower(), kind.__struct_fields__, 1, 0.75):
            raise QueryError(f"{name}: unknown parameter. Did you mean {meant!r}?")
    filled = {name: value for name, value in given.items() if value}
    return msgspec.convert(filled, kind, strict=False)


def _gate(http: Http, public: set[str]) -> Callable[..., Any]:
    token = (http.token or "").encode()
    own_names = {"localhost", urlsplit(http.url).hostname}

    @functools.lru_cache(64)
    def is_own(host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname
            return name in own_names or bool(ipaddress.ip_address(name or ""))
        except ValueError:
            return False

    def refusal(request: web.Request) -> web.Response | None:
        if token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            matches = hmac.compare_digest(given.strip().encode(errors="replace"), token)
            if not (matches and scheme.lower() == "bearer"):
                detail = "Send http.token in the header `Authorization: Bearer TOKEN`."
                return _problem(401, detail, {"WWW-Authenticate": "Bearer"})
        elif not http.allow_unauthenticated and not is_own(request.host):
            # A web page can point its own name at 127.0.0.1 and read what a browser fetches there.
            return _problem(403, "To be reached by this name, set http.token or http.advertise.")
        return None

    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in public and (refused := refusal(request)) is not None:
            return refused
        try:
            return await handler(request)
        except Exception as error:
            return _explain(request, error)

    return gate


def _explain(request: web.Request, error: Exception) -> web.Response:
    match error:
        case Moving():
            return _problem(503, f"{error} Try again shortly.", {"Retry-After": "1"})
        case NoSuchStream():
            return _problem(404, str(error))
        case QueryError() | msgspec.ValidationError():
            return _problem(
                422, re.sub(r"Expected (.*) - at `\$\.(.*)`", r"\2: expected \1.", str(error))
            )
        case msgspec.DecodeError() | UnicodeError() | RecursionError() | web.RequestPayloadError():
            return _problem(400, f"The request cannot be read: {error}")
        case web.HTTPRequestEntityTooLarge():
            return _problem(413, f"A body may hold up to {schema.MAX_BODY:,} bytes.")
        case web.HTTPMethodNotAllowed():
            allowed = error.headers["Allow"]
            return _problem(405, f"This route takes {allowed}.", {"Allow": allowed})
        case web.HTTPException():
            detail = "See /openapi.json for the routes. In a key, write / as %2F."
            return _problem(error.status, detail)
        case ConnectionError():
            return _problem(400, "The request was cut short.")
    logger.error("%s %r failed", request.method, request.path, exc_info=error)
    return _problem(500, "The worker's log has the cause.")


def _json(answer: Any) -> web.Response:
    return web.Response(body=orjson.dumps(answer), content_type="application/json")


def _problem(status: int, detail: str, headers: dict[str, str] | None = None) -> web.Response:
    problem = schema.Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail[:1000].encode(errors="replace").decode(),
    )
    return web.Response(
        status=status,
        body=orjson.dumps(problem),
        content_type="application/problem+json",
        headers=headers,
    )
