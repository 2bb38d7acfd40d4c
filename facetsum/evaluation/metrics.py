"""Compute every metric of one system's summaries."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from facetsum.errors import InputError
from facetsum.evaluation import NLI_MODEL
from facetsum.evaluation.faithfulness import (
    SummarySentences,
    detect_quoted_sentences,
    detect_supported_sentences,
    has_stutter,
    split_summaries,
)
from facetsum.evaluation.overlap import score_summaries
from facetsum.evaluation.references import References, Summaries, group_by_summary_kind
from facetsum.evaluation.sources import SIMILARITY_MODEL, group_sentences_by_entity
from facetsum.modeling.encoder import Classifier, Encoder

_NLI_MAX_TOKENS = 256

type Metrics = dict[str, dict[str, Any]]  # summary kind -> metric name -> value, as printed and stored in JSON


def evaluate(
    summaries: Summaries,
    references: References,
    reviews: pa.Table | None = None,
    nli_model: str | None = NLI_MODEL,
    encoder: Encoder | None = None,
    claims: SummarySentences | None = None,
) -> Metrics:
    """The metrics of "aspect" and of "general" summaries, from 0 to 100, over the keys of `references`.

    Each kind has r1, r2, rl, lift, stutter, the `count` of expected summaries, and how many are `missing` or empty.
    `reviews`, a REVIEWS table, adds quoted and, unless `nli_model` is None, supported. An undefined value is None.
    Those two judge a summary's `claims`, which lack quantifiers such as "some say", or else its sentences.
    """
    if not summaries.keys() & references.keys():
        raise InputError(
            "No summary has the entity_id and aspect of a reference. "
            f"The first summary is for {next(iter(summaries), 'nothing')}, "
            f"the first reference for {next(iter(references), 'nothing')}."
        )
    non_empty = {key: summaries[key] for key in references if summaries.get(key, "").strip()}
    flags_by_metric = {"stutter": {key: [has_stutter(text)] for key, text in non_empty.items()}}
    if reviews is not None:
        entity_ids = {entity_id for entity_id, _ in non_empty}
        sources, sentences = group_sentences_by_entity(reviews, entity_ids), split_summaries(non_empty)
        sentences |= {key: list(texts) for key, texts in (claims or {}).items() if key in non_empty}
        if missing_ids := entity_ids - sources.keys():
            raise InputError(f'There are no reviews of "{min(missing_ids)}". Pass the reviews that were summarized.')
        if nli_model is not None:
            classifier = Classifier(nli_model, _NLI_MAX_TOKENS)
            encoder = encoder or Encoder(SIMILARITY_MODEL)
            flags_by_metric["supported"] = detect_supported_sentences(sentences, sources, encoder, classifier)
        flags_by_metric["quoted"] = detect_quoted_sentences(sentences, sources)

    return {
        kind: {
            **scores.to_dict(),
            **{
                name: _compute_flagged_percentage(group_by_summary_kind(flags).get(kind, {}).values())
                for name, flags in flags_by_metric.items()
            },
            "count": len(scores.items),
            "missing": len(scores.items.keys() - non_empty.keys()),
        }
        for kind, scores in score_summaries(summaries, references).items()
    }


def _compute_flagged_percentage(groups: Iterable[list[bool]]) -> float | None:
    flags = [flag for group in groups for flag in group]
    return 100 * sum(flags) / len(flags) if flags else None
