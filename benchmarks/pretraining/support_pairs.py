"""The (statement, text, label) pairs that train the matching networks. None is held out."""

import random
from collections.abc import Iterable, Iterator

from benchmarks.pretraining.examples import iter_written_examples
from benchmarks.pretraining.groups import PARTIAL_SUPPORT, iter_labelled_key_points, iter_labelled_statements

type LabelledPair = tuple[str, str, float]


def iter_key_point_pairs(sentences: list[str]) -> Iterator[LabelledPair]:
    """A label is of a clause, so only a supporting one gets the rest of its sentence."""
    for key_point in iter_labelled_key_points(sentences):
        if key_point.statement and not key_point.is_held_out:
            for quote, label in zip(key_point.evidence + key_point.neighbors, key_point.is_supporting, strict=True):
                text = quote["text"] if label else quote["text"][quote["start"] : quote["end"]]
                yield key_point.statement, text, float(label)


def iter_sentence_pairs(sentences: list[str]) -> Iterator[LabelledPair]:
    for item in iter_labelled_statements([*sentences, *(example.text for example in iter_written_examples())]):
        if not item.is_held_out:
            yield from ((item.statement, *pair) for pair in zip(item.sentences, item.labels, strict=True))


def join_texts(pairs: Iterable[LabelledPair], probability: float, generator: random.Random) -> Iterator[LabelledPair]:
    """With `probability`, a pair gets a second text that is labelled for the same statement, as a review might have."""
    previous = None
    for statement, text, label in pairs:
        if previous and previous[0] == statement and generator.random() < probability:
            is_complementary = label == previous[2] == PARTIAL_SUPPORT
            yield statement, f"{previous[1]} {text}", max(label, previous[2]) * (1.5 if is_complementary else 1)
        else:
            yield statement, text, label
        previous = statement, text, label
