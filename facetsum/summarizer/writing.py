"""Write one plain sentence for each key point, and accept it only if it says what the key point's opinions say."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.config.composition import RULES
from facetsum.config.corpus import CorpusSettings
from facetsum.config.summaries import SummarySettings
from facetsum.corpus.opinions import MAX_OPINION_COUNT, NO_STATEMENT, format_opinions, select_opinions
from facetsum.modeling.seq2seq.generator import DecodingOptions, Generator, RuntimeName
from facetsum.summarizer.checks import find_faults
from facetsum.summarizer.model import load_corpus_settings, read_max_input_tokens, resolve_writer_directory
from facetsum.summarizer.output_cache import OutputCache
from facetsum.summarizer.quality import estimate_quality, judge_texts

_KEY_POINTS_PER_BATCH = 4096  # bounds the memory of their evidence as Python objects
_MAX_COMPARED_KEY_POINTS = 300

log = logging.getLogger("facetsum")


class SentenceProposer(Protocol):
    def propose_sentences(self, key_points: pa.Table) -> list[str]:
        """An unchecked sentence for each row of KEY_POINTS, from its `kind` and `evidence`.

        It is empty after a failure, and NO_STATEMENT if the opinions share no claim that is worth printing.
        """


@dataclass(frozen=True)
class T5Proposer:
    generator: Generator
    decoding: DecodingOptions
    max_opinion_count: int
    cache: OutputCache

    def propose_sentences(self, key_points: pa.Table) -> list[str]:
        inputs = []
        for row in key_points.select(["kind", "evidence"]).to_pylist():
            opinions = select_opinions(row["evidence"])[: self.max_opinion_count]
            inputs.append(format_opinions(row["kind"], opinions) if opinions else "")
        return self.cache.get_or_generate_outputs(key_points["entity_id"].to_pylist(), inputs, self._generate_sentences)

    def _generate_sentences(self, inputs: list[str]) -> list[str]:
        sentences = []
        for output in self.generator.generate_scored(inputs, self.decoding):
            # An improbable sentence tends to be ungrammatical, or to join words of different opinions.
            is_probable = sum(output.log_probabilities) >= self.decoding.min_log_probability
            sentence = output.text.strip()
            sentences.append(sentence if is_probable or sentence == NO_STATEMENT else "")
        return sentences


class Writer:
    """A trained summarizer's T5, or with no `directory`, the shipped writer. It is thread-safe."""

    def __init__(self, directory: Path | None, settings: SummarySettings, runtime: RuntimeName | None = None) -> None:
        self.corpus_settings = load_corpus_settings(directory) if directory else CorpusSettings()
        self._decoding = DecodingOptions(
            settings.beams, settings.max_tokens, settings.no_repeat_ngram, RULES.min_log_probability
        )
        self._generator = Generator(resolve_writer_directory(directory), read_max_input_tokens(directory), runtime)

    def generate(self, inputs: Sequence[str]) -> list[str]:
        return self._generator.generate(inputs, self._decoding)

    def write_key_points(self, key_points: pa.Table, cache: OutputCache | None = None) -> list[str | None]:
        """A sentence for each row of KEY_POINTS, or None where the caller must quote instead."""
        cache = cache or OutputCache()
        # The second attempt reads the best opinion alone, since most faults come from mixing the words of several.
        proposers = [T5Proposer(self._generator, self._decoding, count, cache) for count in (MAX_OPINION_COUNT, 1)]
        return write_checked_sentences(key_points, proposers)

    def count_accepted_sentences(self, key_points: pa.Table) -> int:
        """Of an evenly spaced sample of the KEY_POINTS with several reviews: how many get a good sentence."""
        shared = key_points.filter(pc.field("support") > 1)
        sample = shared.take(np.arange(0, len(shared), 1 + len(shared) // _MAX_COMPARED_KEY_POINTS))
        sentences = pl.Series(self.write_key_points(sample), dtype=pl.String)
        quality = estimate_quality(judge_texts(sentences), sample, is_generated=True)
        return int((quality >= RULES.min_generated_quality).sum())


def write_checked_sentences(key_points: pa.Table, proposers: Sequence[SentenceProposer]) -> list[str | None]:
    """For each key point, the first proposal that has no fault. A proposer gets only the rows that still lack one."""
    sentences: list[str | None] = [None] * len(key_points)
    fault_counts: Counter[str] = Counter()
    for start in range(0, len(key_points), _KEY_POINTS_PER_BATCH):
        indices = list(range(start, min(start + _KEY_POINTS_PER_BATCH, len(key_points))))
        for proposer in proposers:
            proposals = proposer.propose_sentences(pending := key_points.take(indices))
            for index, proposal, fault in zip(indices, proposals, find_faults(proposals, pending), strict=True):
                if fault is None:
                    sentences[index] = proposal
                elif proposal:
                    fault_counts["no claim" if proposal == NO_STATEMENT else fault] += 1
            rows = zip(indices, proposals, strict=True)
            indices = [index for index, proposal in rows if sentences[index] is None and proposal != NO_STATEMENT]
            if not indices:
                break
    log.debug("%d of %d key points are quoted. Faults: %s", sentences.count(None), len(sentences), dict(fault_counts))
    return sentences
