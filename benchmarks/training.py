"""Time T5's training loop and the transformers `Trainer` alike: one epoch of warm-up, then one that is timed."""

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from facetsum.config.training import TrainingSettings
from facetsum.modeling.pretrained import load_model, load_pretrained, select_device, select_dtype
from facetsum.modeling.seq2seq.batches import Pair
from facetsum.modeling.seq2seq.trainer import Trainer


class StepTimer:
    """Records the end of each of the two epochs, after the device has finished it."""

    def __init__(self, pair_count: int, batch_size: int) -> None:
        self.pair_count, self.epoch_steps = pair_count, math.ceil(pair_count / batch_size)
        self._times = [time.perf_counter()]

    def record_step(self, step: int) -> None:
        if step % self.epoch_steps == 0:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            self._times.append(time.perf_counter())

    @property
    def warmup_seconds(self) -> float:
        return self._times[1] - self._times[0]

    @property
    def pairs_per_second(self) -> float:
        return self.pair_count / (self._times[2] - self._times[1])


class _DiscardedCheckpoints:
    def fetch(self, name: str) -> None:
        return None

    def store(self, name: str, write: Callable[[Path], None]) -> None:
        pass


def measure_fit(trainer: Trainer, pairs: Sequence[Pair]) -> StepTimer:
    """`Trainer.fit`, which includes tokenizing. The settings of `trainer` must allow two epochs of `pairs`."""
    timer = StepTimer(len(pairs), trainer.settings.batch_size)
    trainer.fit(lambda epoch: pairs, len(pairs), None, _DiscardedCheckpoints(), lambda step, _: timer.record_step(step))
    return timer


def measure_transformers_trainer(settings: TrainingSettings, pairs: Sequence[Pair]) -> StepTimer:
    """The `Trainer` at its defaults, with the batch size, dropout and precision of facetsum's, on tokenized pairs."""
    tokenizer, device = load_pretrained(transformers.AutoTokenizer, settings.model), select_device()
    examples = [
        tokenizer(source, truncation=True, max_length=settings.max_input_tokens).data
        | {"labels": tokenizer(target, truncation=True, max_length=settings.max_target_tokens)["input_ids"]}
        for source, target in pairs
    ]
    model = load_model(transformers.AutoModelForSeq2SeqLM, settings.model, dropout_rate=settings.dropout)
    timer = StepTimer(len(pairs), settings.batch_size)

    class TimerCallback(transformers.TrainerCallback):
        def on_step_end(self, arguments: Any, state: Any, control: Any, **options: Any) -> None:
            timer.record_step(state.global_step)

    with tempfile.TemporaryDirectory() as output_directory:
        arguments = transformers.TrainingArguments(
            output_directory,
            num_train_epochs=2,
            per_device_train_batch_size=settings.batch_size,
            bf16=select_dtype(device) == torch.bfloat16,
            use_cpu=device.type == "cpu",
            dataloader_pin_memory=device.type == "cuda",
            save_strategy="no",
            disable_tqdm=True,
            report_to="none",
        )
        arguments._n_gpu = min(1, arguments.n_gpu)  # on several GPUs, DataParallel would multiply the batch size
        collator = transformers.DataCollatorForSeq2Seq(tokenizer)
        trainer = transformers.Trainer(model, arguments, collator, examples, callbacks=[TimerCallback()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return timer
