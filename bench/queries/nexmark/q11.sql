-- The bids in each bidder's sessions.
SELECT bidder, COUNT(*) AS bids, window_start AS opens, window_end AS closes
FROM TABLE(SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end
-- DuckDB:
SELECT bidder, COUNT(*) AS bids, MIN(ts) AS opens, MAX(ts) + INTERVAL 10 SECOND AS closes
FROM (
  SELECT *, COUNT(*) FILTER (gap > INTERVAL 10 SECOND) OVER (PARTITION BY bidder ORDER BY ts) AS session
  FROM (SELECT bidder, ts, ts - LAG(ts) OVER (PARTITION BY bidder ORDER BY ts) AS gap FROM bid)
)
GROUP BY bidder, session
