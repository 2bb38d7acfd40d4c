"""Measure counts, grouping and clause judgement. The files in data/ are model-written and train nothing."""
