"""Load human labels of sentences, and score aspect and sentiment predictions from 0 to 100."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facetsum.aspects.domain import Domain, load_domain
from facetsum.errors import InputError
from facetsum.evaluation.references import GENERAL, References
from facetsum.io.files import open_for_parsing, resolve_location
from facetsum.text.sentences import split_sentences

# The first pattern that matches a category determines its aspect.
_HOTEL_ASPECT_BY_CATEGORY = {
    "* cleanliness": "cleanliness",
    "food_drinks *": "food",
    "service *": "service",
    "location *": "location",
    "room* prices": None,
    "rooms *": "rooms",
    "room_amenities *": "rooms",
    "facilities *": "building",
    "hotel design_features": "building",
}
_POLARITY_SIGNS = {"positive": 1, "negative": -1}

# For each built-in product domain: the stem of its OPOSUM file, and the OPOSUM label of each aspect.
_PRODUCT_LABELS = {
    "laptop-bags": ("bags_and_cases", {"looks": "Looks", "quality": "Quality", "size": "Size_Fit"}),
    "bluetooth-headsets": ("bluetooth", {"comfort": "Comfort", "ease of use": "Ease_of_use", "sound quality": "Sound"}),
    "boots": ("boots", {"comfort": "Comfort", "looks": "Look", "size": "Size"}),
    "keyboards": ("keyboards", {"build quality": "Build_Quality", "feel": "Feel_Comfort", "layout": "Layout"}),
    "televisions": ("tv", {"image quality": "Image", "sound quality": "Sound", "connectivity": "Connectivity"}),
    "vacuums": (
        "vacuums",
        {"suction power": "Suction_Power", "ease of use": "Ease_of_use", "accessories": "Accessories"},
    ),
}
PRODUCT_DOMAINS = list(_PRODUCT_LABELS)


@dataclass(frozen=True)
class SentenceLabels:
    """Both arrays are (texts, aspects), in the domain's order."""

    domain: Domain
    texts: list[str]
    aspects: np.ndarray  # boolean
    polarity: np.ndarray  # 1 or -1; 0 if the aspect is absent, neutral, mixed or has no polarity label


class SentimentScores(NamedTuple):
    """Each is the mean of the recalls of positive and of negative (sentence, aspect) pairs."""

    overall: float
    detected: float  # over only the pairs whose aspect was predicted


def load_hotel_labels(*paths: str | Path) -> SentenceLabels:
    """Read `sentence####[[target, category, polarity], ...]` files, mapped to the built-in `hotels` domain."""
    domain = load_domain("hotels")
    texts, sign_rows = [], []
    for path in paths:
        with open_for_parsing(path) as file:
            for line in filter(str.strip, file):
                text, triples = line.rsplit("####", 1)
                signs_by_aspect: list[set[int]] = [set() for _ in domain.names]
                for _, category, polarity in ast.literal_eval(triples.strip()):
                    if aspect := map_hotel_category(category):
                        signs_by_aspect[domain.names.index(aspect)].add(_POLARITY_SIGNS.get(polarity, 0))
                texts.append(text)
                sign_rows.append(signs_by_aspect)
    aspects = np.array([[bool(signs) for signs in row] for row in sign_rows], bool)
    polarities = np.array([[min(signs) if len(signs) == 1 else 0 for signs in row] for row in sign_rows], np.int8)
    return SentenceLabels(domain, texts, aspects, polarities)


def load_product_labels(directory: str | Path, domain_name: str, split: str = "dev") -> SentenceLabels:
    """Read OPOSUM's labelled segments for one of `PRODUCT_DOMAINS`. They have no polarities."""
    if domain_name not in _PRODUCT_LABELS:
        raise InputError(f'OPOSUM has no domain "{domain_name}". It has: {", ".join(PRODUCT_DOMAINS)}.')
    domain = load_domain(domain_name)
    file_stem, label_by_aspect = _PRODUCT_LABELS[domain_name]
    with open_for_parsing(Path(directory) / f"{file_stem}-{split}.asp") as file:
        header = file.readline().strip().split("|")
        label_ids = [str(header.index(label_by_aspect[name])) for name in domain.names]
        rows = [line.rsplit("\t", 1) for line in file if "\t" in line]
    aspects = np.array([[label_id in row_ids.split() for label_id in label_ids] for _, row_ids in rows], bool)
    return SentenceLabels(domain, [text for text, _ in rows], aspects, np.zeros(aspects.shape, np.int8))


