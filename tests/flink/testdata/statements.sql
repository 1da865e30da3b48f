CREATE STREAM Orders (ID BIGINT, Item STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH ('PATH' = 'examples/data/orders.csv');
CREATE STREAM shipments (WATERMARK FOR ts AS ts) WITH ('path' = 'examples/data/shipments.csv');

-- names in any case, and GROUP BY an alias
SELECT LENGTH(ITEM) AS count, COUNT(*) AS value FROM orders GROUP BY count HAVING value > 0

-- a file in FROM, twice
SELECT * FROM 'examples/data/shelves.csv' a JOIN 'examples/data/shelves.csv' b ON a.id <= b.id;
SELECT room FROM 'examples/data/shelves.csv'

-- a glob
SELECT * FROM 'examples/*/cl?cks.json*'

-- a header with spaces, a computed column and metadata
CREATE TABLE t (`when` TIMESTAMP(3), name STRING, hour AS HOUR(`when`), file STRING METADATA FROM 'file.name')
WITH ('path' = 'tests/flink/testdata/spaced.csv');
SELECT * FROM t

-- LIKE and an OPTIONS hint
CREATE TABLE copy WITH ('csv.allow-comments' = 'true') LIKE shipments;
SELECT * FROM copy /*+ OPTIONS('path' = 'examples/data/shipments.csv') */

-- views that are replaced and dropped
CREATE VIEW v (n) AS SELECT id FROM orders;
CREATE OR REPLACE VIEW v AS SELECT item FROM orders;
CREATE TEMPORARY VIEW v AS SELECT order_id FROM shipments;
SELECT * FROM v;
DROP TEMPORARY VIEW v;
DROP STREAM shipments;
SELECT * FROM v

-- a final ORDER BY
SELECT item FROM orders ORDER BY NULLIF(id, 2) DESC NULLS FIRST LIMIT 2 OFFSET 1

-- no FROM, and VALUES
SELECT 1 AS one UNION ALL SELECT n FROM (VALUES (2), (NULL)) AS t (n)

-- an aggregate over no rows
SELECT COUNT(*), MAX(item) FROM orders WHERE id < 0

-- a subquery as a value
SELECT id, (SELECT carrier FROM shipments WHERE order_id = id), (SELECT COUNT(*) FROM shipments WHERE order_id > 100) FROM orders

-- IN into a table that only takes new rows
CREATE TABLE shipped (id BIGINT) WITH ('path' = '$TMP/shipped', 'format' = 'csv');
INSERT INTO shipped SELECT id FROM orders WHERE id IN (SELECT order_id FROM shipments WHERE carrier = 'van');
SELECT * FROM shipped

-- QUALIFY keeps the first and the last row
SELECT * FROM shipments QUALIFY ROW_NUMBER() OVER (PARTITION BY carrier ORDER BY ts) = 1;
SELECT * FROM shipments QUALIFY ROW_NUMBER() OVER (PARTITION BY carrier ORDER BY ts DESC) = 1

-- the first row to arrive, into a table that only takes new rows
CREATE TABLE carriers (carrier STRING) WITH ('path' = '$TMP/carriers', 'format' = 'csv');
INSERT INTO carriers SELECT carrier FROM shipments QUALIFY ROW_NUMBER() OVER (PARTITION BY carrier ORDER BY PROCTIME()) = 1;
SELECT * FROM carriers

-- a top-1 that is retracted, below a join
SELECT * FROM (SELECT id, item FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY item) = 1) o JOIN shipments s ON o.id <= s.order_id

-- ranks in batch mode
SET 'execution.runtime-mode' = 'batch';
SELECT order_id, RANK() OVER (ORDER BY carrier), DENSE_RANK() OVER (ORDER BY carrier DESC) FROM shipments

-- a top-N for each window
SELECT id, window_start FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' MINUTE, INTERVAL '1' MINUTE)
QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY item) <= 1

-- versions from a change feed
CREATE TABLE rates (item STRING PRIMARY KEY NOT ENFORCED, rate INT, since TIMESTAMP(3), WATERMARK FOR since AS since)
WITH ('path' = 'tests/flink/testdata/rates.jsonl', 'format' = 'debezium-json');
SELECT o.id, r.rate * 2 FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.ts AS r ON o.item = r.item AND r.rate > 0

-- versions from a file with a key
CREATE TABLE rates (after ROW<item STRING, rate INT, since TIMESTAMP(3)>) WITH ('path' = 'tests/flink/testdata/rates.jsonl');
CREATE TABLE versions (item STRING PRIMARY KEY NOT ENFORCED, rate INT, since TIMESTAMP(3), WATERMARK FOR since AS since)
WITH ('path' = '$TMP/versions', 'format' = 'csv');
INSERT INTO versions SELECT r.after.* FROM rates r ORDER BY since;
SELECT o.id, v.rate FROM orders o JOIN versions FOR SYSTEM_TIME AS OF o.ts AS v ON o.item = v.item

