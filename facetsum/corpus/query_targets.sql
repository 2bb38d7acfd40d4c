-- At inference there is no pseudo-summary, and so no review to exclude. Reads `requests` (pair, entity_id, code).

CREATE TEMP TABLE targets AS
SELECT pair, entity, 0 AS review, pair::VARCHAR AS review_id, '' AS target, code
FROM requests JOIN entities USING (entity_id);
