import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM

from facetsum.errors import ModelError
from facetsum.modeling.seq2seq import quantization
from facetsum.modeling.seq2seq.quantization import balance_output_layer, get_or_create_int8_model


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("FACETSUM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def model_directory(tiny_t5, tmp_path):
    return shutil.copytree(tiny_t5, tmp_path / "model")


def read_converted_weights(model_directory):
    return (get_or_create_int8_model(model_directory) / "model.bin").read_bytes()


def test_balancing_rescales_the_final_norm_and_preserves_the_logits(tiny_t5):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_t5)
    norm = model.decoder.final_layer_norm.weight.data
    norm[:3] = torch.tensor([64.0, -4.0, 0.0])
    tokens = {"input_ids": torch.tensor([[5, 6, 1]]), "decoder_input_ids": torch.tensor([[0, 7]])}
    before = model(**tokens).logits
    torch.testing.assert_close(balance_output_layer(model)(**tokens).logits, before, atol=1e-4, rtol=1e-4)
    assert norm[:4].tolist() == [8, -2, 0, 1]


def test_a_copy_of_a_model_reuses_its_conversion(tiny_t5, model_directory, monkeypatch):
    expected = get_or_create_int8_model(tiny_t5)
    monkeypatch.setattr(quantization, "_convert_model", lambda *arguments: pytest.fail("Converted again."))
    assert get_or_create_int8_model(model_directory) == expected


@pytest.mark.parametrize(("file_name", "save"), [("model.safetensors", save_file), ("pytorch_model.bin", torch.save)])
def test_other_weights_get_another_conversion(tiny_t5, model_directory, file_name, save):
    weights = load_file(tiny_t5 / "model.safetensors")
    (model_directory / "model.safetensors").unlink()
    save(weights, model_directory / file_name)
    original = read_converted_weights(model_directory)
    save({name: -tensor for name, tensor in weights.items()}, model_directory / file_name)
    assert read_converted_weights(model_directory) != original


@pytest.mark.parametrize("damage", ["bit flip", "truncation", "deletion"])
def test_a_damaged_conversion_is_rebuilt(model_directory, damage):
    weights_file = get_or_create_int8_model(model_directory) / "model.bin"
    expected = weights_file.read_bytes()
    if damage == "bit flip":
        corrupted = bytearray(expected)
        corrupted[len(corrupted) // 2] ^= 1
        weights_file.write_bytes(corrupted)
    elif damage == "truncation":
        weights_file.write_bytes(expected[:100])
    else:
        weights_file.unlink()
    assert read_converted_weights(model_directory) == expected


def test_truncated_weights_raise_a_model_error_and_cache_nothing(model_directory, cache_directory):
    weights_file = model_directory / "model.safetensors"
    weights_file.write_bytes(weights_file.read_bytes()[:-8])
    with pytest.raises(ModelError, match="Cannot load the model"):
        get_or_create_int8_model(model_directory)
    assert not list(cache_directory.iterdir())


def test_weights_that_change_during_conversion_are_not_cached(model_directory, cache_directory, monkeypatch):
    convert_model = quantization._convert_model

    def modify_and_convert(source, output_directory):
        weights = {name: -tensor for name, tensor in load_file(source / "model.safetensors").items()}
        save_file(weights, source / "model.safetensors")
        convert_model(source, output_directory)

    monkeypatch.setattr(quantization, "_convert_model", modify_and_convert)
    with pytest.raises(ModelError, match="changed while"):
        get_or_create_int8_model(model_directory)
    assert not list(cache_directory.iterdir())
