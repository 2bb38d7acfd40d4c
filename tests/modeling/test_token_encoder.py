import shutil
import string

import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from facetsum.errors import ModelError
from facetsum.modeling.token_encoder import load_token_encoder

TEXTS = ["a b c", "", "the quick brown fox jumps over the lazy dog", "x"] * 40
MAX_TOKENS = 16


@pytest.fixture(scope="module")
def model_name(tmp_path_factory):
    directory = tmp_path_factory.mktemp("encoder")
    letters = string.ascii_lowercase
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(tokens), initializer_range=0.05, **sizes)).save_pretrained(directory)
    return str(directory)


def encode_texts(encoder):
    """The hidden state of every token of TEXTS, in order."""
    token_ids = [encoding.ids for encoding in encoder.tokenizer.encode_batch(TEXTS)]
    assert max(map(len, token_ids)) == MAX_TOKENS
    states = {
        index: row[: len(token_ids[index])]
        for indices, batch in encoder.iter_hidden_states(token_ids)
        for index, row in zip(indices, batch, strict=True)
    }
    return torch.cat([states[index] for index in range(len(TEXTS))])


def test_int8_gives_nearly_the_same_states_and_is_converted_once(model_name, monkeypatch):
    expected = encode_texts(load_token_encoder(model_name, MAX_TOKENS))
    states = encode_texts(load_token_encoder(model_name, MAX_TOKENS, allow_int8=True))
    assert torch.cosine_similarity(states, expected).min() > 0.99
    if not torch.cuda.is_available():
        monkeypatch.delattr("facetsum.modeling.encoder.Encoder")
        assert torch.equal(encode_texts(load_token_encoder(model_name, MAX_TOKENS, allow_int8=True)), states)


def test_loading_hides_the_progress_bars_of_transformers_and_restores_them(model_name, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("FACETSUM_CACHE", str(tmp_path))
    monkeypatch.setattr("transformers.utils.logging._tqdm_active", True)
    load_token_encoder(model_name, MAX_TOKENS, allow_int8=True)
    assert "Loading weights" not in capsys.readouterr().err
    BertModel.from_pretrained(model_name)
    assert "Loading weights" in capsys.readouterr().err


@pytest.mark.parametrize("config", ["", '{"model_type": "bert", "hidden_act": "gelu"}'])
def test_a_damaged_encoder_is_named(config, tmp_path):
    (tmp_path / "config.json").write_text(config)
    with pytest.raises(ModelError, match="Cannot load the model"):
        load_token_encoder(str(tmp_path), MAX_TOKENS, allow_int8=True)


def test_an_encoder_without_a_tokenizer_is_rejected(model_name, tmp_path):
    shutil.copytree(model_name, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))
    with pytest.raises(ModelError, match="no tokenizer"):
        load_token_encoder(str(tmp_path / "model"), MAX_TOKENS, allow_int8=True)
