-- Each user's last order.
SELECT user_id, CAST(ts AS TIMESTAMP(3)) AS ordered FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY user_id ORDER BY ts DESC) AS place FROM orders
) AS ranked WHERE place = 1
