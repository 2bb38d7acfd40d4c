"""ASGI middleware that keeps web pages, and clients without the password, out of a server on this machine."""

import base64
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

_LOOPBACK_HOST_HEADER = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)  # any port, for tunnels


@dataclass(frozen=True)
class RequestGuard:
    """Refuses HTTP requests and WebSocket handshakes before they reach `app`.

    A browser sends Origin with every WebSocket handshake and every request other than GET and HEAD. It must equal Host.
    Host must be a loopback name, because after DNS rebinding a foreign page is its own origin.

    `auth_string` is the user:password that HTTP requests must present. It does not cover WebSockets, whose handshake
    cannot carry it in a browser: `app` must authenticate those.
    """

    app: ASGIApp
    auth_string: str | None = None
    allow_any_host: bool = False
    allow_same_origin: bool = True  # False for a server that has no pages of its own

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._find_refusal(scope)
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # before the handshake is accepted, this is a 403 response
        else:
            await refusal(scope, receive, send)

    def _find_refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not (self.allow_any_host or _LOOPBACK_HOST_HEADER.fullmatch(host)):
            return PlainTextResponse("The Host header must be 127.0.0.1, localhost or [::1].", 403)
        allowed_origins = (f"http://{host}", f"https://{host}") if self.allow_same_origin else ()
        if any(origin not in allowed_origins for origin in headers.getlist("origin")):
            return PlainTextResponse("Requests with this Origin header are refused.", 403)
        if self.auth_string and scope["type"] == "http":
            expected = b"Basic " + base64.b64encode(self.auth_string.encode())
            if not secrets.compare_digest(headers.get("authorization", "").encode(), expected):
                return PlainTextResponse("Unauthorized", 401, {"WWW-Authenticate": 'Basic realm="facetsum"'})
        return None
