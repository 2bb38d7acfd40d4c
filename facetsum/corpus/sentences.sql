-- Shared by every query of the published recipe. Reads the table `scored`, with the columns of SENTENCES.

-- A hash that depends on the seed and the key alone, whatever DuckDB's version or number of threads.
CREATE TEMP MACRO seeded_hash(seed, key) AS md5_number_lower(seed || ':' || key);

-- An aspect code has bit i set where score i is above 0.
CREATE TEMP MACRO aspect_code(scores) AS
    list_sum(list_transform(scores, lambda z, i: (z > 0)::BIGINT << (i - 1)))::BIGINT;

-- Equation 7 against a code. As softplus(-z) = softplus(z) - z, it is a part that does not depend on the code,
-- minus the scores of the code's aspects. It is counted in 65,536ths, so that equal losses tie exactly.
CREATE TEMP MACRO empty_code_loss(scores) AS
    round(list_sum(list_transform(scores, lambda z: ln(1 + exp(z::DOUBLE)))) * 65536)::BIGINT;
CREATE TEMP MACRO code_vector(code, aspect_count) AS list_transform(range(aspect_count), lambda i: ((code >> i) & 1)::FLOAT);
CREATE TEMP MACRO soft_margin_loss(base_loss, scores, vector) AS base_loss - (list_dot_product(scores, vector) * 65536)::BIGINT;

CREATE TEMP TABLE review_sizes AS
SELECT entity_id, review_id, max(position) + 1 AS sentence_count FROM scored WHERE NOT is_copy GROUP BY ALL;

CREATE TEMP TABLE entities AS
SELECT
    entity_id,
    count(*) AS reviews,
    row_number() OVER (ORDER BY seeded_hash($seed, entity_id), entity_id)::INTEGER AS entity,
    -- If there is only one entity, it is in the training split.
    CASE WHEN entity <= least(ceil(count(*) OVER () * $validation_share), count(*) OVER () - 1)
        THEN 'validation' ELSE 'train' END AS split
FROM review_sizes
GROUP BY entity_id;

CREATE TEMP TABLE reviews AS
SELECT entity_id, review_id, entity, (row_number() OVER w)::INTEGER AS review, (sum(sentence_count) OVER w - sentence_count)::INTEGER AS sentence_offset
FROM review_sizes JOIN entities USING (entity_id)
WINDOW w AS (ORDER BY entity, review_id);

-- Ids follow the order of entities, reviews and positions, so ties break the same way in every run.
CREATE TEMP TABLE sentences AS
SELECT
    (sentence_offset + position + 1)::INTEGER AS id,
    review,
    entity,
    review_id,
    position,
    text,
    scores,
    keywords,
    aspect_code(scores) AS code,
    empty_code_loss(scores) AS base_loss,
    (strlen(text) - strlen(replace(text, ' ', '')) + 1)::INTEGER AS words,
    -- An estimate: one T5 token for every four bytes of review text, and one for the marker.
    (strlen(text) // 4 + 2)::INTEGER AS tokens
FROM scored JOIN reviews USING (entity_id, review_id)
WHERE list_max(scores) > 0;
