-- A group for every row.
SELECT id, sku, COUNT(*) AS n, SUM(cents) AS cents, MAX(user_id) AS user_id FROM orders GROUP BY id, sku
