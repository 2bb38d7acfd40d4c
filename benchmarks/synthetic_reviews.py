"""Generate any number of reviews, by recombining each real entity's sentences under new ids."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.text.ragged import offsets_to_group_ids
from facetsum.text.sentences import split_sentences

_REVIEWS_PER_FILE = 50_000


class ReviewGenerator:
    """A generated review has the length and rating of a real one, and sentences sampled from that entity's reviews."""

    def __init__(self, source_directory: Path, seed: int = 0) -> None:
        reviews = pl.read_parquet(source_directory / "*.parquet").sort("entity_id", "review_id")
        sentence_lists = pa.array(split_sentences(reviews["text"]), pa.list_(pa.large_string()))
        # Without final punctuation, a review's last sentence would merge with the next sampled one.
        self.sentences = pl.Series(sentence_lists.flatten()).str.replace(r"[^.!?]$", "${0}.").to_arrow()
        self.sentence_counts = np.asarray(pc.list_value_length(sentence_lists))  # by review
        self.ratings = reviews["rating"]
        self.entity_sizes = reviews["entity_id"].rle().struct.field("len").to_numpy().astype(np.int64)
        self.review_offsets = np.concatenate([[0], self.entity_sizes.cumsum()])  # by entity
        self.sentence_offsets = np.asarray(sentence_lists.offsets)[self.review_offsets]  # by entity
        self.rng = np.random.default_rng(seed)

    def repeat_entity_sizes(self, review_count: int) -> np.ndarray:
        """The real entities' sizes, repeated until they sum to `review_count`."""
        repetitions = review_count // self.entity_sizes.sum() + 1
        ends = np.tile(self.entity_sizes, repetitions).cumsum()
        return np.diff(np.append(ends[ends < review_count], review_count), prepend=0)

    def iter_frames(self, entity_sizes: np.ndarray) -> Iterator[pl.DataFrame]:
        """The reviews of one new entity per size. An entity larger than every real one samples from all of them."""
        all_entity_indices = np.repeat(np.arange(len(entity_sizes)), entity_sizes)
        is_oversized = entity_sizes > self.entity_sizes.max()
        source_count = len(self.entity_sizes)
        for start in range(0, len(all_entity_indices), _REVIEWS_PER_FILE):
            entity_indices = all_entity_indices[start : start + _REVIEWS_PER_FILE]
            random_sources = self.rng.integers(source_count, size=len(entity_indices))
            sources = np.where(is_oversized[entity_indices], random_sources, entity_indices % source_count)
            template_reviews = self.rng.integers(self.review_offsets[sources], self.review_offsets[sources + 1])
            offsets = np.concatenate([[0], self.sentence_counts[template_reviews].cumsum()])
            sentence_sources = sources[offsets_to_group_ids(offsets)]
            sentences = self.sentences.take(
                self.rng.integers(self.sentence_offsets[sentence_sources], self.sentence_offsets[sentence_sources + 1])
            )
            yield pl.DataFrame(
                {
                    "entity_id": "e" + pl.Series(entity_indices).cast(pl.String),
                    "review_id": "r" + pl.Series(np.arange(len(entity_indices)) + start).cast(pl.String),
                    "text": pl.Series(pa.LargeListArray.from_arrays(offsets, sentences)).list.join(" "),
                    "rating": self.ratings.gather(template_reviews),
                }
            )


def write_synthetic_reviews(
    source_directory: Path, output_directory: Path, review_count: int, largest_entity_size: int, singleton_count: int
) -> None:
    """Create `output_directory` atomically.

    It has `review_count` reviews in entities of the real sizes, one entity with `largest_entity_size` reviews, and
    `singleton_count` entities with one review each.
    """
    generator = ReviewGenerator(source_directory)
    entity_sizes = np.concatenate(
        [generator.repeat_entity_sizes(review_count), [largest_entity_size], np.ones(singleton_count, np.int64)]
    )
    staging_directory = output_directory.with_suffix(".part")
    staging_directory.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(generator.iter_frames(entity_sizes)):
        frame.write_parquet(staging_directory / f"part-{index:04d}.parquet")
    staging_directory.rename(output_directory)
