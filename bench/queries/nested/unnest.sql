-- A row for each item of a cart.
SELECT c.id, c.ts, i.sku, i.quantity * i.cents AS cents
FROM carts c CROSS JOIN UNNEST(c.items) AS i (sku, quantity, cents)
WHERE i.quantity > 1
-- DuckDB:
SELECT id, ts, i.sku, i.quantity * i.cents AS cents FROM (SELECT id, ts, UNNEST(items) AS i FROM carts) WHERE i.quantity > 1
