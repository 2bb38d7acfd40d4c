"""Aspect F1 on OPOSUM's labelled segments, of a controller trained on each domain's 50 dev reviews.

python -m benchmarks.products DATA DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np

from facetsum import flows
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.controller.clause_scores import score_sentences
from facetsum.controller.loading import load_controller
from facetsum.evaluation.formatting import format_metrics_table
from facetsum.evaluation.labels import load_product_labels, macro_f1

DIRECTORY_BY_DOMAIN = {
    "laptop-bags": "bag",
    "bluetooth-headsets": "bt",
    "boots": "boots",
    "keyboards": "keyboard",
    "televisions": "tv",
    "vacuums": "vacuum",
}


def measure_domain(domain: str, data_directory: Path, workspace: Path) -> dict[str, dict[str, float]]:
    dev_file = str(data_directory / "oposum_plus" / DIRECTORY_BY_DOMAIN[domain] / "dev.json")
    pipeline = flows.run(dev_file, domain, workspace, until="train-controller")
    labels = load_product_labels(data_directory / "oposum_segments", domain)
    controller = load_controller(pipeline.workspace, pipeline.snapshot.require_controller())
    predictions = {
        "segments": score_sentences(controller, labels.texts)[0].sentences > 0,
        "segments, stemmed seeds": mask_seed_texts(labels.texts, labels.domain),
    }
    return {name: {"macro-F1": macro_f1(predicted, labels.aspects)} for name, predicted in predictions.items()}


def main(data_directory: Path, output_directory: Path) -> None:
    tables = [measure_domain(domain, data_directory, output_directory / domain) for domain in DIRECTORY_BY_DOMAIN]
    means = {
        row: {metric: float(np.mean([table[row][metric] for table in tables])) for metric in metrics}
        for row, metrics in tables[0].items()
    }
    print(format_metrics_table(means, "mean of the domains"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
