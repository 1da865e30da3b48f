-- The ten highest bids of each auction.
SELECT auction, bidder, price, channel, url, ts, extra, place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid) ranked
WHERE place <= 10
-- DuckDB:
SELECT auction, bidder, price, channel, url, ts, extra, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, arrival) AS place
FROM (SELECT *, ROW_NUMBER() OVER () AS arrival FROM bid)
QUALIFY place <= 10
