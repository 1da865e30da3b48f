-- Each trade with the quote that followed it.
SELECT t.symbol, t.shares, q.cents FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol AND t.ts < q.ts
