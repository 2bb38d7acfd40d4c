"""The benchmark's inputs, from a file of reviews. A short file is repeated."""

import itertools
import re
from functools import cache
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from facetsum.modeling.seq2seq.batches import Pair

_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+")  # the product's splitter is not part of the model code
_MIN_TARGET_WORDS, _MAX_TARGET_WORDS = 30, 100  # as in the paper


@cache
def read_reviews(path: Path, review_count: int) -> list[list[str]]:
    """The sentences of each review."""
    if path.suffix == ".parquet":
        table = pq.read_table(path, columns=["text"])
    else:
        table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True))
    texts = filter(None, map(str.strip, table["text"].drop_null().to_pylist()))
    return [_SENTENCE_BOUNDARY.split(text) for text in itertools.islice(itertools.cycle(texts), review_count)]


def create_long_pairs(reviews: list[list[str]], pair_count: int, input_tokens: int) -> list[Pair]:
    """Pairs of the paper's size. Each input has `input_tokens` words, so truncation gives that many tokens."""
    words = itertools.cycle(word for review in reviews for sentence in review for word in sentence.split())
    target_lengths = itertools.cycle(range(_MIN_TARGET_WORDS, _MAX_TARGET_WORDS + 1, 7))
    return [
        ("summarize: " + " ".join(itertools.islice(words, input_tokens)), " ".join(itertools.islice(words, length)))
        for length in itertools.islice(target_lengths, pair_count)
    ]


def create_short_pairs(reviews: list[list[str]], pair_count: int) -> list[Pair]:
    """Pairs of about the default preset's size: three sentences in, one out."""
    sentences = itertools.cycle(itertools.chain.from_iterable(reviews))
    return [("summarize: " + " ".join(itertools.islice(sentences, 3)), next(sentences)) for _ in range(pair_count)]
