"""Fine-tune a sequence-to-sequence model: AdamW, warm-up, validation, checkpoints and resumption."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from facetsum.config.training import TrainingSettings
from facetsum.errors import InputError, ModelError
from facetsum.modeling.pretrained import (
    compute_learning_rate_factor,
    load_model,
    load_pretrained,
    load_tokenizer,
    select_device,
)
from facetsum.modeling.progress_bars import hide_progress_bars
from facetsum.modeling.seq2seq.batches import Pair, PairStream, batch_pairs, iter_training_batches, prefetch
from facetsum.modeling.seq2seq.checkpoints import (
    CheckpointStore,
    load_checkpoint,
    read_checkpoint_metadata,
    save_checkpoint,
)
from facetsum.modeling.seq2seq.gradients import GradientAccumulator, PreparedStep, select_training_mode
from facetsum.modeling.seq2seq.processes import get_process_count, get_rank
from facetsum.progress import Progress, ignore_progress

_LATEST_CHECKPOINT, _BEST_CHECKPOINT = "latest.safetensors", "best.safetensors"
_STEPS_PER_DIVERGENCE_CHECK = {"cpu": 1, "cuda": 50}  # a check waits for the device
_MAX_GRADIENT_NORM = 1.0
_DROPOUT_ATTRIBUTES = ("dropout_rate", "dropout", "attention_dropout", "activation_dropout")  # of T5 and BART


@dataclass(frozen=True)
class ValidationResult:
    step: int
    value: float  # lower is better


@dataclass
class TrainerState:
    """The metadata of the latest checkpoint. The field names are stored keys."""

    step: int = 0
    validation: list[ValidationResult] = field(default_factory=list)
    loss: float | None = None  # of the last step

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        return cls(document["step"], [ValidationResult(**entry) for entry in document["validation"]], document["loss"])


class Trainer:
    """Trains on CUDA if it is available, else on the CPU, in bfloat16 if the hardware supports it.

    Under `run_training`, only the main process validates, writes checkpoints and ends with the best weights.
    Divergence raises ModelError. No non-finite gradient is applied, and no non-finite weight is stored.
    `mode` is one of `TRAINING_MODES`, and by default that of `select_training_mode`.
    """

    def __init__(
        self, settings: TrainingSettings, new_tokens: Sequence[str] = (), seed: int = 0, mode: str | None = None
    ) -> None:
        self.settings, self.seed, self.device = settings, seed, select_device()
        self.is_main_process = get_rank() == 0
        self.best_validation: ValidationResult | None = None
        torch.manual_seed(seed)
        config = load_pretrained(AutoConfig, settings.model)
        for attribute in _DROPOUT_ATTRIBUTES:
            if hasattr(config, attribute):
                setattr(config, attribute, settings.dropout)
        # The CPU's fused attention has no gradient for T5's position bias, and its fallback is half as fast as eager.
        attention = "eager" if self.device.type == "cpu" else None
        self.model = load_model(AutoModelForSeq2SeqLM, settings.model, config=config, attn_implementation=attention)
        self.tokenizer = load_tokenizer(settings.model)
        self._add_tokens(new_tokens)
        for embeddings in (self.model.get_input_embeddings(), self.model.get_output_embeddings()):
            embeddings.requires_grad_(not settings.freeze_embeddings)
        self.model.to(self.device)
        mode = mode or select_training_mode(settings, self.device)
        self.gradients = GradientAccumulator(self.model, self.tokenizer, settings, mode)
        self._unchecked_steps: list[torch.Tensor] = []  # the loss and the gradient norm of each, on the device
        self.optimizer = torch.optim.AdamW(self.model.parameters(), weight_decay=settings.weight_decay, fused=True)

    def fit(
        self,
        stream: PairStream,
        pair_count: int,
        validate: Callable[[], float] | None,
        checkpoints: CheckpointStore,
        progress: Progress = ignore_progress,
    ) -> dict[str, Any]:
        """Train on `stream`, which has `pair_count` pairs per epoch, and keep the weights with the lowest `validate()`.

        A run that resumes from `checkpoints` ends with the same weights as an uninterrupted one. The result is the
        JSON metadata of the model's artifact: the final `TrainerState`, `best`, `pairs`, `device` and `processes`.
        """
        if not pair_count:
            raise InputError("There are no pairs to train on.")
        settings = self.settings
        epoch_step_limit = math.ceil(settings.epochs * math.ceil(pair_count / settings.batch_size))
        total_steps = min(settings.steps, epoch_step_limit or settings.steps)

        state = self._resume(checkpoints)
        last_checkpoint_time = time.monotonic()
        sort_by_length = self.gradients.mode != "packed"
        batches = iter_training_batches(stream, settings.batch_size, self.seed, sort_by_length=sort_by_length)
        steps = map(self.gradients.prepare_step, itertools.islice(batches, state.step, total_steps))
        with closing(prefetch(steps)) as prefetched_steps:
            for step in prefetched_steps:
                state.step += 1
                is_last_step = state.step == total_steps
                torch.manual_seed(self.seed + state.step)
                factor = compute_learning_rate_factor(state.step, total_steps, settings.warmup_steps)
                self._enqueue_step(step, settings.learning_rate * factor)
                if is_last_step or state.step % _STEPS_PER_DIVERGENCE_CHECK[self.device.type] == 0:
                    self._check_steps(state)
                if not self.is_main_process:
                    continue
                if validate and (state.step % settings.validate_every == 0 or is_last_step):
                    self._validate(validate, state, None if is_last_step else checkpoints)
                if not is_last_step and time.monotonic() - last_checkpoint_time >= settings.checkpoint_seconds:
                    self._check_steps(state)
                    self._require_finite_weights()
                    save_checkpoint(checkpoints, _LATEST_CHECKPOINT, self.model, self.optimizer, asdict(state))
                    last_checkpoint_time = time.monotonic()
                progress(state.step, total_steps)
        best = self.best_validation
        if self.is_main_process and best and best.step < total_steps:
            load_checkpoint(checkpoints, _BEST_CHECKPOINT, self.model)
        return asdict(state) | {
            "best": best and asdict(best),
            "pairs": pair_count,
            "device": self.device.type,
            "processes": get_process_count(),
        }

    def step(self, pairs: Sequence[Pair], learning_rate: float) -> float:
        """Apply one update with the gradient of all `pairs`, wait for it, and return their loss per target token."""
        self._enqueue_step(self.gradients.prepare_step(pairs), learning_rate)
        return self._read_last_loss()

    def compute_mean_loss(self, pairs: Sequence[Pair]) -> float:
        """The loss per target token, in evaluation mode."""
        self.model.eval()
        return self.gradients.compute_mean_loss(batch_pairs(pairs, self.settings.batch_size, sort_by_length=True))

    def save(self, output_directory: Path) -> None:
        """Write the model and the tokenizer in the standard transformers format."""
        self._require_finite_weights()
        with hide_progress_bars():
            self.model.save_pretrained(output_directory)
        self.tokenizer.save_pretrained(output_directory)

    def _add_tokens(self, tokens: Sequence[str]) -> None:
        """The embedding of a new token is initialized to the mean of its former subword embeddings."""
        new_tokens = [token for token in tokens if token not in self.tokenizer.get_vocab()]
        subword_ids = [self.tokenizer(token, add_special_tokens=False)["input_ids"] for token in new_tokens]
        self.tokenizer.add_tokens(new_tokens)
        weight = self.model.get_input_embeddings().weight
        if len(self.tokenizer) > len(weight):
            # T5's configuration always says tied, so resizing would discard a separate output layer, as in Flan-T5.
            self.model.config.tie_word_embeddings = self.model.get_output_embeddings().weight is weight
            self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        embeddings = self.model.get_input_embeddings().weight.data
        for token, ids in zip(new_tokens, subword_ids, strict=True):
            embeddings[self.tokenizer.convert_tokens_to_ids(token)] = embeddings[ids].mean(0)

    def _resume(self, checkpoints: CheckpointStore) -> TrainerState:
        """Restore the weights, the optimizer and `best_validation` from `checkpoints`, if there are any."""
        latest = read_checkpoint_metadata(checkpoints, _LATEST_CHECKPOINT)
        best = read_checkpoint_metadata(checkpoints, _BEST_CHECKPOINT)
        load_checkpoint(checkpoints, _LATEST_CHECKPOINT, self.model, self.optimizer)
        self.best_validation = ValidationResult(**best) if best else None
        return TrainerState.from_json(latest) if latest else TrainerState()

    def _enqueue_step(self, step: PreparedStep, learning_rate: float) -> None:
        """Start one update without waiting for the device. `_read_last_loss` reports whether it was finite."""
        if not self.model.training:
            self.model.train()
        parameters = self.optimizer.param_groups[0]["params"]
        loss = self.gradients.accumulate(step)
        # The gradients are already reduced, so every process has the same norm.
        loss_and_norm = torch.stack(
            [loss, torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM, foreach=True)]
        )
        self._unchecked_steps.append(loss_and_norm)
        # The fused optimizer skips the update where `found_inf` is 1, as it does for a GradScaler.
        vars(self.optimizer)["found_inf"] = (~loss_and_norm.isfinite().all()).float()
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=not self.gradients.uses_graphs)

    def _read_last_loss(self) -> float:
        """Wait for the unchecked steps, and raise ModelError if any of them diverged."""
        values, self._unchecked_steps = torch.stack(self._unchecked_steps).tolist(), []
        for loss, gradient_norm in values:
            _require_finite("the loss", loss)
            _require_finite("the gradient norm", gradient_norm)
        return float(values[-1][0])

    def _check_steps(self, state: TrainerState) -> None:
        if self._unchecked_steps:
            state.loss = self._read_last_loss()

    def _validate(
        self, validate: Callable[[], float], state: TrainerState, checkpoints: CheckpointStore | None
    ) -> None:
        """Record the result in `state`. If it is the best so far, store the weights in `checkpoints`."""
        self._check_steps(state)
        self._require_finite_weights()
        result = ValidationResult(state.step, validate())
        _require_finite("the validation result", result.value)
        state.validation.append(result)
        if self.best_validation is None or result.value <= self.best_validation.value:
            self.best_validation = result
            if checkpoints:
                save_checkpoint(checkpoints, _BEST_CHECKPOINT, self.model, None, asdict(result))

    def _require_finite_weights(self) -> None:
        """A finite gradient can still overflow a weight. This synchronizes the device, so `step` does not call it."""
        extrema = torch.stack([value for weight in self.model.parameters() for value in weight.detach().aminmax()])
        _require_finite("a weight", extrema.abs().max().item())


def _require_finite(description: str, value: float) -> None:
    if not math.isfinite(value):
        raise ModelError(f"Training diverged: {description} is {value}. Lower training.learning_rate.")
