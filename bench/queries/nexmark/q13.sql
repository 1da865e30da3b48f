-- Bids with a side input. It is a plain join, because Flink cannot look rows up in a file.
SELECT b.auction, b.bidder, b.price, b.ts, s.label
FROM bid b JOIN side_input s ON MOD(b.auction, 10000) = s.id
