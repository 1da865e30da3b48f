-- A job for each streaming operator, kind of join and store. Each is stopped part of the way through its input.

CREATE TABLE plain (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/plain.csv');
INSERT INTO plain SELECT id, k, note FROM a WHERE k > 3 UNION ALL SELECT id, k, note FROM b UNION ALL SELECT k, rate, name FROM shops;

CREATE TABLE limited (x BIGINT, y BIGINT) WITH ('path' = 'out/limited.csv');
INSERT INTO limited SELECT id, k FROM a LIMIT 250 OFFSET 10;

CREATE TABLE interval_inner (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/interval_inner.csv');
INSERT INTO interval_inner SELECT a.id, b.id, b.note FROM a INNER JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k AND a.price <> b.price;

CREATE TABLE interval_left (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/interval_left.csv');
INSERT INTO interval_left SELECT a.id, b.id, b.note FROM a LEFT JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k AND a.price <> b.price;

CREATE TABLE interval_right (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/interval_right.csv');
INSERT INTO interval_right SELECT a.id, b.id, b.note FROM a RIGHT JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k AND a.price <> b.price;

CREATE TABLE interval_full (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/interval_full.csv');
INSERT INTO interval_full SELECT a.id, b.id, b.note FROM a FULL JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k AND a.price <> b.price;

CREATE TABLE interval_semi (x BIGINT, y BIGINT) WITH ('path' = 'out/interval_semi.csv');
INSERT INTO interval_semi SELECT id, k FROM a WHERE EXISTS (SELECT 1 FROM b WHERE a.k = b.k
  AND b.ts BETWEEN a.ts - INTERVAL '2' SECOND AND a.ts + INTERVAL '4' SECOND);

CREATE TABLE interval_anti (x BIGINT, y BIGINT) WITH ('path' = 'out/interval_anti.csv');
INSERT INTO interval_anti SELECT id, k FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE a.k = b.k
  AND b.ts BETWEEN a.ts - INTERVAL '2' SECOND AND a.ts + INTERVAL '4' SECOND);

CREATE TABLE interval_one_side (x BIGINT, y BIGINT) WITH ('path' = 'out/interval_one_side.csv');
INSERT INTO interval_one_side SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND b.ts <= a.ts WHERE a.k < 9;

CREATE TABLE interval_three (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/interval_three.csv');
INSERT INTO interval_three SELECT a.id, b.id, c.note FROM a JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k
  JOIN c WITHIN INTERVAL '8' SECOND ON c.k = a.k;

CREATE TABLE interval_three_outer (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/interval_three_outer.csv');
INSERT INTO interval_three_outer SELECT a.id, b.id, c.note FROM a LEFT JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k
  LEFT JOIN c WITHIN INTERVAL '8' SECOND ON c.k = a.k;

CREATE TABLE window_join_inner (x BIGINT, y BIGINT) WITH ('path' = 'out/window_join_inner.csv');
INSERT INTO window_join_inner SELECT l.id, r.id FROM (SELECT * FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '14' SECOND))) l
  INNER JOIN (SELECT * FROM TABLE(TUMBLE(TABLE b, DESCRIPTOR(ts), INTERVAL '14' SECOND))) r
  ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end;

CREATE TABLE window_join_full (x BIGINT, y BIGINT) WITH ('path' = 'out/window_join_full.csv');
INSERT INTO window_join_full SELECT l.id, r.id FROM (SELECT * FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '14' SECOND))) l
  FULL JOIN (SELECT * FROM TABLE(TUMBLE(TABLE b, DESCRIPTOR(ts), INTERVAL '14' SECOND))) r
  ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end;

CREATE TABLE unbounded_inner (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_inner.csv');
INSERT INTO unbounded_inner SELECT a.id, b.id, a.note FROM a INNER JOIN b ON a.id = b.id + b.k;

CREATE TABLE unbounded_left (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_left.json', 'format' = 'debezium-json');
INSERT INTO unbounded_left SELECT a.id, b.id, a.note FROM a LEFT JOIN b ON a.id = b.id + b.k;

CREATE TABLE unbounded_right (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_right.json', 'format' = 'debezium-json');
INSERT INTO unbounded_right SELECT a.id, b.id, a.note FROM a RIGHT JOIN b ON a.id = b.id + b.k;

CREATE TABLE unbounded_full (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_full.json', 'format' = 'debezium-json');
INSERT INTO unbounded_full SELECT a.id, b.id, a.note FROM a FULL JOIN b ON a.id = b.id + b.k;

CREATE TABLE unbounded_semi (x BIGINT, y BIGINT) WITH ('path' = 'out/unbounded_semi.json', 'format' = 'debezium-json');
INSERT INTO unbounded_semi SELECT id, k FROM a WHERE id IN (SELECT id + k FROM b);

CREATE TABLE unbounded_not_in (x BIGINT, y BIGINT) WITH ('path' = 'out/unbounded_not_in.json', 'format' = 'debezium-json');
INSERT INTO unbounded_not_in SELECT id, k FROM a WHERE id NOT IN (SELECT id + k FROM b WHERE k IS NOT NULL);

CREATE TABLE unbounded_unique (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_unique.csv');
INSERT INTO unbounded_unique SELECT a.id, c.k, c.note FROM a JOIN c ON a.id + a.k = c.id;

CREATE TABLE unbounded_nulls (x BIGINT, y BIGINT) WITH ('path' = 'out/unbounded_nulls.csv');
INSERT INTO unbounded_nulls SELECT a.id, b.id FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k AND a.note = b.note;

CREATE TABLE unbounded_three (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_three.csv');
INSERT INTO unbounded_three SELECT a.id, b.id, c.note FROM a, b, c WHERE a.id = b.id + b.k AND c.id = a.id;

CREATE TABLE unbounded_three_one_key (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_three_one_key.csv');
INSERT INTO unbounded_three_one_key SELECT a.k, b.k, c.note FROM a JOIN b ON a.id = b.id JOIN c ON b.id = c.id;

CREATE TABLE unbounded_changing (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/unbounded_changing.json', 'format' = 'debezium-json');
INSERT INTO unbounded_changing SELECT l.n, r.n, r.note FROM keyed l FULL JOIN keyless r ON l.k = MOD(r.n, 20);

CREATE TABLE unbounded_ttl (x BIGINT, y BIGINT) WITH ('path' = 'out/unbounded_ttl.csv');
INSERT INTO unbounded_ttl SELECT /*+ STATE_TTL('a' = '36500 d', 'b' = '36500 d') */ a.id, b.id FROM a JOIN b ON a.id = b.id + b.k;

CREATE TABLE broadcast (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/broadcast.csv');
INSERT INTO broadcast SELECT a.id, s.rate, s.name FROM a LEFT JOIN shops s ON a.k = s.k;

CREATE TABLE broadcast_full (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/broadcast_full.csv');
INSERT INTO broadcast_full SELECT a.id, s.rate, s.name FROM shops s FULL JOIN a ON a.id = s.k * 9;

CREATE TABLE broadcast_file (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/broadcast_file.csv');
INSERT INTO broadcast_file SELECT a.id, s.rate, s.name FROM a JOIN 'shops.csv' s ON a.k = s.k;

CREATE TABLE broadcast_joined (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/broadcast_joined.csv');
INSERT INTO broadcast_joined SELECT a.id, t.rate, t.name FROM a JOIN (SELECT p.k, q.rate, r.name FROM shops p, shops q, shops r
  WHERE p.k = r.rate AND q.k = r.k) t ON a.k = t.k;

CREATE TABLE broadcast_stored (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/broadcast_stored.csv');
INSERT INTO broadcast_stored SELECT a.id, s.k, s.name FROM a JOIN kinds s ON MOD(a.k, 3) = s.k;

CREATE TABLE lookup (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/lookup.csv');
INSERT INTO lookup SELECT a.id, s.rate, s.name FROM a LEFT JOIN shops FOR SYSTEM_TIME AS OF a.pt AS s ON a.k = s.k;

CREATE TABLE present (k BIGINT, n BIGINT, note STRING, PRIMARY KEY (k) NOT ENFORCED)
  WITH ('path' = 'versions.json', 'format' = 'debezium-json');
CREATE TABLE lookup_changing (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/lookup_changing.csv');
INSERT INTO lookup_changing SELECT a.id, s.n, s.note FROM a LEFT JOIN present FOR SYSTEM_TIME AS OF a.pt AS s ON a.k = s.k;

CREATE TABLE versions (k BIGINT, n BIGINT, ts TIMESTAMP(3), note STRING, PRIMARY KEY (k) NOT ENFORCED,
  WATERMARK FOR ts AS ts) WITH ('path' = 'versions.json', 'format' = 'debezium-json');
CREATE TABLE temporal_inner (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/temporal_inner.csv');
INSERT INTO temporal_inner SELECT a.id, s.n, s.note FROM a INNER JOIN versions FOR SYSTEM_TIME AS OF a.ts AS s ON a.k = s.k;

CREATE TABLE temporal_left (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/temporal_left.csv');
INSERT INTO temporal_left SELECT a.id, s.n, s.note FROM a LEFT JOIN versions FOR SYSTEM_TIME AS OF a.ts AS s ON a.k = s.k;

CREATE TABLE aggregate (g BIGINT, n BIGINT, d BIGINT, f BIGINT, s BIGINT, p DECIMAL(38, 2), sx DOUBLE, ai BIGINT, ap DECIMAL(38, 6), ax DOUBLE,
  lo STRING, hi DECIMAL(10, 2), fv STRING, lv BIGINT, list STRING, sp DOUBLE, ss DOUBLE, vp DOUBLE, vs DOUBLE) WITH ('path' = 'out/aggregate.json', 'format' = 'debezium-json');
INSERT INTO aggregate SELECT MOD(k, 3), COUNT(*), COUNT(DISTINCT note), COUNT(k) FILTER (WHERE x > 5), SUM(DISTINCT id), SUM(price), SUM(x),
  AVG(id), AVG(price), ROUND(AVG(x), 4), MIN(note), MAX(price), FIRST_VALUE(note), LAST_VALUE(id), MD5(LISTAGG(note, '|')),
  ROUND(STDDEV_POP(x), 3), ROUND(STDDEV_SAMP(x), 3), ROUND(VAR_POP(x) / 7, 3), ROUND(VAR_SAMP(x) / 7, 3)
  FROM a WHERE MOD(id, 3) = 0 GROUP BY 1;

CREATE TABLE aggregate_changing (g BIGINT, n BIGINT, d BIGINT, f BIGINT, s BIGINT, p DECIMAL(38, 2), sx DOUBLE, ai BIGINT, ap DECIMAL(38, 6), ax DOUBLE,
  lo STRING, hi DECIMAL(10, 2), fv STRING, lv BIGINT, list STRING, sp DOUBLE, ss DOUBLE, vp DOUBLE, vs DOUBLE) WITH ('path' = 'out/aggregate_changing.json', 'format' = 'debezium-json');
INSERT INTO aggregate_changing SELECT MOD(k, 3), COUNT(*), COUNT(DISTINCT note), COUNT(k) FILTER (WHERE x > 5), SUM(DISTINCT n), SUM(price), SUM(x),
  AVG(n), AVG(price), ROUND(AVG(x), 4), MIN(note), MAX(price), FIRST_VALUE(note), LAST_VALUE(n), MD5(LISTAGG(note, '|')),
  ROUND(STDDEV_POP(x), 3), ROUND(STDDEV_SAMP(x), 3), ROUND(VAR_POP(x) / 7, 3), ROUND(VAR_SAMP(x) / 7, 3)
  FROM keyed WHERE k < 9 GROUP BY 1;

CREATE TABLE aggregate_all (x BIGINT, y BIGINT) WITH ('path' = 'out/aggregate_all.json', 'format' = 'debezium-json');
INSERT INTO aggregate_all SELECT COUNT(*), MAX(k) FROM a;

SET 'table.exec.state.ttl' = '36500 d';
CREATE TABLE aggregate_ttl (x BIGINT, y BIGINT) WITH ('path' = 'out/aggregate_ttl.json', 'format' = 'debezium-json');
INSERT INTO aggregate_ttl SELECT k, COUNT(DISTINCT note) FROM a GROUP BY k;
RESET 'table.exec.state.ttl';

SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.size' = '37';
CREATE TABLE mini_batch (x BIGINT, y BIGINT) WITH ('path' = 'out/mini_batch.json', 'format' = 'debezium-json');
INSERT INTO mini_batch SELECT k, COUNT(*) FROM a GROUP BY k;
RESET 'table.exec.mini-batch.enabled';
RESET 'table.exec.mini-batch.size';

CREATE TABLE distinct_rows (x BIGINT, y BIGINT) WITH ('path' = 'out/distinct_rows.csv');
INSERT INTO distinct_rows SELECT DISTINCT k, MOD(id, 2) FROM a;

CREATE TABLE set_except (x BIGINT, y BIGINT) WITH ('path' = 'out/set_except.json', 'format' = 'debezium-json');
INSERT INTO set_except SELECT k, MOD(id, 4) FROM a EXCEPT SELECT k, MOD(id, 4) FROM b;

CREATE TABLE scalar_subquery (x BIGINT, y BIGINT) WITH ('path' = 'out/scalar_subquery.json', 'format' = 'debezium-json');
INSERT INTO scalar_subquery SELECT id, k FROM a WHERE k > (SELECT MAX(k) - 3 FROM b);

CREATE TABLE tumble_calls (g BIGINT, n BIGINT, d BIGINT, f BIGINT, s BIGINT, p DECIMAL(38, 2), sx DOUBLE, ai BIGINT, ap DECIMAL(38, 6), ax DOUBLE,
  lo STRING, hi DECIMAL(10, 2), fv STRING, lv BIGINT, list STRING, sp DOUBLE, ss DOUBLE, vp DOUBLE, vs DOUBLE) WITH ('path' = 'out/tumble_calls.csv');
INSERT INTO tumble_calls SELECT MOD(k, 3), COUNT(*), COUNT(DISTINCT note), COUNT(k) FILTER (WHERE x > 5), SUM(DISTINCT id), SUM(price), SUM(x),
  AVG(id), AVG(price), ROUND(AVG(x), 4), MIN(note), MAX(price), FIRST_VALUE(note), LAST_VALUE(id), MD5(LISTAGG(note, '|')),
  ROUND(STDDEV_POP(x), 3), ROUND(STDDEV_SAMP(x), 3), ROUND(VAR_POP(x) / 7, 3), ROUND(VAR_SAMP(x) / 7, 3)
  FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '14' SECOND)) GROUP BY 1, window_start, window_end;

CREATE TABLE hop_calls (g BIGINT, n BIGINT, d BIGINT, f BIGINT, s BIGINT, p DECIMAL(38, 2), sx DOUBLE, ai BIGINT, ap DECIMAL(38, 6), ax DOUBLE,
  lo STRING, hi DECIMAL(10, 2), fv STRING, lv BIGINT, list STRING, sp DOUBLE, ss DOUBLE, vp DOUBLE, vs DOUBLE) WITH ('path' = 'out/hop_calls.csv');
INSERT INTO hop_calls SELECT MOD(k, 3), COUNT(*), COUNT(DISTINCT note), COUNT(k) FILTER (WHERE x > 5), SUM(DISTINCT id), SUM(price), SUM(x),
  AVG(id), AVG(price), ROUND(AVG(x), 4), MIN(note), MAX(price), FIRST_VALUE(note), LAST_VALUE(id), MD5(LISTAGG(note, '|')),
  ROUND(STDDEV_POP(x), 3), ROUND(STDDEV_SAMP(x), 3), ROUND(VAR_POP(x) / 7, 3), ROUND(VAR_SAMP(x) / 7, 3)
  FROM TABLE(HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '21' SECOND)) GROUP BY 1, window_start, window_end;

CREATE TABLE session_calls (g BIGINT, n BIGINT, d BIGINT, f BIGINT, s BIGINT, p DECIMAL(38, 2), sx DOUBLE, ai BIGINT, ap DECIMAL(38, 6), ax DOUBLE,
  lo STRING, hi DECIMAL(10, 2), fv STRING, lv BIGINT, list STRING, sp DOUBLE, ss DOUBLE, vp DOUBLE, vs DOUBLE) WITH ('path' = 'out/session_calls.csv');
INSERT INTO session_calls SELECT MOD(k, 3), COUNT(*), COUNT(DISTINCT note), COUNT(k) FILTER (WHERE x > 5), SUM(DISTINCT id), SUM(price), SUM(x),
  AVG(id), AVG(price), ROUND(AVG(x), 4), MIN(note), MAX(price), FIRST_VALUE(note), LAST_VALUE(id), MD5(LISTAGG(note, '|')),
  ROUND(STDDEV_POP(x), 3), ROUND(STDDEV_SAMP(x), 3), ROUND(VAR_POP(x) / 7, 3), ROUND(VAR_SAMP(x) / 7, 3)
  FROM TABLE(SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '9' SECOND)) GROUP BY k, window_start, window_end;

CREATE TABLE hop_slices (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/hop_slices.csv');
INSERT INTO hop_slices SELECT SUM(id), COUNT(DISTINCT k), MIN(note)
  FROM TABLE(HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '21' SECOND)) GROUP BY window_start, window_end;

CREATE TABLE cumulate_slices (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/cumulate_slices.csv');
INSERT INTO cumulate_slices SELECT SUM(id), COUNT(DISTINCT k), MIN(note)
  FROM TABLE(CUMULATE(TABLE a, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '42' SECOND)) GROUP BY window_start, window_end;

CREATE TABLE session_rows (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/session_rows.csv');
INSERT INTO session_rows SELECT id, k, CAST(window_end AS STRING)
  FROM TABLE(SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '9' SECOND));

CREATE VIEW pairs AS SELECT a.ts, b.id AS y FROM a JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k;
CREATE TABLE join_then_window (x BIGINT, y BIGINT) WITH ('path' = 'out/join_then_window.csv');
INSERT INTO join_then_window SELECT COUNT(*), SUM(y) FROM TABLE(TUMBLE(TABLE pairs, DESCRIPTOR(ts), INTERVAL '14' SECOND))
  GROUP BY window_start, window_end;

CREATE TABLE top_n (x BIGINT, y BIGINT) WITH ('path' = 'out/top_n.json', 'format' = 'debezium-json');
INSERT INTO top_n SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY MOD(k, 3) ORDER BY price DESC, id) AS r
  FROM a) WHERE r <= 3;

CREATE TABLE top_rank (x BIGINT, y BIGINT) WITH ('path' = 'out/top_rank.json', 'format' = 'debezium-json');
INSERT INTO top_rank SELECT id, r FROM (SELECT *, RANK() OVER (PARTITION BY MOD(k, 3) ORDER BY x) AS r
  FROM a) WHERE r <= 2;

CREATE TABLE top_dense_changing (x BIGINT, y BIGINT) WITH ('path' = 'out/top_dense_changing.json', 'format' = 'debezium-json');
INSERT INTO top_dense_changing SELECT n, r FROM (SELECT *, DENSE_RANK() OVER (ORDER BY x) AS r
  FROM keyed) WHERE r <= 3;

CREATE TABLE top_limit (x BIGINT, y BIGINT) WITH ('path' = 'out/top_limit.json', 'format' = 'debezium-json');
INSERT INTO top_limit SELECT k, n FROM keyed ORDER BY price, k LIMIT 3;

CREATE TABLE window_top_n (x BIGINT, y BIGINT) WITH ('path' = 'out/window_top_n.csv');
INSERT INTO window_top_n SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price, id) AS r
  FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '14' SECOND))) WHERE r <= 3;

CREATE TABLE keep_first (x BIGINT, y BIGINT) WITH ('path' = 'out/keep_first.csv');
INSERT INTO keep_first SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k, note ORDER BY ts) AS r
  FROM a) WHERE r = 1;

CREATE TABLE keep_last (x BIGINT, y BIGINT) WITH ('path' = 'out/keep_last.json', 'format' = 'debezium-json');
INSERT INTO keep_last SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS r
  FROM a) WHERE r = 1;

CREATE TABLE keep_first_come (x BIGINT, y BIGINT) WITH ('path' = 'out/keep_first_come.csv');
INSERT INTO keep_first_come SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k, note ORDER BY pt) AS r
  FROM a) WHERE r = 1;

CREATE TABLE keep_last_come (x BIGINT, y BIGINT) WITH ('path' = 'out/keep_last_come.json', 'format' = 'debezium-json');
INSERT INTO keep_last_come SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY pt DESC) AS r
  FROM a) WHERE r = 1;

CREATE TABLE window_keep_last (x BIGINT, y BIGINT) WITH ('path' = 'out/window_keep_last.csv');
INSERT INTO window_keep_last SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k ORDER BY ts DESC) AS r
  FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '14' SECOND))) WHERE r = 1;

