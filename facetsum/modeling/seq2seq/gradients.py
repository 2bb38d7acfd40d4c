"""Compute the gradient of a batch of pairs: in micro-batches, over processes, and with no wait for the device."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from facetsum.config.environment import read_compute_settings
from facetsum.config.training import TrainingSettings
from facetsum.modeling.pretrained import enable_mixed_precision, get_device_memory
from facetsum.modeling.seq2seq.batches import Batch, Pair, collate_pairs
from facetsum.modeling.seq2seq.graphs import GraphedBackward
from facetsum.modeling.seq2seq.packing import PackedBatch, RowLayout, compute_packed_loss, pack_batch, round_up
from facetsum.modeling.seq2seq.processes import get_process_count, get_rank

_CPU_ATTENTION_CELLS = 2**20  # per micro-batch: 4 inputs of 512 tokens
# Of GPU memory, for one attention score of one head. It covers all activations at 512 tokens, with a margin of 2.
_BYTES_PER_ATTENTION_SCORE = 64
_PACKED_LAYOUT = RowLayout(pairs_per_row=4)
_GRAPHED_LAYOUT = RowLayout(source_multiple=64, target_multiple=32)  # few distinct shapes, so few graphs


class PreparedStep(NamedTuple):
    """This process's share of a batch, on the CPU."""

    micro_batches: list[Batch | PackedBatch]
    token_counts: torch.Tensor  # the target tokens of each micro-batch


def select_training_mode(settings: TrainingSettings, device: torch.device) -> str:
    """One of `TRAINING_MODES`. On CUDA, `settings.pack` does not apply: see docs/infrastructure.md."""
    if device.type == "cuda":
        return read_compute_settings().gpu_training
    return "packed" if settings.pack else "padded"


