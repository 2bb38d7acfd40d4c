-- For each row of `targets`, the other reviews' sentences that share the most content words with it.
-- They come from the entity's 200 sentences with the lowest soft-margin loss against the target's code.

CREATE TEMP MACRO word_prefixes(text, stop_words) AS list_distinct(list_transform(
    list_filter(regexp_extract_all(lower(text), '[a-z0-9'']+'), lambda w: NOT list_contains(stop_words, w)),
    lambda w: left(w, 5)));

CREATE TEMP TABLE candidates AS
SELECT entity, q.code, id, review, tokens, text,
    soft_margin_loss(base_loss, scores, code_vector(q.code, $aspect_count)) AS loss
FROM (SELECT DISTINCT entity, code FROM targets) q
JOIN sentences s USING (entity)
WHERE s.code & q.code <> 0 AND tokens <= $input_tokens
QUALIFY row_number() OVER (PARTITION BY entity, q.code ORDER BY loss, id) <= 200;

CREATE TEMP TABLE input_sentences AS
WITH candidate_prefixes AS (
    SELECT entity, code, id, review, tokens, loss, unnest(word_prefixes(text, $stop_words)) AS prefix FROM candidates
),
target_prefixes AS (
    SELECT pair, entity, code, review, unnest(word_prefixes(target, $stop_words)) AS prefix FROM targets
),
shared_prefix_counts AS (
    SELECT pair, id, tokens, loss, count(*) AS shared_count
    FROM target_prefixes t JOIN candidate_prefixes c USING (entity, code, prefix)
    WHERE c.review <> t.review
    GROUP BY ALL
    HAVING shared_count >= 2
)
SELECT pair, id, row_number() OVER w AS rank
FROM shared_prefix_counts JOIN targets USING (pair) JOIN (SELECT id, text FROM sentences) USING (id)
WHERE lower(text) <> lower(target)
WINDOW w AS (PARTITION BY pair ORDER BY shared_count DESC, loss, id ROWS UNBOUNDED PRECEDING)
QUALIFY sum(tokens) OVER w <= $input_tokens;

CREATE TEMP TABLE input_keywords (pair INTEGER, keywords VARCHAR[]);
