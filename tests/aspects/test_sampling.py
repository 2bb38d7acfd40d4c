import pyarrow as pa

from facetsum.aspects.sampling import SAMPLE_REVIEW_COUNT, sample_discovery_sentences


def test_copies_do_not_displace_original_reviews():
    texts = [f"Review number {index}." for index in range(2 * SAMPLE_REVIEW_COUNT)]
    reviews = pa.table(
        {
            "entity_id": ["hotel"] * len(texts),
            "review_id": texts,
            "text": texts,
            "sentences": [[text] for text in texts],
            "is_copy": [index >= 100 for index in range(len(texts))],
        }
    )
    assert set(sample_discovery_sentences([reviews])["text"].to_pylist()) == set(texts[:100])