class _LossModule(torch.nn.Module):
    """DistributedDataParallel requires the whole loss computation to be one forward call."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch | PackedBatch) -> torch.Tensor:
        with enable_mixed_precision(self.model.device):
            if isinstance(batch, PackedBatch):
                return compute_packed_loss(self.model, batch)
            loss: torch.Tensor = self.model(**batch._asdict(), use_cache=False).loss
            return loss


class GradientAccumulator:
    """`mode` is one of `TRAINING_MODES`. A model other than T5 is always "padded".

    Graphs are captured only on CUDA and in a single process. Elsewhere their modes still pad to the same shapes.
    """

    def __init__(self, model: Any, tokenizer: Any, settings: TrainingSettings, mode: str) -> None:
        self.settings, self.device, self.config = settings, model.device, model.config
        self.mode = mode if model.config.model_type == "t5" else "padded"
        # Truncation is mutable state of a tokenizer, so the thread that calls `prepare_step` has its own.
        self._tokenizer, self._training_tokenizer = tokenizer, copy.deepcopy(tokenizer)
        self._max_attention_cells = self._compute_max_attention_cells()
        self._layout = self._select_layout()
        self._loss_module = _LossModule(model)
        self._ddp_module = DistributedDataParallel(self._loss_module) if dist.is_initialized() else None
        if self.mode == "compiled":
            for block in (*model.encoder.block, *model.decoder.block):  # equal blocks share one compilation
                block.compile(dynamic=False)
        self.uses_graphs = self.mode in ("graphed", "compiled") and self.device.type == "cuda" and not self._ddp_module
        self._backward: Callable[..., torch.Tensor] = (
            GraphedBackward(self._run_backward) if self.uses_graphs else self._run_backward
        )

    def prepare_step(self, pairs: Sequence[Pair]) -> PreparedStep:
        """Every process passes the same `pairs`. This does not use the device, so a background thread can call it."""
        shard = pairs[get_rank() :: get_process_count()]
        # A process with an empty shard must still take part in the all-reduce, so it runs one pair with weight 0.
        step = self._create_micro_batches(shard or pairs[:1], self._training_tokenizer, self._layout)
        return step._replace(token_counts=step.token_counts * bool(shard))

    def accumulate(self, step: PreparedStep) -> torch.Tensor:
        """Add the gradient of the loss per target token to `grad`, and return that loss on the device."""
        token_counts = self._copy_to_device(step.token_counts)
        # DistributedDataParallel averages the gradients of the processes, and their sum is needed.
        weights = token_counts * get_process_count() / _sum_over_processes(token_counts.sum())
        losses = []
        for batch, weight in zip(step.micro_batches, weights, strict=True):
            is_last = batch is step.micro_batches[-1]
            with self._ddp_module.no_sync() if self._ddp_module and not is_last else nullcontext():
                losses.append(self._backward(weight, *map(self._copy_to_device, batch)))
        return _sum_over_processes(torch.stack(losses).sum()) / get_process_count()

    @torch.no_grad()
    def compute_mean_loss(self, batches: Sequence[Sequence[Pair]]) -> float:
        """The loss per target token, in this process alone."""
        layout = self._layout if self.mode == "packed" else None
        summed_losses, token_count = [], 0.0
        with torch.compiler.set_stance("force_eager") if self.mode == "compiled" else nullcontext():
            for pairs in batches:
                step = self._create_micro_batches(pairs, self._tokenizer, layout)
                for batch, count in zip(step.micro_batches, step.token_counts.tolist(), strict=True):
                    summed_losses.append(self._loss_module(type(batch)(*map(self._copy_to_device, batch))) * count)
                    token_count += count
        return torch.stack(summed_losses).sum().item() / token_count

    def _run_backward(self, loss_weight: torch.Tensor, *tensors: torch.Tensor) -> torch.Tensor:
        batch = PackedBatch(*tensors) if self._layout else Batch(*tensors)
        loss: torch.Tensor = (self._ddp_module or self._loss_module)(batch) * loss_weight
        loss.backward()
        return loss.detach()

    def _create_micro_batches(self, pairs: Sequence[Pair], tokenizer: Any, layout: RowLayout | None) -> PreparedStep:
        batch = collate_pairs(pairs, tokenizer, self.settings)
        input_length = round_up(batch.input_ids.shape[1], layout.source_multiple if layout else 1)
        parts = batch.split(self._compute_max_row_count(input_length))
        return PreparedStep(
            [pack_batch(part, layout, self.config.decoder_start_token_id) if layout else part for part in parts],
            torch.tensor([float(part.count_target_tokens()) for part in parts]),
        )

    def _select_layout(self) -> RowLayout | None:
        if self.mode != "compiled":
            return {"padded": None, "packed": _PACKED_LAYOUT, "graphed": _GRAPHED_LAYOUT}[self.mode]
        # One shape for the whole run, so that each block is compiled once.
        source_length = round_up(self.settings.max_input_tokens, 16)
        shard_size = -(-self.settings.batch_size // get_process_count())
        return RowLayout(
            row_multiple=min(shard_size, self._compute_max_row_count(source_length)),
            source_multiple=source_length,
            target_multiple=round_up(self.settings.max_target_tokens, 16),
        )

    def _compute_max_attention_cells(self) -> int:
        """The limit of rows * (input length)² in a micro-batch, to which the memory of attention is proportional."""
        if self.device.type == "cpu":
            return _CPU_ATTENTION_CELLS
        head_count: int = self.config.num_hidden_layers * self.config.num_attention_heads
        return get_device_memory(self.device) // (head_count * _BYTES_PER_ATTENTION_SCORE)

    def _compute_max_row_count(self, input_length: int) -> int:
        return max(1, self._max_attention_cells // input_length**2)

    def _copy_to_device(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy from unpinned memory would wait for every queued kernel."""
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor


def _sum_over_processes(value: torch.Tensor) -> torch.Tensor:
    if dist.is_initialized():
        dist.all_reduce(value)
    return value
