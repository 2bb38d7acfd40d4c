"""Outputs for people: the HTML report, exports, plain text, and statistics for Prefect's UI."""
