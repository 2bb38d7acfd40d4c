-- One row for each target that has an input, in a random order that the seed fixes.

SELECT entity_id, t.review_id, split, t.code, target, coalesce(k.keywords, []) AS keywords, ids
FROM targets t
JOIN (SELECT pair, list(id ORDER BY rank) AS ids FROM input_sentences GROUP BY pair) USING (pair)
JOIN entities USING (entity)
LEFT JOIN input_keywords k USING (pair)
ORDER BY seeded_hash($seed, pair), pair
LIMIT $pairs;
