"""Generate text with a fine-tuned model: CTranslate2 in int8 on a CPU, transformers on CUDA."""

import math
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import torch
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from facetsum.config.training import DEFAULT_MAX_INPUT_TOKENS
from facetsum.errors import ModelError
from facetsum.modeling.batching import batch_by_length, batch_by_padded_length, pad_sequences
from facetsum.modeling.pretrained import get_device_memory, load_model, select_device, select_dtype
from facetsum.modeling.seq2seq.quantization import get_or_create_int8_model

type RuntimeName = Literal["ctranslate2", "transformers"]
type Constraint = Callable[[str, bool], bool]  # (text, is_complete) -> whether it is a valid output, or a prefix of one
type _TokenIds = list[int]

_CTRANSLATE2_LENGTH_MULTIPLE, _CTRANSLATE2_BATCH_TOKENS = 16, 2048
_TRANSFORMERS_BATCH_TOKENS = 32768
_TRANSFORMERS_SMALL_BATCH_TOKENS = 1024
_CONSTRAINED_BATCH_SIZE, _CONSTRAINED_CANDIDATES = 128, 256
_REFERENCE_DEVICE_MEMORY = 24 << 30  # a GPU scales the token budgets of transformers by its memory, relative to this


@dataclass(frozen=True)
class DecodingOptions:
    beams: int = 1
    max_tokens: int = 64
    no_repeat_ngram: int = 0
    min_log_probability: float = -math.inf  # `generate_scored` may truncate an output that falls below it

    @property
    def is_unconstrained_greedy(self) -> bool:
        return self.beams == 1 and not self.no_repeat_ngram


@dataclass(frozen=True)
class ScoredText:
    """A generated text, with the character offset at which each token ends and that token's log-probability."""

    text: str
    end_offsets: list[int]
    log_probabilities: list[float]

    def sum_log_probabilities(self, start: int, end: int) -> float:
        """The log-probability of the tokens that end within text[start:end], given the preceding ones."""
        first = bisect_right(self.end_offsets, start) if start else 0  # a leading space token decodes to no text
        return sum(self.log_probabilities[first : bisect_right(self.end_offsets, end)])


class _ScoredToken(NamedTuple):
    token_id: int
    log_probability: float


class _Runtime(Protocol):
    """Each method returns one output per source, in order. Scored outputs include the end-of-sequence token."""

    def generate(self, sources: list[_TokenIds], options: DecodingOptions) -> list[_TokenIds]: ...

    def generate_greedy(self, sources: list[_TokenIds], options: DecodingOptions) -> list[list[_ScoredToken]]:
        """Record the log-probabilities during decoding."""

    def generate_and_rescore(self, sources: list[_TokenIds], options: DecodingOptions) -> list[list[_ScoredToken]]:
        """Compute the log-probabilities in a second, teacher-forced pass."""

    def score_next_tokens(self, sources: list[_TokenIds], prefixes: list[_TokenIds]) -> torch.Tensor:
        """The (sources, vocabulary) log-probabilities of the token that follows each output prefix."""


