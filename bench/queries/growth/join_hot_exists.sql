-- There are two keys, and the bound is longer than the input.
SELECT o.price FROM offers o WHERE EXISTS (
  SELECT 1 FROM wishes w WHERE MOD(w.id, 2) = MOD(o.id, 2) AND w.ts BETWEEN o.ts AND o.ts + INTERVAL '1' DAY
)
-- DuckDB:
SELECT o.price FROM offers o JOIN (SELECT MOD(id, 2) AS k, MAX(ts) AS latest FROM wishes GROUP BY k) w
ON w.k = MOD(o.id, 2) AND w.latest >= o.ts
