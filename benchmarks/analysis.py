"""Measure the false alarms, power, coverage and speed of the analyses. Every simulation is seeded."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.simulation import SINCE, RatingModel, create_shard, simulate_periods
from facetsum.analysis.changes import find_changes
from facetsum.analysis.comparison import EntityTables, compare_entities, compare_segments
from facetsum.analysis.effects import estimate_effects
from facetsum.analysis.frames import Shard
from facetsum.controller.loading import load_controller
from facetsum.ingest.in_memory import Location
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import read_reviews
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.grouping import group_clauses
from facetsum.key_points.tables import KeyPointTables
from facetsum.workspace.snapshot import Snapshot

type Results = Iterator[tuple[str, str]]


def measure_rate(run_trial: Callable[[], bool], trial_count: int) -> str:
    return f"{np.mean([run_trial() for _ in range(trial_count)]):.1%} of {trial_count:,}"


def measure_changes(generator: np.random.Generator) -> Results:
    def has_alarm(entity_count: int, length_ratio: float) -> bool:
        shard = simulate_periods(generator, entity_count, length_ratio=length_ratio)
        return len(find_changes([shard], SINCE).significant) > 0

    def is_found(entity_count: int, shares: tuple[float, float]) -> bool:
        shard = simulate_periods(generator, entity_count, planted_shares=shares)
        return len(find_changes([shard], SINCE).significant.filter(entity_id="e0", key_point_id="k0")) > 0

    def has_segment_alarm() -> bool:
        mask = generator.random(300) < 0.25
        return bool((compare_segments([(*simulate_periods(generator), mask, ~mask)])["relation"] != "shared").any())

    for entity_count, length_ratio in ((1, 1), (20, 1), (1, 2), (1, 0.5)):
        name = f"changes, false alarms: {entity_count} entities, later reviews {length_ratio} times as long"
        yield name, measure_rate(partial(has_alarm, entity_count, length_ratio), 500)
    yield "segments, false alarms", measure_rate(has_segment_alarm, 500)
    for entity_count, shares in ((1, (0, 0.1)), (1, (0.03, 0.15)), (1, (0.05, 0.25)), (20, (0, 0.1))):
        name = f"changes, found: {shares[0]:.0%} to {shares[1]:.0%} in one of {entity_count} entities"
        yield name, measure_rate(partial(is_found, entity_count, shares), 100)


def measure_effects(generator: np.random.Generator) -> Results:
    model, parts = RatingModel(), []
    for review_count in (60, 300, 1_000):
        matrix, ratings = model.draw(generator, (1_000, review_count))
        parts.append(model.add_true_losses(estimate_effects(*create_shard(matrix, ratings=ratings))))
        share = (parts[-1].unique("entity_id", keep="first")["key_point_id"] == "k0").mean()
        yield f"effects, the costliest complaint is first: {review_count} reviews", f"{share:.1%}"
    effects, error = pl.concat(parts), pl.col("points_lost") - pl.col("true_loss")
    for low, high in ((3, 5), (6, 20), (21, 1_000)):
        rows = effects.filter(pl.col("support").is_between(low, high))
        coverage, bias = rows.select(pl.mean("is_covered"), error.mean()).row(0)
        yield f"effects, support {low} to {high}", f"coverage {coverage:.1%} of {len(rows):,}, mean error {bias:.3f}"


def measure_speed(generator: np.random.Generator) -> Results:
    for entity_count, review_count, claim_count in ((1, 200_000, 2_000), (10_000, 100, 50)):
        shape = entity_count, review_count
        matrix = np.empty((*shape, claim_count), bool)
        for claim in range(claim_count):
            matrix[..., claim] = generator.random(shape, np.float32) < 0.3 / (claim + 1)
        shard = create_shard(matrix, is_later=generator.random(shape) < 0.5, ratings=generator.integers(1, 6, shape))
        del matrix
        analyses = {"changes": partial(find_changes, [shard]), "effects": partial(estimate_effects, *shard)}
        for name, analyse in analyses.items():
            start_time = time.process_time()
            analyse()
            seconds = time.process_time() - start_time
            yield f"{name}, {entity_count:,} x {review_count:,} reviews, {claim_count:,} claims", f"{seconds:.1f} CPU s"


def measure_real_reviews(generator: np.random.Generator, path: str, workspace: str) -> Results:
    """Shuffle the dates, and split one entity at a time into two that are grouped separately."""
    snapshot = Snapshot.read(workspace)
    controller, settings = (
        load_controller(snapshot.workspace, snapshot.require_controller()),
        snapshot.settings.key_points,
    )
    reviews = read_reviews([Location(path)], Columns())
    clauses = judge_reviews(reviews)
    tables = group_clauses(clauses, controller, settings)

    def shuffle_dates() -> Shard:
        dates = reviews["date"].take(generator.permutation(len(reviews)))
        return tables, reviews.drop_columns("date").append_column("date", dates)

    def compare_halves(key_point: KeyPointTables | None) -> pl.DataFrame:
        """All the reviews of `key_point` are in the first half."""
        entity_ids = (key_point or tables).key_points["entity_id"].unique()
        is_entity = pc.field("entity_id") == entity_ids[generator.integers(len(entity_ids))]
        review_ids = reviews.filter(is_entity)["review_id"]
        first_ids = review_ids.filter(generator.random(len(review_ids)) < 0.5).to_pylist()
        first_ids += key_point.matches["review_id"].to_pylist() if key_point else []
        is_first = pc.field("review_id").isin(pa.array(first_ids))
        first, second = (
            EntityTables(
                group_clauses(clauses.filter(half), controller, settings), reviews.filter(half), clauses.filter(half)
            )
            for half in (is_entity & is_first, is_entity & ~is_first)
        )
        return compare_entities(first, second, settings).filter(pl.col("relation") != "shared")

    def is_found(min_support: int, max_support: int) -> bool:
        rows = pl.DataFrame(tables.key_points).filter(pl.col("support").is_between(min_support, max_support))
        entity_id, key_point_id = rows.row(int(generator.integers(len(rows))))[:2]
        key_point = tables.filter((pc.field("entity_id") == entity_id) & (pc.field("key_point_id") == key_point_id))
        expected_ids = set(key_point.matches["review_id"].to_pylist())
        differences = compare_halves(key_point).filter(relation="first")["first_review_ids"].to_list()
        return any(2 * len(expected_ids.intersection(ids)) > len(ids) for ids in differences)

    yield "real, shuffled dates", measure_rate(lambda: len(find_changes([shuffle_dates()]).significant) > 0, 300)
    yield "real, random halves", measure_rate(lambda: len(compare_halves(None)) > 0, 100)
    for supports in ((15, 29), (30, 100)):
        yield f"real, a key point of support {supports} in one half", measure_rate(partial(is_found, *supports), 30)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", help="Measure on this file of dated reviews instead of on simulated key points.")
    parser.add_argument("--workspace", default="facetsum-workspace", help="With --reviews: any that has a controller.")
    arguments = parser.parse_args()
    measures: list[Callable[[np.random.Generator], Results]] = [measure_changes, measure_effects, measure_speed]
    if arguments.reviews:
        measures = [partial(measure_real_reviews, path=arguments.reviews, workspace=arguments.workspace)]
    for measure in measures:
        for name, result in measure(np.random.default_rng(0)):
            print(f"{name}: {result}", flush=True)


if __name__ == "__main__":
    main()