class Generator:
    """Loads a directory that `Trainer.save` wrote. It is thread-safe."""

    def __init__(
        self,
        model_directory: Path,
        max_input_tokens: int = DEFAULT_MAX_INPUT_TOKENS,
        runtime: RuntimeName | None = None,
    ) -> None:
        try:
            self.tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
        except Exception as error:  # tokenizers raises no subclass
            raise ModelError(f'Cannot load tokenizer.json of the model "{model_directory}": {error}') from error
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(max_input_tokens)
        self._end_token_id = self.tokenizer.encode("").ids[-1]
        runtime = runtime or ("transformers" if select_device().type == "cuda" else "ctranslate2")
        self._runtime: _Runtime = (
            _TransformersRuntime(model_directory)
            if runtime == "transformers"
            else _CTranslate2Runtime(model_directory, self.tokenizer)
        )

    def generate(self, inputs: Sequence[str], options: DecodingOptions) -> list[str]:
        if not inputs:
            return []
        outputs = self._runtime.generate(self._encode_inputs(inputs), options)
        return [text.strip() for text in self.tokenizer.decode_batch(outputs)]

    def generate_scored(self, inputs: Sequence[str], options: DecodingOptions) -> list[ScoredText]:
        """As `generate`, with the model's probability of each token, whatever search and constraints selected it."""
        if not inputs:
            return []
        sources = self._encode_inputs(inputs)
        if options.is_unconstrained_greedy:
            outputs = self._runtime.generate_greedy(sources, options)
        else:
            # Beam search reports no token scores, and banning an n-gram inflates those of the remaining tokens.
            outputs = self._runtime.generate_and_rescore(sources, options)
        return list(map(self._decode_scored_tokens, outputs))

    def generate_constrained(
        self, inputs: Sequence[str], constraints: Sequence[Constraint], max_tokens: int
    ) -> list[ScoredText]:
        """Greedy decoding over the tokens that each input's constraint accepts. An output ends where none is accepted.

        CTranslate2 cannot mask logits. So decoding is unconstrained first, and only an invalid output is decoded again,
        one token at a time, from its first invalid token.
        """
        sources = self._encode_inputs(inputs)
        outputs = self._runtime.generate_greedy(sources, DecodingOptions(max_tokens=max_tokens)) if sources else []

        def is_accepted(index: int, token_ids: _TokenIds) -> bool:
            is_complete = token_ids[-1] == self._end_token_id
            if not is_complete and not self.tokenizer.decode(token_ids[-1:] * 2):  # padding or an unknown token
                return False
            return constraints[index](self.tokenizer.decode(token_ids), is_complete)

        pending = []
        for index, output in enumerate(outputs):
            token_ids = [token.token_id for token in output]
            if not constraints[index](self.tokenizer.decode(token_ids), token_ids[-1:] == [self._end_token_id]):
                del output[next(end for end in range(len(output)) if not is_accepted(index, token_ids[: end + 1])) :]
                pending.append(index)
        while batch := pending[:_CONSTRAINED_BATCH_SIZE]:
            del pending[:_CONSTRAINED_BATCH_SIZE]
            prefixes = [[token.token_id for token in outputs[index]] for index in batch]
            scores = self._runtime.score_next_tokens([sources[index] for index in batch], prefixes)
            best = scores.topk(min(_CONSTRAINED_CANDIDATES, scores.shape[1]))
            for index, prefix, ids, values in zip(
                batch, prefixes, best.indices.tolist(), best.values.tolist(), strict=True
            ):
                candidates = map(_ScoredToken, ids, values, strict=True)
                if token := next(
                    (token for token in candidates if is_accepted(index, [*prefix, token.token_id])), None
                ):
                    outputs[index].append(token)
                    if token.token_id != self._end_token_id and len(outputs[index]) < max_tokens:
                        pending.append(index)
        return list(map(self._decode_scored_tokens, outputs))

    def is_within_input_limit(self, text: str) -> bool:
        return not self.tokenizer.encode(text).overflowing

    def _encode_inputs(self, inputs: Sequence[str]) -> list[_TokenIds]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(list(inputs))]

    def _decode_scored_tokens(self, tokens: list[_ScoredToken]) -> ScoredText:
        stream, text, end_offsets = DecodeStream(skip_special_tokens=True), "", []
        for token in tokens:
            text += stream.step(self.tokenizer, token.token_id) or ""
            end_offsets.append(len(text))
        return ScoredText(text, end_offsets, [token.log_probability for token in tokens])