CREATE TABLE nested_row (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/nested_row.csv');
INSERT INTO nested_row SELECT l.id, b.id, l.r.note FROM (SELECT id, k, CAST(ROW(note, price) AS ROW<note STRING, price DECIMAL(10, 2)>) AS r
  FROM a) l JOIN b ON l.id = b.id + b.k;

CREATE STREAM packed (id BIGINT, k BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('path' = 'packed.parquet');
CREATE TABLE from_parquet (x BIGINT, y BIGINT) WITH ('path' = 'out/from_parquet.csv');
INSERT INTO from_parquet SELECT a.id, p.id FROM a JOIN packed p WITHIN INTERVAL '5' SECOND ON a.k = p.k;

CREATE TABLE from_stored (x BIGINT, y BIGINT) WITH ('path' = 'out/from_stored.csv');
INSERT INTO from_stored SELECT a.id, p.id FROM a JOIN events p WITHIN INTERVAL '5' SECOND ON a.k = p.k;

CREATE TABLE parts (x BIGINT, y BIGINT) WITH ('path' = 'out/parts', 'format' = 'csv');
CREATE TABLE counts (x BIGINT, y BIGINT) WITH ('path' = 'out/counts.json', 'format' = 'debezium-json');
SET 'pipeline.name' = 'together';
EXECUTE STATEMENT SET BEGIN
  INSERT INTO parts SELECT a.id, b.id FROM a JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k;
  INSERT INTO parts SELECT a.id, b.id FROM a JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k;
  INSERT INTO parts SELECT k, rate FROM shops;
  INSERT INTO counts SELECT k, COUNT(*) FROM c GROUP BY k;
END;
