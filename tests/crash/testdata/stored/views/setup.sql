CREATE TABLE stock (id BIGINT PRIMARY KEY, k BIGINT, ts TIMESTAMP(3) UNIQUE, note STRING, price DECIMAL(10, 2), x DOUBLE);
CREATE INDEX by_k ON stock (k);
CREATE STREAM events (id BIGINT, k BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND);
CREATE TABLE divisors (n INT);
CREATE TABLE delivery (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE)
  WITH ('path' = 'b.csv');
CREATE VIEW dear AS SELECT * FROM stock WHERE price > 30;

CREATE MATERIALIZED VIEW joined AS SELECT s.id, t.id AS other, t.note FROM stock s FULL JOIN stock t ON s.k = t.id;
CREATE MATERIALIZED VIEW three AS SELECT s.id, e.id AS event, t.note FROM stock s JOIN events e ON s.id = e.id JOIN stock t ON t.id = e.k;
CREATE MATERIALIZED VIEW missing AS SELECT id FROM stock WHERE k NOT IN (SELECT id FROM stock WHERE price > 20);
CREATE MATERIALIZED VIEW present AS SELECT id FROM stock s WHERE EXISTS (SELECT 1 FROM events e WHERE e.k = s.id);
CREATE MATERIALIZED VIEW totals AS SELECT MOD(k, 3) AS g, COUNT(*) AS n, COUNT(DISTINCT note) AS d, SUM(price) AS p, AVG(price) AS ap, SUM(x) AS sx,
  MIN(note) AS lo, MAX(price) AS hi, FIRST_VALUE(note) AS fv, LAST_VALUE(id) AS lv, LISTAGG(note) AS list FROM stock GROUP BY 1;
CREATE MATERIALIZED VIEW spread AS SELECT MOD(k, 3) AS g, STDDEV_POP(x) AS sp, STDDEV_SAMP(x) AS ss, VAR_POP(x) AS vp, VAR_SAMP(x) AS vs
  FROM stock GROUP BY 1;
CREATE MATERIALIZED VIEW money AS SELECT k, SUM(price) * 2 AS twice, SUM(price) + MAX(price) AS more, MAX(price * price) AS squared
  FROM stock GROUP BY k;
CREATE MATERIALIZED VIEW on_top AS SELECT COUNT(*) AS n, MAX(note) AS note FROM joined;
CREATE MATERIALIZED VIEW cheapest AS SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY MOD(k, 3) ORDER BY price, id) AS r FROM stock)
  WHERE r <= 3;
CREATE MATERIALIZED VIEW latest AS SELECT k, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS r FROM events) WHERE r = 1;
CREATE MATERIALIZED VIEW near AS SELECT l.id, r.id AS other FROM events l LEFT JOIN events r WITHIN INTERVAL '5' SECOND ON l.k = r.k + 1;
CREATE MATERIALIZED VIEW windows AS SELECT window_end, COUNT(DISTINCT k) AS n FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '14' SECOND))
  GROUP BY window_start, window_end;
CREATE MATERIALIZED VIEW visits AS SELECT k, window_end, COUNT(*) AS n
  FROM TABLE(SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '9' SECOND)) GROUP BY k, window_start, window_end;
CREATE MATERIALIZED VIEW named AS SELECT s.id, h.name FROM stock s LEFT JOIN shops h ON s.k = h.k;
CREATE MATERIALIZED VIEW from_file AS SELECT s.id, h.rate FROM stock s JOIN 'shops.csv' h ON s.k = h.k;
CREATE MATERIALIZED VIEW over_stream AS SELECT k, COUNT(*) AS n FROM a GROUP BY k;
CREATE MATERIALIZED VIEW through_view AS SELECT k, COUNT(*) AS n FROM dear GROUP BY k;
CREATE MATERIALIZED VIEW failed AS SELECT SUM(100 / n) AS total FROM divisors;

INSERT INTO stock SELECT * FROM delivery WHERE id < 120;
INSERT INTO events SELECT id, k, ts FROM delivery WHERE id < 150;
UPDATE stock SET price = NULL WHERE MOD(id, 10) = 0;
DELETE FROM stock WHERE MOD(id, 11) = 0;
INSERT INTO divisors VALUES (5), (0);
ANALYZE TABLE stock;
