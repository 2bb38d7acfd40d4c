import math
import subprocess
import sys

import pytest
import torch

from facetsum.config.training import TrainingSettings
from facetsum.errors import ModelError
from facetsum.modeling.seq2seq.generator import DecodingOptions, Generator, ScoredText
from facetsum.modeling.seq2seq.trainer import Trainer

PAIRS = {"the soup was good": "soup positive", "bad wine": "wine negative + drinks", "we left the waiter": "none"}


@pytest.fixture(scope="module")
def generators(tiny_t5, tmp_path_factory):
    trainer, directory = Trainer(TrainingSettings(str(tiny_t5))), tmp_path_factory.mktemp("trained")
    for _ in range(30):
        trainer.step(list(PAIRS.items()), 0.01)
    trainer.save(directory)
    return [Generator(directory, 8, runtime) for runtime in ("ctranslate2", "transformers")]


@pytest.mark.parametrize("beams", [1, 2])
def test_both_runtimes_generate_the_training_targets_in_input_order(generators, beams):
    for generator in generators:
        assert generator.generate(list(PAIRS), DecodingOptions(beams)) == list(PAIRS.values())
        assert generator.generate([], DecodingOptions(beams)) == []


def test_constrained_decoding_changes_only_invalid_outputs(generators):
    def accepts(text, is_complete):
        valid = ("soup positive", "wine positive")
        return text in valid if is_complete else any(choice.startswith(text) and text for choice in valid)

    probabilities = []
    for generator in generators:
        inputs = ["the soup was good", "bad wine"]
        kept, changed = generator.generate_constrained(inputs, [accepts] * 2, 16)
        assert kept == generator.generate_scored(inputs, DecodingOptions(max_tokens=16))[0]
        assert changed.text == "wine positive"
        probabilities.append(changed.log_probabilities)
    assert probabilities[0] == pytest.approx(probabilities[1], abs=0.2)  # int8 rounding
    assert math.exp(sum(probabilities[0])) < 0.2


@pytest.mark.parametrize("options", [DecodingOptions(max_tokens=16), DecodingOptions(2, 16, 2)])
def test_both_runtimes_give_the_same_probabilities_across_many_batches(generators, options):
    quantized_outputs, float_outputs = (
        generator.generate_scored(list(PAIRS) * 200, options) for generator in generators
    )
    assert (
        [output.text for output in quantized_outputs]
        == [output.text for output in float_outputs]
        == list(PAIRS.values()) * 200
    )
    for quantized, expected in zip(quantized_outputs, float_outputs, strict=True):
        assert quantized.end_offsets == expected.end_offsets
        assert quantized.log_probabilities == pytest.approx(expected.log_probabilities, abs=0.1)  # int8 rounding
        assert 0.2 < math.exp(sum(quantized.log_probabilities)) < 1


@pytest.mark.parametrize("max_tokens", [2, 16])
def test_rescoring_gives_the_probabilities_of_greedy_decoding(generators, max_tokens):
    for generator in generators:
        greedy = generator.generate_scored(list(PAIRS), DecodingOptions(max_tokens=max_tokens))
        rescored = generator.generate_scored(list(PAIRS), DecodingOptions(max_tokens=max_tokens, no_repeat_ngram=3))
        for output, expected in zip(rescored, greedy, strict=True):
            assert (output.text, output.end_offsets) == (expected.text, expected.end_offsets)
            assert output.log_probabilities == pytest.approx(expected.log_probabilities, abs=0.01)


@pytest.mark.parametrize("runtime", ["ctranslate2", "transformers"])
@pytest.mark.parametrize("options", [DecodingOptions(4, 8, 0), DecodingOptions(1, 8, 1), DecodingOptions(4, 8, 2)])
def test_scored_generation_applies_beams_and_no_repeat_ngram(tiny_t5, runtime, options):
    inputs = ["the soup was good", "bad wine", "we left", "waiter", "good food", "it was none"]
    generator = Generator(tiny_t5, runtime=runtime)
    texts = [output.text.strip() for output in generator.generate_scored(inputs, options)]
    assert texts == generator.generate(inputs, options)
    assert texts != generator.generate(inputs, DecodingOptions(max_tokens=8))


@pytest.mark.parametrize("options", [DecodingOptions(max_tokens=6), DecodingOptions(2, 6, 2)])
def test_an_output_does_not_depend_on_the_other_inputs(tiny_t5, options):
    generator = Generator(tiny_t5, runtime="ctranslate2")
    inputs = [" ".join(("the soup was good " * 12).split()[:length]) for length in range(1, 40)]
    assert generator.generate_scored(inputs, options) == [
        generator.generate_scored([text], options)[0] for text in inputs
    ]


def test_a_span_has_the_summed_log_probability_of_its_tokens():
    scored = ScoredText("ab cd", [0, 2, 5], [-1.0, -2.0, -4.0])
    assert (scored.sum_log_probabilities(0, 2), scored.sum_log_probabilities(2, 5)) == (-3, -4)


def test_token_limits_apply_to_outputs_and_inputs(generators):
    for generator in generators:
        assert generator.generate(["bad wine"], DecodingOptions(max_tokens=2)) == ["wine negative"]
        assert generator.is_within_input_limit("soup " * 7)
        assert not generator.is_within_input_limit("soup " * 8)


def test_a_truncated_tokenizer_file_raises_model_error(tmp_path):
    (tmp_path / "tokenizer.json").write_text('{"version": ')
    with pytest.raises(ModelError, match=r"Cannot load tokenizer\.json"):
        Generator(tmp_path)


def test_loading_preserves_the_torch_thread_count(tiny_t5, request):
    original_count = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(original_count))
    torch.set_num_threads(2)
    Generator(tiny_t5)
    assert torch.get_num_threads() == 2


@pytest.mark.slow
def test_a_process_that_ends_right_after_decoding_exits_cleanly(tiny_t5):
    script = f"""
import os, pathlib, sys
from facetsum.modeling.seq2seq.generator import DecodingOptions, Generator
if hasattr(os, "sched_setaffinity"):  # on one core, a worker is still releasing resources when the script ends
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
generator = Generator(pathlib.Path({str(tiny_t5)!r}), runtime="ctranslate2")
sys.setswitchinterval(5)
generator.generate_scored(["the soup"], DecodingOptions(max_tokens=4))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
