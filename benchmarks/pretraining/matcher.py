"""Step 3: train the support network for the shipped clause model, and calibrate its threshold.

Usage: python -m benchmarks.pretraining.matcher DATA_DIRECTORY WORK_DIRECTORY
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from safetensors.torch import save_file

from benchmarks.pretraining.examples import iter_labelled_examples, iter_written_examples
from benchmarks.pretraining.support import train_support_network
from benchmarks.pretraining.support_pairs import iter_key_point_pairs, iter_sentence_pairs
from facetsum.judgement.model import WEIGHTS_DIRECTORY, load_clause_model
from facetsum.judgement.support import SUPPORT_FILE
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.statements import MIN_LOGIT, StatementMatcher
from facetsum.text.sentences import split_sentences

# Matches are rarer among an entity's reviews than in the calibration sets. With this further shift, the total count for
# 45 complaints of real entities is within a twentieth of the count by reading.
PREVALENCE_SHIFT = -0.2

type Pair = tuple[str, str, bool]  # statement, review, label


def read_amazon_pairs(data_directory: Path) -> list[Pair]:
    """Those of the dev entities. The others are left for evaluation."""
    rows = map(json.loads, (data_directory / "key_points/amazon_matches.jsonl").read_text().splitlines())
    return [
        (row["statement"], row["review"], bool(row["label"]))
        for row in rows
        if zlib.crc32(row["entity_id"].encode()) % 2 == 0
    ]


def read_hierarchy_pairs(data_directory: Path) -> list[Pair]:
    """Every two key points of a business. The second supports the first if it is equal to it, or a case of it.

    As among real reviews, few pairs match. Without such a set, the threshold would be too low.
    """
    pairs = []
    for row in map(json.loads, (data_directory / "key_points/hierarchies.jsonl").read_text().splitlines()):
        parents = {child: parent for parent, child in row["relations"]}
        clusters = {row["kps"][index]: cluster for cluster, indices in enumerate(row["clusters"]) for index in indices}
        for candidate, cluster in clusters.items():
            ancestors = [cluster]
            while ancestors[-1] in parents:
                ancestors.append(parents[ancestors[-1]])
            pairs += [(text, candidate, other in ancestors) for text, other in clusters.items() if text != candidate]
    return pairs


def compute_logits(pairs: list[Pair]) -> pl.DataFrame:
    """The `statement`, `label` and `logit` of each pair."""
    labels = pl.DataFrame(pairs, ["statement", "review", "label"], orient="row")
    parts = []
    for (statement,), rows in labels.group_by("statement", maintain_order=True):
        reviews = rows["review"].unique(maintain_order=True)
        columns = {"entity_id": [""] * len(reviews), "review_id": reviews.to_list(), "is_copy": [False] * len(reviews)}
        clauses = judge_reviews(pa.table(columns | {"sentences": split_sentences(reviews)}))
        found = StatementMatcher([str(statement)]).find_candidates(clauses, MIN_LOGIT)
        review = pl.Series(clauses["review_id"]).gather(found["row"])
        parts.append(found.select("logit", statement=pl.lit(statement), review=review))
    return labels.join(pl.concat(parts), on=["statement", "review"], how="left").fill_null(MIN_LOGIT)


def find_logit_shift(sets: list[pl.DataFrame]) -> float:
    """The shift that maximizes F1 - count error, averaged over `sets`."""

    def compute_mean_score(shift: float) -> float:
        scores = []
        for rows in sets:
            # A soft decision keeps the choice from following single pairs.
            predicted, labels = 0.5 + 0.5 * np.tanh(2 * (rows["logit"].to_numpy() + shift)), rows["label"].to_numpy()
            errors = np.bincount(rows["statement"].rank("dense").to_numpy(), predicted - labels)
            f1 = 2 * predicted @ labels / (predicted.sum() + labels.sum())
            scores.append(f1 - np.abs(errors).sum() / labels.sum())
        return float(np.mean(scores))

    return float(max(np.linspace(-2, 2, 41), key=compute_mean_score))


def main() -> None:
    data_directory, work_directory = map(Path, sys.argv[1:])
    sentences = pl.read_parquet(work_directory / "sentences.parquet")["text"].to_list()
    examples = [*iter_labelled_examples(sentences), *iter_written_examples()]
    real_pairs = [*iter_key_point_pairs(sentences), *iter_sentence_pairs(sentences)]
    network = load_clause_model().support_network = train_support_network(examples, real_pairs)
    pair_sets = read_amazon_pairs(data_directory), read_hierarchy_pairs(data_directory)
    shift = find_logit_shift(list(map(compute_logits, pair_sets))) + PREVALENCE_SHIFT
    network.output.bias.add_(shift)
    save_file({name: value.half() for name, value in network.state_dict().items()}, WEIGHTS_DIRECTORY / SUPPORT_FILE)
    print(f"Wrote {SUPPORT_FILE}, with a logit shift of {shift:.1f}")


if __name__ == "__main__":
    main()
