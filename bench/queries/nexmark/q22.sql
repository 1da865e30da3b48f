-- Bids with the three parts of their URL.
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 1) AS dir1, SPLIT_INDEX(url, '/', 2) AS dir2, SPLIT_INDEX(url, '/', 3) AS dir3
FROM bid
-- DuckDB:
SELECT auction, bidder, price, channel, SPLIT_PART(url, '/', 2) AS dir1, SPLIT_PART(url, '/', 3) AS dir2, SPLIT_PART(url, '/', 4) AS dir3
FROM bid
