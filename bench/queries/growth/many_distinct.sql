-- Memory: small
SELECT MOD(user_id, 100) AS cohort, COUNT(DISTINCT id) AS ids, COUNT(DISTINCT user_id) AS users,
  COUNT(DISTINCT sku) AS skus, COUNT(DISTINCT cents) AS prices, COUNT(DISTINCT id) FILTER (WHERE cents < 50000) AS cheap,
  COUNT(DISTINCT user_id) FILTER (WHERE cents >= 50000) AS spenders
FROM orders GROUP BY MOD(user_id, 100)
