"""Score predicted opinions against labelled ones, as sets per sentence, in percent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from facetsum.config.opinions import TASKS
from facetsum.opinions.triples import LabelledSentence, Opinion

type Predictions = Sequence[Sequence[Opinion]]  # by sentence
type SentenceSubset = Literal["opinionated", "all"]  # "opinionated": the sentences with a labelled opinion


@dataclass(frozen=True)
class TaskScore:
    """The field names are the columns that `facetsum opinions evaluate` prints."""

    task: str
    implicit: bool  # whether opinions with an implicit target count
    sentences: SentenceSubset
    gold: int  # the number of expected opinions
    predicted: int
    precision: float
    recall: float
    f1: float  # micro-F1
    accuracy: float  # the share of sentences whose predicted set equals the expected set
    macro_f1: float | None  # only for tasks without a target


def list_correctness(sentences: Sequence[LabelledSentence], predictions: Predictions, task: str) -> list[bool]:
    """For each predicted opinion, in order, whether its sentence is labelled with it."""
    return [
        opinion.restrict_to_task(task) in {expected.restrict_to_task(task) for expected in sentence.opinions}
        for sentence, predicted in zip(sentences, predictions, strict=True)
        for opinion in predicted
    ]


def score_task(
    sentences: Sequence[LabelledSentence],
    predictions: Predictions,
    task: str,
    include_implicit: bool = True,
    subset: SentenceSubset = "opinionated",
) -> TaskScore:
    def select_opinions(opinions: Iterable[Opinion]) -> set[Opinion]:
        return {
            opinion.restrict_to_task(task) for opinion in opinions if include_implicit or opinion.target is not None
        }

    pairs = [
        (select_opinions(sentence.opinions), select_opinions(predicted))
        for sentence, predicted in zip(sentences, predictions, strict=True)
        if sentence.opinions or subset == "all"
    ]
    true_positive_count = sum(len(expected & predicted) for expected, predicted in pairs)
    expected_count = sum(len(expected) for expected, _ in pairs)
    predicted_count = sum(len(predicted) for _, predicted in pairs)
    return TaskScore(
        task=task,
        implicit=include_implicit,
        sentences=subset,
        gold=expected_count,
        predicted=predicted_count,
        precision=_compute_percentage(true_positive_count, predicted_count),
        recall=_compute_percentage(true_positive_count, expected_count),
        f1=_compute_percentage(2 * true_positive_count, expected_count + predicted_count),
        accuracy=_compute_percentage(sum(expected == predicted for expected, predicted in pairs), len(pairs)),
        macro_f1=None if "target" in TASKS[task] else _compute_macro_f1(pairs),
    )


def score_tasks(
    sentences: Sequence[LabelledSentence], predictions: Predictions, tasks: Iterable[str]
) -> list[TaskScore]:
    """Each task with and without implicit targets, and with and without the sentences that have no opinion."""
    subsets: list[SentenceSubset] = ["opinionated"]
    if not all(sentence.opinions for sentence in sentences):
        subsets.append("all")
    return [
        score_task(sentences, predictions, task, include_implicit, subset)
        for subset in subsets
        for task in tasks
        for include_implicit in ([True, False] if "target" in TASKS[task] else [True])
    ]


def _compute_macro_f1(pairs: list[tuple[set[Opinion], set[Opinion]]]) -> float:
    """The mean F1 over the labelled categories, or over the labelled (category, polarity) classes."""
    class_scores = [
        _compute_percentage(
            2 * sum(label in expected and label in predicted for expected, predicted in pairs),
            sum((label in expected) + (label in predicted) for expected, predicted in pairs),
        )
        for label in {label for expected, _ in pairs for label in expected}
    ]
    return fmean(class_scores) if class_scores else 0.0


def _compute_percentage(numerator: int, denominator: int) -> float:
    return 100 * numerator / denominator if denominator else 0.0
