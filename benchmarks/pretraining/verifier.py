"""Step 4: train the verifier, a LoRA adapter over a cross-encoder, with a head, on a CPU or with CUDA.

Usage: python -m benchmarks.pretraining.verifier WORK_DIRECTORY/sentences.parquet OUTPUT_DIRECTORY [OPTIONS]
"""

from __future__ import annotations

import argparse
import random
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from safetensors.torch import save_file
from tokenizers import Encoding
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.pretraining.adapters import attach_adapter, save_adapter
from benchmarks.pretraining.examples import is_held_out, read_statement_pairs
from benchmarks.pretraining.support import score_pairs
from benchmarks.pretraining.support_pairs import LabelledPair, iter_sentence_pairs, join_texts
from facetsum.judgement.verifier import ADAPTER_FILE, BASE_MODEL, HEAD_FILE, MAX_TOKENS, VerifierHead
from facetsum.modeling.batching import batch_by_length, pad_sequences
from facetsum.modeling.pretrained import compute_learning_rate_factor, select_device

UP_LEARNING_RATE, DOWN_LEARNING_RATE, HEAD_LEARNING_RATE = 6e-4, 5e-4, 1e-4
TOKENS_PER_BATCH, WARMUP_STEPS, REPORT_COUNT = 1024, 40, 8
INITIAL_LOGIT_SCALE, INITIAL_BIAS = 0.25, 0.5  # the base model's logits are large, and mostly negative
ADAPTER_SCALE = 0.4  # partway between the base model and the trained one is better than both on human labels
JOINED_SHARE = 0.1
MAX_SAMPLING_WEIGHT = 0.1


def sample_pairs(sentences: list[str], pair_count: int, seed: int) -> list[LabelledPair]:
    """Mostly pairs that the support network is unsure of, since only those reach the verifier.

    The weights must not depend on the labels: a sample of that network's errors teaches that unrelated texts match.
    """
    pairs = list(join_texts(iter_sentence_pairs(sentences), JOINED_SHARE, random.Random(seed)))
    pairs += [
        (first, second, float(label)) for first, second, label in read_statement_pairs() if not is_held_out(first)
    ]
    probabilities = 1 / (1 + np.exp(-score_pairs(pairs)))
    weights = (probabilities * (1 - probabilities)).clip(max=MAX_SAMPLING_WEIGHT)
    indices = np.random.default_rng(seed).choice(len(pairs), pair_count, replace=False, p=weights / weights.sum())
    return [pairs[index] for index in indices]


def train_verifier(arguments: argparse.Namespace) -> None:
    torch.manual_seed(arguments.seed)
    torch.set_flush_denormal(True)
    tokenizer = AutoTokenizer.from_pretrained(BASE_MODEL).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    model, head = AutoModelForSequenceClassification.from_pretrained(BASE_MODEL).eval(), VerifierHead()
    encoder, device = model.bert, select_device()
    head.hidden.load_state_dict(encoder.pooler.dense.state_dict())
    head.output.weight.data = model.classifier.weight.data * INITIAL_LOGIT_SCALE
    head.output.bias.data.fill_(INITIAL_BIAS)
    layers = attach_adapter(model, arguments.rank, ("classifier", "bert.pooler", "bert.encoder.layer.0."))
    nn.ModuleList([encoder, head]).to(device)

    def compute_logits(batch: list[Encoding]) -> Tensor:
        token_ids = pad_sequences([encoding.ids for encoding in batch], 0).to(device)
        type_ids = pad_sequences([encoding.type_ids for encoding in batch], 0).to(device)
        logits: Tensor = head(encoder(token_ids, attention_mask=token_ids != 0, token_type_ids=type_ids)[0])
        return logits

    pairs = sample_pairs(pq.read_table(arguments.sentences)["text"].to_pylist(), arguments.pairs, arguments.seed)
    encodings = tokenizer.encode_batch([(statement, text) for statement, text, _ in pairs])
    labels = torch.tensor([label for *_, label in pairs], device=device)
    batches = list(batch_by_length(list(map(len, encodings)), TOKENS_PER_BATCH))
    random.Random(arguments.seed).shuffle(batches)
    groups = [
        {"params": [layer.up for layer in layers.values()], "lr": UP_LEARNING_RATE},
        {"params": [layer.down for layer in layers.values()], "lr": DOWN_LEARNING_RATE},
        {"params": head.parameters(), "lr": HEAD_LEARNING_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: compute_learning_rate_factor(step + 1, len(batches), WARMUP_STEPS)
    )
    losses = []
    for step, batch in enumerate(batches, 1):
        logits = compute_logits([encodings[index] for index in batch])
        loss = functional.binary_cross_entropy_with_logits(logits, labels[batch.tolist()], reduction="sum")
        (loss := loss * len(batches) / len(pairs)).backward()
        nn.utils.clip_grad_norm_([*encoder.parameters(), *head.parameters()], 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.item())
        if (len(batches) - step) % max(1, len(batches) // REPORT_COUNT) == 0:
            print(
                f"step {step}/{len(batches)}: loss {np.mean(losses):.3f}, {time.process_time():.0f} CPU s", flush=True
            )
            losses = []
            save_adapter(layers, arguments.output_directory / ADAPTER_FILE, ADAPTER_SCALE)
            weights = {name: value.half().cpu() for name, value in head.state_dict().items()}
            save_file(weights, arguments.output_directory / HEAD_FILE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--pairs", type=int, default=52_000)
    parser.add_argument("--rank", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    train_verifier(parser.parse_args())
