-- Four streams on one key. One purchase in twenty is refunded, and that join is written first.
SELECT p.cents, y.payment, t.status, r.reason
FROM refunds r JOIN purchases p ON p.id = r.purchase JOIN payments y ON y.purchase = p.id
  JOIN tracking t ON t.purchase = p.id
