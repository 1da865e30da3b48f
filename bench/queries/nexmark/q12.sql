-- Each bidder's bids in ten seconds of processing time. Flink drops the last window when the input ends.
-- Only the total repeats: bids
SELECT bidder, COUNT(*) AS bids, CAST(TUMBLE_START(seen, INTERVAL '10' SECOND) AS TIMESTAMP(3)) AS opens,
  CAST(TUMBLE_END(seen, INTERVAL '10' SECOND) AS TIMESTAMP(3)) AS closes
FROM (SELECT *, PROCTIME() AS seen FROM bid) b
GROUP BY bidder, TUMBLE(seen, INTERVAL '10' SECOND)
-- DuckDB:
SELECT bidder, COUNT(*) AS bids, TIMESTAMP '2024-01-01' AS opens, TIMESTAMP '2024-01-01' AS closes FROM bid GROUP BY bidder
