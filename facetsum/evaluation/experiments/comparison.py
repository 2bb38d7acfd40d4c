"""Score the systems, and format the results as Markdown."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from facetsum.evaluation.formatting import format_metrics_table
from facetsum.evaluation.metrics import evaluate
from facetsum.evaluation.overlap import SummaryScores, human_scores, paired_bootstrap, score_summaries
from facetsum.evaluation.references import References, Summaries

type ComparisonTables = dict[str, dict[str, dict[str, float | None]]]  # summary kind -> system -> metric name -> value


def build_comparison_tables(systems: Mapping[str, Summaries], references: References) -> ComparisonTables:
    """Each system's metrics, with `p`: the bootstrap p-value for the first system having a higher ROUGE-L."""
    first_scores = score_summaries(next(iter(systems.values())), references)
    tables: ComparisonTables = {kind: {} for kind in first_scores}
    for index, (name, summaries) in enumerate(systems.items()):
        scores = score_summaries(summaries, references)
        for kind, metrics in evaluate(summaries, references).items():
            if metrics["missing"] < metrics["count"]:
                p_value = paired_bootstrap(first_scores[kind], scores[kind], "rl") if index else None
                tables[kind][name] = scores[kind].to_dict() | {"stutter": metrics["stutter"], "p": p_value}
    if all(len(texts) > 1 for texts in references.values()):
        for kind, reference_scores in human_scores(references).items():
            tables[kind]["Human"] = reference_scores.to_dict()
    return tables


def average_over_domains(domain_tables: list[ComparisonTables]) -> ComparisonTables:
    """The mean ROUGE and lift over the domains, for each system that all domains have."""
    return {
        kind: {
            system: {
                metric: float(np.mean([tables[kind][system][metric] or 0 for tables in domain_tables]))
                for metric in SummaryScores._fields
            }
            for system in systems
            if all(system in tables.get(kind, {}) for tables in domain_tables)
        }
        for kind, systems in domain_tables[0].items()
    }


def format_experiment_results(results: Mapping[str, Any]) -> str:
    """`results` is the content of results.json: `systems`, `poolings` and optionally `domains`."""
    sections = {"Summaries": results["systems"], "Several domains, one summarizer": results.get("domains")}
    blocks = []
    for title, tables in sections.items():
        if tables:
            blocks.append(f"## {title}")
            blocks += [format_metrics_table(systems, f"{kind} summaries") for kind, systems in tables.items()]
    blocks += ["## Pooling, F1", format_metrics_table(results["poolings"], "pooling")]
    return "\n\n".join(blocks) + "\n"
