"""The server that a run starts when PREFECT_API_URL is not set."""

import re
import textwrap

import httpx
import pytest

pytestmark = pytest.mark.slow

IDLE_PROGRAM = textwrap.dedent("""
    import time
    from facetsum.flows.server import connect_to_prefect
    from prefect.settings import get_current_settings

    with connect_to_prefect():
        api = get_current_settings().api
        print("ready", api.url, api.auth_string and api.auth_string.get_secret_value(), flush=True)
        time.sleep(600)
""")
# Exit handlers run in reverse order, so this one runs last, just before the interpreter is finalized.
EXITING_PROGRAM = textwrap.dedent("""
    import asyncio, atexit, time

    @atexit.register
    def count_native_callbacks():
        calls = []
        asyncio.BaseEventLoop.call_soon_threadsafe = lambda *arguments, **options: calls.append(arguments)
        time.sleep(1)
        print("callback count:", len(calls))

    from facetsum.flows.server import connect_to_prefect

    with connect_to_prefect():
        pass
""")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return {"PREFECT_API_URL": None, "PREFECT_HOME": str(tmp_path_factory.mktemp("prefect"))}


@pytest.mark.parametrize("configured_auth_string", [None, "admin:right"])
def test_only_a_client_with_the_password_is_answered(
    configured_auth_string,
    environment,
    spawn_process,
    wait_until,
    assert_refuses_foreign_clients,
    can_open_event_stream,
):
    process = spawn_process("-c", IDLE_PROGRAM, **environment, PREFECT_API_AUTH_STRING=configured_auth_string)
    match = wait_until(lambda: re.search(r"ready (\S+) (\S+)\n", process.output()) or process.poll())
    api_url, auth_string = match.groups()
    assert [httpx.get(f"{api_url}/{path}", timeout=60).status_code for path in ("hello", "health")] == [401, 401]
    assert auth_string == configured_auth_string if configured_auth_string else len(auth_string) > 32
    assert_refuses_foreign_clients(api_url, auth_string)
    assert not can_open_event_stream(api_url, auth_string, origin=api_url.removesuffix("/api"))


def test_no_native_thread_calls_python_when_the_interpreter_is_finalized(environment, spawn_process):
    """burner-redis completes each call from a Tokio thread, through `call_soon_threadsafe`."""
    process = spawn_process("-c", EXITING_PROGRAM, **environment)
    assert (process.wait(240), process.output()) == (0, "callback count: 0\n")
