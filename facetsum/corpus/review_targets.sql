-- The published pseudo-summaries: a review's aspect-bearing sentences, coded by the review's own scores.
-- Reads `documents`, with the columns of DOCUMENTS.

CREATE TEMP TABLE targets AS
WITH review_texts AS (
    SELECT entity, review, any_value(review_id) AS review_id, sum(words) AS words,
        string_agg(text, ' ' ORDER BY id) AS target
    FROM sentences
    GROUP BY entity, review
)
SELECT review AS pair, entity, review, r.review_id, target, aspect_code(d.scores) AS code
FROM review_texts r
JOIN entities e USING (entity)
JOIN documents d ON d.entity_id = e.entity_id AND d.review_id = r.review_id
WHERE words BETWEEN $min_words AND $max_words AND e.reviews >= $min_reviews AND list_max(d.scores) > 0
ORDER BY seeded_hash($seed, e.entity_id || ':' || r.review_id), review
LIMIT $pairs;
