import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.config.opinions import create_opinion_settings
from facetsum.errors import InputError
from facetsum.opinions.calibration import Candidate
from facetsum.opinions.codec import OpinionCodec
from facetsum.opinions.triples import LabelledSentence, Opinion

TEXT = "Steak was fine, Joe’s  crème brûlée and tea were not."
OPINIONS = (
    Opinion(None, "SERVICE#GENERAL", "positive"),
    Opinion("tea", "DRINKS#STYLE_OPTIONS", "negative", 40, 43),
    Opinion("Joe’s  crème brûlée", "FOOD#QUALITY", "negative", 16, 35),
)


def create_codec(opinions=OPINIONS, preset="fast", **overrides):
    return OpinionCodec.from_sentences([LabelledSentence(TEXT, opinions)], create_opinion_settings(preset, overrides))


def decode_opinions(output, text=TEXT):
    return [opinion for opinion, _, _ in create_codec().decode_output(output, text)]


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("form", ["phrase", "sentence"])
def test_encoded_opinions_decode_to_the_original_labels_and_offsets(preset, form, tmp_path):
    create_codec(preset=preset, form=form).save(tmp_path)
    loaded = OpinionCodec.load(tmp_path)
    assert [opinion for opinion, _, _ in loaded.decode_output(loaded.encode_opinions(OPINIONS), TEXT)] == list(
        reversed(OPINIONS)
    )


def test_plain_labels_are_encoded_as_lowercase_words():
    assert (
        create_codec().encode_opinions(OPINIONS[:2])
        == "tea | drinks style options | negative + it | service general | positive"
    )


def test_misspellings_are_corrected_and_unmatched_opinions_are_dropped():
    assert decode_opinions("steaks | food qualty | positive") == [Opinion("Steak", "FOOD#QUALITY", "positive", 0, 5)]
    assert (
        decode_opinions("lobster | food quality | positive + tea | parking | negative + tea | food quality | 5") == []
    )


def test_labels_that_differ_only_in_symbols_or_script_stay_distinct():
    opinions = tuple(Opinion(None, category) for category in ["a_b", "A#B", "料理", "接客"])
    codec = create_codec(opinions)
    assert codec.encode_opinions(opinions).isascii()
    assert {opinion for opinion, _, _ in codec.decode_output(codec.encode_opinions(opinions), TEXT)} == set(opinions)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("abİß' ’.%|+", max_size=8), st.text(max_size=5), st.text("abİß' ’.%|+\n", max_size=20))
def test_any_model_output_decodes_to_valid_opinions(target, noise, text):
    for opinion in decode_opinions(f"{target} | food {noise}quality | positive", text):
        assert opinion.category == "FOOD#QUALITY"
        assert opinion.target is None or text[opinion.start : opinion.end] == opinion.target != ""


def test_the_joint_task_has_every_labelled_element():
    categories = (Opinion(None, "food", "positive"),)
    assert (create_codec().form.task, create_codec(categories).form.task) == ("TASD", "ASD")
    with pytest.raises(InputError, match=r"cannot train TD\. They can train: AD, ASD"):
        create_codec(categories, task="TD")
    with pytest.raises(InputError, match="has none"):
        create_codec((*categories, Opinion(None, "food")))
    with pytest.raises(InputError, match="nothing to learn"):
        create_codec(())


def test_each_order_has_its_own_input_and_decodes_to_the_same_opinions():
    codec = create_codec(orders=6)
    assert len({codec.encode_input(TEXT, order=order) for order in range(6)}) == 6
    assert codec.encode_opinions(OPINIONS[1:2], order=1) == "drinks style options | negative | tea"
    for order in range(6):
        output = codec.encode_opinions(OPINIONS, order)
        assert {parsed.opinion for parsed in codec.decode_output(output, TEXT, order)} == set(OPINIONS)
        grammar = codec.create_grammar(TEXT, order)
        assert grammar.accepts(output, True) and all(grammar.accepts(output[:end], False) for end in range(len(output)))
    assert create_codec(orders=6, task="ASD").vote_count == 2
    assert create_codec(orders=6, form="sentence").vote_count == 1


@pytest.mark.parametrize("prefix", ["lobster", "eak", "Ste |", "tea | park", "tea | food quality +", "none +"])
def test_the_grammar_rejects_other_targets_labels_and_structures(prefix):
    assert not create_codec().create_grammar(TEXT).accepts(prefix, False)


def test_a_codec_of_release_0_4_keeps_its_input_and_its_confidence(tmp_path):
    form = {"task": "AD", "style": "phrase", "implicit": "it", "between_elements": "|", "between_opinions": "+"}
    config = {"form": form, "labels": {"category": {"food": "FOOD"}}, "max_input_tokens": 9, "max_target_tokens": 9}
    (tmp_path / "opinions.json").write_text(json.dumps(config))
    codec = OpinionCodec.load(tmp_path)
    assert (codec.encode_input("Good.", "We ate."), codec.vote_count) == ("Good.", 1)
    assert codec.calibration.compute_probabilities([Candidate(0.7, "negative", 1, 1)]) == pytest.approx([0.7])
