-- Runs of an auction's bids that fall and then rise again, within ten seconds.
SELECT * FROM bid MATCH_RECOGNIZE (
  PARTITION BY auction ORDER BY ts, price
  MEASURES S.price AS opening, LAST(D.price) AS bottom, COUNT(D.price) AS falls, U.price AS closing
  AFTER MATCH SKIP TO NEXT ROW
  PATTERN (S D+ U) WITHIN INTERVAL '10' SECOND
  DEFINE D AS (LAST(D.price, 1) IS NULL AND D.price < S.price) OR D.price < LAST(D.price, 1), U AS U.price > D.price)
-- DuckDB:
WITH numbered AS (
  SELECT auction, price, ts, ROW_NUMBER() OVER w AS n, LAG(price) OVER w AS previous
  FROM bid WINDOW w AS (PARTITION BY auction ORDER BY ts, price)
), starts AS (
  SELECT *, MIN(CASE WHEN price >= previous THEN n END)
    OVER (PARTITION BY auction ORDER BY n ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) AS turn
  FROM numbered
)
SELECT s.auction, s.price AS opening, u.previous AS bottom, u.n - s.n - 1 AS falls, u.price AS closing
FROM starts s JOIN numbered u ON u.auction = s.auction AND u.n = s.turn
WHERE s.turn > s.n + 1 AND u.price > u.previous AND u.ts < s.ts + INTERVAL '10' SECOND
