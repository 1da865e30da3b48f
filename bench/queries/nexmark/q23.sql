-- Each bid with its bidder, and the auctions that the bidder has opened.
SELECT b.bidder, b.price, b.channel, b.url, b.extra, p.name, p.email, p.card, p.city, p.state, p.extra AS person_extra,
  a.item, a.description, a.initial_bid, a.reserve, CAST(a.ts AS TIMESTAMP(3)) AS opened, a.expires, a.category, a.extra AS auction_extra
FROM bid b JOIN person p ON p.id = b.bidder JOIN auction a ON a.seller = b.bidder
