import math

import polars as pl
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.config.corpus import CorpusSettings
from facetsum.corpus.inputs import format_model_input
from facetsum.corpus.pairs import build_pairs, rank_inputs
from facetsum.workspace import schemas

ASPECTS = ["rooms", "food", "staff"]
REVIEW_SETTINGS = CorpusSettings(target="review", input_tokens=24, keywords=2, min_words=2, max_words=9, min_reviews=2)

scores = st.lists(st.sampled_from([-1.0, -0.25, 0.0, 0.5, 0.75]), min_size=3, max_size=3)
keywords = st.dictionaries(st.sampled_from(["bed", "egg", "desk", "tea"]), scores, max_size=2)
sentences = st.lists(st.tuples(st.integers(1, 6), scores, keywords), min_size=1, max_size=3)
reviews = st.lists(
    st.tuples(st.sampled_from("ab"), st.sampled_from([False] * 4 + [True]), scores, sentences), max_size=9
)


def create_rows(generated_reviews):
    rows, documents = [], []
    for number, (entity, is_copy, document, own_sentences) in enumerate(generated_reviews):
        ids = {"entity_id": entity, "review_id": f"r{number}", "is_copy": is_copy}
        documents.append(ids | {"scores": document})
        for position, (words, z, keyword_scores) in enumerate(own_sentences):
            text = " ".join([f"s{number}x{position}"] * words)
            keyword_rows = [{"word": word, "scores": values} for word, values in keyword_scores.items()]
            rows.append(
                ids | {"position": position, "text": text, "scores": z, "sentiment": z, "keywords": keyword_rows}
            )
    return rows, documents


def compute_loss(z, code):
    """Equation 7."""
    return round(
        sum(math.log(1 + math.exp(-value * (1 if is_set else -1))) for value, is_set in zip(z, code, strict=True)), 4
    )


def build_reference_input(usable, code, target_review_id, options):
    ranked = sorted(usable, key=lambda row: compute_loss(row["scores"], code))[: options.input_tokens // 8 + 4]
    chosen, token_count = [], 0
    for row in (row for row in ranked if row["review_id"] != target_review_id):
        token_count += len(row["text"]) // 4 + 2
        if token_count <= options.input_tokens or not chosen:
            chosen.append(row["text"])
    best_scores = {}
    for occurrence in (
        occurrence for row in usable if row["review_id"] != target_review_id for occurrence in row["keywords"]
    ):
        if occurrence["word"] not in best_scores or max(occurrence["scores"]) > max(best_scores[occurrence["word"]]):
            best_scores[occurrence["word"]] = occurrence["scores"]
    words = sorted(best_scores, key=lambda word: (compute_loss(best_scores[word], code), word))[: options.keywords]
    codes = " ".join(f"[{name}]" for name, is_set in zip(ASPECTS, code, strict=True) if is_set)
    return chosen and f"[CODE] {codes} [KEY] {' '.join(words)} " + " ".join(f"[SNT] {text}" for text in chosen)


def build_reference_pairs(rows, documents, options):
    """The published loop, one pair at a time."""
    pairs = {}
    for document in documents:
        originals = [row for row in rows if row["entity_id"] == document["entity_id"] and not row["is_copy"]]
        usable = [row for row in originals if max(row["scores"]) > 0]
        target = " ".join(row["text"] for row in usable if row["review_id"] == document["review_id"])
        code = [value > 0 for value in document["scores"]]
        has_enough_reviews = len({row["review_id"] for row in originals}) >= options.min_reviews
        fits = options.min_words <= len(target.split()) <= options.max_words
        if (
            has_enough_reviews
            and any(code)
            and fits
            and (text := build_reference_input(usable, code, document["review_id"], options))
        ):
            pairs[document["review_id"]] = (text, target)
    return pairs


def build_pair_rows(rows, documents, options, count=100, seed=0):
    scored = pa.Table.from_pylist(rows, schemas.SENTENCES), pa.Table.from_pylist(documents, schemas.DOCUMENTS)
    return build_pairs(*scored, ASPECTS, options, count, seed).to_pylist()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(reviews)
def test_the_sql_equals_the_reference_implementation(generated_reviews):
    rows, documents = create_rows(generated_reviews)
    built = build_pair_rows(rows, documents, REVIEW_SETTINGS)
    assert {pair["review_id"]: (pair["input"], pair["target"]) for pair in built} == build_reference_pairs(
        rows, documents, REVIEW_SETTINGS
    )
    assert build_pair_rows(rows[::-1], documents[::-1], REVIEW_SETTINGS) == built


def test_inference_builds_the_input_that_training_does():
    rows, _ = create_rows([("a", False, [1, 0, 0], [(n, [n / 8, -1, 0.5], {"bed": [0.5, 0, 0]})]) for n in range(1, 7)])
    ranked = rank_inputs(
        pa.Table.from_pylist(rows, schemas.SENTENCES), [("b", [0]), ("a", [0])], ASPECTS, REVIEW_SETTINGS
    )
    assert ranked.select("query", "input").rows() == [
        (1, build_reference_input(rows, [True, False, False], None, REVIEW_SETTINGS))
    ]


def test_the_seed_selects_the_pairs_and_max_pairs_limits_them():
    rows, documents = create_rows([("ab"[n % 2], False, [1, 0, 0], [(3, [1, 0, 0], {})]) for n in range(30)])
    first, second = (
        {pair["review_id"] for pair in build_pair_rows(rows, documents, REVIEW_SETTINGS, 10, seed)} for seed in (0, 1)
    )
    assert len(first) == len(second) == 10 and first != second


def test_splits_are_by_entity():
    rows, documents = create_rows([("ab"[n % 2], False, [1, 0, 0], [(3, [1, 0, 0], {})]) for n in range(30)])
    splits = {(pair["entity_id"], pair["split"]) for pair in build_pair_rows(rows, documents, REVIEW_SETTINGS)}
    assert sorted(split for _, split in splits) == ["train", "validation"] and len(dict(splits)) == 2


def test_markers_in_review_text_are_escaped():
    frame = pl.DataFrame({"aspects": [["a]"]], "keywords": [["[KEY]"]], "sentences": [["x [SNT] y </s>"]]})
    assert frame.select(format_model_input(REVIEW_SETTINGS)).item() == "[CODE] [a)] [KEY] (KEY) [SNT] x (SNT) y (/s)"
