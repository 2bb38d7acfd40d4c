"""Small workspaces' tables, made with no training, and their reports in a browser."""

import datetime as dt
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

import polars as pl
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from facetsum.aspects.domain import load_domain
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.config.controller import ControllerSettings
from facetsum.config.key_points import KeyPointSettings
from facetsum.controller.mil import MultipleInstanceModel
from facetsum.controller.scorer import Controller
from facetsum.controller.scoring import score_table
from facetsum.controller.vocabulary import SPECIAL_TOKENS, Vocabulary
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.grouping import group_clauses
from facetsum.key_points.identifiers import IdAssigner, replace_ids
from facetsum.key_points.tables import KeyPointTables
from facetsum.report.alerts import judge_titles
from facetsum.report.comparisons import can_compare_all
from facetsum.report.entities import ReviewBatch, ShardTables, write_entities
from facetsum.report.site import SiteInputs, write_site
from facetsum.summarizer.mentions import find_review_mentions
from facetsum.summarizer.queries import create_standard_queries
from facetsum.summarizer.summaries import Summarizer
from facetsum.text.words import split_words
from facetsum.workspace import schemas

DOMAIN = load_domain({"rooms": ["room", "bed"], "service": ["staff", "front desk"], "food": ["breakfast"]})
POSITIVE_WORDS, NEGATIVE_WORDS = (
    re.compile("great|lovely|friendly|clean|comfortable"),
    re.compile("bad|rude|dirty|small|noisy"),
)


def create_statement(rows, aspect, polarity):
    evidence = [{"review_id": row["review_id"], "text": row["text"]} for row in rows[:5]]
    support = len({row["review_id"] for row in rows})
    fields = {"text": rows[0]["text"], "aspect": aspect, "polarity": polarity, "origin": "quoted"}
    return {**fields, "minority": False, "support": support, "evidence": evidence}


def create_summary_tables(reviews, domain=DOMAIN):
    """The REVIEWS and SUMMARIES of `reviews`, which are dicts with entity_id and sentences."""
    reviews = [
        {"review_id": f"r{index}", "is_copy": False, "text": " ".join(review["sentences"]), **review}
        | {"date": review.get("date") and dt.date.fromisoformat(review["date"])}
        for index, review in enumerate(reviews)
    ]
    rows = [{**review, "position": n, "text": text} for review in reviews for n, text in enumerate(review["sentences"])]
    rows_by_topic = defaultdict(list)
    for row, has_seed in zip(rows, mask_seed_texts([row["text"] for row in rows], domain), strict=True):
        polarity_sign = bool(POSITIVE_WORDS.search(row["text"].lower())) - bool(
            NEGATIVE_WORDS.search(row["text"].lower())
        )
        row["scores"], row["sentiment"] = (2.0 * has_seed - 1).tolist(), (1.0 * polarity_sign * has_seed).tolist()
        for aspect, present in zip(domain.names, has_seed, strict=True):
            if present and not row["is_copy"]:
                rows_by_topic[row["entity_id"], aspect, ("neutral", "positive", "negative")[polarity_sign]].append(row)
    sentences = pa.Table.from_pylist(rows, schemas.SENTENCES)

    mentions = find_review_mentions(pl.DataFrame(sentences), domain.names).group_by("entity_id", "aspect")
    counts_by_aspect = mentions.agg(pl.col("positive", "negative").sum(), reviews=pl.len()).to_dicts()
    counts_by_aspect = {(count["entity_id"], count["aspect"]): count for count in counts_by_aspect}
    sizes = defaultdict(int)
    for review in reviews:
        sizes[review["entity_id"]] += not review["is_copy"]

    def create_summary(entity, aspects):
        names = aspects or domain.names
        polarities = ["positive", "negative", "neutral"] if aspects else ["positive"]
        parts = [
            create_statement(rows_by_topic[entity, a, t], a, t)
            for a in names
            for t in polarities
            if (entity, a, t) in rows_by_topic
        ]
        counts = [
            counts_by_aspect.get((entity, a), {"aspect": a, "reviews": 0, "positive": 0, "negative": 0}) for a in names
        ]
        text = " ".join(part["text"] for part in parts)
        fields = {"entity_id": entity, "aspects": aspects, "method": "extractive"}
        return {**fields, "summary": text, "sentences": parts, "counts": counts, "review_count": sizes[entity]}

    summaries = [create_summary(entity, aspects) for entity in sizes for aspects in [[], *([a] for a in domain.names)]]
    return pa.Table.from_pylist(reviews, schemas.REVIEWS), pa.Table.from_pylist(summaries, schemas.SUMMARIES)


