-- Orders with their shipments, less than a minute apart.
SELECT o.id, o.cents, o.sku, s.carrier
FROM orders o JOIN shipments s ON o.id = s.order_id
  AND s.ts > o.ts - INTERVAL '60' SECOND AND s.ts < o.ts + INTERVAL '60' SECOND