-- versions from a view
CREATE VIEW latest AS SELECT * FROM shipments QUALIFY ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY ts DESC) = 1;
SELECT o.id, l.carrier FROM orders o LEFT JOIN latest FOR SYSTEM_TIME AS OF o.ts AS l ON o.id - 2 = l.order_id

-- a lookup in a file
SELECT o.item, s.room FROM (SELECT *, PROCTIME() AS now FROM orders) o JOIN 'examples/data/shelves.csv' FOR SYSTEM_TIME AS OF o.now AS s ON o.id = s.id

-- a time to live
SET 'table.exec.state.ttl' = '1 h';
SET 'table.exec.mini-batch.enabled' = 'true';
SELECT /*+ STATE_TTL('o' = '1 d') */ o.id, s.carrier FROM orders o JOIN shipments s ON o.id = s.order_id

-- jobs run one after another
CREATE TABLE pairs (placed TIMESTAMP(3), note STRING, shipped TIMESTAMP(3)) WITH ('path' = '$TMP/pairs', 'format' = 'csv');
INSERT OVERWRITE pairs (shipped, placed) SELECT s.ts, o.ts FROM orders o JOIN shipments s WITHIN INTERVAL '10' MINUTE ON o.id = s.order_id;
SELECT * FROM pairs

-- a statement set
CREATE TABLE a (placed TIMESTAMP(3), shipped TIMESTAMP(3)) WITH ('path' = '$TMP/a', 'format' = 'json');
CREATE TABLE b (carrier STRING, n BIGINT) WITH ('path' = '$TMP/b', 'format' = 'debezium-json');
EXECUTE STATEMENT SET BEGIN
  INSERT INTO a SELECT o.ts, s.ts FROM orders o JOIN shipments s WITHIN INTERVAL '10' MINUTE ON o.id = s.order_id;
  INSERT INTO b SELECT carrier, COUNT(*) FROM (SELECT DISTINCT carrier, order_id FROM shipments) GROUP BY carrier;
END;
SELECT * FROM a;
SELECT * FROM b

-- CREATE TABLE AS
CREATE TABLE items WITH ('path' = '$TMP/items', 'format' = 'json') AS SELECT id, item FROM orders;
SELECT * FROM items

-- arrays and maps
SELECT n, a, a[2], CARDINALITY(ARRAY_EXCEPT(a, ARRAY[1])), MAP['x', n, 'yy', 2]['yy'], ARRAY['a', 'bcd'], ARRAY[ROW(n, 'q')][1],
  CAST(ARRAY[] AS INT ARRAY), CAST(MAP[] AS MAP<STRING, INT>), STR_TO_MAP('k=1;l', ';')['k'],
  JSON_QUERY('[1, "z"]', '$' RETURNING ARRAY<STRING>)
FROM (SELECT n, ARRAY[1, n, NULL] AS a FROM (VALUES (1), (2)) v (n))

-- unnest
SELECT n, word, place, k, x
FROM (VALUES (1, 'a b'), (2, '')) v (n, s) LEFT JOIN UNNEST(SPLIT(s, ' ')) WITH ORDINALITY AS w (word, place) ON TRUE,
  UNNEST(MAP['k', n]) AS m (k, x)

-- gathering
SELECT ARRAY_SORT(ARRAY_AGG(n)), ARRAY_SORT(ARRAY_AGG(DISTINCT n) IGNORE NULLS), COLLECT(CAST(n AS STRING))
FROM UNNEST(ARRAY[2, NULL, 2, 1]) AS u (n) EMIT CHANGES

-- builtins: the watermark, and aggregates of a stream
SELECT id FROM orders WHERE CURRENT_WATERMARK(ts) IS NULL OR ts > CURRENT_WATERMARK(ts) - INTERVAL '1' DAY;
SELECT PERCENTILE(id, 0.5), JSON_OBJECTAGG(CAST(id AS STRING) VALUE item) FROM orders

-- databases, ALTER and DEFAULT
CREATE DATABASE shop;
USE shop;
CREATE TABLE orders (id BIGINT, note STRING DEFAULT 'none') WITH ('path' = '$TMP/unused', 'format' = 'json');
ALTER TABLE orders SET ('path' = '$TMP/noted');
ALTER TABLE orders RENAME id TO number;
ALTER TABLE orders RENAME TO noted;
INSERT INTO noted (number) SELECT id FROM default_database.orders;
CREATE VIEW v AS SELECT * FROM noted;
ALTER VIEW v RENAME TO default_database.w;
USE default_database;
SELECT * FROM w

-- a time to live on an aggregate
SELECT /*+ STATE_TTL('orders' = '1 d') */ item, COUNT(*) FROM orders GROUP BY item
