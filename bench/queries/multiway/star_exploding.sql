-- The same star, with the largest partial results first.
SELECT p.cents, y.payment, t.status, r.reason
FROM tracking t JOIN purchases p ON t.purchase = p.id JOIN payments y ON y.purchase = p.id
  JOIN refunds r ON p.id = r.purchase
