-- Thirty columns a side, nearly all of them kept.
SELECT o.*, s.n0 AS m0, s.s0 AS t0, s.n1 AS m1, s.s1 AS t1, s.n2 AS m2, s.s2 AS t2,
  s.n3 AS m3, s.s3 AS t3, s.n4 AS m4, s.s4 AS t4, s.n5 AS m5, s.s5 AS t5,
  s.n6 AS m6, s.s6 AS t6, s.n7 AS m7, s.s7 AS t7, s.n8 AS m8, s.s8 AS t8,
  s.n9 AS m9, s.s9 AS t9, s.n10 AS m10, s.s10 AS t10, s.n11 AS m11, s.s11 AS t11,
  s.n12 AS m12, s.s12 AS t12, s.n13 AS m13, s.s13 AS t13, s.order_id
FROM wide_orders o JOIN wide_shipments s ON o.id = s.order_id
  AND s.ts > o.ts - INTERVAL '60' SECOND AND s.ts < o.ts + INTERVAL '60' SECOND
