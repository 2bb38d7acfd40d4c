import json

import pytest

from facetsum.errors import InputError
from facetsum.evaluation.metrics import evaluate
from facetsum.evaluation.overlap import human_scores
from facetsum.evaluation.references import load_outputs, load_references

REFERENCES = {
    ("inn", "service"): ["Friendly staff."],
    ("lodge", "service"): ["Rude staff."],
    ("inn", "general"): ["Friendly staff and tasty breakfast."],
}
SUMMARIES = {
    ("inn", "service"): "The staff were friendly and helpful. The staff were friendly and friendly.",
    ("lodge", "service"): "The staff were friendly and helpful. The staff were impolite.",
}


def test_sentences_are_compared_with_reviews_of_the_same_entity(reviews, encoder):
    result = json.loads(json.dumps(evaluate(SUMMARIES, REFERENCES, reviews, encoder=encoder), allow_nan=False))
    assert [result["aspect"][name] for name in ("supported", "quoted", "stutter", "missing")] == [75, 25, 50, 0]
    assert [result["general"][name] for name in ("r1", "supported", "count", "missing")] == [0, None, 1, 1]


def test_metrics_that_need_reviews_or_a_model_are_optional(reviews):
    assert not {"supported", "quoted"} & evaluate(SUMMARIES, REFERENCES)["aspect"].keys()
    assert {"supported", "quoted"} & evaluate(SUMMARIES, REFERENCES, reviews, None)["aspect"].keys() == {"quoted"}


def test_mismatched_entity_ids_raise_an_error(reviews):
    with pytest.raises(InputError, match="No summary has"):
        evaluate({("motel", "service"): "Fine."}, REFERENCES)
    with pytest.raises(InputError, match='no reviews of "lodge"'):
        evaluate(SUMMARIES, REFERENCES, reviews.slice(0, 2), None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "kind", "expected", "stutter"),
    [
        ("acesum", "aspect", [32.28, 9.46, 25.55, 2.71], 31),
        ("acesum_ext", "aspect", [30.81, 8.80, 23.69, 3.47], 1),
        ("hercules_abs", "aspect", [29.40, 7.56, 22.22, 1.70], 0),
        ("lexrank", "aspect", [27.45, 7.46, 20.96, 3.78], 0),
        ("acesum", "general", [39.54, 11.43, 22.04, 1.44], 52),
        ("hercules_abs", "general", [42.30, 12.13, 24.97, 2.11], 0),
        ("hiro_mistral7b", "general", [35.74, 5.34, 18.75, 3.99], 0),
        ("gpt4", "general", [30.33, 4.35, 16.15, 2.65], 0),
    ],
)
def test_published_scores_are_reproduced(shared_data, system, kind, expected, stutter):
    summaries = load_outputs(shared_data / "space/published_outputs.jsonl")[system]
    result = evaluate(summaries, load_references(shared_data / "space/test.json"))[kind]
    assert [round(result[name], 2) for name in ("r1", "r2", "rl", "lift")] == expected
    assert round(result["stutter"]) == stutter


@pytest.mark.slow
def test_human_scores_are_reproduced(shared_data):
    rows = human_scores(load_references(shared_data / "space/test.json")).values()
    rounded = [[round(row.r1, 2), round(row.r2, 2), round(row.rl, 2), round(row.lift, 1)] for row in rows]
    assert rounded == [[44.53, 18.19, 34.38, 15.9], [49.29, 18.52, 28.86, 11.6]]
