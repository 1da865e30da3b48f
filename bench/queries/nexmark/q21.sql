-- Bids with the ID of their channel, which for most channels is a part of the URL.
SELECT auction, bidder, price, channel,
  CASE WHEN LOWER(channel) = 'search' THEN '0' WHEN LOWER(channel) = 'social' THEN '1' WHEN LOWER(channel) = 'store' THEN '2'
    WHEN LOWER(channel) = 'mail' THEN '3' ELSE REGEXP_EXTRACT(url, '(/|^)([a-m][^/]*)/', 2) END AS channel_id
FROM bid
WHERE REGEXP_EXTRACT(url, '(/|^)([a-m][^/]*)/', 2) IS NOT NULL OR LOWER(channel) IN ('search', 'social', 'store', 'mail')
-- DuckDB:
SELECT auction, bidder, price, channel,
  CASE WHEN LOWER(channel) = 'search' THEN '0' WHEN LOWER(channel) = 'social' THEN '1' WHEN LOWER(channel) = 'store' THEN '2'
    WHEN LOWER(channel) = 'mail' THEN '3' ELSE REGEXP_EXTRACT(url, '(/|^)([a-m][^/]*)/', 2) END AS channel_id
FROM bid
WHERE REGEXP_MATCHES(url, '(/|^)([a-m][^/]*)/') OR LOWER(channel) IN ('search', 'social', 'store', 'mail')
