"""A saved controller reveals neither the words that only one or two reviews contain, nor their order."""

import json
import string
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

import facetsum
from facetsum.aspects.domain import Domain
from facetsum.config.controller import ControllerSettings
from facetsum.controller.bags import Bags
from facetsum.controller.redaction import remove_rare_words
from facetsum.controller.scorer import Controller
from facetsum.controller.student import compute_pretrained_vectors
from facetsum.controller.training import train_controller
from facetsum.controller.vocabulary import list_public_words
from facetsum.errors import WorkspaceError
from facetsum.text.words import split_words

FILLER_WORDS = [f"{first}{second}x" for first in "abcdefgh" for second in string.ascii_lowercase]
DICTIONARY = ["smith", "balcony", *FILLER_WORDS, *string.ascii_lowercase]
COMMON_REVIEWS = [["The room was clean.", "The breakfast was awful."]] * 40 + [["The balcony room had brekfast."]] * 3
RARE_REVIEWS = [
    ["Zorbulia Smith cleaned room 4417.", "Zorbulia Smith left room 4417 awful.", "The breakfest in the room."],
    ["Smith said to call 5550199 about the room.", "The room wasn't clean, Zorbulia."],
]
RARE_WORDS = ["zorbulia", "4417", "5550199", "breakfest"]  # and "smith", which is in the dictionary


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "encoder"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *DICTIONARY, *(f"##{c}" for c in string.ascii_lowercase)]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def train(encoder_directory):
    settings = ControllerSettings(encoder=str(encoder_directory), labels="exact", steps=60, student_steps=30)
    return lambda reviews: train_controller(reviews, Domain({"rooms": ["room"], "food": ["breakfast"]}), settings)


@pytest.fixture(scope="module", params=["trained", "redacted"])
def saved_controller(request, train, tmp_path_factory):
    if request.param == "trained":
        controller = train(COMMON_REVIEWS + RARE_REVIEWS)
    else:  # trained on a sample in which the same words are common
        controller = train(COMMON_REVIEWS + RARE_REVIEWS * 3)
        assert set(RARE_WORDS) <= set(controller.vocabulary.words.to_pylist())
        controller = remove_rare_words(controller, Bags.from_reviews(COMMON_REVIEWS + RARE_REVIEWS))
    controller.save(directory := tmp_path_factory.mktemp("controller"))
    return Controller.load(directory)


def test_the_vocabulary_does_not_depend_on_rare_words_or_on_review_order(saved_controller, train):
    words = saved_controller.vocabulary.words.to_pylist()
    assert words == train(COMMON_REVIEWS[::-1]).vocabulary.words.to_pylist()
    assert {"brekfast", "smith", "wasn't"} <= set(words) and not set(RARE_WORDS) & set(words)


def test_the_embedding_of_a_rare_dictionary_word_has_no_residual(saved_controller):
    teacher, vocabulary = saved_controller.encoder, saved_controller.vocabulary
    vectors = compute_pretrained_vectors(vocabulary, teacher).double().numpy()
    rows = saved_controller.student.embedding.weight.detach().cpu().double().numpy()
    common_words = set(Bags.from_reviews(COMMON_REVIEWS).words.to_pylist())
    is_public = np.array([word.isalpha() and word not in common_words for word in vocabulary.words.to_pylist()])
    residuals = np.abs(rows - vectors @ np.linalg.lstsq(vectors[is_public], rows[is_public])[0]).max(1)
    rare_residual, common_residual = residuals[vocabulary.encode(pa.array(["smith", "room"], pa.large_string()))]
    assert rare_residual < 1e-5 and common_residual > 1e-4


@pytest.mark.parametrize("has_encoder", [True, False])
def test_saving_a_format_1_workspace_removes_its_rare_words(
    extract_release_fixture, list_file_versions, encoder_directory, tmp_path, monkeypatch, caplog, has_encoder
):
    (tmp_path / "encoder").mkdir()  # the workspace names its encoder by this relative path
    monkeypatch.chdir(encoder_directory.parent if has_encoder else tmp_path)
    workspace = extract_release_fixture() / "workspace"
    file_versions, pipeline = list_file_versions(workspace), facetsum.load(workspace)
    texts = pipeline.sql("SELECT text FROM reviews")["text"].to_pylist()
    review_counts = Counter(word for text in texts for word in set(split_words([text])[0].to_pylist()))
    common_words = {word for word, count in review_counts.items() if count >= 3}

    pipeline.save(tmp_path / "saved")

    saved = facetsum.load(tmp_path / "saved")
    directory = tmp_path / "saved" / saved.state.controller
    words = json.loads((directory / "vocabulary.json").read_text())[2:]
    public_words = list_public_words(DICTIONARY, pipeline.domain) if has_encoder else []
    assert words == sorted({*common_words, *public_words})
    assert not (directory / "usage.safetensors").exists()
    assert saved.tag(["The room was clean."]) == pipeline.tag(["The room was clean."])
    assert saved.summarize(texts, method="extractive")[0]["summary"]
    assert ("less accurate" in caplog.text) != has_encoder
    assert list_file_versions(workspace) == file_versions

    saved.save(tmp_path / "second")
    assert facetsum.load(tmp_path / "second").state == saved.state


def test_a_format_1_controller_cannot_be_saved_without_reviews(extract_release_fixture, tmp_path):
    with pytest.raises(WorkspaceError, match="rare words"):
        facetsum.load(extract_release_fixture() / "saved").save(tmp_path / "copy")
    assert not (tmp_path / "copy").exists()
