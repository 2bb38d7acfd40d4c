"""Load a workspace's opinion model, once per process."""

import threading
from functools import lru_cache

from facetsum.opinions.extractor import Extractor
from facetsum.workspace.models import StoredModel
from facetsum.workspace.store import Workspace

_lock = threading.Lock()


def load_extractor(workspace: Workspace, artifact_id: str) -> Extractor:
    with _lock:
        return _load_cached(StoredModel.find(workspace, artifact_id))


@lru_cache(maxsize=1)
def _load_cached(model: StoredModel) -> Extractor:
    return Extractor(model.get_directory())
