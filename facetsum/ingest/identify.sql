-- Assigns each review of a shard its final id, and marks repeated rows and copies. Input order does not affect the result.
WITH repeats AS (
    SELECT
        *,
        row_number() OVER (
            PARTITION BY entity_id, review_id, CASE WHEN review_id IS NULL THEN content_key ELSE text_key END
            ORDER BY date DESC NULLS LAST, content_key, entity_name, presplit, attributes, source, row
        ) AS occurrence,
        min(text_key) OVER (PARTITION BY entity_id, coalesce(review_id, content_key)) AS first_text_key
    FROM (
        SELECT *, md5(text) AS text_key, md5(concat_ws('|', md5(text), title, rating, date)) AS content_key FROM incoming
    )
),

identified AS (
    SELECT
        * REPLACE (
            CASE
                WHEN review_id IS NULL AND occurrence = 1 THEN left(content_key, 12)
                WHEN review_id IS NULL THEN left(content_key, 12) || '-' || occurrence
                WHEN text_key = first_text_key THEN review_id
                ELSE review_id || '-' || left(text_key, 12)
            END AS review_id
        ),
        review_id IS NOT NULL AND occurrence > 1 AS is_repeat
    FROM repeats
)

SELECT
    entity_id, entity_name, review_id, title, text, rating, date, attributes, presplit, source, row, is_repeat,
    review_id > min(review_id) OVER (PARTITION BY entity_id, words_key, author_key) AS is_copy
FROM identified
ORDER BY entity_id, review_id, row
