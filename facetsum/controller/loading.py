"""Load a workspace's controller, once for each process."""

import threading
from functools import lru_cache

from facetsum.controller.scorer import Controller
from facetsum.workspace.models import StoredModel
from facetsum.workspace.store import Workspace

_lock = threading.Lock()


def load_controller(workspace: Workspace, artifact_id: str) -> Controller:
    with _lock:
        return _load_cached(StoredModel.find(workspace, artifact_id))


@lru_cache(maxsize=2)
def _load_cached(model: StoredModel) -> Controller:
    return Controller.load(model.get_directory())
