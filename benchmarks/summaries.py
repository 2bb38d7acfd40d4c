"""Score summaries against references: SPACE, OPOSUM+ dev and Yelp, with supported and stutter.

    python -m benchmarks.summaries WORKSPACE DATA [BENCHMARK]... [--split dev|test]

WORKSPACE, a hotel workspace, summarizes SPACE. The other sets get temporary workspaces and the shipped writer.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import polars as pl

import facetsum
from benchmarks.products import DIRECTORY_BY_DOMAIN
from facetsum import flows
from facetsum.api import Pipeline
from facetsum.config.summaries import METHODS
from facetsum.evaluation import NLI_MODEL
from facetsum.evaluation.formatting import format_metrics_table
from facetsum.evaluation.metrics import Metrics
from facetsum.evaluation.references import GENERAL
from facetsum.evaluation.workspace import evaluate_systems

_YELP_FILES = {"dev": "train.tsv", "test": "val.tsv"}
_COUNT_METRICS = ("count", "missing")


@dataclass(frozen=True)
class SummaryBenchmarks:
    workspace: str
    data_directory: Path
    split: str
    method: str
    nli_model: str | None

    def measure_space(self, _: Path) -> Metrics:
        return self._evaluate_pipeline(facetsum.load(self.workspace), self.data_directory / f"space/{self.split}.json")

    def measure_oposum(self, output_directory: Path) -> Metrics:
        """The mean of the domains, each with a controller trained on its 50 reviews. Only the dev split is public."""
        results = []
        for domain, name in DIRECTORY_BY_DOMAIN.items():
            path = self.data_directory / "oposum_plus" / name / "dev.json"
            results.append(
                self._evaluate_pipeline(flows.run(path, domain, output_directory / domain, until="key-points"), path)
            )
        return {
            kind: {
                name: (sum if name in _COUNT_METRICS else fmean)([result[kind][name] for result in results])
                for name in metrics
            }
            for kind, metrics in results[0].items()
        }

    def measure_yelp(self, output_directory: Path) -> Metrics:
        """Each business has 8 reviews and 3 references. Most are restaurants."""
        path = self.data_directory / "yelp_summaries" / _YELP_FILES[self.split]
        businesses = pl.read_csv(path, separator="\t", quote_char=None).rename({"group_id": "entity_id"})
        reviews = businesses.unpivot(pl.selectors.starts_with("rev"), index="entity_id", value_name="text")
        references = businesses.unpivot(pl.selectors.starts_with("summ"), index="entity_id", value_name="summary")
        references_path = output_directory / "references.jsonl"
        references.select("entity_id", "summary", aspect=pl.lit(GENERAL)).write_ndjson(references_path)
        workspace = output_directory / "yelp"
        pipeline = flows.run(reviews.select("entity_id", "text"), "restaurants", workspace, until="key-points")
        return self._evaluate_pipeline(pipeline, references_path)

    def _evaluate_pipeline(self, pipeline: Pipeline, references_path: Path) -> Metrics:
        systems = evaluate_systems(
            str(references_path), pipeline.snapshot, method=self.method, nli_model=self.nli_model
        )
        return systems["facetsum"]


_BENCHMARKS: dict[str, Callable[[SummaryBenchmarks, Path], Metrics]] = {
    "space": SummaryBenchmarks.measure_space,
    "oposum": SummaryBenchmarks.measure_oposum,
    "yelp": SummaryBenchmarks.measure_yelp,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace")
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("names", nargs="*", choices=list(_BENCHMARKS), help="By default, all.")
    parser.add_argument("--split", choices=list(_YELP_FILES), default="dev")
    parser.add_argument("--method", choices=METHODS, default="abstractive")
    parser.add_argument("--nli-model", default=NLI_MODEL, help='The judge of supported, or "" to omit that measure.')
    arguments = parser.parse_args()
    benchmarks = SummaryBenchmarks(
        arguments.workspace, arguments.data_directory, arguments.split, arguments.method, arguments.nli_model or None
    )
    rows = {}
    for name in arguments.names or _BENCHMARKS:
        with tempfile.TemporaryDirectory() as directory:
            result = _BENCHMARKS[name](benchmarks, Path(directory))
        print(name, result, file=sys.stderr)
        rows |= {f"{name}, {kind}": metrics for kind, metrics in result.items()}
    print(format_metrics_table(rows, f"{arguments.method}, {arguments.split}"))


if __name__ == "__main__":
    main()
