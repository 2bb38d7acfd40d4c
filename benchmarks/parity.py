"""The quality of each fast path, formatted beside that of the slow path that it replaces."""

import dataclasses
from pathlib import Path

from facetsum.api import Pipeline
from facetsum.controller.clause_scores import score_sentences
from facetsum.controller.loading import load_controller
from facetsum.evaluation.labels import load_hotel_labels, macro_f1
from facetsum.evaluation.overlap import score_summaries
from facetsum.evaluation.references import load_references
from facetsum.evaluation.workspace import index_summaries
from facetsum.ingest.pipeline import read_reviews
from facetsum.modeling.seq2seq.generator import RuntimeName
from facetsum.opinions.extractor import Extractor
from facetsum.opinions.scoring import score_task
from facetsum.opinions.triples import LabelledSentence
from facetsum.summarizer.model import resolve_writer_directory
from facetsum.summarizer.queries import create_standard_queries
from facetsum.summarizer.summaries import Summarizer
from facetsum.summarizer.writing import Writer
from facetsum.workspace.models import get_model_directory


def get_summarizer_directory(pipeline: Pipeline) -> Path:
    summarizer_id = pipeline.state.summarizer
    return resolve_writer_directory(get_model_directory(pipeline.workspace, summarizer_id) if summarizer_id else None)


def compare_scoring(pipeline: Pipeline, data_directory: Path) -> str:
    labels = load_hotel_labels(data_directory / "absa/hotels/train.txt", data_directory / "absa/hotels/dev.txt")
    student = load_controller(pipeline.workspace, pipeline.snapshot.require_controller())
    aspect_order = [student.domain.names.index(name) for name in labels.domain.names]
    student_f1, teacher_f1 = (
        macro_f1(score_sentences(controller, labels.texts)[0].sentences[:, aspect_order] > 0, labels.aspects)
        for controller in (student, dataclasses.replace(student, student=None))
    )
    return f"F1 {student_f1:.1f}; its teacher {teacher_f1:.1f}"


def compare_summaries(pipeline: Pipeline, data_directory: Path) -> str:
    dev_file, settings = data_directory / "space/dev.json", pipeline.settings.summaries
    controller = load_controller(pipeline.workspace, pipeline.snapshot.require_controller())
    reviews, queries = read_reviews(dev_file), create_standard_queries(len(controller.domain.names))
    references, model_id = load_references(dev_file, controller.domain), pipeline.state.summarizer

    def compute_rouge_l(runtime: RuntimeName | None) -> float:
        writer = Writer(get_model_directory(pipeline.workspace, model_id) if model_id else None, settings, runtime)
        summarizer = Summarizer(controller, writer, settings.minority_share)
        rows = summarizer.summarize_reviews(reviews, queries, pipeline.settings.key_points).to_pylist()
        return score_summaries(index_summaries(rows), references)["aspect"].rl

    return f"aspect ROUGE-L {compute_rouge_l(None):.2f}; unquantized {compute_rouge_l('transformers'):.2f}"


def compare_opinions(extractor: Extractor, sentences: list[LabelledSentence], baseline_outputs: list[str]) -> str:
    """Neither side applies a confidence threshold, because the baseline has no confidences."""
    texts, codec = [sentence.text for sentence in sentences], extractor.codec
    predictions = extractor.extract(texts, split=False, least_confidence=0)
    baseline_predictions = [
        [parsed.opinion for parsed in codec.decode_output(output, text)]
        for output, text in zip(baseline_outputs, texts, strict=True)
    ]
    f1 = score_task(sentences, predictions, codec.form.task).f1
    baseline_f1 = score_task(sentences, baseline_predictions, codec.form.task).f1
    return f"F1 {f1:.1f}; the baseline {baseline_f1:.1f}"
