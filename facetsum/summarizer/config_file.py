"""The configuration file of a trained summarizer. Reading it does not import PyTorch."""

import json
from typing import Any

from facetsum.workspace.migrations import migrate_summarizer_config

CONFIG_FILENAME = "summarizer.json"


def decode_config(data: bytes, location: str) -> dict[str, Any]:
    """`is_obsolete` is true in the result if the model cannot read this release's inputs."""
    return migrate_summarizer_config(json.loads(data), location)
