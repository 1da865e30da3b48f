-- The right side is an aggregate, whose rows are retracted as they change.
SELECT o.id, o.sku, s.parcels
FROM orders o JOIN (SELECT order_id, COUNT(*) AS parcels FROM shipments GROUP BY order_id) s ON o.id = s.order_id
