"""Score a trained model on labelled sentences."""

import logging
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from facetsum.config.opinions import MIN_CONFIDENCE, TASKS
from facetsum.errors import InputError
from facetsum.opinions.scoring import score_tasks
from facetsum.opinions.triples import (
    LabelledSentence,
    Opinion,
    find_labelled_elements,
    hash_sentence,
    list_supported_tasks,
    normalize_label,
)

if TYPE_CHECKING:
    from facetsum.opinions.extractor import Extractor

TRAINING_HASHES_FILE = "trained_on.txt"  # `hash_sentence` of each training sentence
_MAX_SEEN_SHARE = 0.02  # short sentences such as "Great food!" recur by chance

log = logging.getLogger("facetsum")


def evaluate_extractor(extractor: Extractor, sentences: list[LabelledSentence]) -> list[dict[str, Any]]:
    """A row for each task that both the model and the labels cover. `seen` counts the sentences in its training set."""
    model_elements = TASKS[extractor.codec.form.task]
    tasks = list_supported_tasks(find_labelled_elements(sentences) & set(model_elements))
    if not tasks:
        raise InputError(f"The model predicts a {' and a '.join(model_elements)}, which these sentences' labels lack.")
    sentences = _align_categories(sentences, list(extractor.codec.labels.get("category", {}).values()))
    training_hashes = set((extractor.model_directory / TRAINING_HASHES_FILE).read_text(encoding="ascii").split())
    seen_count = sum(hash_sentence(sentence.text) in training_hashes for sentence in sentences)
    if seen_count > _MAX_SEEN_SHARE * len(sentences):
        log.warning(
            "The model was trained on %d of these %d sentences, so the scores are inflated.", seen_count, len(sentences)
        )
    predictions = extract_labelled(extractor, sentences)
    return [asdict(score) | {"seen": seen_count} for score in score_tasks(sentences, predictions, tasks)]


def extract_labelled(
    extractor: Extractor, sentences: list[LabelledSentence], min_confidence: float = MIN_CONFIDENCE
) -> list[list[Opinion]]:
    texts, contexts = [sentence.text for sentence in sentences], [sentence.context for sentence in sentences]
    return extractor.extract(texts, contexts=contexts, least_confidence=min_confidence)


def _align_categories(sentences: list[LabelledSentence], model_categories: list[str]) -> list[LabelledSentence]:
    """Use the model's spelling of each category: one data set may have FOOD#QUALITY and another "food quality"."""
    categories = {opinion.category for sentence in sentences for opinion in sentence.opinions if opinion.category}
    by_normalized_name = {normalize_label(category): category for category in model_categories}
    aligned = {
        name: name if name in model_categories else by_normalized_name.get(normalize_label(name), name)
        for name in categories
    }
    if model_categories and categories and set(model_categories).isdisjoint(aligned.values()):
        raise InputError(
            f'The model was trained on none of these categories, such as "{min(categories)}". '
            f"Its categories are: {', '.join(model_categories)}."
        )

    def align_category(opinion: Opinion) -> Opinion:
        return replace(opinion, category=opinion.category and aligned[opinion.category])

    return [replace(sentence, opinions=tuple(map(align_category, sentence.opinions))) for sentence in sentences]
