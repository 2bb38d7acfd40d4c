import json
import re
import shutil
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facetsum.config.composition import RULES
from facetsum.config.corpus import CorpusSettings
from facetsum.config.key_points import KeyPointSettings
from facetsum.config.settings import Settings
from facetsum.config.summaries import SummarySettings
from facetsum.controller.scoring import score_table
from facetsum.corpus.opinions import NO_STATEMENT
from facetsum.corpus.pairs import select_opinion_groups
from facetsum.ingest.pipeline import read_reviews
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.grouping import group_clauses
from facetsum.modeling.seq2seq.generator import DecodingOptions, Generator
from facetsum.summarizer.config_file import CONFIG_FILENAME
from facetsum.summarizer.loading import load_writer
from facetsum.summarizer.model import resolve_writer_directory, train_summarizer
from facetsum.summarizer.output_cache import OutputCache
from facetsum.summarizer.pairs import select_accepted_pairs, write_candidates
from facetsum.summarizer.summaries import Summarizer
from facetsum.summarizer.writing import Writer, write_checked_sentences
from facetsum.workspace.checkpoints import open_checkpoints
from facetsum.workspace.migrations import FORMAT_VERSION
from facetsum.workspace.store import Workspace

REVIEWS = [
    *(f"{subject} were {degree}thin." for subject in ("The walls", "Our walls") for degree in ("", "very ", "so ")),
    *(f"The staff were {degree}friendly." for degree in ("", "very ", "really ", "so ", "extremely ")),
]
CRASHES = ["Keeps crashing", "It crashes all the time", "Constantly crashing", "Crashes a lot"]


class FixedProposer:
    def __init__(self, sentence):
        self.sentence, self.kinds = sentence, []

    def propose_sentences(self, key_points):
        self.kinds += key_points["kind"].to_pylist()
        return [self.sentence] * len(key_points)


@pytest.fixture(scope="module")
def controller(create_controller):
    return create_controller(REVIEWS)


@pytest.fixture(scope="module")
def tables(controller):
    return group_clauses(judge_reviews(read_reviews(REVIEWS)), controller, KeyPointSettings())


def copy_model(model_directory, output_directory, config):
    shutil.copytree(model_directory, output_directory)
    (output_directory / CONFIG_FILENAME).write_text(json.dumps(config))
    return output_directory


def test_the_shipped_writer_states_each_key_point_plainly(tables):
    writer = load_writer(None, SummarySettings())
    assert set(writer.write_key_points(tables.key_points)) == {"The walls are thin.", "The staff are friendly."}
    assert writer.write_key_points(tables.key_points[:0]) == []


def test_a_stored_output_is_not_generated_again_and_an_unused_one_is_dropped(tables, monkeypatch):
    writer, cache = load_writer(None, SummarySettings()), OutputCache()
    expected = writer.write_key_points(tables.key_points, cache)
    stored = {row["key"]: row["answer"] for row in cache.list_used_outputs().to_pylist()}
    inputs, next_cache = [], OutputCache(stored | {"of a deleted review": "The pool is cold."})
    monkeypatch.setattr(Generator, "generate_scored", lambda self, texts, options: inputs.extend(texts) or [])
    assert writer.write_key_points(tables.key_points, next_cache) == expected and inputs == []
    assert next_cache.list_used_outputs() == cache.list_used_outputs()


def test_decoding_stops_once_an_output_is_too_improbable():
    generator, inputs = Generator(resolve_writer_directory(None)), ["complaint: noisy at night | loud street"]
    (complete,) = generator.generate_scored(inputs, DecodingOptions())
    limit = sum(complete.log_probabilities[:2]) + 1e-7
    (stopped,) = generator.generate_scored(inputs, DecodingOptions(min_log_probability=limit))
    assert stopped.log_probabilities == complete.log_probabilities[:2] != complete.log_probabilities


def test_the_shipped_writer_drops_the_details_of_single_opinions(controller):
    reviews = [
        f"{start} on my {phone}." for start, phone in zip(CRASHES, ("Nexus", "Galaxy", "Moto", "Pixel"), strict=True)
    ]
    key_points = group_clauses(judge_reviews(read_reviews(reviews)), controller, KeyPointSettings()).key_points
    (sentence,) = load_writer(None, SummarySettings()).write_key_points(key_points)
    assert "crash" in sentence and not re.search("Nexus|Galaxy|Moto|Pixel", sentence)


def test_a_key_point_with_no_statement_gets_no_second_attempt(tables):
    proposers = [FixedProposer(NO_STATEMENT), FixedProposer("The walls are thin.")]
    assert write_checked_sentences(tables.key_points, proposers) == [None, None]
    assert proposers[1].kinds == []


