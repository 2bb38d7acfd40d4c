-- Scores are stored as lists in the domain's order. A query names an aspect instead: scores['rooms'].

SET enable_progress_bar = false;

CREATE VIEW reviews AS
SELECT * REPLACE (map_from_entries(coalesce(attributes, [])) AS attributes) FROM stored_reviews;

CREATE VIEW documents AS
SELECT s.* REPLACE (map(names, scores) AS scores) FROM stored_documents s, domain;

CREATE VIEW sentences AS
SELECT s.* REPLACE (
    map(names, scores) AS scores,
    map(names, sentiment) AS sentiment,
    list_transform(keywords, lambda k: {'word': k.word, 'scores': map(names, k.scores)}) AS keywords
)
FROM stored_sentences s, domain;

CREATE VIEW clauses AS SELECT * EXCLUDE (vector) FROM stored_clauses;

CREATE VIEW key_points AS SELECT * EXCLUDE (vector) FROM stored_key_points;
