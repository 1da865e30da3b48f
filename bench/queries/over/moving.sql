-- Each bid, with the count and the sum of its auction's bids in the last ten seconds.
SELECT auction, price, COUNT(*) OVER w AS bids, SUM(price) OVER w AS total
FROM bid
WINDOW w AS (PARTITION BY auction ORDER BY ts RANGE BETWEEN INTERVAL '10' SECOND PRECEDING AND CURRENT ROW)
