-- The same star, with two cross products as written.
SELECT p.cents, y.payment, t.status, r.reason
FROM tracking t CROSS JOIN payments y CROSS JOIN refunds r
  JOIN purchases p ON t.purchase = p.id AND y.purchase = p.id AND p.id = r.purchase