class _CTranslate2Runtime:
    """An output does not depend on the other sources of the call, so a refresh gives the same text as a full run."""

    def __init__(self, model_directory: Path, tokenizer: Tokenizer) -> None:
        import ctranslate2

        # One batch per core is faster than all cores on one batch.
        thread_count = torch.get_num_threads()
        self.translator = ctranslate2.Translator(
            str(get_or_create_int8_model(model_directory)), inter_threads=thread_count, intra_threads=1
        )
        torch.set_num_threads(thread_count)  # intra_threads also changed the OpenMP runtime that torch uses
        self.tokenizer = tokenizer
        # A worker that frees a Python callback during interpreter shutdown aborts the process. Releasing the
        # translator at exit joins its workers first.
        weakref.finalize(self, vars(self).clear)

    def generate(self, sources: list[_TokenIds], options: DecodingOptions) -> list[_TokenIds]:
        outputs = (map(self.tokenizer.token_to_id, tokens) for tokens in self._translate(sources, options))
        # T5's output layer has more rows than its tokenizer has tokens.
        return [[token_id for token_id in output if token_id is not None] for output in outputs]

    def generate_greedy(self, sources: list[_TokenIds], options: DecodingOptions) -> list[list[_ScoredToken]]:
        outputs: list[list[_ScoredToken]] = [[] for _ in sources]

        def record_token(source_indices: list[int], step: Any) -> bool:
            """`step.batch_id` is the row within the batch. Returning True stops decoding that row."""
            if step.batch_id == len(source_indices):  # the dummy row
                return True
            output = outputs[source_indices[step.batch_id]]
            output.append(_ScoredToken(step.token_id, step.log_prob))
            return sum(token.log_probability for token in output) < options.min_log_probability

        self._translate(sources, options, record_token)
        return outputs

    def generate_and_rescore(self, sources: list[_TokenIds], options: DecodingOptions) -> list[list[_ScoredToken]]:
        hypotheses = self._translate(sources, options)
        # A batch size of 1 avoids padding, on which rounding depends.
        results = self.translator.score_batch(list(map(self._to_tokens, sources)), hypotheses, max_batch_size=1)
        outputs = []
        for result in results:
            # Scoring appends the end-of-sequence token, which a hypothesis that reached max_tokens did not generate.
            token_ids = map(self.tokenizer.token_to_id, result.tokens[: options.max_tokens])
            scored = zip(token_ids, result.log_probs, strict=False)
            outputs.append([_ScoredToken(token_id, score) for token_id, score in scored if token_id is not None])
        return outputs

    def score_next_tokens(self, sources: list[_TokenIds], prefixes: list[_TokenIds]) -> torch.Tensor:
        futures = [
            self.translator.translate_batch(
                [self._to_tokens(source)],
                [self._to_tokens(prefix)],
                beam_size=1,
                min_decoding_length=0,
                max_decoding_length=len(prefix) + 1,
                return_logits_vocab=True,
                return_end_token=True,
                asynchronous=True,
            )[0]
            for source, prefix in zip(sources, prefixes, strict=True)
        ]
        logits = np.stack([np.array(future.result().logits[0][-1]).ravel() for future in futures])
        return torch.from_numpy(logits).log_softmax(-1)

    def _translate(
        self,
        sources: list[_TokenIds],
        options: DecodingOptions,
        callback: Callable[[list[int], Any], bool] | None = None,
    ) -> list[list[str]]:
        """The tokens of each source's best hypothesis."""
        futures: dict[int, Any] = {}
        lengths = [len(source) for source in sources]
        for padded_length, indices in batch_by_padded_length(
            lengths, _CTRANSLATE2_LENGTH_MULTIPLE, _CTRANSLATE2_BATCH_TOKENS
        ):
            rows = [sources[index] for index in indices]
            # Rounding depends on the padded length. A dummy row of that length makes it independent of the batch.
            if all(len(row) < padded_length for row in rows):
                rows.append(rows[0][:1] * (padded_length - len(rows[0])) + rows[0])
            results = self.translator.translate_batch(
                list(map(self._to_tokens, rows)),
                beam_size=options.beams,
                max_decoding_length=options.max_tokens,
                no_repeat_ngram_size=options.no_repeat_ngram,
                callback=callback and partial(callback, indices),
                return_scores=callback is not None,
                asynchronous=True,
            )
            futures.update(zip(indices, results, strict=False))
        return [futures[index].result().hypotheses[0] for index in range(len(sources))]

    def _to_tokens(self, token_ids: _TokenIds) -> list[str | None]:
        return [self.tokenizer.id_to_token(token_id) for token_id in token_ids]


