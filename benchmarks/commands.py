"""Time whole commands, from the start of the process to the result, beside release 0.4.0 and BERTopic."""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import peers
from facetsum.text.sentences import split_sentences

_WARMUP_REVIEW_COUNT = 30
# PYTHONPATH could make the release import this checkout, and without bytecode every run would compile its imports.
_CLEARED_VARIABLES = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")


class CommandTimer:
    """Each program first runs untimed on a few reviews, to fill its caches of models, bytecode and Prefect's schema.

    `directory` holds the inputs and the workspaces, and a separate Prefect directory and model cache for each program.
    """

    def __init__(self, hotels_directory: Path, directory: Path) -> None:
        self.hotels_directory, self.directory = hotels_directory.absolute(), directory
        self._warm_programs: set[str] = set()
        self._run_indices = itertools.count()

    def write_reviews(self, review_count: int) -> Path:
        """A Parquet file with the first `review_count` hotel reviews."""
        reviews = pa.concat_tables(map(pq.read_table, sorted(self.hotels_directory.glob("*.parquet"))))
        pq.write_table(reviews[:review_count], path := self.directory / f"{review_count}.parquet")
        return path

    def time_facetsum(self, source: Path, *options: str, workspace: Path | None = None) -> float:
        return self._time_run("facetsum", [sys.executable, "-m", "facetsum"], source, options, workspace)

    def time_release(self, source: Path, *options: str) -> float:
        return self._time_run("release", peers.get_release_command(), source, options, None)

    def time_bertopic(self, source: Path) -> float:
        """Reading the reviews and splitting them into sentences are not timed."""

        def create_command(reviews_file: Path) -> list[str | Path]:
            sentences = itertools.chain(*split_sentences(pq.read_table(reviews_file)["text"].to_pylist()))
            path = reviews_file.with_suffix(".txt")
            path.write_text("\n".join(" ".join(sentence.split()) for sentence in sentences), "utf-8")
            return [*peers.get_bertopic_command(), path]

        if "bertopic" not in self._warm_programs:
            self._time_process("bertopic", create_command(self.write_reviews(_WARMUP_REVIEW_COUNT)))
        return self._time_process("bertopic", create_command(source))

    def _time_run(
        self, program: str, command: list[str], source: Path, options: tuple[str, ...], workspace: Path | None
    ) -> float:
        def create_workspace_path() -> Path:
            return self.directory / f"workspace-{next(self._run_indices)}"

        if program not in self._warm_programs:
            warmup_file = self.write_reviews(_WARMUP_REVIEW_COUNT)
            self._time_process(program, [*command, "run", warmup_file, "--workspace", create_workspace_path()])
        workspace = workspace or create_workspace_path()
        return self._time_process(program, [*command, "run", source, *options, "--workspace", workspace])

    def _time_process(self, program: str, command: list[str | Path]) -> float:
        environment = {name: value for name, value in os.environ.items() if name not in _CLEARED_VARIABLES} | {
            "PREFECT_HOME": str(self.directory / f"{program}-prefect"),
            "FACETSUM_CACHE": str(self.directory / f"{program}-cache"),
        }
        start_time = time.perf_counter()
        process = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", errors="replace")
        if process.returncode:
            raise RuntimeError(f"{program} exited with status {process.returncode}:\n{process.stderr[-2000:]}")
        self._warm_programs.add(program)
        return time.perf_counter() - start_time
