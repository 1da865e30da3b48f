-- Bids, each of which looks up a side input. Flink cannot look rows up in a file, so there it is a plain join.
SELECT b.auction, b.bidder, b.price, b.ts, s.label
FROM (SELECT *, PROCTIME() AS seen FROM bid) b
JOIN side_input FOR SYSTEM_TIME AS OF b.seen AS s ON MOD(b.auction, 10000) = s.id
-- DuckDB:
-- Flink: runs this too.
SELECT b.auction, b.bidder, b.price, b.ts, s.label
FROM bid b JOIN side_input s ON MOD(b.auction, 10000) = s.id
