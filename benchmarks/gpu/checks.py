"""Each check computes outputs to compare and throughputs, on whichever device its process sees."""

import gc
import itertools
import math
import time
from argparse import Namespace
from collections.abc import Callable
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers

from benchmarks import baselines
from benchmarks.gpu.workloads import create_long_pairs, create_short_pairs, read_reviews
from benchmarks.training import StepTimer, measure_fit, measure_transformers_trainer
from facetsum.aspects.domain import Domain
from facetsum.config.controller import ControllerSettings
from facetsum.config.environment import TRAINING_MODES
from facetsum.config.training import TrainingSettings
from facetsum.controller.bags import Bags
from facetsum.controller.encodings import encode_words
from facetsum.controller.scorer import Controller
from facetsum.controller.teacher import compute_teacher_scores
from facetsum.controller.training import train_controller
from facetsum.judgement.model import load_clause_model
from facetsum.modeling.pretrained import select_device, select_dtype
from facetsum.modeling.revisions import fetch_model_directory
from facetsum.modeling.seq2seq.batches import Pair
from facetsum.modeling.seq2seq.generator import DecodingOptions, Generator
from facetsum.modeling.seq2seq.trainer import Trainer

type Outputs = dict[str, np.ndarray]
type Timings = dict[str, dict[str, float]]

# For floats, of the relative error in the 2-norm. For other outputs, of the share of unequal values.
# bfloat16 has 3 significant digits, and one changed token changes the rest of a generated text.
_TOLERANCES = {
    "clause vectors": 0.02,
    "clause sentiment": 0.02,
    "clause counts": 0.02,
    "teacher scores": 0.2,
    "student scores": 0.2,
    "losses": 0.05,
    "gradients": 0.3,
    "first log-probabilities": 0.2,
    "greedy texts": 0.5,
    "beam texts": 0.5,
}
_DOMAIN = Domain({"rooms": ["room", "bed"], "food": ["breakfast", "food"], "service": ["staff", "service"]})
_COMPARED_REVIEW_COUNT, _COMPARED_PAIR_COUNT = 100, 4
_LEARNING_RATE = 1e-4
_GRADIENT_STRIDE = 97  # every such element is compared


class Check:
    def __init__(self, options: Namespace) -> None:
        self.options, self.reviews = options, read_reviews(options.reviews, options.review_count)
        self.compared_reviews = self.reviews[:_COMPARED_REVIEW_COUNT]

    def compute_outputs(self) -> Outputs:
        return {}

    def measure_throughputs(self) -> Timings:
        return {}

    def _train_controller(self) -> Controller:
        settings = ControllerSettings(self.options.encoder, steps=self.options.steps)
        return train_controller(
            self.compared_reviews, _DOMAIN, settings.override({"student_steps": 3 * self.options.steps})
        )


class ClauseCheck(Check):
    def compute_outputs(self) -> Outputs:
        model, sentences = load_clause_model(), list(itertools.chain(*self.compared_reviews))
        unsplit = model.judge(sentences, split=False)
        return {
            "clause vectors": unsplit.vectors,
            "clause sentiment": unsplit.sentiment,
            "clause counts": np.bincount(model.judge(sentences).sentence_indices),
        }


class ControllerCheck(Check):
    def compute_outputs(self) -> Outputs:
        controller, bags = self._train_controller(), Bags.from_reviews(self.compared_reviews)
        _, teacher_scores, _ = compute_teacher_scores(controller.teacher, bags, encode_words(controller.encoder, bags))
        return {"teacher scores": teacher_scores, "student scores": controller.score(bags).sentences}


class ScoringCheck(Check):
    def measure_throughputs(self) -> Timings:
        scorer = baselines.TransformerScorer(len(_DOMAIN.names), self.options.baseline_encoder)
        controller = self._train_controller()

        def score_reviews() -> int:
            sentences = list(itertools.chain(*self.reviews))
            load_clause_model().judge(sentences)
            controller.score(Bags.from_reviews(self.reviews))
            return len(sentences)

        timing = _measure_pair(score_reviews, lambda: scorer.score_reviews(self.compared_reviews))
        return {"sentences judged and scored in memory": timing}


class GenerationCheck(Check):
    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.model_directory = fetch_model_directory(options.model)
        self.generator = Generator(self.model_directory, runtime="transformers")

    def compute_outputs(self) -> Outputs:
        inputs = [source for source, _ in create_short_pairs(self.reviews, 4 * _COMPARED_PAIR_COUNT)]
        greedy = self.generator.generate_scored(inputs, DecodingOptions(max_tokens=8))
        beam = self.generator.generate_scored(inputs, DecodingOptions(beams=2, max_tokens=8, no_repeat_ngram=3))
        return {
            "first log-probabilities": np.array([sum(output.log_probabilities[:1]) for output in greedy], float),
            "greedy texts": np.array([output.text for output in greedy]),
            "beam texts": np.array([output.text for output in beam]),
        }

    def measure_throughputs(self) -> Timings:
        baseline, batch_size = baselines.TransformersGenerator(self.model_directory), self.options.batch_size
        inputs = [source for source, _ in create_long_pairs(self.reviews, 16 * batch_size, self.options.input_tokens)]
        decoding = DecodingOptions(beams=2, max_tokens=baseline.SUMMARY_TOKENS, no_repeat_ngram=3)
        timing = _measure_pair(
            lambda: len(self.generator.generate(inputs, decoding)),
            lambda: baseline.generate_summaries(inputs[:batch_size]),
        )
        return {"texts generated with beam 2": timing}


