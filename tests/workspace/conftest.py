import pytest

from facetsum.workspace.store import Workspace


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.slow)])
def workspace(request, tmp_path):
    """An empty workspace whose name contains glob characters."""
    return Workspace(f"{tmp_path if request.param == 'local' else request.getfixturevalue('bucket')}/run[1]")


@pytest.fixture
def store_text():
    """Stores `text` as inner/data.txt of a `scores` artifact, and appends it to `builds` if it had to be built."""

    def store(workspace, text, builds=None):
        def build(output_directory):
            if builds is not None:
                builds.append(text)
            (output_directory / "inner").mkdir()
            (output_directory / "inner/data.txt").write_text(text)
            return {"length": len(text)}

        return workspace.get_or_build_artifact("scores", {"text": text}, build)

    return store