def test_the_writer_gets_only_key_points_with_no_plain_span(controller):
    class FixedWriter:
        corpus_settings = CorpusSettings()

        def write_key_points(self, key_points, cache):
            sentences = {
                "Delicious pasta.": "The pasta is delicious.",
                "Our door broke in a hurry.": None,
            }
            return [sentences[text] for text in key_points["text"].to_pylist()]

    reviews = read_reviews([*REVIEWS[6:], "Delicious pasta.", "Our door broke in a hurry."])
    key_points = group_clauses(judge_reviews(reviews), controller, KeyPointSettings()).key_points
    staff, *others = Summarizer(controller, FixedWriter(), 0.25).write_key_points(key_points).to_pylist()
    assert staff["text"] in REVIEWS and staff["origin"] == "quoted"
    assert {row["text"]: row["origin"] for row in others} == {
        "The pasta is delicious.": "generated",
        "Our door broke in a hurry.": "quoted",
    }


def test_a_later_proposer_gets_only_the_rejected_key_points(tables):
    proposers = [FixedProposer("The walls are thin."), FixedProposer("The staff are rude.")]
    sentences = write_checked_sentences(tables.key_points, proposers)
    assert dict(zip(proposers[0].kinds, sentences, strict=True)) == {"complaint": "The walls are thin.", "praise": None}
    assert set(proposers[1].kinds) == {"praise"}


def test_pairs_have_other_reviews_opinions_and_a_plain_target(tables, controller):
    sentences, writer = score_table(controller, read_reviews(REVIEWS)), load_writer(None, SummarySettings())

    def build_rows(max_pairs=100, **settings):
        groups = select_opinion_groups(tables, sentences, CorpusSettings(**settings), max_pairs, 0)
        return select_accepted_pairs(write_candidates(groups, writer)).to_pylist()

    pairs = build_rows(validation_share=0)
    assert {(pair["input"].partition(":")[0], pair["target"], pair["split"]) for pair in pairs} == {
        ("complaint", "The walls are thin.", "train"),
        ("praise", "The staff are friendly.", "train"),
    }
    assert all(pair["review_id"] not in pair["input_review_ids"] != [] for pair in pairs)
    assert len(pairs) == 3 and len(build_rows(max_pairs=1)) == 1 and build_rows(min_reviews=7) == []


def test_only_pairs_with_other_content_are_written_again(tables, controller, monkeypatch):
    sentences, writer = score_table(controller, read_reviews(REVIEWS)), load_writer(None, SummarySettings())
    groups = select_opinion_groups(tables, sentences, CorpusSettings(), 100, 0)
    expected, write_key_points, row_counts = write_candidates(groups, writer), writer.write_key_points, []
    monkeypatch.setattr(writer, "write_key_points", lambda rows: row_counts.append(len(rows)) or write_key_points(rows))
    assert write_candidates(groups, writer, expected[1:]).equals(expected)
    assert write_candidates(groups[1:], writer, expected).equals(expected[1:])
    assert row_counts == [1]


def test_a_keyword_rewriter_of_format_1_is_replaced_by_the_shipped_writer(tiny_t5, tmp_path):
    rewriter = copy_model(tiny_t5, tmp_path / "statement", {"corpus": {"target": "statement"}})
    published = copy_model(tiny_t5, tmp_path / "review", {"corpus": {"target": "review"}})
    assert resolve_writer_directory(rewriter) == resolve_writer_directory(None)
    assert resolve_writer_directory(published) == published


@pytest.mark.parametrize("runtime", ["ctranslate2", "transformers"])
def test_writing_uses_the_decoding_settings(tables, tiny_t5, tmp_path, monkeypatch, runtime):
    config = {"format": FORMAT_VERSION, "corpus": CorpusSettings().to_flat_dict()}
    recorded_options, generate = set(), Generator.generate_scored

    def record_options(generator, inputs, options):
        recorded_options.add(options)
        return generate(generator, inputs, options)

    monkeypatch.setattr(Generator, "generate_scored", record_options)
    settings = SummarySettings(beams=3, no_repeat_ngram=2, max_tokens=6)
    writer = Writer(copy_model(tiny_t5, tmp_path / "model", config), settings, runtime)
    assert set(writer.write_key_points(tables.key_points)) == {None}  # the model is untrained
    assert recorded_options == {DecodingOptions(3, 6, 2, RULES.min_log_probability)}


@pytest.mark.parametrize("max_input_tokens", [16, 700])
def test_a_trained_writer_truncates_its_inputs_as_its_training_did(tiny_t5, tmp_path, monkeypatch, max_input_tokens):
    pq.write_table(pa.table({"split": ["train"], "input": ["soup"], "target": ["good"]}), path := tmp_path / "pairs")
    training = {"training.model": str(tiny_t5), "training.steps": 1, "training.max_input_tokens": max_input_tokens}
    settings = Settings().override(training)
    with open_checkpoints(Workspace(tmp_path / "workspace"), "summarizer/test") as checkpoints:
        train_summarizer([partial(path.open, "rb")], settings, checkpoints, tmp_path / "model", lambda *_: None)
    input_lengths = []

    def record_lengths(runtime, sources, options):
        input_lengths.extend(map(len, sources))
        return [[] for _ in sources]

    monkeypatch.setattr("facetsum.modeling.seq2seq.generator._TransformersRuntime.generate", record_lengths)
    Writer(tmp_path / "model", settings.summaries, "transformers").generate(["soup " * 1000])
    assert input_lengths == [max_input_tokens]
