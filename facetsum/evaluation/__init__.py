"""Metrics for summaries and aspect labels, and baseline systems."""

NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"  # the default for the `supported` metric
