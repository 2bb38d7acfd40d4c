"""Every table that a workspace stores. Lists of scores follow the order of the domain's aspects."""

import pyarrow as pa

POLARITY = {1: "positive", -1: "negative", 0: "neutral"}  # by the sign of a sentiment
REVIEW_KEY = ["entity_id", "review_id"]  # the columns that identify a review

_SCORES = pa.list_(pa.float32())
_VECTOR = pa.binary(128)  # one int8 for each dimension: see judgement/vectors.py

REVIEWS = pa.schema(
    [
        ("entity_id", pa.string()),
        ("entity_name", pa.string()),  # for display; null where the input has none
        ("review_id", pa.string()),  # unique within its entity
        ("title", pa.string()),
        ("text", pa.string()),
        ("rating", pa.float32()),
        ("date", pa.date32()),
        ("sentences", pa.list_(pa.string())),  # each is a substring of text
        ("is_copy", pa.bool_()),  # another review of the entity has the same words, and counts in its place
        # The columns of --keep-column, as text. An empty cell has no item.
        ("attributes", pa.list_(pa.struct([("name", pa.string()), ("value", pa.string())]))),
    ]
)

REJECTED = pa.schema([("source", pa.string()), ("row", pa.int64()), ("reason", pa.string())])

DOCUMENTS = pa.schema(
    [("entity_id", pa.string()), ("review_id", pa.string()), ("is_copy", pa.bool_()), ("scores", _SCORES)]
)

SENTENCES = pa.schema(
    [
        ("entity_id", pa.string()),
        ("review_id", pa.string()),
        ("position", pa.int32()),
        ("is_copy", pa.bool_()),
        ("text", pa.string()),
        ("scores", _SCORES),  # -1 to 1; above 0, the sentence is about the aspect
        ("sentiment", _SCORES),  # -1 to 1; exactly 0 where neutral or where the aspect is absent
        # Token scores, for the words that are above 0 for some aspect. Words are in lower case.
        ("keywords", pa.list_(pa.struct([("word", pa.string()), ("scores", _SCORES)]))),
    ]
)

PAIRS = pa.schema(
    [
        ("entity_id", pa.string()),
        ("review_id", pa.string()),  # where the target comes from
        ("split", pa.string()),  # train or validation
        ("aspects", pa.list_(pa.string())),
        ("input", pa.string()),
        ("target", pa.string()),
        ("input_review_ids", pa.list_(pa.string())),
    ]
)

_STATEMENT = pa.struct(
    [
        ("text", pa.string()),
        ("aspect", pa.string()),  # null for a remark on the entity as a whole
        ("polarity", pa.string()),  # positive, negative or neutral
        ("minority", pa.bool_()),  # most reviews that judge the aspect say the opposite
        ("origin", pa.string()),  # generated, or quoted where it is one review's sentence or nearly so
        ("support", pa.int32()),  # how many reviews say it
        ("evidence", pa.list_(pa.struct([("review_id", pa.string()), ("text", pa.string())]))),
        ("key_point_id", pa.string()),  # null where the statement is not a row of KEY_POINTS
    ]
)

_COUNT = pa.struct(
    [("aspect", pa.string()), ("reviews", pa.int32()), ("positive", pa.int32()), ("negative", pa.int32())]
)

SUMMARIES = pa.schema(
    [
        ("entity_id", pa.string()),
        ("aspects", pa.list_(pa.string())),  # empty for the general summary
        ("sentiment", pa.string()),  # null, or the one polarity that was asked for
        ("summary", pa.string()),  # empty where no key point on the aspects is selected
        ("method", pa.string()),
        ("sentences", pa.list_(_STATEMENT)),
        ("counts", pa.list_(_COUNT)),  # one for each aspect covered; reviews is 0 where it is not mentioned
        ("review_count", pa.int32()),  # copies count once
    ]
)

OPINIONS = pa.schema(
    [
        ("entity_id", pa.string()),
        ("review_id", pa.string()),
        ("position", pa.int32()),
        ("is_copy", pa.bool_()),
        ("text", pa.string()),  # the sentence
        ("target", pa.string()),  # null where it is implicit
        ("category", pa.string()),
        ("polarity", pa.string()),
        ("target_start", pa.int32()),  # in characters of the sentence, from 0
        ("target_end", pa.int32()),
        ("confidence", pa.float64()),
    ]
)

# The clauses of a sentence cover it: their texts, joined, are the sentence.
CLAUSES = pa.schema(
    [
        ("entity_id", pa.string()),
        ("review_id", pa.string()),
        ("position", pa.int32()),  # of the sentence in its review
        ("is_copy", pa.bool_()),
        ("start", pa.int32()),  # in characters of the sentence
        ("text", pa.string()),
        ("kind", pa.string()),  # praise, complaint, request, fact, narration or other
        ("sentiment", pa.float32()),  # -1 to 1
        ("alert", pa.string()),  # null, or the kind of severe event that it reports
        ("verdict", pa.float32()),  # the probability that it gives no reason, as in "great hotel"
        ("clarity", pa.float32()),  # 0 to 1: how nearly it reads as a plain statement
        ("vector", _VECTOR),
    ]
)

_QUOTE = pa.struct(  # a sentence, and the span of it that makes the claim
    [("review_id", pa.string()), ("text", pa.string()), ("start", pa.int32()), ("end", pa.int32())]
)

# Each entity's rows are in order of rank: by support, with bare verdicts and neutral facts last.
KEY_POINTS = pa.schema(
    [
        ("entity_id", pa.string()),
        ("key_point_id", pa.string()),  # the same for the same claim about any entity
        ("text", pa.string()),
        ("aspect", pa.string()),  # null where it fits none
        ("polarity", pa.string()),
        ("kind", pa.string()),  # praise, complaint, request or fact
        ("alert", pa.string()),  # null, or the kind of severe event that most of its matches report
        ("is_verdict", pa.bool_()),
        ("support", pa.int32()),  # its distinct reviews in MATCHES
        ("review_count", pa.int32()),  # of the entity; copies count once
        ("evidence", pa.list_(_QUOTE)),  # the best-formed matches, from different reviews
        ("origin", pa.string()),  # of `text`: generated by the writer, quoted from a match, or the user's own theme
        ("vector", _VECTOR),
    ]
)

# What T5 or the user's language model wrote for a key point. `key` is a hash of T5's input, or of the model's name and
# the prompt. `answer` is null if a request failed.
ANSWERS = pa.schema([("entity_id", pa.string()), ("key", pa.string()), ("answer", pa.string())])

# A claim that several entities share, and the share of an average entity's reviews that make it.
BACKGROUND = pa.schema([("share", pa.float64()), ("vector", _VECTOR)])

MATCHES = pa.schema(
    [
        ("entity_id", pa.string()),
        ("key_point_id", pa.string()),
        ("review_id", pa.string()),
        ("position", pa.int32()),  # of the sentence in its review
        ("start", pa.int32()),  # in characters of the sentence
        ("end", pa.int32()),
        ("text", pa.string()),  # the span
        ("similarity", pa.float32()),  # its cosine with the key point
        ("clarity", pa.float32()),
    ]
)
