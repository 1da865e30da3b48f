-- The average selling price of each seller's last auctions.
-- Flink: cannot run it.
SELECT seller, AVG(price) OVER (PARTITION BY seller ORDER BY placed, id ROWS BETWEEN 10 PRECEDING AND CURRENT ROW) AS average
FROM (
  SELECT a.id, a.seller, CAST(b.price AS DOUBLE) AS price, CAST(b.ts AS TIMESTAMP(3)) AS placed,
    ROW_NUMBER() OVER (PARTITION BY a.id, a.seller ORDER BY b.price DESC, b.ts) AS place
  FROM auction a JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires
) ranked
WHERE place <= 1
