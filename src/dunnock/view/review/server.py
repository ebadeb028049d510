"""The review page's server. It binds only to loopback, and every address holds a secret made at its start."""

import asyncio
import secrets
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import lru_cache

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from dunnock.audio.chunks import read_clip
from dunnock.audio.clip import Clip
from dunnock.audio.writing import MEDIA_TYPES
from dunnock.errors import DunnockError, UsageError
from dunnock.review.review import Review
from dunnock.view.card import Window, audible
from dunnock.view.review.page import ReviewPage

LOOPBACK = "127.0.0.1"
PIXELS = (880, 256)
PIXELS_PER_S = 200
"""The least resolution of a long song's picture, so that it is sharp when enlarged."""
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def make_app(page: ReviewPage, secret: str) -> ASGIApp:
    """Build the web app. Handlers are coroutines, so one uses the review at a time; threads make pictures and sound."""
    drawing = asyncio.Semaphore(2)

    @lru_cache(maxsize=24)
    def decode(file: str, channel: int | None, window: Window) -> Clip:
        return read_clip(file, channel=channel, start_s=window.start_s, end_s=window.end_s)

    async def picture(request: Request) -> Response:
        card = page.cards.playable(request.path_params["song"])
        window = card.window
        pixels = max(PIXELS[0], round(PIXELS_PER_S * (window.end_s - window.start_s))), PIXELS[1]
        async with drawing:
            if await request.is_disconnected():  # The reviewer has moved on.
                return Response(status_code=204)
            jpeg = await run_in_threadpool(lambda: window.picture(decode(card.file, card.channel, window), pixels))
        return Response(jpeg, headers=_HEADERS, media_type="image/jpeg")

    async def sound(request: Request) -> Response:
        card = page.cards.playable(request.path_params["song"])
        clip = await run_in_threadpool(decode, card.file, card.channel, card.window)
        format = "wav" if clip.rate <= 96_000 else "mp3"
        encoded = await run_in_threadpool(audible, clip, format)
        return Response(encoded, headers=_HEADERS, media_type=MEDIA_TYPES[format])

    async def home(_: Request) -> Response:
        return HTMLResponse(page.home(), headers=_HEADERS)

    def action(name: str) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                return JSONResponse(page.answer(name, **await request.json()), headers=_HEADERS)
            except (TypeError, ValueError, KeyError, AttributeError, IndexError) as error:
                raise UsageError(str(error)) from error

        return endpoint

    def refuse(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error).encode(errors="replace"), 400 if isinstance(error, UsageError) else 500)

    routes = [
        Route("/", home),
        Route("/picture/{song:int}", picture),
        Route("/sound/{song:int}", sound),
        *(Route(f"/{name}", action(name), methods=["POST"]) for name in page.actions),
    ]
    app = Starlette(
        routes=[Mount(f"/{secret}", routes=routes)], exception_handlers={DunnockError: refuse, OSError: refuse}
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        allowed = _is_ours(Headers(scope=scope), scope["path"], secret)
        refusal = PlainTextResponse("Open the address that `dunnock review` printed when it last started.", 403)
        await (app if allowed else refusal)(scope, receive, send)

    return guarded


def _is_ours(headers: Headers, path: str, secret: str) -> bool:
    """Tell whether a request has a local host, the same origin and the secret. Any port will do, for SSH tunnels."""
    host = headers.get("host", "")
    return (
        host.partition(":")[0] in (LOOPBACK, "localhost")
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and secrets.compare_digest(path.lstrip("/").partition("/")[0].encode(), secret.encode())
    )


class ReviewServer:
    """A server that takes its port at once, so `url` may be opened before `run` begins. Port 0 is any free one."""

    def __init__(self, review: Review, port: int = 0) -> None:
        if not len(review) and review.folder.survey is None:
            raise UsageError(f"{review.folder.path} holds no timed sounds, so there is nothing to review")
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise UsageError(f"cannot listen on port {port}; choose another, or leave out --port ({error})") from error
        # Accepted connections inherit this; without it, each small answer waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        secret = secrets.token_urlsafe(12)
        self.url = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}/{secret}/"
        self._page = ReviewPage(review)
        config = uvicorn.Config(
            make_app(self._page, secret),
            interface="asgi3",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
        )
        self._server = uvicorn.Server(config)

    def run(self, *, browser: bool = False) -> None:
        """Serve until Ctrl-C or `stop`."""
        if browser:
            threading.Thread(target=webbrowser.open, args=[self.url], daemon=True).start()
        with self._socket, closing(self._page), suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
