-- Memory: small
-- Each user's total is retracted whenever it grows.
SELECT MOD(user_id, 10) AS digit, MIN(total) AS least_total, MAX(total) AS greatest_total
FROM (SELECT user_id, SUM(MOD(id, 1000000007)) AS total FROM orders GROUP BY user_id) AS totals
GROUP BY MOD(user_id, 10)
