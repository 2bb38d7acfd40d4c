"""Convert a stream of (input, target) pairs to padded batches."""

import itertools
import random
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import torch

from facetsum.config.training import TrainingSettings
from facetsum.modeling.batching import pad_sequences

type Pair = tuple[str, str]  # input, target
type PairStream = Callable[[int], Iterable[Pair]]  # epoch index -> every pair, in that epoch's order

IGNORE_INDEX = -100  # the label of padding, which the loss excludes
_BATCHES_PER_BUFFER = 40
_PREFETCH_COUNT = 4


class Batch(NamedTuple):
    """Each tensor is (pairs, tokens). The field names are the model's keyword arguments."""

    input_ids: torch.Tensor
    attention_mask: torch.Tensor
    labels: torch.Tensor

    def count_target_tokens(self) -> int:
        return int((self.labels != IGNORE_INDEX).sum())

    def split(self, max_row_count: int) -> list[Batch]:
        return [Batch(*parts) for parts in zip(*(tensor.split(max_row_count) for tensor in self), strict=True)]


def batch_pairs(pairs: Sequence[Pair], batch_size: int, *, sort_by_length: bool) -> list[list[Pair]]:
    """`sort_by_length` minimizes padding."""
    if sort_by_length:
        pairs = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))
    return [list(pairs[start : start + batch_size]) for start in range(0, len(pairs), batch_size)]


def iter_training_batches(
    stream: PairStream, batch_size: int, seed: int, *, sort_by_length: bool
) -> Iterator[list[Pair]]:
    """An infinite sequence of batches. Its order is deterministic, so that a resumed run can skip a prefix."""
    rng = random.Random(seed)
    for epoch in itertools.count():
        pairs = iter(stream(epoch))
        while buffer := list(itertools.islice(pairs, batch_size * _BATCHES_PER_BUFFER)):
            batches = batch_pairs(buffer, batch_size, sort_by_length=sort_by_length)
            rng.shuffle(batches)
            yield from batches


def collate_pairs(pairs: Sequence[Pair], tokenizer: Any, settings: TrainingSettings) -> Batch:
    inputs, targets = map(list, zip(*pairs, strict=True))
    encoded_inputs = tokenizer(inputs, truncation=True, max_length=settings.max_input_tokens)
    encoded_targets = tokenizer(text_target=targets, truncation=True, max_length=settings.max_target_tokens)
    return Batch(
        input_ids=pad_sequences(encoded_inputs["input_ids"], tokenizer.pad_token_id),
        attention_mask=pad_sequences(encoded_inputs["attention_mask"], 0),
        labels=pad_sequences(encoded_targets["input_ids"], IGNORE_INDEX),
    )


def prefetch[Item](items: Iterator[Item]) -> Generator[Item]:
    """`items`, none of which is None, computed a few ahead on a background thread. `close` joins that thread."""
    with ThreadPoolExecutor(1) as executor:
        futures = deque(executor.submit(next, items, None) for _ in range(_PREFETCH_COUNT))
        while (item := futures.popleft().result()) is not None:
            futures.append(executor.submit(next, items, None))
            yield item
