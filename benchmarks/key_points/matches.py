"""F1 and count error on the (statement, review) pairs that people labelled."""

import polars as pl

from benchmarks.key_points.context import BenchmarkContext, Results
from facetsum.evaluation.counts import predict_matches, read_labelled_pairs, score_matches

YELP_DEV_CATEGORY = "Arts & Entertainment"


def measure_matches(context: BenchmarkContext) -> Results:
    directory = context.data_directory / "key_points"
    pair_sets = {"amazon": context.filter_split(read_labelled_pairs(directory / "amazon_matches.jsonl"))}
    yelp = read_labelled_pairs(directory / "yelp_matches.jsonl")
    pair_sets["yelp"] = yelp.filter((pl.col("entity_id") == YELP_DEV_CATEGORY) == (context.split == "dev"))
    results = {}
    for name, pairs in pair_sets.items():
        predicted = predict_matches(pairs)
        results[name] = score_matches(pairs, predicted)
        results[f"{name}, not verified"] = score_matches(pairs, predict_matches(pairs, verify=False))
        for pair in pairs.filter(predicted != pairs["label"]).iter_rows(named=True):
            context.print_detail(f"{'missed' if pair['label'] else 'extra'}: {pair['statement']} <- {pair['review']}")
    return results
