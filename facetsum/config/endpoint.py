"""The OpenAI-compatible endpoint of this machine.

It comes only from the environment, so a workspace from someone else cannot choose where text and the API key are sent.
No error message quotes the URL or the key.
"""

import ipaddress
import json
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from facetsum.config.base import BaseSettings, setting
from facetsum.config.environment import override_from_environment
from facetsum.errors import SettingsError

_PREFIX = "FACETSUM_LLM_"
URL_VARIABLE, API_KEY_VARIABLE, OPTIONS_VARIABLE = (_PREFIX + name for name in ("URL", "API_KEY", "OPTIONS"))
_RESERVED_OPTIONS = ("model", "messages", "stream")
_VISIBLE_ASCII_PATTERN = re.compile(r"[!-~]*")


@dataclass(frozen=True)
class RequestLimits(BaseSettings):
    """Each field is read from the variable FACETSUM_LLM_ followed by its name in upper case."""

    concurrency: int = setting(4, "Simultaneous requests of one process.", minimum=1, maximum=256, invalidates=())
    timeout: float = setting(60.0, "Seconds for one request.", minimum=0.01, maximum=3600, invalidates=())


@dataclass(frozen=True)
class Endpoint:
    url: str  # the base URL, with no trailing slash
    api_key: str = field(repr=False)
    options: str  # a JSON object of request fields
    limits: RequestLimits

    @property
    def is_loopback(self) -> bool:
        return is_loopback_host(urlsplit(self.url).hostname or "")


def read_endpoint() -> Endpoint | None:
    """None if FACETSUM_LLM_URL is not set. Raises SettingsError for an invalid variable."""
    url, api_key, options = (
        os.environ.get(name, "").strip() for name in (URL_VARIABLE, API_KEY_VARIABLE, OPTIONS_VARIABLE)
    )
    if not url:
        return None
    _validate_url(url)
    _validate_options(options := options or "{}")
    if not _VISIBLE_ASCII_PATTERN.fullmatch(api_key):
        raise SettingsError(f"{API_KEY_VARIABLE} must contain only ASCII characters, and no whitespace.")
    base_url = url.rstrip("/").removesuffix("/chat/completions")
    return Endpoint(base_url, api_key, options, override_from_environment(RequestLimits(), _PREFIX))


def is_loopback_host(hostname: str) -> bool:
    try:
        address = ipaddress.ip_address(hostname)
    except ValueError:
        return hostname == "localhost"
    return address.is_loopback or address.is_unspecified


def _validate_url(url: str) -> None:
    if set(url) & set("@?#"):
        raise SettingsError(
            f"{URL_VARIABLE} must have no credentials, query or fragment. Put the key in {API_KEY_VARIABLE}."
        )
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        is_valid = False
    if not (is_valid and _VISIBLE_ASCII_PATTERN.fullmatch(url)):
        raise SettingsError(f"{URL_VARIABLE} must be an HTTP or HTTPS URL, such as http://127.0.0.1:11434/v1.")


def _validate_options(text: str) -> None:
    try:
        options = json.loads(text)
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise SettingsError(f'{OPTIONS_VARIABLE} must be a JSON object, such as {{"max_tokens": 500}}.')
    if reserved := [name for name in _RESERVED_OPTIONS if name in options]:
        raise SettingsError(f'{OPTIONS_VARIABLE} cannot set "{reserved[0]}".')
