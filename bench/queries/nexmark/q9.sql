-- The winning bid of each auction.
SELECT id, item, description, initial_bid, reserve, opened, expires, seller, category, extra, bidder, price, placed, bid_extra
FROM (
  SELECT a.id, a.item, a.description, a.initial_bid, a.reserve, CAST(a.ts AS TIMESTAMP(3)) AS opened, a.expires, a.seller,
    a.category, a.extra, b.bidder, b.price, CAST(b.ts AS TIMESTAMP(3)) AS placed, b.extra AS bid_extra,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
  FROM auction a JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires
) ranked
WHERE place <= 1
