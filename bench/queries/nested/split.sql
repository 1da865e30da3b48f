-- A row for each tag of a post.
SELECT p.id, p.ts, t.tag FROM posts p CROSS JOIN UNNEST(SPLIT(p.tags, ' ')) AS t (tag)
-- DuckDB:
SELECT id, ts, UNNEST(STRING_SPLIT(tags, ' ')) AS tag FROM posts