def load_auto_seeds(directory: str | Path, words: int = 5, like: Domain | None = None) -> Domain:
    """The `words` highest-weighted words of each `ASPECT.txt`, which has a weight and a word per line.

    `like` determines the aspects and their order. The default is all files of `directory`, in alphabetical order.
    """
    if like:
        aspect_names = list(like.names)
    else:
        filesystem, path = resolve_location(directory)
        aspect_names = sorted(Path(file).stem for file in filesystem.find(path, maxdepth=1) if file.endswith(".txt"))
    seeds = {}
    for name in aspect_names:
        with open_for_parsing(f"{directory}/{name}.txt") as file:
            rows = [line.split(maxsplit=1) for line in file if line.strip()]
            seeds[name] = [word.strip() for _, word in sorted(rows, key=lambda row: -float(row[0]))[:words]]
    return Domain(seeds)


def compute_aspect_f1(predicted: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each aspect's F1, from two boolean (texts, aspects) arrays; NaN for an aspect that occurs in neither."""
    if predicted.shape != expected.shape or predicted.dtype != bool:
        raise InputError(f"Predictions must be a boolean array of shape {expected.shape}, such as scores > 0.")
    with np.errstate(invalid="ignore"):
        scores: np.ndarray = 200 * (predicted & expected).sum(0) / (predicted.sum(0) + expected.sum(0))
    return scores


def macro_f1(predicted: np.ndarray, expected: np.ndarray) -> float:
    return float(np.nanmean(compute_aspect_f1(predicted, expected)))


def sentiment_scores(sentiment: np.ndarray, detected: np.ndarray, labels: SentenceLabels) -> SentimentScores:
    """Compare the sign of `sentiment` with each labelled polarity. Zero, or an aspect not `detected`, is an error."""
    is_correct = (np.sign(sentiment) == labels.polarity) & detected

    def compute_mean_recall(mask: np.ndarray) -> float:
        classes = [is_correct[mask & (labels.polarity == sign)] for sign in _POLARITY_SIGNS.values()]
        recalls = [100 * outcomes.mean() for outcomes in classes if len(outcomes)]
        return float(np.mean(recalls)) if recalls else 0.0

    return SentimentScores(overall=compute_mean_recall(np.ones_like(detected)), detected=compute_mean_recall(detected))


def controller_f1(
    references: References, domain: Domain, predict: Callable[[list[list[str]]], tuple[np.ndarray, np.ndarray]]
) -> dict[str, float]:
    """Document and sentence macro-F1, where a reference and all its sentences are labelled with the reference's aspect.

    `predict` takes documents, as lists of sentences, and returns scores that are above 0 where an aspect is present:
    one (documents, aspects) array, and one (sentences, aspects) array for all the sentences in order.
    """
    pairs = [(aspect, text) for (_, aspect), texts in references.items() if aspect != GENERAL for text in texts]
    if not pairs:
        raise InputError("Document and sentence F1 need references for single aspects, but all are general.")
    documents = split_sentences([text for _, text in pairs])
    document_labels = np.eye(len(domain.names), dtype=bool)[[domain.indices([aspect])[0] for aspect, _ in pairs]]
    sentence_labels = np.repeat(document_labels, list(map(len, documents)), axis=0)
    document_scores, sentence_scores = predict(documents)
    return {
        "document": macro_f1(document_scores > 0, document_labels),
        "sentence": macro_f1(sentence_scores > 0, sentence_labels),
    }


def map_hotel_category(category: str) -> str | None:
    matches = (aspect for pattern, aspect in _HOTEL_ASPECT_BY_CATEGORY.items() if fnmatchcase(category, pattern))
    return next(matches, None)
