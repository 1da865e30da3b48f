-- The bytes of state a row that docs/flink.md gives. Run: go run ./cmd/streamsql --memory 2GiB bench/state-size.sql
-- With --memory 64MiB the same state spills. Each stream has 10,000 rows a second of event time.
CREATE STREAM events (
  id BIGINT, user_id BIGINT, cents BIGINT, sku STRING,
  ts AS TO_TIMESTAMP_LTZ(id / 10, 3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH (
  'connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '2000000',
  'fields.user_id.min' = '1', 'fields.user_id.max' = '1000000', 'fields.cents.min' = '1', 'fields.cents.max' = '100000',
  'fields.sku.length' = '12'
);
CREATE STREAM others LIKE events;

EXPLAIN ANALYZE SELECT * FROM events e JOIN others o WITHIN INTERVAL '60' SECOND ON e.id = o.id;
EXPLAIN ANALYZE SELECT * FROM events e JOIN others o ON e.id = o.id;
EXPLAIN ANALYZE SELECT id, COUNT(*), SUM(cents) FROM events GROUP BY id;
EXPLAIN ANALYZE SELECT * FROM events QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts DESC) = 1;
