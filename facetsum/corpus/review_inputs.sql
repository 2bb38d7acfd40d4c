-- The published inputs, for each row of `targets` (pair, entity, review, code, target).
-- A ranking depends only on the entity and the code, so it is made once for each of those and not for each pair.

CREATE TEMP TABLE queries AS
SELECT row_number() OVER (ORDER BY entity, code)::INTEGER AS query, entity, code,
    code_vector(code, $aspect_count) AS vector
FROM (SELECT DISTINCT entity, code FROM targets);

-- The loss and the id are packed into one number, so that keeping the lowest few is one cheap aggregate.
-- A ranking covers about three token budgets, so enough sentences remain without the target's review.
CREATE TEMP TABLE ranked_sentences AS
WITH lowest_keys AS (
    SELECT query, min((CASE $ranking
        WHEN 'loss' THEN soft_margin_loss(base_loss, scores, vector)
        ELSE seeded_hash($seed, query || ':' || id) % 100000000 END)::BIGINT * 2147483648 + id, $ranking_depth) AS keys
    FROM queries JOIN sentences USING (entity)
    GROUP BY query
)
SELECT query, key, id, review, tokens
FROM (SELECT query, key, (key & 2147483647)::INTEGER AS id FROM (SELECT query, unnest(keys) AS key FROM lowest_keys))
JOIN sentences USING (id);

CREATE TEMP TABLE input_sentences AS
SELECT pair, id, (sum(tokens) OVER (PARTITION BY pair ORDER BY key ROWS UNBOUNDED PRECEDING))::INTEGER AS rank
FROM targets t
JOIN queries USING (entity, code)
JOIN ranked_sentences r USING (query)
WHERE r.review <> t.review
QUALIFY rank <= $input_tokens OR rank = tokens;

-- A keyword is ranked by its highest-scoring occurrence. If that is in the target's review, the highest-scoring
-- occurrence in another review is used.
CREATE TEMP TABLE keyword_occurrences AS
SELECT entity, review, k.word, k.scores, round((1 - list_max(k.scores)) * 256)::BIGINT * 2147483648 + id AS sort_key
FROM (SELECT entity, review, id, unnest(keywords) AS k FROM sentences WHERE $keywords > 0);

CREATE TEMP TABLE keyword_candidates AS
WITH best_occurrences AS (
    SELECT entity, word, min(sort_key) AS sort_key, arg_min(review, sort_key) AS review
    FROM keyword_occurrences
    GROUP BY ALL
),
fallback_occurrences AS (
    SELECT entity, word, min(u.sort_key) AS sort_key
    FROM keyword_occurrences u JOIN best_occurrences s USING (entity, word)
    WHERE u.review <> s.review
    GROUP BY ALL
),
selected_occurrences AS (
    SELECT entity, word, sort_key, review, true AS is_best FROM best_occurrences
    UNION ALL
    SELECT entity, word, o.sort_key, s.review, false
    FROM fallback_occurrences o JOIN best_occurrences s USING (entity, word)
)
SELECT entity, word, k.review, is_best, max(scores) AS best_scores, empty_code_loss(best_scores) AS base_loss,
    dense_rank() OVER (PARTITION BY entity ORDER BY word) AS word_rank
FROM selected_occurrences k JOIN keyword_occurrences USING (entity, word, sort_key)
GROUP BY entity, word, k.review, is_best;

CREATE TEMP TABLE input_keywords AS
SELECT pair,
    min_by(word, soft_margin_loss(base_loss, best_scores, vector) * 2147483648 + word_rank, greatest($keywords, 1))
        AS keywords
FROM targets t
JOIN queries USING (entity, code)
JOIN keyword_candidates w USING (entity)
WHERE is_best = (w.review <> t.review)
GROUP BY pair;
