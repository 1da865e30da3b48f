-- Orders with their shipments, however far apart.
SELECT o.id, o.cents, o.sku, s.carrier
FROM orders o JOIN shipments s ON o.id = s.order_id
