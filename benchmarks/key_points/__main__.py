"""Measure counts, grouping and clause judgement, through the library.

    python -m benchmarks.key_points WORKSPACE DATA [BENCHMARK]... [--split dev|test] [--set KEY=VALUE]... [--verbose]

WORKSPACE supplies only the controller, which names the aspect of each key point. DATA holds the research data.
"""

import argparse
from pathlib import Path

import facetsum
from benchmarks.key_points import clusters, judgement, matches, planted
from benchmarks.key_points.context import BenchmarkContext
from facetsum.config.settings import create_settings
from facetsum.controller.loading import load_controller
from facetsum.evaluation.formatting import format_metrics_table

_BENCHMARKS = {
    "planted": planted.measure_planted_complaints,
    "clusters": clusters.measure_clusters,
    "matches": matches.measure_matches,
    "severe": judgement.measure_severe_complaints,
    "polarity": judgement.measure_polarity,
    "sentiment": judgement.measure_unseen_sentiment,
    "alerts": judgement.sample_alerts,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace")
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("names", nargs="*", choices=list(_BENCHMARKS), help="By default, all but alerts.")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE")
    parser.add_argument("--verbose", action="store_true", help="Also print the errors.")
    arguments = parser.parse_args()
    snapshot = facetsum.load(arguments.workspace).snapshot
    context = BenchmarkContext(
        arguments.data_directory,
        arguments.split,
        create_settings(overrides=dict(text.split("=", 1) for text in arguments.overrides)),
        load_controller(snapshot.workspace, snapshot.require_controller()),
        arguments.verbose,
    )
    for name in arguments.names or [name for name in _BENCHMARKS if name != "alerts"]:
        print(format_metrics_table(_BENCHMARKS[name](context), f"{name}, {context.split}"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
