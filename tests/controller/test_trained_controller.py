"""The quality of trained and pretrained models' output."""

import pytest

from facetsum.controller.clause_scores import score_sentences
from facetsum.controller.loading import load_controller


def get_present_aspects(row):
    return {aspect for aspect, score in row["scores"].items() if score > 0}


def test_sentences_get_their_aspects(demo_pipeline):
    rows = demo_pipeline.tag(
        ["The breakfast was delicious.", "The staff were friendly.", "We came on a Tuesday.", "", "!"]
    )
    assert list(map(get_present_aspects, rows)) == [{"food"}, {"service"}, set(), set(), set()]


def test_sentiment_is_by_aspect(demo_pipeline):
    first, second = demo_pipeline.tag(
        ["Great room, rude staff.", "The staff were lovely but the breakfast was terrible."]
    )
    assert (first["sentiment"]["rooms"], first["sentiment"]["service"]) == ("positive", "negative")
    assert (second["sentiment"]["service"], second["sentiment"]["food"]) == ("positive", "negative")


@pytest.mark.slow
def test_the_controller_beats_stemmed_seeds_on_human_labels(hotels_pipeline, shared_data):
    from facetsum.aspects.seeds import mask_seed_texts
    from facetsum.evaluation.labels import load_hotel_labels, macro_f1, sentiment_scores

    labels = load_hotel_labels(*(shared_data / f"absa/hotels/{split}.txt" for split in ("train", "dev")))
    controller = load_controller(hotels_pipeline.workspace, hotels_pipeline.state.controller)
    scores, _ = score_sentences(controller, labels.texts)
    order = [hotels_pipeline.domain.names.index(name) for name in labels.domain.names]
    predicted = scores.sentences[:, order] > 0
    assert macro_f1(predicted, labels.aspects) > macro_f1(mask_seed_texts(labels.texts, labels.domain), labels.aspects)
    assert sentiment_scores(scores.sentiment[:, order], predicted, labels)[1] > 85


def test_words_that_the_sample_lacks_get_their_aspects(demo_pipeline):
    rows = demo_pipeline.tag(["The waitress was impolite.", "The carpet was grimy.", "The omelette was rubbery."])
    assert [max(row["scores"], key=row["scores"].get) for row in rows] == ["service", "cleanliness", "food"]
    assert all(map(get_present_aspects, rows))
