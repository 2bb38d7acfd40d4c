import numpy as np
import pyarrow as pa
import torch

from facetsum.aspects.domain import Domain
from facetsum.config.controller import ControllerSettings
from facetsum.controller.bags import Bags
from facetsum.controller.mil import MultipleInstanceModel
from facetsum.controller.sampling import sample_reviews
from facetsum.controller.scorer import Controller
from facetsum.controller.student import Student, create_windows
from facetsum.controller.vocabulary import SPECIAL_TOKENS, Vocabulary
from facetsum.ingest.pipeline import read_reviews
from facetsum.sample import HOTELS


def test_a_reviews_scores_do_not_depend_on_the_other_reviews():
    reviews = read_reviews(HOTELS)["sentences"].to_pylist() * 3  # more than one chunk of `Student.predict`
    vocabulary = Vocabulary([*SPECIAL_TOKENS, *Bags.from_reviews(reviews).words.unique().to_pylist()])
    torch.manual_seed(0)
    controller = Controller(
        domain=Domain({"rooms": ["room"], "food": ["breakfast"]}),
        settings=ControllerSettings(),
        unseen=[],
        vocabulary=vocabulary,
        teacher=MultipleInstanceModel(8, 2, "mip", 2),
        student=Student(len(vocabulary.words), 8, 2),
    )
    together, alone = controller.score(Bags.from_reviews(reviews)), controller.score(Bags.from_reviews(reviews[-1:]))
    for level in ("words", "sentences", "reviews"):
        expected = getattr(alone, level)
        np.testing.assert_allclose(getattr(together, level)[-len(expected) :], expected, atol=1e-4)


def test_predict_equals_forward():
    student, offsets = Student(50, 8, 3), np.array([0, 0, 1, 5000, 5000, 9000, 20_000, 20_000])
    ids = np.random.default_rng(0).integers(50, size=offsets[-1], dtype=np.int32)
    expected = student(create_windows(ids, offsets), offsets).detach().numpy()
    np.testing.assert_allclose(student.predict(ids, offsets), expected, atol=1e-5)


def test_the_sample_includes_a_rare_aspect_and_ignores_row_order():
    texts = [f"Room {number} was fine." for number in range(500)] + ["The sauna was cold."]
    table, domain = pa.table({"text": texts, "sentences": [[text] for text in texts]}), Domain({"spa": ["sauna"]})
    settings = ControllerSettings(sample_reviews=20)
    sample = sample_reviews(lambda: [table], domain, settings, 0)
    assert len(sample) == 21 and ["The sauna was cold."] in sample
    assert sample_reviews(lambda: [table[300:], table[:300]], domain, settings, 0) == sample


def test_the_sample_stops_at_the_sentence_limit():
    reviews = [[f"Room {number} was fine."] * 4 for number in range(100)]
    table = pa.table({"text": list(map(" ".join, reviews)), "sentences": reviews})
    assert (
        len(sample_reviews(lambda: [table], Domain({"rooms": ["room"]}), ControllerSettings(sample_sentences=42), 0))
        == 10
    )
