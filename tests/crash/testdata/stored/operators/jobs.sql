-- A job for each operator that format 1 did not have. Each is stopped part of the way through its input.

CREATE TABLE over_rows (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/over_rows.csv');
INSERT INTO over_rows SELECT id, SUM(id) OVER w, MIN(note) OVER w FROM a WINDOW w AS (PARTITION BY k ORDER BY ts ROWS 3 PRECEDING);

CREATE TABLE over_range (x BIGINT, y BIGINT, z BIGINT) WITH ('path' = 'out/over_range.csv');
INSERT INTO over_range SELECT id, COUNT(DISTINCT note) OVER w, MAX(k) OVER w FROM a
  WINDOW w AS (ORDER BY ts RANGE BETWEEN INTERVAL '20' SECOND PRECEDING AND INTERVAL '5' SECOND FOLLOWING);

CREATE TABLE over_neighbours (x BIGINT, y BIGINT, z BIGINT, r BIGINT) WITH ('path' = 'out/over_neighbours.csv');
INSERT INTO over_neighbours SELECT id, LAG(id, 2) OVER w, LEAD(id) OVER w, RANK() OVER w FROM a WINDOW w AS (PARTITION BY k ORDER BY ts);

CREATE TABLE over_arrival (x BIGINT, p DECIMAL(38, 2)) WITH ('path' = 'out/over_arrival.csv');
INSERT INTO over_arrival SELECT id, SUM(price) OVER (PARTITION BY note ORDER BY pt) FROM a;

CREATE TABLE over_pages (x BIGINT, s STRING) WITH ('path' = 'out/over_pages.csv');
INSERT INTO over_pages SELECT id, LEFT(LAG(REPEAT(note, 200), 150) OVER (ORDER BY ts), 2) FROM a;

CREATE TABLE over_updating (x BIGINT, y BIGINT, z BIGINT) WITH ('path' = 'out/over_updating.json', 'format' = 'debezium-json');
INSERT INTO over_updating SELECT k, SUM(n) OVER w, LAG(n) OVER w FROM keyed WINDOW w AS (ORDER BY price, k);

CREATE TABLE pattern_within (x BIGINT, y BIGINT, z BIGINT) WITH ('path' = 'out/pattern_within.csv');
INSERT INTO pattern_within SELECT opening, closing, falls FROM a MATCH_RECOGNIZE (PARTITION BY note ORDER BY ts
  MEASURES peak.id AS opening, up.id AS closing, COUNT(down.id) AS falls AFTER MATCH SKIP TO NEXT ROW
  PATTERN (peak down+ up) WITHIN INTERVAL '20' SECOND
  DEFINE down AS down.price < COALESCE(LAST(down.price, 1), peak.price), up AS up.price > down.price);

CREATE TABLE pattern_unbounded (x BIGINT, y BIGINT, z BIGINT) WITH ('path' = 'out/pattern_unbounded.csv');
INSERT INTO pattern_unbounded SELECT opening, closing, total FROM a MATCH_RECOGNIZE (PARTITION BY note ORDER BY ts
  MEASURES FIRST(cheap.id) AS opening, dear.id AS closing, SUM(cheap.k) AS total AFTER MATCH SKIP PAST LAST ROW
  PATTERN (cheap{2,} dear) DEFINE cheap AS cheap.price < 80, dear AS dear.price >= 80);

CREATE TABLE asof_back (x BIGINT, y BIGINT) WITH ('path' = 'out/asof_back.csv');
INSERT INTO asof_back SELECT a.id, b.id FROM a ASOF LEFT JOIN b ON a.k = b.k AND a.ts >= b.ts;

CREATE TABLE asof_back_within (x BIGINT, y BIGINT) WITH ('path' = 'out/asof_back_within.csv');
INSERT INTO asof_back_within SELECT a.id, b.id FROM a ASOF JOIN b WITHIN INTERVAL '10' SECOND ON a.k = b.k AND a.ts > b.ts;

CREATE TABLE asof_ahead (x BIGINT, y BIGINT) WITH ('path' = 'out/asof_ahead.csv');
INSERT INTO asof_ahead SELECT a.id, b.id FROM a ASOF LEFT JOIN b WITHIN INTERVAL '20' SECOND ON a.k = b.k AND a.ts <= b.ts;

CREATE TABLE asof_updating (x BIGINT, y BIGINT) WITH ('path' = 'out/asof_updating.json', 'format' = 'debezium-json');
INSERT INTO asof_updating SELECT a.id, keyed.k FROM a ASOF LEFT JOIN keyed ON a.note = keyed.note AND a.id >= keyed.n;

CREATE TABLE asof_table (x BIGINT, y BIGINT, s STRING) WITH ('path' = 'out/asof_table.csv');
INSERT INTO asof_table SELECT a.id, shops.k, shops.name FROM a ASOF JOIN shops ON a.k >= shops.k;

CREATE TABLE multi_interval (x BIGINT, y BIGINT, z BIGINT) WITH ('path' = 'out/multi_interval.csv');
INSERT INTO multi_interval SELECT /*+ MULTI_JOIN(a, b, c) */ a.id, b.id, c.id FROM a JOIN b WITHIN INTERVAL '10' SECOND ON a.k = b.k
  JOIN c WITHIN INTERVAL '15' SECOND ON c.k = a.k;

CREATE TABLE multi_updating (x BIGINT, y BIGINT, z BIGINT) WITH ('path' = 'out/multi_updating.json', 'format' = 'debezium-json');
INSERT INTO multi_updating SELECT /*+ MULTI_JOIN(a, b, keyed) */ a.id, b.id, keyed.n FROM a JOIN b ON a.id = b.id
  LEFT JOIN keyed ON keyed.k = b.k;

CREATE TABLE band (x BIGINT, y BIGINT) WITH ('path' = 'out/band.csv');
INSERT INTO band SELECT a.id, b.id FROM a JOIN b ON ABS(a.price - b.price) <= 0.2;

CREATE TABLE alternatives (x BIGINT, y BIGINT) WITH ('path' = 'out/alternatives.csv');
INSERT INTO alternatives SELECT a.id, b.id FROM a JOIN b ON a.id = b.k OR a.price = b.price;

CREATE TABLE threshold (x BIGINT, y BIGINT) WITH ('path' = 'out/threshold.json', 'format' = 'debezium-json');
INSERT INTO threshold SELECT id, k FROM a WHERE price > (SELECT AVG(price) FROM b);

CREATE TABLE early (x BIGINT, y BIGINT) WITH ('path' = 'out/early.json', 'format' = 'debezium-json');
INSERT INTO early SELECT /*+ EARLY_FIRE('delay' = '2 s') */ a.id, b.id FROM a LEFT JOIN b WITHIN INTERVAL '10' SECOND ON a.k = b.k;

CREATE TABLE nested_join (x BIGINT, tags ARRAY<STRING>, prices MAP<STRING, DECIMAL(10, 2)>) WITH ('path' = 'out/nested_join.jsonl');
INSERT INTO nested_join SELECT a.id, r.tags, r.prices
  FROM a JOIN (SELECT k, ts, ARRAY[note, NULL] AS tags, MAP[note, price] AS prices FROM b) r WITHIN INTERVAL '5' SECOND ON a.k = r.k;

CREATE TABLE nested_groups (g ARRAY<BIGINT>, ids ARRAY<BIGINT>, notes MULTISET<STRING>, object STRING, middle DOUBLE) WITH ('path' = 'out/nested_groups.json', 'format' = 'debezium-json');
INSERT INTO nested_groups SELECT ARRAY[MOD(k, 3)], ARRAY_SORT(ARRAY_AGG(n)), COLLECT(note),
  JSON_OBJECTAGG(KEY CAST(k AS STRING) VALUE n), PERCENTILE(x, 0.5) FROM keyed GROUP BY 1;

CREATE TABLE subtotals (s STRING, x BIGINT, y BIGINT) WITH ('path' = 'out/subtotals.json', 'format' = 'debezium-json');
INSERT INTO subtotals SELECT note, MOD(k, 2) AS odd, COUNT(*) FROM a GROUP BY ROLLUP (note, MOD(k, 2));

CREATE TABLE changing_windows (e TIMESTAMP(3), y BIGINT) WITH ('path' = 'out/changing_windows.json', 'format' = 'debezium-json');
INSERT INTO changing_windows SELECT window_end, SUM(n) FROM TABLE(TUMBLE(TABLE keyed, DESCRIPTOR(ts), INTERVAL '14' SECOND))
  GROUP BY window_start, window_end;
