"""Measure whole commands and single stages beside their baselines, on a GPU if present.

WORKSPACE was trained on the hotels of DATA. If it does not exist, the row `hotels` creates it. The default rows are
those with a target. A row that fails does not stop the others.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import click
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
from transformers import AutoTokenizer

import facetsum
from benchmarks import baselines, parity
from benchmarks.commands import CommandTimer
from benchmarks.peers import BERTOPIC_VERSION, RELEASE_VERSION
from benchmarks.refresh import compare_refreshes
from benchmarks.training import measure_fit, measure_transformers_trainer
from facetsum.config.environment import read_compute_settings
from facetsum.config.settings import create_settings
from facetsum.controller.loading import load_controller
from facetsum.controller.scoring import iter_scores, write_scores
from facetsum.corpus.inputs import MARKERS
from facetsum.corpus.pairs import build_pairs, rank_inputs, write_pairs
from facetsum.evaluation.formatting import format_metrics_table
from facetsum.flows.shards import MAX_WORKERS
from facetsum.ingest.pipeline import read_reviews
from facetsum.judgement.model import load_clause_model
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.grouping import group_clauses
from facetsum.key_points.identifiers import IdAssigner, replace_ids
from facetsum.key_points.lookup import read_identities
from facetsum.modeling.pretrained import load_pretrained, select_device
from facetsum.modeling.seq2seq.trainer import Trainer
from facetsum.opinions.loading import load_extractor
from facetsum.opinions.readers import read_labelled_sentences
from facetsum.summarizer.loading import load_summarizer
from facetsum.summarizer.mentions import count_aspect_mentions
from facetsum.summarizer.queries import create_standard_queries
from facetsum.text.sentences import split_sentences
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.snapshot import KEY_POINTS_FILE

_PAPER_CORPUS = create_settings("paper").corpus
_RELEASE, _BERTOPIC = f"release {RELEASE_VERSION}", f"BERTopic {BERTOPIC_VERSION}"


class Measurement(NamedTuple):
    """`facetsum` and `baseline` are in units per second."""

    unit: str
    facetsum: float
    baseline: float
    note: str = ""  # the quality of both sides, or the seconds of a whole command


def measure_throughput[Item](process: Callable[[Item], int], items: Iterable[Item], worker_count: int = 1) -> float:
    """Units per second, where `process` returns its unit count. Items are distributed over threads, like shards."""
    items, start_time = list(items), time.perf_counter()
    with ThreadPoolExecutor(worker_count) as executor:
        return sum(executor.map(process, items)) / (time.perf_counter() - start_time)


class CommandBenchmarks:
    """These rows need no existing workspace."""

    def __init__(self, workspace: str, data_directory: Path, temporary_directory: Path) -> None:
        self.workspace, self.data_directory, self.directory = workspace, data_directory, temporary_directory
        self.timer = CommandTimer(data_directory / "hotels", temporary_directory)

    def measure_small_run(self) -> Measurement:
        source = self.timer.write_reviews(600)
        return _compare_seconds(source, self.timer.time_facetsum(source), _RELEASE, self.timer.time_release(source))

    def measure_bertopic(self, review_count: int) -> Measurement:
        source = self.timer.write_reviews(review_count)
        return _compare_seconds(source, self.timer.time_facetsum(source), _BERTOPIC, self.timer.time_bertopic(source))

    def measure_hotels(self) -> Measurement:
        source, options = self.timer.hotels_directory, ["--aspects", "hotels", "--set", "summaries.least_pairs=1"]
        workspace = None if "://" in self.workspace or Path(self.workspace).exists() else Path(self.workspace)
        seconds = self.timer.time_facetsum(source, *options, workspace=workspace)
        return _compare_seconds(source, seconds, _RELEASE, self.timer.time_release(source, *options))

    def measure_gpu_training(self) -> Measurement | None:
        if select_device().type != "cuda":
            return None
        mode, output_file = read_compute_settings().gpu_training, self.directory / "gpu.json"
        options = ["--reviews", self.timer.write_reviews(10_000), "--output", output_file]
        subprocess.run([sys.executable, "-m", "benchmarks.gpu", mode, *options], check=True, stdout=sys.stderr)
        unit, timing = next(iter(json.loads(output_file.read_bytes())["checks"][mode]["timings"].items()))
        return Measurement(unit, timing["facetsum"], timing["baseline"], f"FACETSUM_GPU_TRAINING={mode}")


def _compare_seconds(source: Path, seconds: float, baseline_name: str, baseline_seconds: float) -> Measurement:
    review_count = pyarrow.dataset.dataset(source).count_rows()
    return Measurement(
        f"reviews of {review_count:,}, for the whole command",
        review_count / seconds,
        review_count / baseline_seconds,
        f"{seconds:.1f} s; {baseline_name} {baseline_seconds:.1f} s",
    )


class SpeedBenchmarks:
    def __init__(self, workspace: str, data_directory: Path) -> None:
        self.pipeline, self.data_directory = facetsum.load(workspace), data_directory
        self.workspace, self.snapshot = self.pipeline.workspace, self.pipeline.snapshot
        self.aspect_names = self.pipeline.domain.names
        self.score_ids = list(self.snapshot.require_scores().values())
        self.worker_count = min(MAX_WORKERS, os.process_cpu_count() or 1)

    def measure_scoring(self) -> Measurement:
        scorer, reviews = baselines.TransformerScorer(len(self.aspect_names)), self._sample_reviews(60)
        scorer.score_reviews(reviews[:2])  # warm-up
        return Measurement(
            "sentences, from review text to Parquet",
            self._scoring_throughput,
            measure_throughput(scorer.score_reviews, [reviews]),
            parity.compare_scoring(self.pipeline, self.data_directory),
        )

    def measure_onnx(self) -> Measurement:
        return Measurement(
            "sentences scored; the baseline only embeds them",
            self._scoring_throughput,
            self._onnx_throughput,
        )

    def measure_key_points(self) -> Measurement:
        controller = load_controller(self.workspace, self.snapshot.require_controller())
        assigner, assigner_lock = IdAssigner(read_identities(self.workspace, [])), threading.Lock()

        def find_key_points(reviews: pa.Table) -> int:
            groups = group_clauses(judge_reviews(reviews), controller, self.pipeline.settings.key_points)
            with assigner_lock:  # the stage assigns the ids of all shards in one task
                ids = assigner.assign_ids(groups.key_points)
            with tempfile.TemporaryDirectory() as directory:
                replace_ids(groups, ids).write(Path(directory))
            return len(pc.list_flatten(reviews["sentences"]))

        load_clause_model()  # warm-up
        return Measurement(
            "sentences whose opinions are embedded, grouped and matched; the baseline only embeds them",
            measure_throughput(find_key_points, self.pipeline.reviews(), self.worker_count),
            self._onnx_throughput,
        )

    def measure_corpus(self) -> Measurement:
        def build_shard_pairs(scores_id: str) -> int:
            sentences = self.workspace.read_table(f"{scores_id}/sentences.parquet")
            documents = self.workspace.read_table(f"{scores_id}/documents.parquet")
            pairs = build_pairs(sentences, documents, self.aspect_names, _PAPER_CORPUS, _PAPER_CORPUS.pairs, 0)
            with tempfile.TemporaryDirectory() as directory:
                write_pairs(pairs, Path(directory, "pairs.parquet"))
            return len(pairs)

        tokenizer = load_pretrained(AutoTokenizer, self.pipeline.settings.training.model)
        sentences, documents = (_group_by_entity(self._read_entities(40, name)) for name in ("sentences", "documents"))
        baseline = measure_throughput(
            lambda index: baselines.build_entity_pairs(sentences[index], documents[index], tokenizer),
            range(len(sentences)),
        )
        return Measurement(
            "pairs with keywords and 500-token inputs, from Parquet to Parquet",
            measure_throughput(build_shard_pairs, self.score_ids, self.worker_count),
            baseline,
        )

    def measure_abstractive(self) -> Measurement:
        sentences = self._read_entities(4)
        queries = list(itertools.product(sentences["entity_id"].unique().to_pylist(), [[0], [1], [2], [3]]))
        inputs = rank_inputs(sentences, queries, self.aspect_names, _PAPER_CORPUS)["input"].to_list()
        generator = baselines.TransformersGenerator(parity.get_summarizer_directory(self.pipeline))
        return Measurement(
            "summaries, with selection, checks and evidence",
            self._measure_summaries("abstractive", entity_count=40),
            measure_throughput(generator.generate_summaries, [inputs]),
            parity.compare_summaries(self.pipeline, self.data_directory),
        )

    def measure_extractive(self) -> Measurement:
        sentence_groups = []
        for rows in _group_by_entity(self._read_entities(12)):
            sentence_groups.append([row["text"] for row in rows if max(row["scores"]) > 0])
            for aspect_index in range(len(self.aspect_names)):
                sentence_groups.append([row["text"] for row in rows if row["scores"][aspect_index] > 0])
        return Measurement(
            "summaries; LexRank gets each aspect's sentences, and their union for the general summary",
            self._measure_summaries("extractive", entity_count=150),
            measure_throughput(baselines.run_sumy_lexrank, [sentence_groups]),
        )

    def measure_training(self) -> Measurement:
        settings = self.pipeline.settings.training
        table = self.pipeline.sql(f"SELECT input, target FROM pairs LIMIT {4 * settings.batch_size}")
        pairs = list(zip(table["input"].to_pylist(), table["target"].to_pylist(), strict=True))
        settings = settings.override({"epochs": 2, "steps": 2 * len(pairs)})
        return Measurement(
            "pairs in training steps",
            measure_fit(Trainer(settings, MARKERS), pairs).pairs_per_second,
            measure_transformers_trainer(settings, pairs).pairs_per_second,
        )

    def measure_opinions(self) -> Measurement:
        extractor = load_extractor(self.workspace, self.snapshot.require_opinion_model())
        generator, codec = baselines.TransformersGenerator(extractor.model_directory), extractor.codec
        by_text = {
            sentence.text: sentence for sentence in read_labelled_sentences(self.data_directory / "absa/hotels/dev.txt")
        }
        texts = list(by_text)
        baseline_outputs: list[str] = []

        def run_baseline(texts: list[str]) -> int:
            inputs = list(map(codec.encode_input, texts))
            baseline_outputs[:] = generator.generate_opinions(inputs, codec.max_target_tokens)
            return len(texts)

        extractor.extract(texts[:8])  # warm-up
        run_baseline(texts[:2])
        return Measurement(
            "sentences; facetsum includes splitting, checks and confidences",
            measure_throughput(lambda texts: len(extractor.extract(texts)), [texts]),
            measure_throughput(run_baseline, [texts]),
            parity.compare_opinions(extractor, list(by_text.values()), baseline_outputs),
        )

    def measure_refresh(self) -> Measurement:
        new_texts = read_reviews(self.data_directory / "space/dev.json")["text"].to_pylist()
        with tempfile.TemporaryDirectory() as directory:
            comparison = compare_refreshes(self.pipeline, new_texts, Path(directory))
        review_count = ReviewsMetadata.read(self.workspace, self.snapshot.require_reviews()).rows_kept
        return Measurement(
            "reviews in the refreshed workspace, for the whole command",
            review_count / comparison.incremental_seconds,
            review_count / comparison.full_seconds,
            f"{comparison.differing_row_count} rows differ",
        )

    @cached_property
    def _onnx_throughput(self) -> float:
        embedder, sentences = baselines.OnnxEmbedder(), list(itertools.chain(*self._sample_reviews(400)))
        embedder.embed_sentences(sentences[:32])  # warm-up
        return measure_throughput(embedder.embed_sentences, [sentences])

    @cached_property
    def _scoring_throughput(self) -> float:
        controller = load_controller(self.workspace, self.snapshot.require_controller())

        def split_and_score(reviews: pa.Table) -> int:
            sentences = pa.array(split_sentences(reviews["text"].to_pylist()), pa.list_(pa.string()))
            table = reviews.select(["entity_id", "review_id", "is_copy"]).append_column("sentences", sentences)
            with tempfile.TemporaryDirectory() as directory:
                return write_scores(iter_scores(controller, table, judge_reviews(table)), Path(directory))["sentences"]

        return measure_throughput(split_and_score, self.pipeline.reviews(), self.worker_count)

    def _measure_summaries(self, method: str, entity_count: int) -> float:
        controller_id, settings = self.snapshot.require_controller(), self.pipeline.settings.summaries
        summarizer = load_summarizer(
            self.workspace, controller_id, self.snapshot.state.summarizer, settings.override({"method": method})
        )
        queries = create_standard_queries(len(self.aspect_names))
        shard_count = min(self.worker_count, len(self.score_ids))
        tables = [self._read_entities(entity_count, shard_index=index) for index in range(shard_count)]
        key_point_ids = list(self.snapshot.state.key_points.values())

        def summarize_entities(index: int) -> int:
            entity_ids = tables[index]["entity_id"].unique().to_pylist()
            key_points = self.workspace.read_table(f"{key_point_ids[index]}/{KEY_POINTS_FILE}", entities=entity_ids)
            mentions = count_aspect_mentions(tables[index], self.aspect_names)
            return len(summarizer.compose_summaries(key_points, mentions, queries)[0])

        return measure_throughput(summarize_entities, list(range(shard_count)), self.worker_count)

    def _read_entities(self, entity_count: int, table_name: str = "sentences", shard_index: int = 0) -> pa.Table:
        """The scored rows of the first `entity_count` entities of a shard."""
        path = f"{self.score_ids[shard_index]}/{table_name}.parquet"
        entity_ids = self.workspace.read_table(path)["entity_id"].unique()[:entity_count].to_pylist()
        return self.workspace.read_table(path, entities=entity_ids)

    def _sample_reviews(self, review_count: int) -> list[list[str]]:
        """About `review_count` reviews of the first shard, as lists of sentences."""
        reviews: list[list[str]] = next(self.pipeline.reviews())["sentences"].to_pylist()
        return reviews[:: max(1, len(reviews) // review_count)]


class Row(NamedTuple):
    suite: type[CommandBenchmarks | SpeedBenchmarks]
    measure: Callable[[Any], Measurement | None]  # None if the row needs a GPU and there is none
    target_ratio: int | None = None


_ROWS = {
    "600-reviews": Row(CommandBenchmarks, CommandBenchmarks.measure_small_run, 4),
    "10000-reviews": Row(CommandBenchmarks, lambda suite: suite.measure_bertopic(10_000), 2),
    "hotels": Row(CommandBenchmarks, CommandBenchmarks.measure_hotels, 3),
    "key-points": Row(SpeedBenchmarks, SpeedBenchmarks.measure_key_points, 20),
    "scoring": Row(SpeedBenchmarks, SpeedBenchmarks.measure_scoring, 2000),
    "corpus": Row(SpeedBenchmarks, SpeedBenchmarks.measure_corpus, 100),
    "abstractive": Row(SpeedBenchmarks, SpeedBenchmarks.measure_abstractive, 13),
    "refresh": Row(SpeedBenchmarks, SpeedBenchmarks.measure_refresh, 15),
    "gpu-training": Row(CommandBenchmarks, CommandBenchmarks.measure_gpu_training, 2),
    "600-reviews-bertopic": Row(CommandBenchmarks, lambda suite: suite.measure_bertopic(600)),
    "onnx": Row(SpeedBenchmarks, SpeedBenchmarks.measure_onnx),
    "extractive": Row(SpeedBenchmarks, SpeedBenchmarks.measure_extractive),
    "training": Row(SpeedBenchmarks, SpeedBenchmarks.measure_training),
    "opinions": Row(SpeedBenchmarks, SpeedBenchmarks.measure_opinions),  # WORKSPACE needs an opinion model
}


def _group_by_entity(table: pa.Table) -> list[baselines.Rows]:
    return [list(rows) for _, rows in itertools.groupby(table.to_pylist(), lambda row: row["entity_id"])]


def _format_row(row: Row, measurement: Measurement | None) -> dict[str, object]:
    if measurement is None:
        return {"note": "not measured: no GPU"}
    ratio = measurement.facetsum / measurement.baseline
    return measurement._asdict() | {"ratio": ratio, "target": row.target_ratio or ""}


@click.command(help=__doc__)
@click.argument("workspace")
@click.argument("data_directory", metavar="DATA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(_ROWS)))
def main(workspace: str, data_directory: Path, names: tuple[str, ...]) -> None:
    results: dict[str, dict[str, object]] = {}
    has_failed = False
    with tempfile.TemporaryDirectory(prefix="facetsum-bench-") as directory:
        suites = {  # created on first use, because `hotels` may create the workspace
            CommandBenchmarks: cache(lambda: CommandBenchmarks(workspace, data_directory, Path(directory))),
            SpeedBenchmarks: cache(lambda: SpeedBenchmarks(workspace, data_directory)),
        }
        for name in names or [name for name, row in _ROWS.items() if row.target_ratio]:
            row = _ROWS[name]
            try:
                results[name] = _format_row(row, row.measure(suites[row.suite]()))
            except Exception:
                traceback.print_exc()
                results[name], has_failed = {"note": "failed"}, True
            print(name, results[name], file=sys.stderr)
    columns = dict.fromkeys(["unit", "facetsum", "baseline", "ratio", "target", "note"], "")
    table = {name: columns | result for name, result in results.items()}
    print(format_metrics_table(table, f"units per second, on {select_device().type}"))
    sys.exit(int(has_failed))


if __name__ == "__main__":
    main()
