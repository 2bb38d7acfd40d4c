from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from facetsum.analysis import regression
from facetsum.analysis.effects import estimate_effects


@pytest.fixture
def model(simulation):
    return simulation.RatingModel()


def test_planted_effects_are_recovered_and_ordered_by_their_totals(simulation, model, generator):
    matrix, ratings = model.draw(generator, (1, 20_000))
    effects = model.add_true_losses(estimate_effects(*simulation.create_shard(matrix, ratings=ratings)))
    assert effects["points_lost"].to_list() == pytest.approx(effects["true_loss"].to_list(), abs=0.25)
    assert effects["key_point_id"].head(2).to_list() == ["k0", "k2"]
    assert effects["total_effect"].is_sorted(descending=True)
    # k1 has no effect, but often comes with k0.
    assert ratings[~matrix[..., 1]].mean() - ratings[matrix[..., 1]].mean() > 0.5
    assert effects.filter(key_point_id="k1")["points_lost"].item() == pytest.approx(0, abs=0.1)


def test_intervals_cover_at_their_stated_rate_for_small_supports(simulation, model, generator):
    matrix, ratings = model.draw(generator, (400, 200))
    effects = model.add_true_losses(estimate_effects(*simulation.create_shard(matrix, ratings=ratings)))
    assert 0.95 <= effects["is_covered"].mean() <= 0.985
    assert effects.filter(pl.col("support") <= 5)["is_covered"].mean() >= 0.95
    assert effects.group_by("key_point_id").agg(pl.mean("is_covered"))["is_covered"].min() >= 0.91


def test_a_bare_verdict_is_neither_listed_nor_adjusted_for(simulation):
    ratings = np.where(np.arange(100) < 22, 1, 5)
    matrix = (np.arange(100)[:, None] < [20, 22])[None]
    tables, reviews = simulation.create_shard(matrix, ratings=ratings)
    key_points = tables.key_points.drop_columns("is_verdict").append_column("is_verdict", [[False, True]])
    effects = estimate_effects(replace(tables, key_points=key_points), reviews)
    assert effects.select("key_point_id", "support", "points_lost").rows() == [("k0", 20, 3.9)]
    assert effects["total_effect"].item() == pytest.approx(3.9 * 0.2)


def test_complaints_of_the_same_reviews_cannot_be_separated(simulation):
    matrix = (np.arange(100)[:, None] < [20, 20])[None]
    effects = estimate_effects(*simulation.create_shard(matrix, ratings=np.where(matrix[..., 0], 1, 5)))
    assert effects["points_lost"].to_list() == [2, 2]
    assert effects["points_lost_low"].max() <= 0 and effects["points_lost_high"].min() == 4


@pytest.mark.parametrize("ratings", [None, np.full((2, 100), 5)])
def test_absent_or_equal_ratings_give_no_effects(simulation, model, generator, ratings):
    matrix, _ = model.draw(generator, (2, 100))
    assert estimate_effects(*simulation.create_shard(matrix, ratings=ratings)).is_empty()


def test_unrated_reviews_count_only_in_the_support(simulation):
    matrix = (np.arange(100) < 20)[None, :, None]
    tables, reviews = simulation.create_shard(matrix, ratings=np.where(matrix[..., 0], 2, 5))
    reviews = pl.DataFrame(reviews).with_columns(pl.when(pl.int_range(pl.len()) >= 5).then("rating")).to_arrow()
    row = estimate_effects(tables, reviews).select("support", "review_count", "^rated_.*$", "points_lost").row(0)
    assert row == (20, 100, 15, 95, 3)


def test_the_sparse_fit_equals_the_dense_one(model, generator, monkeypatch):
    matrix, ratings = model.draw(generator, (1, 500))
    arguments = ratings[0].astype(float), *np.nonzero(matrix[0]), matrix.shape[2]
    expected = regression.fit_losses(*arguments)
    monkeypatch.setattr(regression, "_MAX_DENSE_CELL_COUNT", 0)
    monkeypatch.setattr(regression, "_CELLS_PER_BLOCK", 1_000)
    assert regression.fit_losses(*arguments) == pytest.approx(expected)
