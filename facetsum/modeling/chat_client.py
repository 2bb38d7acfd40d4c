"""A client for an OpenAI-compatible chat endpoint, with bounded concurrency, retries and a circuit breaker.

Response bodies and exception messages may contain review text or the API key, so a failure is only ever a fixed name.
"""

import json
import logging
import random
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import NamedTuple

import httpx
from pydantic import BaseModel, Field, ValidationError

from facetsum.config.endpoint import URL_VARIABLE, Endpoint
from facetsum.errors import SettingsError

type Messages = Sequence[Mapping[str, str]]

RETRY_DELAYS_SECONDS = (0.5, 1.0, 2.0)  # for a response with no Retry-After
MAX_RETRY_AFTER_SECONDS = 60  # a longer delay opens the circuit instead
MAX_CONSECUTIVE_FAILURES = 5
MIN_OPEN_SECONDS, MAX_OPEN_SECONDS = 5, 3600
MAX_RESPONSE_BYTES = 2**20
_OPEN_TIME_FACTOR = 10  # times the duration of a failure, so that a dead endpoint costs at most a tenth of a long run
_DEFAULT_OPTIONS = {"temperature": 0, "max_tokens": 64}
_RETRIED_STATUSES = {408, 429, 500, 502, 503, 504, 529}
_MIN_SECRET_LENGTH = 16  # a shorter key is a placeholder such as "none", which a sentence may contain

_client_lock = threading.Lock()
log = logging.getLogger("facetsum")


class Reply(NamedTuple):
    """Either `text`, or the name of a `failure`."""

    text: str = ""
    failure: str | None = None
    request_count: int = 0


class _Message(BaseModel):
    content: str


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _RequestError(Exception):
    def __init__(self, failure: str, is_retried: bool = False, retry_after: float | None = None) -> None:
        super().__init__(failure)
        self.failure, self.is_retried, self.retry_after = failure, is_retried, retry_after


class ChatClient:
    """Thread-safe. Callers share its concurrency limit and its circuit breaker."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        options = _DEFAULT_OPTIONS | json.loads(endpoint.options)
        self._options = {name: value for name, value in options.items() if value is not None}
        try:
            self._url = httpx.URL(f"{endpoint.url}/chat/completions")
        except httpx.InvalidURL, ValueError:
            raise SettingsError(f"{URL_VARIABLE} has an invalid host.") from None
        if self._url.scheme == "http" and not endpoint.is_loopback:
            log.warning("%s uses HTTP, so review text and any API key cross the network unencrypted.", URL_VARIABLE)
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {},
            timeout=endpoint.limits.timeout,
            limits=httpx.Limits(max_connections=None),
            follow_redirects=False,  # the text would go to a host that the user did not name
            trust_env=not endpoint.is_loopback,  # HTTP_PROXY would take it off the machine
        )
        self._executor = ThreadPoolExecutor(endpoint.limits.concurrency, "facetsum-chat")
        self._lock = threading.Lock()
        self._failure_count = 0  # since the last success
        self._open_until = self._paused_until = 0.0  # requests are skipped, or delayed; by `time.monotonic`

    def iter_replies(self, model: str, prompts: Mapping[str, Messages]) -> Iterator[tuple[str, Reply]]:
        """Each key of `prompts` with its reply, in no particular order."""
        # In a fixed order, a few prompts that always fail would open the circuit before the others in every run.
        keys = random.Random().sample(list(prompts), len(prompts))
        return self._executor.map(lambda key: (key, self._request_reply(model, prompts[key])), keys)

    def _request_reply(self, model: str, messages: Messages) -> Reply:
        start_time, failure, request_count = time.monotonic(), "skipped", 0
        for backoff in (*RETRY_DELAYS_SECONDS, None):
            if not self._wait_until_ready():
                return Reply("", failure, request_count)
            request_count += 1
            try:
                text = self._send_request(model, messages)
            except _RequestError as error:
                failure = error.failure
                if error.retry_after is not None:
                    self._pause_requests(error.retry_after)
                if not error.is_retried or backoff is None:
                    break
                if error.retry_after is None:
                    time.sleep(backoff)
            else:
                with self._lock:
                    self._failure_count = 0
                return Reply(text, None, request_count)
        self._record_failure(time.monotonic() - start_time)
        return Reply("", failure, request_count)

    def _wait_until_ready(self) -> bool:
        """False if the circuit is open."""
        while (now := time.monotonic()) >= self._open_until:
            if now >= self._paused_until:
                return True
            time.sleep(self._paused_until - now)
        return False

    def _pause_requests(self, seconds: float) -> None:
        """A rate limit applies to the requests of every thread."""
        with self._lock:
            if seconds > MAX_RETRY_AFTER_SECONDS:
                self._open_circuit(seconds)
            else:
                self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _record_failure(self, duration: float) -> None:
        with self._lock:
            self._failure_count += 1
            if self._failure_count >= MAX_CONSECUTIVE_FAILURES:
                self._open_circuit(max(MIN_OPEN_SECONDS, _OPEN_TIME_FACTOR * duration))

    def _open_circuit(self, seconds: float) -> None:
        self._open_until = max(self._open_until, time.monotonic() + min(seconds, MAX_OPEN_SECONDS))

    def _send_request(self, model: str, messages: Messages) -> str:
        deadline, body = time.monotonic() + self._endpoint.limits.timeout, bytearray()
        request = self._options | {"model": model, "messages": messages}
        try:
            with self._http.stream("POST", self._url, json=request) as response:
                if (status := response.status_code) != httpx.codes.OK:
                    is_retried = status in _RETRIED_STATUSES
                    retry_after = _parse_retry_after(response.headers.get("Retry-After", "")) if is_retried else None
                    raise _RequestError("rate limit" if status == 429 else f"HTTP {status}", is_retried, retry_after)
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise _RequestError("bad reply")
                    if time.monotonic() > deadline:  # httpx limits only the time between two reads
                        raise _RequestError("timeout")
            content = _Completion.model_validate_json(body).choices[0].message.content
        except httpx.TimeoutException:
            raise _RequestError("timeout") from None
        except httpx.TransportError:
            raise _RequestError("connection error", is_retried=True) from None
        except httpx.HTTPError, ValidationError:
            raise _RequestError("bad reply") from None
        text = content.rpartition("</think>")[2].partition("<think>")[0].strip()  # some servers leave reasoning inline
        api_key = self._endpoint.api_key
        if not text or (len(api_key) >= _MIN_SECRET_LENGTH and api_key in text):
            raise _RequestError("bad reply")
        return text


def get_chat_client(endpoint: Endpoint) -> ChatClient:
    """The client that every shard in this process shares."""
    with _client_lock:
        return _create_client(endpoint)


@cache
def _create_client(endpoint: Endpoint) -> ChatClient:
    return ChatClient(endpoint)


def _parse_retry_after(value: str) -> float | None:
    """Seconds from now. The header is a number of seconds or an HTTP date."""
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