class TrainingCheck(Check):
    def __init__(self, options: Namespace, mode: str) -> None:
        super().__init__(options)
        settings = TrainingSettings(
            options.model,
            steps=2 * options.steps,  # one epoch of warm-up, which meets every shape, and one that is timed
            batch_size=options.batch_size,
            learning_rate=_LEARNING_RATE,
            max_input_tokens=options.input_tokens,
        )
        self.trainer, self.first_steps_seconds = Trainer(settings, mode=mode), 0.0

    def compute_outputs(self) -> Outputs:
        """Alternating shapes replay each graph on new data. Adam's first moment is a mean of all the gradients."""
        pair_count, start_time = _COMPARED_PAIR_COUNT, time.perf_counter()
        long_pairs = create_long_pairs(self.reviews, 2 * pair_count, self.options.input_tokens)
        short_pairs = create_short_pairs(self.reviews, 4 * pair_count)
        batches = [long_pairs[::2], short_pairs[::2], long_pairs[1::2], short_pairs[1::2]]
        losses = [self.trainer.step(pairs, _LEARNING_RATE) for pairs in batches]
        self.first_steps_seconds = time.perf_counter() - start_time
        state, parameters = self.trainer.optimizer.state, self.trainer.model.parameters()
        moments = [state[parameter]["exp_avg"].flatten()[::_GRADIENT_STRIDE] for parameter in parameters]
        return {
            "losses": np.array([*losses, self.trainer.compute_mean_loss(short_pairs)]),
            "gradients": torch.cat(moments).cpu().numpy(),
        }

    def measure_throughputs(self) -> Timings:
        options, timings = self.options, {}
        pair_count = options.steps * options.batch_size
        workloads = {
            f"pairs with {options.input_tokens}-token inputs": create_long_pairs(
                self.reviews, pair_count, options.input_tokens
            ),
            "short pairs": create_short_pairs(self.reviews, pair_count),
        }
        for unit, pairs in workloads.items():
            timer = measure_fit(self.trainer, pairs)
            baseline = _measure_baseline_once(self.trainer.settings, tuple(pairs))
            warmup_seconds = timer.warmup_seconds + self.first_steps_seconds  # those steps compile
            timings[unit] = _create_timing(timer.pairs_per_second, baseline.pairs_per_second, warmup_seconds)
        return timings


_CHECKS = {
    "clauses": ClauseCheck,
    "controller": ControllerCheck,
    "scoring": ScoringCheck,
    "generation": GenerationCheck,
}
_expected_outputs: dict[str, Outputs] = {}
# A CPU would otherwise use int8 or bfloat16, whose rounding would count against the GPU.
_without_int8 = mock.patch("facetsum.modeling.token_encoder._is_plain_bert", lambda name: False)
_without_cpu_bfloat16 = mock.patch("torch.cpu._is_avx512_bf16_supported", lambda: False)


def describe_machine() -> str:
    device = select_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU: no GPU was found"
    return f"{name}, {select_dtype(device)}, torch {torch.__version__}, transformers {transformers.__version__}"


@_without_int8
def run_on_device(name: str, options: Namespace) -> tuple[Outputs, Timings]:
    gc.collect()  # the previous check's model and graphs
    check = _create_check(name, options)
    return check.compute_outputs(), check.measure_throughputs()


@_without_int8
@_without_cpu_bfloat16
def compute_expected_outputs(name: str, options: Namespace) -> Outputs:
    """Every training mode is compared with the padded one."""
    name = "padded" if name in TRAINING_MODES else name
    if name not in _expected_outputs:
        _expected_outputs[name] = _create_check(name, options).compute_outputs()
    return _expected_outputs[name]


def compare_outputs(actual: Outputs, expected: Outputs) -> dict[str, dict[str, float]]:
    def compute_difference(values: np.ndarray, reference: np.ndarray) -> float:
        if values.shape != reference.shape:
            return math.inf
        if reference.dtype.kind != "f":
            return float(np.mean(values != reference))
        return float(np.linalg.norm(values - reference) / max(np.linalg.norm(reference), 1e-12))

    return {
        name: {"value": compute_difference(actual[name], reference), "tolerance": _TOLERANCES[name]}
        for name, reference in expected.items()
    }


def _create_check(name: str, options: Namespace) -> Check:
    transformers.logging.disable_progress_bar()
    return TrainingCheck(options, name) if name in TRAINING_MODES else _CHECKS[name](options)


@cache
def _measure_baseline_once(settings: TrainingSettings, pairs: tuple[Pair, ...]) -> StepTimer:
    return measure_transformers_trainer(settings, pairs)


def _measure_pair(process: Callable[[], int], process_baseline: Callable[[], int]) -> dict[str, Any]:
    """Each function returns its unit count after copying its results to the CPU. Its first call is a warm-up."""

    def measure_calls(function: Callable[[], int]) -> tuple[float, float]:
        start_time = time.perf_counter()
        function()
        warm_time = time.perf_counter()
        return function() / (time.perf_counter() - warm_time), warm_time - start_time

    throughput, warmup_seconds = measure_calls(process)
    return _create_timing(throughput, measure_calls(process_baseline)[0], warmup_seconds)


def _create_timing(throughput: float, baseline: float, warmup_seconds: float) -> dict[str, float]:
    return {
        "facetsum": throughput,
        "baseline": baseline,
        "ratio": throughput / baseline,
        "warmup_seconds": warmup_seconds,
    }
