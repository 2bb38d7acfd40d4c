"""Generate the summaries of each system in the comparison."""

import random

import polars as pl
import pyarrow as pa

from facetsum.config.corpus import CorpusSettings
from facetsum.config.key_points import KeyPointSettings
from facetsum.controller.scorer import Controller
from facetsum.controller.scoring import score_table
from facetsum.corpus.inputs import format_model_input
from facetsum.corpus.pairs import rank_inputs
from facetsum.evaluation import baselines
from facetsum.evaluation.references import GENERAL, References, Summaries, SummaryKey
from facetsum.evaluation.sources import CachedEncoder
from facetsum.evaluation.workspace import index_summaries
from facetsum.summarizer.queries import create_standard_queries
from facetsum.summarizer.summaries import Summarizer

type InputSentences = dict[SummaryKey, list[str]]


def generate_baseline_summaries(
    controller: Controller, reviews: pa.Table, references: References
) -> tuple[dict[str, Summaries], InputSentences]:
    """The summaries of the extractive baselines, and the seed-filtered inputs of the T5 baselines."""
    names, encoder = controller.domain.names, CachedEncoder()
    entity_ids = reviews["entity_id"].unique().to_pylist()
    keys = [(entity_id, aspect) for entity_id in entity_ids for aspect in (GENERAL, *names)]
    queries = [
        (entity_id, range(len(names)) if aspect == GENERAL else [names.index(aspect)]) for entity_id, aspect in keys
    ]
    corpus_settings = CorpusSettings(input_tokens=baselines.MAX_INPUT_TOKENS)
    ranked = rank_inputs(score_table(controller, reviews), queries, names, corpus_settings)
    ranked_inputs = {keys[index]: sentences for index, sentences in ranked.select("query", "sentences").rows()}
    filtered_inputs = baselines.filter_sentences_by_seeds(reviews, controller.domain, encoder)
    systems = {
        "Centroid": baselines.centroid(reviews, encoder),
        "LexRank": baselines.acesum_ext(filtered_inputs, encoder),
        "AceSumExt": baselines.acesum_ext(ranked_inputs, encoder),
        "fixed text": baselines.fixed_text(reviews, controller.domain),
        "Oracle": baselines.oracle(reviews, references),
    }
    return systems, filtered_inputs


def generate_system_summaries(
    summarizer: Summarizer, reviews: pa.Table, settings: KeyPointSettings, filtered_inputs: InputSentences | None = None
) -> Summaries:
    """A model without aspect codes and keywords gets `filtered_inputs`, shuffled for a general summary."""
    writer, controller = summarizer.writer, summarizer.controller
    if writer is None or writer.corpus_settings.codes or writer.corpus_settings.keywords or filtered_inputs is None:
        queries = create_standard_queries(len(controller.domain.names))
        return index_summaries(summarizer.summarize_reviews(reviews, queries, settings).to_pylist())
    rng = random.Random(0)
    ordered_sentences = [
        rng.sample(sentences, len(sentences)) if aspect == GENERAL else sentences
        for (_, aspect), sentences in filtered_inputs.items()
    ]
    cumulative_tokens = (pl.element().str.len_bytes() // 4 + 2).cum_sum()  # an estimate, without the tokenizer
    within_budget = pl.element().filter(
        (cumulative_tokens <= writer.corpus_settings.input_tokens) | (pl.int_range(pl.len()) == 0)
    )
    frame = pl.DataFrame({"sentences": ordered_sentences}).select(pl.col("sentences").list.eval(within_budget))
    inputs = frame.select(format_model_input(writer.corpus_settings)).to_series().to_list()
    return dict(zip(filtered_inputs, writer.generate(inputs), strict=True))
