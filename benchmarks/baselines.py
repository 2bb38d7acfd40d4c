"""Straightforward implementations of the published recipe. An int result is the number of units processed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from facetsum.controller.mil import MultipleInstanceModel
from facetsum.modeling.pretrained import load_model, load_pretrained, select_device

type Rows = list[dict[str, Any]]


class TransformerScorer:
    """The multiple-instance model on distilroberta-base, in padded batches of two reviews."""

    def __init__(self, aspect_count: int, name: str = "distilbert/distilroberta-base") -> None:
        self.device = select_device()
        self.tokenizer = load_pretrained(AutoTokenizer, name)
        self.encoder = load_model(AutoModel, name).eval().to(self.device)
        self.head = MultipleInstanceModel(self.encoder.config.hidden_size, aspect_count, "mip", 12).to(self.device)

    @torch.no_grad()
    def score_reviews(self, reviews: Sequence[Sequence[str]]) -> int:
        for start in range(0, len(reviews), 2):
            batch = reviews[start : start + 2]
            sentences = [sentence for review in batch for sentence in review]
            inputs = self.tokenizer(sentences, padding=True, truncation=True, return_tensors="pt").to(self.device)
            sentence_indices, token_indices = inputs["attention_mask"].nonzero(as_tuple=True)
            review_indices = torch.repeat_interleave(torch.tensor([len(review) for review in batch])).to(self.device)
            hidden_states = self.encoder(**inputs)[0][sentence_indices, token_indices]
            scores = self.head(hidden_states, sentence_indices, len(sentences), review_indices, len(batch))
            scores.sentences.cpu()  # synchronizes a GPU
        return sum(map(len, reviews))


class OnnxEmbedder:
    """all-MiniLM-L6-v2 in ONNX int8, batched as in sentence-transformers: sorted by length, 32 per batch.

    That package's own ONNX backend is incompatible with transformers 5.
    """

    def __init__(self, name: str = "Xenova/all-MiniLM-L6-v2") -> None:
        import onnxruntime

        self.tokenizer = load_pretrained(AutoTokenizer, "sentence-transformers/all-MiniLM-L6-v2")
        model_file = hf_hub_download(name, "onnx/model_quantized.onnx")
        self.session = onnxruntime.InferenceSession(model_file, providers=["CPUExecutionProvider"])

    def embed_sentences(self, sentences: Sequence[str]) -> int:
        ordered = sorted(sentences, key=len)
        for start in range(0, len(ordered), 32):
            inputs = self.tokenizer(ordered[start : start + 32], padding=True, truncation=True, return_tensors="np")
            (self.session.run(None, dict(inputs))[0] * inputs["attention_mask"][..., None]).sum(1)
        return len(ordered)


def build_entity_pairs(sentences: Rows, documents: Rows, tokenizer: Any) -> int:
    """For each pseudo-summary of one entity, rank every other sentence and keyword, and fill 500 tokens."""

    def compute_loss(scores: list[float], code: np.ndarray) -> float:
        return float(np.log(1 + np.exp(-np.array(scores) * code)).sum())

    if len(documents) < 10:
        return 0
    pairs = []
    aspect_sentences = [row for row in sentences if max(row["scores"]) > 0]
    for document in documents:
        target = " ".join(row["text"] for row in aspect_sentences if row["review_id"] == document["review_id"])
        if not 30 <= len(target.split()) <= 100 or max(document["scores"]) <= 0:
            continue
        code = np.where(np.array(document["scores"]) > 0, 1, -1)
        candidates = [row for row in aspect_sentences if row["review_id"] != document["review_id"]]
        occurrences = [occurrence for row in candidates for occurrence in row["keywords"]]
        occurrences.sort(key=lambda occurrence: compute_loss(occurrence["scores"], code))
        keywords = list(dict.fromkeys(occurrence["word"] for occurrence in occurrences))[:10]
        selected, token_count = [], 0
        for row in sorted(candidates, key=lambda row: compute_loss(row["scores"], code)):
            token_count += len(tokenizer.tokenize(row["text"])) + 1
            if token_count > 500:
                break
            selected.append(f"[SNT] {row['text']}")
        pairs.append((f"[CODE] {np.flatnonzero(code > 0)} [KEY] {' '.join(keywords)} {' '.join(selected)}", target))
    return len(pairs)


class TransformersGenerator:
    """Unquantized generation with `generate` of transformers."""

    SUMMARY_TOKENS = 40  # about the length of a released AceSum aspect summary

    def __init__(self, model_directory: Path) -> None:
        self.device = select_device()
        self.tokenizer = load_pretrained(AutoTokenizer, str(model_directory))
        self.model = load_model(AutoModelForSeq2SeqLM, str(model_directory)).to(self.device)

    def generate_summaries(self, texts: list[str]) -> int:
        """Inputs of up to 512 tokens, beam size 2 and no repeated trigram."""
        for start in range(0, len(texts), 8):
            inputs = self.tokenizer(
                texts[start : start + 8], padding=True, truncation=True, max_length=512, return_tensors="pt"
            ).to(self.device)
            lengths = {"min_new_tokens": self.SUMMARY_TOKENS, "max_new_tokens": self.SUMMARY_TOKENS}
            self.tokenizer.batch_decode(self.model.generate(**inputs, num_beams=2, no_repeat_ngram_size=3, **lengths))
        return len(texts)

    def generate_opinions(self, texts: list[str], max_tokens: int) -> list[str]:
        """Greedy decoding in batches of 64, as in the evaluation of Chebolu et al. (2021)."""
        outputs = []
        for start in range(0, len(texts), 64):
            inputs = self.tokenizer(texts[start : start + 64], padding=True, return_tensors="pt").to(self.device)
            sequences = self.model.generate(**inputs, num_beams=1, max_new_tokens=max_tokens)
            outputs += self.tokenizer.batch_decode(sequences, skip_special_tokens=True)
        return outputs


def run_sumy_lexrank(sentence_groups: Sequence[Sequence[str]]) -> int:
    """One summary per group."""
    from sumy.models.dom import ObjectDocumentModel, Paragraph, Sentence
    from sumy.summarizers.lex_rank import LexRankSummarizer

    class WordTokenizer:
        to_words = staticmethod(re.compile(r"[\w']+").findall)

    for group in sentence_groups:
        LexRankSummarizer()(ObjectDocumentModel([Paragraph([Sentence(text, WordTokenizer) for text in group])]), 3)
    return len(sentence_groups)
