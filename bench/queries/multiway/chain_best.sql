-- Four streams on three keys. One customer in ten is a member, and that join is written first.
SELECT c.name, p.cents, b.carrier, s.depot
FROM members c JOIN purchases p ON p.customer = c.id JOIN parcels b ON b.purchase = p.id
  JOIN scans s ON s.parcel = b.id
