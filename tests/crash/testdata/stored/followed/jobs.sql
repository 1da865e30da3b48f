-- LIMIT ends these jobs, whose inputs have no end.
CREATE STREAM tail (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('path' = 'a.csv', 'follow' = 'true');
CREATE TABLE tailed (n BIGINT, s BIGINT) WITH ('path' = 'out/tailed.csv');
INSERT INTO tailed SELECT COUNT(*), SUM(id) FROM TABLE(TUMBLE(TABLE tail, DESCRIPTOR(ts), INTERVAL '14' SECOND))
  GROUP BY window_start, window_end LIMIT 9;
