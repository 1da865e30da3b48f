CREATE TABLE kinds (k BIGINT PRIMARY KEY, name STRING);
INSERT INTO kinds VALUES (0, 'none'), (1, 'one');
CREATE STREAM events (id BIGINT, k BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND);
INSERT INTO events SELECT id, k, ts FROM b;
-- These two jobs finish.
CREATE TABLE packing (id BIGINT, k BIGINT, ts TIMESTAMP(3)) WITH ('path' = 'packed.parquet');
INSERT INTO packing SELECT id, k, ts FROM b;
CREATE TABLE copied (k BIGINT) WITH ('path' = 'out/copied.csv');
INSERT INTO copied SELECT k FROM shops;
