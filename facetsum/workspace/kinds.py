"""The kinds of artifact, and the identifiers of artifacts."""

import hashlib
import json
import re

# A version is part of the fingerprint of its kind. Increment it when the same inputs and settings give another result:
# artifacts of that kind, and those built from them, are then rebuilt. A release alone rebuilds nothing.
ALGORITHM_VERSIONS = {
    "reviews": 4,
    "aspects": 2,
    "controller": 4,
    "clauses": 2,  # increment it with each new clause model
    "scores": 2,
    "groups": 5,
    "key-point-ids": 1,
    "key-points": 2,  # increment it with each new support network or verifier
    "background": 1,
    "pairs": 2,  # increment it and "summaries" with each new shipped writer
    "summarizer": 1,
    "validation": 1,
    "summaries": 9,
    "evaluation": 2,
    "pages": 3,
    "report": 7,
    "query": 1,
    "opinion-model": 3,
    "opinions": 1,
    "outputs": 1,
    "poolings": 1,
    "experiments": 1,
}

ARTIFACT_ID = re.compile(rf"(?:{'|'.join(ALGORITHM_VERSIONS)})/[0-9a-f]{{20}}")


def compute_fingerprint(value: object) -> str:
    """A short hash of any JSON-serializable value. The order of a mapping's keys is significant."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def get_kind(artifact_id: str) -> str:
    return artifact_id.partition("/")[0]
