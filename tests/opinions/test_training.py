import json
import random

import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.config.opinions import create_opinion_settings
from facetsum.opinions.calibration import Calibration
from facetsum.opinions.codec import OpinionCodec
from facetsum.opinions.extractor import Extractor
from facetsum.opinions.readers import read_labelled_sentences
from facetsum.opinions.shards import OPINIONS_FILE, write_opinions
from facetsum.opinions.training import TargetAugmenter, split_validation_set, train_extractor
from facetsum.opinions.triples import LabelledSentence, Opinion
from facetsum.workspace.checkpoints import Checkpoints
from facetsum.workspace.store import Workspace


def test_training_and_validation_sets_share_no_review_and_no_text():
    sentences = [
        LabelledSentence(text, (), str(index)) for index in range(20) for text in (f"a{index}", f"b{index}", "Great!")
    ]
    training_set, validation_set = split_validation_set(sentences, 0.2, seed=0)
    assert len(validation_set) == 8
    assert not {sentence.review_id for sentence in training_set} & {sentence.review_id for sentence in validation_set}
    assert not {sentence.text for sentence in training_set} & {sentence.text for sentence in validation_set}


def test_replaced_targets_keep_their_category_and_have_valid_offsets():
    opinions = (
        Opinion("tea", "drinks", "positive", 0, 3),
        Opinion("pie", "food", "negative", 9, 12),
        Opinion(None, "price"),
    )
    sentences = [
        LabelledSentence("tea, not pie", opinions),
        LabelledSentence("red wine", (Opinion("red wine", "drinks", None, 0, 8),)),
    ]
    augmenter, rng = TargetAugmenter(sentences), random.Random(0)
    augmented = {augmenter.replace_targets(sentences[0], rng) for _ in range(20)}
    assert {sentence.text for sentence in augmented} == {"tea, not pie", "red wine, not pie"}
    for sentence in augmented:
        assert [o.category for o in sentence.opinions] == ["drinks", "food", "price"]
        assert all(sentence.text[o.start : o.end] == o.target for o in sentence.opinions[:2])


def test_a_model_with_votes_and_constraints_resolves_a_pronoun_from_its_context(tiny_settings, tmp_path):
    categories = {"soup.": "food", "wine.": "drinks"}
    rows = [
        {"text": text, "review_id": f"{context}{index}", "opinions": opinions}
        for index in range(10)
        for context, category in categories.items()
        for text, opinions in [(context, []), ("bad.", [{"category": category, "polarity": "negative"}])]
    ]
    (tmp_path / "train.json").write_text(json.dumps(rows))
    overrides = {
        "orders": 2,
        "context": True,
        "constrained": True,
        "training.max_input_tokens": 48,
        "training.steps": 200,
    }
    settings = create_opinion_settings("fast", tiny_settings | overrides)
    checkpoints = Checkpoints(Workspace(tmp_path), "checkpoints", tmp_path)
    train_extractor(read_labelled_sentences(tmp_path / "train.json"), settings, tmp_path / "model", checkpoints)

    reviews = [{"review_id": context, "sentences": [context, "bad."]} for context in categories]
    write_opinions(Extractor(tmp_path / "model"), [pa.RecordBatch.from_pylist(reviews)], {}, tmp_path)
    stored = pq.read_table(tmp_path / OPINIONS_FILE).to_pylist()
    assert [(row["review_id"], row["category"]) for row in stored] == list(categories.items())


def test_training_stores_a_calibration_that_is_fitted_on_the_validation_set(labelled_file, tiny_settings, tmp_path):
    sentences = read_labelled_sentences(labelled_file)
    settings = create_opinion_settings("fast", tiny_settings | {"validation_share": 0.3, "training.steps": 40})
    metadata = train_extractor(sentences, settings, tmp_path / "model", Checkpoints(Workspace(tmp_path), "c", tmp_path))
    assert metadata["validation_sentences"] == 2 and metadata["validation_f1"] is not None
    assert OpinionCodec.load(tmp_path / "model").calibration != Calibration()
