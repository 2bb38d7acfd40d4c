"""Check the CUDA paths against the CPU, and time them. It runs without Prefect, Polars, DuckDB or pydantic."""
