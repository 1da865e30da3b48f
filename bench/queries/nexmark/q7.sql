-- The highest bids of each ten seconds.
SELECT b.auction, b.price, b.bidder, b.ts, b.extra
FROM bid b JOIN (
  SELECT MAX(price) AS highest, window_end AS closes
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end
) m ON b.price = m.highest AND b.ts BETWEEN m.closes - INTERVAL '10' SECOND AND m.closes
-- DuckDB:
SELECT b.auction, b.price, b.bidder, b.ts, b.extra
FROM bid b JOIN (
  SELECT MAX(price) AS highest, time_bucket(INTERVAL 10 SECOND, ts) + INTERVAL 10 SECOND AS closes FROM bid GROUP BY ALL
) m ON b.price = m.highest AND b.ts BETWEEN m.closes - INTERVAL 10 SECOND AND m.closes
