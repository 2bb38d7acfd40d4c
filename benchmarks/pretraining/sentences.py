"""Step 1: collect the labelled sentences and a sample of unlabelled ones from the public review sets.

Usage: python -m benchmarks.pretraining.sentences DATA_DIRECTORY WORK_DIRECTORY
"""

import html
import random
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from benchmarks.pretraining.examples import hash_sentence, iter_labelled_examples
from benchmarks.pretraining.groups import read_referenced_hashes
from facetsum.text.sentences import split_sentences

MAX_WORDS = 45
_RESTAURANT_FILES = ("absa/mams_acsa/train.xml", "absa/semeval14_rest/Restaurants_Train_v2.xml")


def split_distinct_sentences(texts: Iterable[str]) -> list[str]:
    sentences = (sentence for review in split_sentences(texts) for sentence in review)
    return list(dict.fromkeys(" ".join(sentence.split()) for sentence in sentences))


def collect_sentences(data_directory: Path) -> list[str]:
    """Hotel reviews are mostly favourable, so those with up to three stars are oversampled."""
    hotels = pl.read_parquet(data_directory / "hotels/*.parquet")
    restaurants = (re.findall("<text>(.*?)</text>", (data_directory / name).read_text()) for name in _RESTAURANT_FILES)
    sources = [
        (split_distinct_sentences(hotels.filter(pl.col("rating") <= 3)["text"]), 270_000),
        (split_distinct_sentences(hotels.filter(pl.col("rating") > 3)["text"]), 180_000),
        (split_distinct_sentences(pl.read_parquet(data_directory / "products/products.parquet")["text"]), 200_000),
        (split_distinct_sentences(pl.read_parquet(data_directory / "apps/reviews.parquet")["review"]), 200_000),
        ([" ".join(html.unescape(text).split()) for texts in restaurants for text in texts], 10_000),
    ]
    # The labelled groups also have single sentences of the restaurant texts.
    candidates = split_distinct_sentences(sources[-1][0]) + [text for sentences, _ in sources for text in sentences]
    referenced = read_referenced_hashes()
    collected = [text for text in candidates if hash_sentence(text) in referenced]
    for sentences, sample_size in sources:
        collected += [example.text for example in iter_labelled_examples(sentences)]
        eligible = [sentence for sentence in sentences if sentence.count(" ") < MAX_WORDS]
        collected += random.Random(0).sample(eligible, min(sample_size, len(eligible)))
    return sorted(set(collected))


if __name__ == "__main__":
    data_path, work_path = map(Path, sys.argv[1:])
    work_path.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"text": collect_sentences(data_path)}).write_parquet(
        work_path / "sentences.parquet", compression_level=15
    )
