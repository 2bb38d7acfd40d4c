"""Copy a workspace's controller into another workspace, without the rare words of the reviews."""

from pathlib import Path
from typing import Any

from facetsum.controller.bags import Bags
from facetsum.controller.config_file import CONFIG_FILENAME, ControllerConfig
from facetsum.controller.sampling import sample_stored_reviews
from facetsum.errors import WorkspaceError
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.store import Workspace


def copy_controller(snapshot: Snapshot, target: Workspace) -> str:
    """The controller's artifact id in `target`. It is a new id if rare words had to be removed."""
    workspace, controller_id = snapshot.workspace, snapshot.require_controller()
    with workspace.open_file(f"{controller_id}/{CONFIG_FILENAME}") as file:
        config = ControllerConfig.decode(file.read(), workspace.get_url(controller_id))
    if not config.has_rare_words:
        workspace.copy_artifact(controller_id, target)
        return controller_id
    if not snapshot.state.reviews:
        raise WorkspaceError(
            f"The controller of {workspace.url} stores rare words of its training reviews, and removing them needs "
            "those reviews. Save from the workspace in which it was trained."
        )

    def build(output_directory: Path) -> dict[str, Any]:
        # These modules import PyTorch, which a plain copy does not need.
        from facetsum.controller.loading import load_controller
        from facetsum.controller.redaction import remove_rare_words

        reviews_id, seed = snapshot.require_reviews(), snapshot.settings.seed
        sample = sample_stored_reviews(workspace, reviews_id, config.domain, config.settings, seed)
        remove_rare_words(load_controller(workspace, controller_id), Bags.from_reviews(sample)).save(output_directory)
        return workspace.read_metadata(controller_id)

    inputs = {"redacted_controller": controller_id, "reviews": snapshot.state.reviews}
    return target.get_or_build_artifact("controller", inputs, build)
