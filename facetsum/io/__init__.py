"""File systems, Parquet, CSV and Markdown."""
