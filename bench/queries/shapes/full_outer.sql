-- Also the orders that were not shipped, and the shipments of no order.
SELECT o.id, o.cents, o.sku, s.carrier
FROM orders o FULL JOIN shipments s ON o.id = s.order_id
  AND s.ts > o.ts - INTERVAL '60' SECOND AND s.ts < o.ts + INTERVAL '60' SECOND
