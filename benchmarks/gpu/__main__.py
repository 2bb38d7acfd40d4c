"""Compare each CUDA path's results with the CPU's in float32, and time it beside its baseline.

A check that fails does not stop the others. The exit status is 1 if any failed.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import facetsum
from benchmarks.gpu.worker import DeviceWorker, WorkerError
from facetsum.config.controller import ControllerSettings
from facetsum.config.environment import TRAINING_MODES
from facetsum.config.training import DEFAULT_MODEL

_CHECK_NAMES = ["clauses", "controller", "scoring", "generation", *TRAINING_MODES]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"any of {', '.join(_CHECK_NAMES)}; default: all")
    sample_file = Path(facetsum.__file__).parent / "sample/hotels.csv"
    parser.add_argument("--reviews", type=Path, default=sample_file, help="CSV or Parquet file with a `text` column")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a T5")
    parser.add_argument("--encoder", default=ControllerSettings().encoder, help="the controller's encoder")
    parser.add_argument("--baseline-encoder", default="distilbert/distilroberta-base")
    parser.add_argument("--review-count", type=int, default=10_000, help="reviews to score")
    parser.add_argument("--batch-size", type=int, default=16, help="pairs in a training step")
    parser.add_argument("--input-tokens", type=int, default=500)
    parser.add_argument("--steps", type=int, default=30, help="timed training steps")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each check")
    parser.add_argument("--output", type=Path, help="JSON file, rewritten after each check")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(_CHECK_NAMES):
        parser.error(f"unknown check: {', '.join(sorted(unknown))}")
    if not options.reviews.is_file():
        parser.error(f"--reviews {options.reviews} is not a file")
    return options


def run_check(name: str, options: argparse.Namespace, worker: DeviceWorker) -> dict[str, Any]:
    from benchmarks.gpu import checks

    try:
        actual, timings = worker.call(options.timeout, checks.run_on_device, name, options)
        expected = checks.compute_expected_outputs(name, options)
    except (WorkerError, facetsum.FacetsumError) as error:
        return {"status": "error", "error": str(error)}
    differences = checks.compare_outputs(actual, expected)
    is_equal = all(difference["value"] <= difference["tolerance"] for difference in differences.values())
    return {"status": "ok" if is_equal else "mismatch", "differences": differences, "timings": timings}


def print_result(name: str, result: dict[str, Any]) -> None:
    print(f"{name}: {result['status']} {result.get('error', '')}")
    for output, difference in result.get("differences", {}).items():
        print(f"  {output}: differs from the CPU by {difference['value']:.2g}, tolerance {difference['tolerance']}")
    for unit, timing in result.get("timings", {}).items():
        rates = f"{timing['facetsum']:,.1f} per second, baseline {timing['baseline']:,.1f}"
        print(f"  {unit}: {rates}, ratio {timing['ratio']:.2f}; warm-up {timing['warmup_seconds']:.1f} s")
    sys.stdout.flush()


def main() -> int:
    options = parse_arguments()
    with DeviceWorker() as worker:
        from benchmarks.gpu import checks  # imports torch, which must follow DeviceWorker

        report: dict[str, Any] = {"machine": worker.call(options.timeout, checks.describe_machine), "checks": {}}
        print(report["machine"], flush=True)
        for name in options.checks or _CHECK_NAMES:
            report["checks"][name] = result = run_check(name, options, worker)
            print_result(name, result)
            if options.output:
                options.output.write_text(json.dumps(report, indent=1), "utf-8")
    return int(any(result["status"] != "ok" for result in report["checks"].values()))


if __name__ == "__main__":
    sys.exit(main())
