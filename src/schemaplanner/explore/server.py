"""The page's web server. It listens on loopback only, and answers no other site's scripts."""

import socket
from importlib.resources import files

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from schemaplanner import SchemaPlanner, SchemaPlannerError
from schemaplanner.explore import answers

HOST = "127.0.0.1"

_MAX_QUESTION_BYTES = 1 << 20
_FILES = {
    "": ("index.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
    "icon.svg": ("icon.svg", "image/svg+xml"),
}
_ANSWERS = {answer.__name__: answer for answer in (answers.catalog, answers.hits, answers.ids, answers.endpoint)}
_HEADERS = {
    # Trusted Types make the browser itself refuse `innerHTML` and its kin, so catalog text cannot become markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(port: int) -> socket.socket:
    """A socket on loopback. Port 0 picks a free one."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise SchemaPlannerError(f"port {port} is taken or not allowed; choose another, or 0 for any") from error


def server(planner: SchemaPlanner) -> uvicorn.Server:
    """The server, not yet running: call its `run([listener])`."""

    async def answer(request: Request) -> Response:
        if request.path_params["name"] not in _ANSWERS:
            return _error("no such question", 404)
        if request.headers.get("origin") not in (None, f"http://{request.headers['host']}"):
            return _error("only this server's own page may ask", 403)
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_QUESTION_BYTES:
                return _error("the request is larger than 1 MB; shorten it", 413)
        try:
            question = msgspec.json.decode(body, type=answers.Question)
            return _json(await run_in_threadpool(_ANSWERS[request.path_params["name"]], planner, question))
        except (msgspec.DecodeError, UnicodeError, RecursionError, SchemaPlannerError) as error:
            return _error(str(error), 400)

    app = Starlette(
        routes=[Route("/api/{name}", answer, methods=["POST"]), Route("/{name:path}", _file)],
        # A site that points its own name at 127.0.0.1 would otherwise count as this page's origin.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"], www_redirect=False)],
    )
    return uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=2))


def _file(request: Request) -> Response:
    if request.path_params["name"] not in _FILES:
        return _error("no such page", 404)
    name, media_type = _FILES[request.path_params["name"]]
    return Response((files("schemaplanner.explore") / "static" / name).read_bytes(), 200, _HEADERS, media_type)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS, "application/json")


def _error(message: str, status: int) -> Response:
    return _json({"error": message}, status)
