-- Two streams by their times alone. The bound is a two-thousandth of their disorder.
SELECT o.price, w.id FROM offers o JOIN wishes w ON w.ts >= o.ts AND w.ts < o.ts + INTERVAL '0.001' SECOND
