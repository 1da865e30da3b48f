-- The auctions with the most bids, in sliding windows.
WITH counted AS (
  SELECT auction, COUNT(*) AS bids, window_start AS opens, window_end AS closes
  FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY auction, window_start, window_end
)
SELECT c.auction, c.bids
FROM counted c JOIN (SELECT MAX(bids) AS most, opens, closes FROM counted GROUP BY opens, closes) m
  ON c.opens = m.opens AND c.closes = m.closes AND c.bids >= m.most
-- DuckDB:
WITH counted AS (
  SELECT auction, COUNT(*) AS bids, time_bucket(INTERVAL 2 SECOND, ts) - to_seconds(2 * back) AS opens
  FROM bid, range(5) AS slides(back) GROUP BY ALL
)
SELECT auction, bids FROM counted QUALIFY bids = MAX(bids) OVER (PARTITION BY opens)
