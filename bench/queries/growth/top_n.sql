-- The million dearest orders.
SELECT id, user_id, cents FROM (
  SELECT *, ROW_NUMBER() OVER (ORDER BY cents DESC, id) AS place FROM orders
) AS ranked WHERE place <= 1000000
