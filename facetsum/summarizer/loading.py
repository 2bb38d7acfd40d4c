"""Load a workspace's summarizer, once for each process."""

import dataclasses
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from facetsum.config.summaries import SummarySettings
from facetsum.controller.loading import load_controller
from facetsum.summarizer.summaries import Summarizer
from facetsum.workspace.models import StoredModel
from facetsum.workspace.store import Workspace

if TYPE_CHECKING:
    from facetsum.summarizer.writing import Writer

_lock = threading.Lock()


def load_summarizer(
    workspace: Workspace, controller_id: str, summarizer_id: str | None, settings: SummarySettings
) -> Summarizer:
    """Abstractive summaries with no `summarizer_id` use the shipped writer."""
    writer = None
    if settings.method == "abstractive":
        writer = load_writer(StoredModel.find(workspace, summarizer_id) if summarizer_id else None, settings)
    return Summarizer(load_controller(workspace, controller_id), writer, settings.minority_share)


def attach_language_model(
    summarizer: Summarizer, settings: SummarySettings, stored_answers: Mapping[str, str] | None = None
) -> Summarizer:
    """A copy that asks the user's language model first, if `settings` names one. Unlike T5, it is not thread-safe."""
    if not settings.uses_language_model:
        return summarizer
    from facetsum.summarizer.language_model import LanguageModelWriter

    return dataclasses.replace(summarizer, language_model=LanguageModelWriter(settings.language_model, stored_answers))


def load_writer(model: StoredModel | None, settings: SummarySettings) -> Writer:
    with _lock:
        return _load_writer(model, settings)


@lru_cache(maxsize=2)
def _load_writer(model: StoredModel | None, settings: SummarySettings) -> Writer:
    from facetsum.summarizer.writing import Writer  # imports transformers, which extractive summaries do not need

    return Writer(model.get_directory() if model else None, settings)
