-- A group for every row, wide enough that the state is ten times the small memory limit.
SELECT id, sku, COUNT(*) AS n, SUM(cents) AS cents, MAX(user_id) AS user_id, MAX(REPEAT(sku, 6)) AS note FROM orders GROUP BY id, sku
