"""A real model, served by llama.cpp on loopback."""

import json
import shutil
import socket
import subprocess
from contextlib import suppress

import httpx
import pytest

from facetsum.config.key_points import KeyPointSettings
from facetsum.ingest.pipeline import read_reviews
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.grouping import group_clauses
from facetsum.modeling.revisions import fetch_model_directory
from facetsum.summarizer.language_model import LanguageModelWriter

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
API_KEY = "key-of-the-test-server"
REVIEWS = [
    *("Our bed was really comfortable.", "The bed was so comfortable.", "Very comfortable bed!"),
    *("The walls were very thin.", "Our walls were so thin.", "Really thin walls."),
    *("The breakfast was delicious.", "Delicious breakfast!", "Our breakfast was really delicious."),
]

pytestmark = pytest.mark.slow


def convert_to_gguf(model_name, output_path):
    """llama.cpp's converter is not in its conda package, and SmolLM2 needs little of it."""
    import gguf
    from safetensors.torch import load_file

    directory = fetch_model_directory(model_name)
    config, tokenizer = (json.loads((directory / name).read_bytes()) for name in ("config.json", "tokenizer.json"))
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(output_path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(head_counts["q_proj"])
    writer.add_head_count_kv(head_counts["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special_tokens else "NORMAL"] for token in tokens])
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer)

    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(directory / "model.safetensors").items():
        array = tensor.float().numpy()
        if head_count := head_counts.get(name.split(".")[-2]):  # llama.cpp interleaves the halves of a rotary pair
            array = array.reshape(head_count, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        dtype = gguf.GGMLQuantizationType["Q8_0" if array.ndim == 2 else "F32"]
        writer.add_tensor(name_map.get_name(name, (".weight",)), gguf.quantize(array, dtype), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def server_url(tmp_path, wait_until):
    if not shutil.which("llama-server"):
        pytest.skip("llama-server is not on PATH")
    convert_to_gguf(MODEL, model_path := tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key {API_KEY} --threads 1 --parallel 1 --ctx-size 1024".split()
    url = f"http://127.0.0.1:{port}/v1"

    def is_ready():
        assert process.poll() is None, "llama-server has exited."
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    with subprocess.Popen(["llama-server", "--model", model_path, *options]) as process:
        try:
            wait_until(is_ready)
            yield url
        finally:
            process.kill()


def test_a_real_model_writes_key_points(server_url, create_controller, tmp_path, monkeypatch):
    clauses = judge_reviews(read_reviews(REVIEWS))
    key_points = group_clauses(clauses, create_controller(REVIEWS), KeyPointSettings()).key_points
    monkeypatch.setenv("FACETSUM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FACETSUM_LLM_URL", server_url)
    monkeypatch.setenv("FACETSUM_LLM_TIMEOUT", "300")

    unauthorized = LanguageModelWriter(MODEL)
    assert unauthorized.write_key_points(key_points[:1]) == [None]
    assert unauthorized.get_usage().failure_counts == {"HTTP 401": 1}

    monkeypatch.setenv("FACETSUM_LLM_API_KEY", API_KEY)
    writer = LanguageModelWriter(MODEL)
    sentences = writer.write_key_points(key_points)
    text = " ".join(filter(None, sentences))
    assert writer.get_usage().failure_counts == {}
    assert sum(word in text for word in ("comfortable", "thin", "delicious")) >= 2, writer.list_answers()

    repeated = LanguageModelWriter(MODEL)
    assert repeated.write_key_points(key_points) == sentences and repeated.get_usage().request_count == 0
