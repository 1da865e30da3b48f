-- Every bid, written to files with the day and the minute that would partition them.
-- Sink: CSV
SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd') AS bid_day, DATE_FORMAT(ts, 'HH:mm') AS bid_minute
FROM bid
-- DuckDB:
SELECT auction, bidder, price, ts, extra, strftime(ts, '%Y-%m-%d') AS bid_day, strftime(ts, '%H:%M') AS bid_minute
FROM bid
