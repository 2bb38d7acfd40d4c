"""Extract valid opinions, with offsets and confidences, from texts of any length."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from facetsum.config.opinions import MIN_CONFIDENCE
from facetsum.modeling.seq2seq.generator import DecodingOptions, Generator, RuntimeName
from facetsum.opinions.codec import OpinionCodec
from facetsum.opinions.triples import Opinion
from facetsum.opinions.votes import combine_votes, deduplicate_opinions
from facetsum.text.sentences import split_sentences


class Chunk(NamedTuple):
    """A sentence, or a part of one that is within the model's input limit."""

    text: str
    context: str = ""  # the previous sentence


class Extractor:
    """Loads a directory that `train_extractor` wrote. It is thread-safe."""

    def __init__(self, model_directory: str | Path, runtime: RuntimeName | None = None) -> None:
        self.model_directory = Path(model_directory)
        self.codec = OpinionCodec.load(self.model_directory)
        self._generator = Generator(self.model_directory, self.codec.max_input_tokens, runtime)

    def extract(
        self,
        texts: Sequence[str],
        *,
        contexts: Sequence[str] | None = None,
        split: bool = True,
        least_confidence: float = MIN_CONFIDENCE,
    ) -> list[list[Opinion]]:
        """Each text's opinions, with offsets into that text. Pass `split=False` if each text is one sentence.

        `contexts` has the sentence that precedes each text in its review, or "".
        """
        if isinstance(texts, str):
            raise TypeError("texts must be a sequence of strings, not one string.")
        sentences_by_text = split_sentences(texts) if split else [[text] for text in texts]
        chunks_by_text = [
            list(self._iter_chunks(*arguments))
            for arguments in zip(texts, sentences_by_text, contexts or [""] * len(texts), strict=True)
        ]
        unique_chunks = list(dict.fromkeys(chunk for chunks in chunks_by_text for _, chunk in chunks))
        candidates = list(map(combine_votes, self.generate_votes(unique_chunks)))
        selected = self.codec.calibration.select_opinions(
            [chunk.text for chunk in unique_chunks], candidates, least_confidence
        )
        opinions_by_chunk = dict(zip(unique_chunks, selected, strict=True))
        return [
            deduplicate_opinions(
                opinion.shift_offsets(offset) for offset, chunk in chunks for opinion in opinions_by_chunk[chunk]
            )
            for chunks in chunks_by_text
        ]

    def generate_votes(self, chunks: Sequence[Chunk]) -> list[list[list[Opinion]]]:
        """For each chunk and each element order, the opinions with the model's probability as their confidence."""
        codec = self.codec
        requests = [(chunk, order) for chunk in chunks for order in range(codec.vote_count)]
        inputs = [codec.encode_input(chunk.text, chunk.context, order) for chunk, order in requests]
        if codec.is_constrained:
            constraints = [codec.create_grammar(chunk.text, order).accepts for chunk, order in requests]
            outputs = self._generator.generate_constrained(inputs, constraints, codec.max_target_tokens)
        else:
            outputs = self._generator.generate_scored(inputs, DecodingOptions(max_tokens=codec.max_target_tokens))
        votes = [
            [
                replace(opinion, confidence=math.exp(output.sum_log_probabilities(start, end)))
                for opinion, start, end in codec.decode_output(output.text, chunk.text, order)
            ]
            for (chunk, order), output in zip(requests, outputs, strict=True)
        ]
        return [votes[start : start + codec.vote_count] for start in range(0, len(votes), codec.vote_count)]

    def _iter_chunks(self, text: str, sentences: list[str], context: str) -> Iterator[tuple[int, Chunk]]:
        """The substrings of `text` that are passed to the model, each with its offset."""
        offset = 0
        for sentence in sentences:
            for substring in self._split_to_input_limit(sentence):
                offset = text.index(substring, offset)
                yield offset, Chunk(substring, context if self.codec.uses_context else "")
                offset += len(substring)
            context = sentence

    def _split_to_input_limit(self, text: str) -> Iterator[str]:
        """Bisect `text` recursively, preferably at a space. Chunks without a letter or digit are dropped."""
        if not any(map(str.isalnum, text)):
            return
        if len(text) == 1 or self._generator.is_within_input_limit(self.codec.encode_input(text)):
            yield text
            return
        middle = text.rfind(" ", len(text) // 4 + 1, len(text) // 2) + 1 or len(text) // 2
        yield from self._split_to_input_limit(text[:middle])
        yield from self._split_to_input_limit(text[middle:])
