-- For each key point, its best-formed opinion as the target, and groups of other reviews' opinions as inputs.
-- Reads `key_points` and `matches`, with the columns of KEY_POINTS and MATCHES, and `scored`, with those of SENTENCES.

WITH targets AS (
    SELECT entity_id, key_point_id, evidence[1] AS target,
        -- A hash of the content, because an id depends on earlier runs, and a refresh must give a full run's pairs.
        md5_number_lower(concat_ws(':', $seed, entity_id, evidence[1]::VARCHAR)) AS target_hash,
        CASE WHEN target_hash % 10000 < $validation_share * 10000 THEN 'validation' ELSE 'train' END AS split
    FROM key_points
    WHERE support >= greatest($min_reviews, 2)
    ORDER BY target_hash, vector
    LIMIT $pairs  -- each has another review, and so at least one pair
),
best_of_each_review AS (
    SELECT entity_id, key_point_id, review_id, position, start, "end", similarity + clarity / 2 AS quality
    FROM matches JOIN targets USING (entity_id, key_point_id)
    WHERE review_id <> target.review_id
    QUALIFY row_number() OVER (PARTITION BY entity_id, key_point_id, review_id ORDER BY quality DESC, position, start) = 1
),
ranked AS (
    SELECT *, row_number() OVER (PARTITION BY entity_id, key_point_id ORDER BY quality DESC, review_id) - 1 AS rank
    FROM best_of_each_review
    QUALIFY rank < $opinions_per_input * $inputs_per_key_point
),
inputs AS (
    SELECT entity_id, key_point_id, rank // $opinions_per_input AS input_index,
        list({review_id: review_id, text: text, start: start, "end": "end"} ORDER BY rank) AS quotes
    FROM ranked JOIN (SELECT entity_id, review_id, position, text FROM scored) USING (entity_id, review_id, position)
    GROUP BY ALL
)
SELECT entity_id, key_point_id, split, kind, aspect, vector, [target] AS evidence, quotes
FROM inputs JOIN targets USING (entity_id, key_point_id) JOIN key_points USING (entity_id, key_point_id)
ORDER BY target_hash, vector, input_index
LIMIT $pairs;
