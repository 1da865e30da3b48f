package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"
)

// Nexmark models an auction site. Of every 50 events one is a person, three are auctions and the
// rest are bids. Half of the bids go to a hot auction, and three quarters of the bids and auctions
// come from a hot person; which one is hot changes every hundred.
const (
	nexmarkEvents    = 4_000_000
	epochEvents      = 50
	auctionsPerEpoch = 3
	hotBatch         = 100
	activePeople     = 1000
	openAuctions     = 100
	sideInputRows    = 10_000
)

var nexmarkTables = []table{
	{name: "person", time: "ts", write: eachEvent(0, 0, writePerson),
		columns: "id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, ts TIMESTAMP(3), " +
			"extra STRING"},
	{name: "auction", time: "ts", write: eachEvent(1, auctionsPerEpoch, writeAuction),
		columns: "id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP(3), " +
			"expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING"},
	{name: "bid", time: "ts", write: eachEvent(auctionsPerEpoch+1, epochEvents, writeBid),
		columns: "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts TIMESTAMP(3), extra " +
			"STRING"},
	{name: "side_input", columns: "id BIGINT, label STRING", write: writeSideInput},
}

// eachEvent returns the writer of the events whose place in their epoch is from first to last.
func eachEvent(first, last int, write func(io.Writer, *rand.Rand, int)) func(io.Writer, *rand.Rand, float64) {
	return func(out io.Writer, random *rand.Rand, scale float64) {
		for event := range scaled(nexmarkEvents, scale) {
			if place := event % epochEvents; place >= first && place <= last {
				write(out, random, event)
			}
		}
	}
}

func lastPerson(event int) int { return event / epochEvents }

func lastAuction(event int) int {
	return event/epochEvents*auctionsPerEpoch + min(event%epochEvents, auctionsPerEpoch) - 1
}

// hotOrRecent gives the hot id all but one time in so many, and otherwise a recent one or one about to exist.
func hotOrRecent(random *rand.Rand, last, recent, times int) int {
	const lead = 10
	if random.IntN(times) > 0 {
		return last / hotBatch * hotBatch
	}
	oldest := max(last-recent, 0)
	return oldest + random.IntN(last-oldest+lead)
}

func price(random *rand.Rand) int { return int(math.Round(100 * math.Pow(10, 6*random.Float64()))) }

// padding brings the rows near Nexmark's average sizes: 200 bytes a person, 500 an auction, 100 a bid.
func padding(random *rand.Rand, average int) []byte {
	return letters(random, average*4/5+random.IntN(average*2/5+1))
}

func writePerson(out io.Writer, random *rand.Rand, event int) {
	fmt.Fprintf(out, "%d,%s %s,%s@%s.example,%016d,%s,%s,%s,%s\n", lastPerson(event),
		letters(random, 5), letters(random, 7), letters(random, 7), letters(random, 5), random.Int64N(1e16),
		oneOf(random, "Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland", "Bend", "Redmond", "Seattle",
			"Kent", "Cheyenne"),
		oneOf(random, "AZ", "CA", "ID", "OR", "WA", "WY"), eventTime(event, 0), padding(random, 130))
}

func writeAuction(out io.Writer, random *rand.Rand, event int) {
	// An auction lasts, on average, until so many more have opened.
	const lifetime = openAuctions * epochEvents * time.Second / auctionsPerEpoch / eventsPerSecond
	initial, length := price(random), time.Millisecond+time.Duration(random.Int64N(int64(2*lifetime)))
	fmt.Fprintf(out, "%d,%s,%s,%d,%d,%s,%s,%d,%d,%s\n", lastAuction(event), letters(random, 3+random.IntN(17)),
		letters(random, 3+random.IntN(97)),
		initial, initial+price(random), eventTime(event, 0), eventTime(event, -length),
		hotOrRecent(random, lastPerson(event), activePeople, 4), 10+random.IntN(5), padding(random, 390))
}

// writeBid shifts the bidders by one, so that the hot bidder is not the hot seller.
func writeBid(out io.Writer, random *rand.Rand, event int) {
	channel := oneOf(random, "search", "social", "store", "mail")
	if random.IntN(2) == 0 {
		channel = fmt.Sprint("channel-", random.IntN(10_000))
	}
	fmt.Fprintf(out, "%d,%d,%d,%s,/%s/%s/item.htm,%s,%s\n",
		hotOrRecent(random, lastAuction(event), openAuctions, 2),
		hotOrRecent(random, lastPerson(event), activePeople, 4)+1,
		price(random), channel, letters(random, 5), letters(random, 5), eventTime(event, 0), padding(random, 40))
}

func writeSideInput(out io.Writer, _ *rand.Rand, _ float64) {
	for id := range sideInputRows {
		fmt.Fprintf(out, "%[1]d,label-%[1]d\n", id)
	}
}
