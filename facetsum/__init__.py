"""What reviewers say, how many say it and what is changing, from reviews with no labels.

`facetsum.flows.run` trains a pipeline, and `facetsum.load` opens one.
"""

import os
from typing import TYPE_CHECKING

from facetsum.errors import FacetsumError

if TYPE_CHECKING:
    from facetsum.api import Pipeline

__all__ = ["FacetsumError", "load"]


def load(workspace: str | os.PathLike[str]) -> "Pipeline":  # noqa: UP037 (unquoted, inspect.signature fails)
    """Open a workspace, or a directory that `Pipeline.save` wrote."""
    from facetsum.api import Pipeline

    return Pipeline(workspace)