@pytest.fixture
def create_tables():
    return create_summary_tables


@dataclass(frozen=True)
class Shard:
    reviews: pa.Table
    clauses: pa.Table
    sentences: pa.Table
    key_points: KeyPointTables
    summaries: pa.Table
    opinions: pa.Table = field(default_factory=schemas.OPINIONS.empty_table)


def create_shard(rows, domain):
    """Every table of the reviews `rows`, from the shipped clause model and a controller that matches seed words."""
    rows = [
        {"review_id": f"r{index}", "is_copy": False, "text": " ".join(row["sentences"]), **row}
        | {"date": row.get("date") and dt.date.fromisoformat(row["date"])}
        | {"attributes": [{"name": name, "value": value} for name, value in row.get("attributes", {}).items()]}
        for index, row in enumerate(rows)
    ]
    reviews, aspect_count = pa.Table.from_pylist(rows, schemas.REVIEWS).sort_by("entity_id"), len(domain.names)
    controller = Controller(
        domain=domain,
        settings=ControllerSettings(),
        unseen=list(range(aspect_count)),
        vocabulary=Vocabulary([*SPECIAL_TOKENS, *split_words(reviews["text"])[0].unique().to_pylist()]),
        teacher=MultipleInstanceModel(2, aspect_count, "max", 1),
        student=None,
    )
    clauses = judge_reviews(reviews)
    sentences, groups = (
        score_table(controller, reviews, clauses),
        group_clauses(clauses, controller, KeyPointSettings()),
    )
    return controller, Shard(reviews, clauses, sentences, groups, schemas.SUMMARIES.empty_table())


@pytest.fixture(scope="session")
def create_shards():
    """The `Shard` of one list of reviews for each shard. A review is a dict with entity_id and sentences."""

    def create(*row_lists, domain=DOMAIN):
        assigner, shards = IdAssigner(schemas.KEY_POINTS.empty_table()), []
        for rows in row_lists:
            controller, shard = create_shard(rows, domain)
            key_points = replace_ids(shard.key_points, assigner.assign_ids(shard.key_points.key_points))
            summaries, _ = Summarizer(controller, None, 0.25).summarize(
                shard.sentences, key_points.key_points, None, create_standard_queries(len(domain.names))
            )
            shards.append(replace(shard, key_points=key_points, summaries=summaries))
        return shards

    return create


@pytest.fixture(scope="session")
def build_site(tmp_path_factory):
    """Build a report from some shards, and return its directory."""

    def build(shards, domain=DOMAIN, title="Reviews", alerts=None):
        parts = [tmp_path_factory.mktemp("part") for _ in shards]
        for shard, part in zip(shards, parts, strict=True):
            batch = ReviewBatch(shard.reviews, shard.clauses, judge_titles(shard.reviews), shard.sentences)
            write_entities(
                ShardTables([batch], shard.key_points, shard.summaries, shard.opinions), domain, alerts, part
            )

        def read_shards(columns):
            return ((shard.key_points, shard.reviews.select(columns)) for shard in shards)

        entity_ids = pa.concat_tables(shard.reviews for shard in shards)["entity_id"]
        is_compared = can_compare_all(len(entity_ids.unique()), len(entity_ids))
        compared_shards = [(shard.key_points, shard.reviews, shard.clauses) for shard in shards if is_compared]
        inputs = SiteInputs(parts, read_shards, compared_shards, domain, KeyPointSettings())
        directory = tmp_path_factory.mktemp("site")
        (directory / "index.html").write_text(write_site(inputs, directory, title), encoding="utf-8")
        return directory

    return build


@pytest.fixture
def open_site(browser):
    """Open a report from disk. A script error, a blocked resource or a request beyond the disk fails the test."""
    page, errors = browser.new_page(), []
    page.set_default_timeout(10_000)
    page.set_default_navigation_timeout(60_000)  # a renderer process starts slowly on a busy machine
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "ERR_FILE_NOT_FOUND" in message.text or errors.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url))

    def open_directory(directory, fragment=""):
        page.goto(f"{(directory / 'index.html').as_uri()}#{fragment}")
        page.wait_for_selector("main[aria-busy=false]")
        expect(page.get_by_role("alert")).to_have_count(0)
        return page

    yield open_directory
    page.close()
    assert not errors
