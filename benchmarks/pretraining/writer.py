"""Train the shipped writer, a LoRA adapter over T5, on a CPU or with CUDA.

Usage: python -m benchmarks.pretraining.writer WORK_DIRECTORY/sentences.parquet ADAPTER_FILE [OPTIONS]
"""

from __future__ import annotations

import argparse
import random
import time
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import torch
from torch import nn
from torch.nn import functional
from transformers import AutoTokenizer, T5ForConditionalGeneration

from benchmarks.pretraining.adapters import attach_adapter, load_adapter, save_adapter
from benchmarks.pretraining.examples import iter_labelled_examples, iter_written_examples
from benchmarks.pretraining.groups import iter_labelled_key_points
from benchmarks.pretraining.writer_pairs import PairSampler
from facetsum.modeling.batching import pad_sequences

FREQUENT_TOKEN_COUNT, RANDOM_TOKEN_COUNT = 1500, 700  # with a batch's own tokens, the rows of the sampled softmax
UP_LEARNING_RATE, DOWN_LEARNING_RATE = 3e-3, 1e-3
SYNTHETIC_RATIO = 0.25  # groups assembled from single labelled clauses, for each real one; they cover many more domains
WARMUP_STEPS, REPORT_COUNT, VALIDATION_PAIR_COUNT = 20, 8, 192

EncodedPair = tuple[list[int], list[int]]


def split_batches(pairs: list[EncodedPair], batch_size: int) -> list[list[EncodedPair]]:
    """Each batch has sources of similar length and targets of similar length, which minimizes padding."""
    pairs = sorted(pairs, key=lambda pair: (len(pair[0]) // 2, len(pair[1]) * (-1) ** (len(pair[0]) // 2)))
    return [pairs[start : start + batch_size] for start in range(0, len(pairs), batch_size)]


def compute_loss(model: T5ForConditionalGeneration, batch: list[EncodedPair], rows: torch.Tensor) -> torch.Tensor:
    """The summed cross-entropy, over the `rows` of the output layer and those of the batch's own tokens."""
    sources, targets = (pad_sequences(side, 0).to(model.device) for side in zip(*batch, strict=True))
    encoded = model.encoder(input_ids=sources, attention_mask=sources != 0).last_hidden_state
    states = model.decoder(
        input_ids=functional.pad(targets[:, :-1], (1, 0)),
        encoder_hidden_states=encoded,
        encoder_attention_mask=sources != 0,
        use_cache=False,
    ).last_hidden_state
    rows = torch.cat([rows.to(model.device), sources.flatten(), targets.flatten()]).unique()
    logits = states[targets != 0] * model.config.d_model**-0.5 @ model.lm_head.weight[rows].T
    return functional.cross_entropy(logits, torch.searchsorted(rows, targets[targets != 0]), reduction="sum")


def count_target_tokens(pairs: list[EncodedPair]) -> int:
    return sum(len(target) for _, target in pairs)


def train_adapter(arguments: argparse.Namespace) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")
    tokenizer = AutoTokenizer.from_pretrained(arguments.base)
    model = T5ForConditionalGeneration.from_pretrained(arguments.base, dropout_rate=arguments.dropout)
    frozen_blocks = (f"encoder.block.{index}." for index in range(arguments.frozen_layers))
    layers = attach_adapter(model, arguments.rank, ("lm_head", *frozen_blocks))
    if arguments.initial:
        load_adapter(layers, arguments.initial)
    model.to("cuda" if torch.cuda.is_available() else "cpu")

    def encode_pairs(pairs: list[tuple[str, str]]) -> list[EncodedPair]:
        sources, targets = (tokenizer(list(side)).input_ids for side in zip(*pairs, strict=True))
        return [pair for pair in zip(sources, targets, strict=True) if tokenizer.unk_token_id not in pair[1]]

    sentences = pq.read_table(arguments.sentences)["text"].to_pylist()
    examples = [*iter_labelled_examples(sentences), *iter_written_examples()]
    key_points = list(iter_labelled_key_points(sentences))
    sampler, pairs = PairSampler(examples, arguments.seed), list[EncodedPair]()
    validation = encode_pairs(sampler.sample_key_point_pairs(item for item in key_points if item.is_held_out))
    validation = validation[:VALIDATION_PAIR_COUNT]
    while len(pairs) < arguments.pairs:
        epoch = sampler.sample_key_point_pairs(item for item in key_points if not item.is_held_out)
        epoch += sampler.sample_epoch()[: round(SYNTHETIC_RATIO * len(epoch))]
        sampler.rng.shuffle(epoch)
        pairs += encode_pairs(epoch)[: arguments.pairs - len(pairs)]
    batches = split_batches(pairs, arguments.batch_size)
    random.Random(0).shuffle(batches)
    token_counts = Counter(token for _, target in pairs for token in target)
    frequent_rows = torch.tensor([token for token, _ in token_counts.most_common(FREQUENT_TOKEN_COUNT)])
    all_rows = torch.arange(model.config.vocab_size)

    groups = [
        {"params": [layer.up for layer in layers.values()], "lr": UP_LEARNING_RATE},
        {"params": [layer.down for layer in layers.values()], "lr": DOWN_LEARNING_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARMUP_STEPS, 1 - step / len(batches))
    )
    tokens_per_batch, losses = count_target_tokens(pairs) / len(batches), []
    for step, batch in enumerate(batches, 1):
        rows = torch.cat([frequent_rows, torch.randint(len(all_rows), (RANDOM_TOKEN_COUNT,))])
        loss = compute_loss(model.train(), batch, rows) / tokens_per_batch
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.detach())
        if step % 20 == 0:
            mean_loss = torch.stack(losses[-20:]).mean()
            print(f"step {step}/{len(batches)}: loss {mean_loss:.3f}, {time.process_time():.0f} CPU s", flush=True)
        if (len(batches) - step) % max(1, len(batches) // REPORT_COUNT) == 0:
            with torch.no_grad():
                total = sum(compute_loss(model.eval(), part, all_rows) for part in split_batches(validation, 24))
            print(f"held-out loss {total / count_target_tokens(validation):.3f}", flush=True)
            save_adapter(layers, arguments.adapter)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--base", default="google-t5/t5-small", help="the name or the directory of T5-small")
    parser.add_argument("--pairs", type=int, default=80_000, help="each epoch samples new ones")
    parser.add_argument("--batch-size", type=int, default=24)
    parser.add_argument("--rank", type=int, default=48)
    parser.add_argument("--initial", type=Path, help="an adapter of the same rank, to continue from")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--frozen-layers", type=int, default=2)
    parser.add_argument("--dropout", type=float, default=0.0)
    train_adapter(parser.parse_args())
