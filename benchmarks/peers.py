"""The programs that whole commands are compared with. Each is installed on first use, in its own environment.

python -m benchmarks.peers    # installs all of them
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

RELEASE_VERSION, _RELEASE_COMMIT = "0.4.0", "63e5743"
BERTOPIC_VERSION = "0.17.4"
_REPOSITORY = Path(__file__).parents[1]
_BERTOPIC_SCRIPT = """
import sys
from pathlib import Path
from bertopic import BERTopic
model = BERTopic()
model.fit_transform(Path(sys.argv[1]).read_text("utf-8").split("\\n"))
print(model.get_topic_info())
"""


def get_release_command() -> list[str]:
    """The command line of the last release, with the dependencies that it pinned."""

    def install_release(python: Path) -> None:
        with tempfile.TemporaryDirectory() as directory:
            archive, source_directory = Path(directory, "source.zip"), Path(directory, "source")
            subprocess.run(["git", "archive", f"--output={archive}", _RELEASE_COMMIT], cwd=_REPOSITORY, check=True)
            shutil.unpack_archive(archive, source_directory)
            _install_packages(python, "--constraint", source_directory / "constraints.txt", source_directory)

    # -P keeps the working directory, which may hold this version of the package, off the module path.
    return [str(_get_or_create_environment(f"facetsum-{RELEASE_VERSION}", install_release)), "-P", "-m", "facetsum"]


def get_bertopic_command() -> list[str]:
    """BERTopic at its defaults. Append a file with one sentence on each line."""
    python = _get_or_create_environment(
        f"bertopic-{BERTOPIC_VERSION}", lambda python: _install_packages(python, f"bertopic=={BERTOPIC_VERSION}")
    )
    return [str(python), "-P", "-c", _BERTOPIC_SCRIPT]


def _get_or_create_environment(name: str, install: Callable[[Path], None]) -> Path:
    """The environment's interpreter. An interrupted installation starts again."""
    root = Path(os.environ.get("BENCH_ENVIRONMENTS") or Path.home() / ".cache/facetsum-bench").absolute()
    python = root / name / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not (marker := root / name / ".installed").exists():
        print(f"Installing {name} in {root}.", file=sys.stderr)
        _run_uv("venv", "--clear", "--python", sys.executable, root / name)
        install(python)
        marker.touch()
    return python


def _install_packages(python: Path, *arguments: str | Path) -> None:
    _run_uv("pip", "install", "--python", python, *arguments)


def _run_uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


if __name__ == "__main__":
    get_release_command()
    get_bertopic_command()