class _TransformersRuntime:
    def __init__(self, model_directory: Path) -> None:
        from transformers import AutoModelForSeq2SeqLM

        self.device = select_device()
        self.model = load_model(AutoModelForSeq2SeqLM, str(model_directory), dtype=select_dtype(self.device))
        self.model.to(self.device).eval()

    def generate(self, sources: list[_TokenIds], options: DecodingOptions) -> list[_TokenIds]:
        outputs: list[_TokenIds] = [[] for _ in sources]
        for indices, inputs in self._iter_batches(sources, _TRANSFORMERS_BATCH_TOKENS // options.beams):
            for index, token_ids in zip(indices, self._generate_batch(inputs, options).tolist(), strict=True):
                outputs[index] = token_ids
        return outputs

    def generate_greedy(self, sources: list[_TokenIds], options: DecodingOptions) -> list[list[_ScoredToken]]:
        outputs: list[list[_ScoredToken]] = [[] for _ in sources]
        step_scores: list[torch.Tensor] = []

        def record_scores(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            step_scores.append(logits.log_softmax(-1).amax(-1))
            return logits

        # A batch runs until its longest output ends, so a large one wastes time on a CPU.
        token_budget = _TRANSFORMERS_BATCH_TOKENS if self.device.type == "cuda" else _TRANSFORMERS_SMALL_BATCH_TOKENS
        for indices, inputs in self._iter_batches(sources, token_budget):
            step_scores.clear()
            sequences = self._generate_batch(inputs, options, [record_scores])
            for index, tokens in zip(indices, self._attach_scores(sequences, torch.stack(step_scores, 1)), strict=True):
                outputs[index] = tokens
        return outputs

    @torch.no_grad()
    def generate_and_rescore(self, sources: list[_TokenIds], options: DecodingOptions) -> list[list[_ScoredToken]]:
        outputs: list[list[_ScoredToken]] = [[] for _ in sources]
        # Small batches bound the memory of the logits, which are (rows, output tokens, vocabulary).
        for indices, inputs in self._iter_batches(sources, _TRANSFORMERS_SMALL_BATCH_TOKENS):
            sequences = self._generate_batch(inputs, options)
            logits = self.model(**inputs, decoder_input_ids=sequences[:, :-1], use_cache=False).logits
            scores = logits.float().log_softmax(-1).gather(-1, sequences[:, 1:, None])[..., 0]
            for index, tokens in zip(indices, self._attach_scores(sequences, scores), strict=True):
                outputs[index] = tokens
        return outputs

    @torch.no_grad()
    def score_next_tokens(self, sources: list[_TokenIds], prefixes: list[_TokenIds]) -> torch.Tensor:
        config = self.model.config
        scores = torch.empty(len(sources), config.vocab_size)
        for indices, inputs in self._iter_batches(sources, 4 * _TRANSFORMERS_SMALL_BATCH_TOKENS):
            rows = [[config.decoder_start_token_id, *prefixes[index]] for index in indices]
            decoder_input_ids = pad_sequences(rows, config.pad_token_id).to(self.device)
            logits = self.model(**inputs, decoder_input_ids=decoder_input_ids, use_cache=False).logits
            scores[indices] = logits[range(len(rows)), [len(row) - 1 for row in rows]].float().log_softmax(-1).cpu()
        return scores

    def _iter_batches(
        self, sources: list[_TokenIds], token_budget: int
    ) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
        """The source indices and the model's keyword arguments of each batch."""
        if self.device.type == "cuda":
            token_budget = token_budget * get_device_memory(self.device) // _REFERENCE_DEVICE_MEMORY
        for indices in batch_by_length([len(source) for source in sources], token_budget):
            rows = [sources[index] for index in indices]
            input_ids = pad_sequences(rows, self.model.config.pad_token_id).to(self.device)
            attention_mask = pad_sequences([[1] * len(row) for row in rows], 0).to(self.device)
            yield indices.tolist(), {"input_ids": input_ids, "attention_mask": attention_mask}

    def _generate_batch(
        self,
        inputs: dict[str, torch.Tensor],
        options: DecodingOptions,
        logits_processors: list[Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] | None = None,
    ) -> torch.Tensor:
        """A (rows, tokens) tensor. Each row begins with the decoder's start token."""
        sequences: torch.Tensor = self.model.generate(
            **inputs,
            num_beams=options.beams,
            do_sample=False,
            max_new_tokens=options.max_tokens,
            no_repeat_ngram_size=options.no_repeat_ngram,
            logits_processor=logits_processors,
        )
        return sequences

    def _attach_scores(self, sequences: torch.Tensor, scores: torch.Tensor) -> Iterator[list[_ScoredToken]]:
        """Each row without its start token and its padding. Beam search may pad with the end-of-sequence token."""
        config = self.model.config
        for token_ids, row_scores in zip(sequences[:, 1:].tolist(), scores.tolist(), strict=True):
            length = token_ids.index(config.eos_token_id) + 1 if config.eos_token_id in token_ids else len(token_ids)
            tokens = map(_ScoredToken._make, zip(token_ids[:length], row_scores[:length], strict=True))
            yield [token for token in tokens if token.token_id != config.pad_token_id]
