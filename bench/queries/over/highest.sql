-- Each bid, with its bidder's highest in the last minute.
SELECT bidder, price,
  MAX(price) OVER (PARTITION BY bidder ORDER BY ts RANGE BETWEEN INTERVAL '1' MINUTE PRECEDING AND CURRENT ROW) AS highest
FROM bid
