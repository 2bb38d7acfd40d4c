"""Extract the opinions of a shard of reviews into Parquet."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.opinions.triples import Opinion, hash_sentence
from facetsum.workspace import schemas

if TYPE_CHECKING:
    from facetsum.opinions.extractor import Extractor

REVIEW_COLUMNS = ["entity_id", "review_id", "is_copy", "sentences"]
OPINIONS_FILE = "opinions.parquet"
SENTENCE_HASHES_FILE = "read.parquet"  # the hash of every processed sentence, including those without an opinion

type OpinionCache = dict[str, list[Opinion]]  # by `hash_sentence`


def write_opinions(
    extractor: Extractor, batches: Iterable[pa.RecordBatch], cached: OpinionCache, output_directory: Path
) -> int:
    """Write both files of a shard. Returns the number of sentences that were not in `cached`."""
    processed: OpinionCache = {}
    uses_context = extractor.codec.uses_context
    with pq.ParquetWriter(output_directory / OPINIONS_FILE, schemas.OPINIONS) as writer:
        for batch in batches:
            sentences = list(_iter_sentences(batch, uses_context))
            inputs = {key: (row["text"], context) for key, context, row in sentences}
            processed |= {key: cached[key] for key in inputs if key in cached}
            new_keys = [key for key in inputs if key not in processed]
            texts, contexts = [inputs[key][0] for key in new_keys], [inputs[key][1] for key in new_keys]
            processed.update(zip(new_keys, extractor.extract(texts, contexts=contexts, split=False), strict=True))
            rows = [
                row | {"target_start": opinion.start, "target_end": opinion.end} | vars(opinion)
                for key, _, row in sentences
                for opinion in processed[key]
            ]
            writer.write_table(pa.Table.from_pylist(rows, schemas.OPINIONS))
    pq.write_table(pa.table({"key": pa.array(list(processed), pa.string())}), output_directory / SENTENCE_HASHES_FILE)
    return len(processed.keys() - cached.keys())


def build_opinion_cache(opinions: pa.Table, sentence_hashes: pa.Table) -> OpinionCache:
    """The results of an earlier `write_opinions`, from its files, so that a refresh processes only new sentences."""
    unique_opinions: dict[str, dict[Opinion, None]] = {key: {} for key in sentence_hashes["key"].to_pylist()}
    columns = ["text", "target", "category", "polarity", "target_start", "target_end", "confidence"]
    for text, *fields in zip(*(opinions[name].to_pylist() for name in columns), strict=True):
        unique_opinions[hash_sentence(text)][Opinion(*fields)] = None
    return {key: list(group) for key, group in unique_opinions.items()}


def _iter_sentences(reviews: pa.RecordBatch, uses_context: bool) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each sentence's cache key, its context, and its columns of OPINIONS."""
    for review in reviews.to_pylist():
        sentences = review.pop("sentences")
        for position, text in enumerate(sentences):
            context = sentences[position - 1] if uses_context and position else ""
            key = hash_sentence(f"{context}\0{text}" if context else text)
            yield key, context, review | {"position": position, "text": text}
