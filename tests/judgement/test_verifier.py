import numpy as np

from facetsum.judgement import verifier
from facetsum.judgement.verifier import load_verifier

PAIRS = [
    ("The lid leaks.", "Coffee drips from the lid whenever I tilt the mug."),
    ("The lid leaks.", "The handle came loose."),
    ("It is easy to assemble.", "Assembly was simple and took ten minutes."),
    ("It is easy to assemble.", "It is easy to clean."),
]


def test_a_supporting_sentence_scores_higher_than_a_related_one():
    logits = load_verifier().score_pairs(PAIRS)
    assert logits[[0, 2]].min() > logits[[1, 3]].max()


def test_a_logit_does_not_depend_on_the_other_pairs(monkeypatch):
    expected = load_verifier().score_pairs([*PAIRS, ("word " * 400, "text " * 4000)])[: len(PAIRS)]
    monkeypatch.setattr(verifier, "_PAIRS_PER_CHUNK", 1)
    np.testing.assert_allclose(load_verifier().score_pairs(PAIRS), expected, atol=0.05)


def test_the_int8_encoder_agrees_with_transformers(monkeypatch):
    load_token_encoder = verifier.load_token_encoder
    expected = load_verifier().score_pairs(PAIRS)
    monkeypatch.setattr(verifier, "load_token_encoder", lambda *arguments, **_: load_token_encoder(*arguments))
    np.testing.assert_allclose(verifier.Verifier().score_pairs(PAIRS), expected, atol=0.3)
