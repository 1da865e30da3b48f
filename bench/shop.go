package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"
)

// Rows at scale 1.
const (
	orderRows = 5_000_000
	userRows  = 1_000_000
	// Rows of 30 columns and change records are several times as long, so there are fewer.
	wideRows   = 1_500_000
	changeRows = 2_000_000
	wideExtras = 28
)

var shopTables = []table{
	{name: "orders", columns: "id BIGINT, user_id BIGINT, cents BIGINT, sku STRING, ts TIMESTAMP(3)", time: "ts",
		write: writeOrders},
	{name: "shipments", columns: "id BIGINT, order_id BIGINT, carrier STRING, ts TIMESTAMP(3)", time: "ts",
		write: writeShipments},
	{name: "users", columns: "id BIGINT, name STRING, region STRING", write: writeUsers},
	{name: "requests", columns: "host STRING, trace STRING, millis BIGINT, ts TIMESTAMP(3)", time: "ts",
		write: writeTraces(false)},
	{name: "responses", columns: "host STRING, trace STRING, millis BIGINT, ts TIMESTAMP(3)", time: "ts",
		write: writeTraces(true)},
	{name: "visits", columns: "user_id BIGINT, page STRING, ts TIMESTAMP(3)", time: "ts", write: writeVisits},
	{name: "wide_orders", columns: "id BIGINT, ts TIMESTAMP(3)" + wideColumns(), time: "ts", write: writeWide(false)},
	{name: "wide_shipments", columns: "order_id BIGINT, ts TIMESTAMP(3)" + wideColumns(), time: "ts",
		write: writeWide(true)},
	{name: "accounts", columns: "id BIGINT, user_id BIGINT, cents BIGINT, revision BIGINT", key: "id",
		format: "debezium-json", write: writeAccounts},
}

func scaled(rows int, scale float64) int { return max(int(float64(rows)*scale), 1) }

// orderID scrambles a number into 48 bits, one to one.
func orderID(n int) uint64 {
	const mask, odd = 1<<48 - 1, 0x9e3779b97f4b
	id := uint64(n) * odd & mask
	return (id ^ id>>24) * odd & mask
}

// recentOrder is, nine times in ten, an order of the last 50 seconds, and otherwise one that does not exist.
func recentOrder(random *rand.Rand, event int) int {
	if random.IntN(10) == 0 {
		return 1<<40 + event
	}
	return event - random.IntN(min(event+1, 50*eventsPerSecond))
}

func disordered(random *rand.Rand, event int) string {
	return eventTime(event, time.Duration(random.Int64N(int64(delay-time.Millisecond))))
}

func writeOrders(out io.Writer, random *rand.Rand, scale float64) {
	for n := range scaled(orderRows, scale) {
		fmt.Fprintf(out, "%d,%d,%d,SKU-%08d,%s\n",
			orderID(n), random.IntN(scaled(userRows, scale)), 100+random.IntN(99_900), random.IntN(1e8),
			disordered(random, n))
	}
}

func writeShipments(out io.Writer, random *rand.Rand, scale float64) {
	for n := range scaled(orderRows, scale) {
		carrier := oneOf(random, "air", "rail", "truck", "courier", "postal", "pickup", "freight", "overnight")
		fmt.Fprintf(out, "%d,%d,%s,%s\n", n, orderID(recentOrder(random, n)), carrier, disordered(random, n))
	}
}

func writeUsers(out io.Writer, random *rand.Rand, scale float64) {
	for n := range scaled(userRows, scale) {
		fmt.Fprintf(out, "%d,%s,region-%02d\n", n, letters(random, 10+random.IntN(9)), random.IntN(50))
	}
}

func subject(random *rand.Rand, event int, answers bool) int {
	if answers {
		return recentOrder(random, event)
	}
	return event
}

func writeTraces(answers bool) func(io.Writer, *rand.Rand, float64) {
	return func(out io.Writer, random *rand.Rand, scale float64) {
		for n := range scaled(orderRows/2, scale) {
			id := orderID(subject(random, n, answers))
			fmt.Fprintf(out, "web-%02d,trace-%012x-%012x,%d,%s\n", id%40, id, orderID(int(id)), random.IntN(2000),
				disordered(random, n))
		}
	}
}

func writeVisits(out io.Writer, random *rand.Rand, scale float64) {
	users := rand.NewZipf(random, 1.1, 1, uint64(scaled(userRows, scale)-1))
	for n := range scaled(orderRows, scale) {
		fmt.Fprintf(out, "%d,/%s,%s\n", users.Uint64(), letters(random, 12), disordered(random, n))
	}
}

func wideColumns() string {
	var columns strings.Builder
	for i := range wideExtras / 2 {
		fmt.Fprintf(&columns, ", n%[1]d BIGINT, s%[1]d STRING", i)
	}
	return columns.String()
}

func writeWide(answers bool) func(io.Writer, *rand.Rand, float64) {
	return func(out io.Writer, random *rand.Rand, scale float64) {
		for n := range scaled(wideRows, scale) {
			fmt.Fprintf(out, "%d,%s", orderID(subject(random, n, answers)), disordered(random, n))
			for range wideExtras / 2 {
				fmt.Fprintf(out, ",%d,%s", random.IntN(1e6), letters(random, 4+random.IntN(9)))
			}
			fmt.Fprintln(out)
		}
	}
}

// writeAccounts writes a change feed in which every other record updates a random earlier row.
func writeAccounts(out io.Writer, random *rand.Rand, scale float64) {
	var live []string
	for n := range scaled(changeRows, scale) {
		id, op, before := len(live), "c", "null"
		if n%2 == 1 {
			id = random.IntN(len(live))
			op, before = "u", live[id]
		} else {
			live = append(live, "")
		}
		live[id] = fmt.Sprintf(`{"id":%d,"user_id":%d,"cents":%d,"revision":%d}`, id,
			random.IntN(scaled(userRows, scale)), random.IntN(1e6), n)
		fmt.Fprintf(out, `{"op":%q,"before":%s,"after":%s}`+"\n", op, before, live[id])
	}
}
