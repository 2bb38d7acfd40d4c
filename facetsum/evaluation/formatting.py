"""Format metrics as Markdown tables."""

from collections.abc import Mapping
from typing import Any

from facetsum.io.markdown import format_markdown_table

_HEADINGS = {"r1": "R1", "r2": "R2", "rl": "RL", "f1": "F1", "count_error": "count error"}
_PERCENTAGE_METRICS = {"stutter", "supported", "quoted"}


def format_metrics_table(rows: Mapping[str, Mapping[str, Any]], heading: str = "system") -> str:
    """As `format_markdown_table`, with floats rounded."""
    formatted = {
        name: {_HEADINGS.get(field, field): _format_value(field, value) for field, value in row.items()}
        for name, row in rows.items()
    }
    return format_markdown_table(formatted, heading)


def format_results(results: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    """A table of aspect summaries and one of general summaries, from each system's `evaluate` result.

    A system is omitted from a table for which it has no summaries.
    """
    tables: dict[str, dict[str, Mapping[str, Any]]] = {}
    for system, result in results.items():
        for summary_kind, metrics in result.items():
            if "count" not in metrics or metrics["missing"] < metrics["count"]:
                tables.setdefault(summary_kind, {})[system] = metrics
    return "\n\n".join(format_metrics_table(tables[kind], f"{kind} summaries") for kind in sorted(tables))


def _format_value(field: str, value: object) -> object:
    if isinstance(value, float):
        return f"{value:.1f}%" if field in _PERCENTAGE_METRICS else f"{value:z.2f}"
    return value
