import json
import socket
import time

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from facetsum.flows.artifacts import BROWSER_VARIABLE


class _RetryingTransport(httpx.HTTPTransport):
    """Prefect's stock server answers 503 when two SQLite transactions conflict, and expects clients to retry."""

    def handle_request(self, request):
        deadline = time.monotonic() + 60
        while (response := super().handle_request(request)).status_code == 503 and time.monotonic() < deadline:
            response.close()
            time.sleep(0.1)
        return response


@pytest.fixture
def prefect_api(prefect_server):
    """A client of the session's server. What serving or deploying creates there is deleted after the test."""
    with httpx.Client(base_url=prefect_server, timeout=60, transport=_RetryingTransport()) as client:
        yield client
        for deployment in client.post("/deployments/filter").json():
            client.delete(f"/automations/owned-by/prefect.deployment.{deployment['id']}")
            client.delete(f"/deployments/{deployment['id']}")
        for name in ("facetsum-deployment-names", BROWSER_VARIABLE):
            client.delete(f"/variables/name/{name}")


@pytest.fixture(scope="session")
def can_open_event_stream():
    """Whether Prefect's WebSocket for events accepts a client. `host` replaces only the Host header."""

    def can_open(api_url, auth_string, origin=None, host=None):
        url = httpx.URL(api_url)
        uri = f"ws://{host or url.host}:{url.port}/api/events/out"
        with socket.create_connection((url.host, url.port)) as connection:
            try:
                with connect(uri, sock=connection, origin=origin, subprotocols=["prefect"], open_timeout=60) as stream:
                    stream.send(json.dumps({"type": "auth", "token": auth_string}))
                    return json.loads(stream.recv(60))["type"] == "auth_success"
            except InvalidStatus, ConnectionClosed:
                return False

    return can_open


@pytest.fixture(scope="session")
def assert_refuses_foreign_clients(can_open_event_stream):
    """Checks a built-in Prefect server whose password is `auth_string`, or None."""

    def check(api_url, auth_string):
        api = httpx.Client(base_url=api_url, auth=auth_string and tuple(auth_string.split(":")), timeout=60)
        assert api.post("/variables/count").status_code == 200 and can_open_event_stream(api_url, auth_string)

        assert api.post("/variables/count", headers={"host": "foreign.example"}).status_code == 403
        assert not can_open_event_stream(api_url, auth_string, host="foreign.example")
        for origin in ("http://foreign.example", "null", "http://127.0.0.1:1"):
            response = api.post("/variables/", content=b'{"name": "forged", "value": 1}', headers={"origin": origin})
            assert "content-type" not in response.request.headers and response.status_code == 403
            assert not can_open_event_stream(api_url, auth_string, origin=origin)
        assert api.get("/variables/name/forged").status_code == 404

        if auth_string:
            assert api.post("/variables/count", auth=None).status_code == 401
            assert api.post("/variables/count", auth=("admin", "wrong")).status_code == 401
            assert not can_open_event_stream(api_url, None) and not can_open_event_stream(api_url, "admin:wrong")

    return check
