"""Seeded property tests: words and clauses cover every sentence, and spans index it."""

import random

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from facetsum.judgement.model import load_clause_model
from facetsum.judgement.tables import judge_sentences
from facetsum.judgement.tokenization import Words
from facetsum.key_points.spans import read_spans

FRAGMENTS = [
    *["The room was clean", "but the staff were rude", "and", "so", "wasn’t", "café", "e\u0301", "部屋", "שלום", "İ"],
    *[" ", " ", "  ", ", ", ". ", " - ", "\t", "\n", "\x00", "\x1b[2J", "\xa0", "\u200d", "'", "(", "$5", "👎🏽", "❤️"],
]


def generate_sentences(seed):
    generator = random.Random(seed)

    def draw_fragment():
        if generator.random() < 0.8:
            return generator.choice(FRAGMENTS)
        return chr(generator.choice([generator.randrange(0xD800), generator.randrange(0xE000, 0x110000)]))

    return ["".join(draw_fragment() for _ in range(generator.randrange(14))) for _ in range(200)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rows", [slice(None), slice(37, 120), slice(5, 5)])
def test_words_cover_each_sentence_of_a_sliced_array(seed, rows):
    sentences = generate_sentences(seed)
    for string_type in (pa.string(), pa.large_string()):
        words = Words.from_sentences(pa.array(sentences, string_type)[rows])
        for sentence, start, end in zip(sentences[rows], words.offsets[:-1], words.offsets[1:], strict=True):
            texts = [words.distinct[index] for index in words.indices[start:end]]
            assert "".join(texts) == sentence and all(texts)
            assert words.starts[start:end].tolist() == np.cumsum([0, *map(len, texts)])[:-1].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_clauses_cover_each_sentence_and_spans_index_it(seed):
    sentences = generate_sentences(seed)
    clauses, joined = judge_sentences(sentences), [""] * len(sentences)
    for clause in clauses.to_pylist():
        index = int(clause["review_id"])
        assert clause["start"] == len(joined[index]) and clause["text"] and -1 <= clause["sentiment"] <= 1
        joined[index] += clause["text"]
    assert joined == sentences and len(clauses) > sum(map(bool, sentences))
    for span in read_spans(clauses).iter_rows(named=True):
        assert span["sentence"] == sentences[int(span["review_id"])]
        assert span["sentence"][span["start"] : span["end"]] == span["text"]


@pytest.mark.parametrize("sentences", [[], [""], ["", ""], [" "], ["", "Fine.", ""]])
def test_an_empty_sentence_has_no_clause(sentences):
    clauses = load_clause_model().judge(sentences)
    assert clauses.sentence_indices.tolist() == [index for index, sentence in enumerate(sentences) if sentence]
    assert np.linalg.norm(clauses.vectors, axis=1) == pytest.approx(1, abs=1e-4)


def test_the_result_depends_on_neither_the_chunk_size_nor_the_slice(monkeypatch):
    sentences = [*generate_sentences(0)[:40], "The room was clean but the staff were rude. " * 20]
    expected = load_clause_model().judge(sentences[10:])
    monkeypatch.setattr("facetsum.judgement.model._WORDS_PER_CHUNK", 32)
    clauses = load_clause_model().judge(pa.array(sentences)[10:])
    assert clauses.sentence_indices.tolist() == expected.sentence_indices.tolist()
    assert clauses.starts.tolist() == expected.starts.tolist()
    np.testing.assert_allclose(clauses.vectors, expected.vectors, atol=1e-4)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["It is small, ", "but it is clean."], ["It is small", "it is clean."]),
        (["- And cheap + ", "so we stayed"], ["cheap", "we stayed"]),
        (["So far so good."], ["So far so good."]),
        (["Sound is A+"], ["Sound is A+"]),
        (["-5 degrees inside"], ["-5 degrees inside"]),
        (["> 5 minutes to load"], ["> 5 minutes to load"]),
    ],
)
def test_a_span_omits_only_what_joins_clauses(texts, expected):
    starts = np.cumsum([0, *map(len, texts)], dtype=np.int32)[:-1]
    clauses = pl.DataFrame({"start": starts, "text": texts, "is_copy": False, "vector": None}).to_arrow()
    assert read_spans(clauses)["text"].to_list() == expected
