package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// Rows at scale 1.
const (
	tickRows = 5_000_000
	symbols  = 1000
	// rangeRows is for the joins without an equality. DuckDB checks them on a tenth.
	rangeRows = 1_000_000
	// rangeWidth is the distance from one range to the next.
	rangeWidth = 1000
)

// DuckDB takes a CSV file with declared columns for a few dozen rows, and would choose joins that are quadratic.
const noLoopJoins = "SET asof_loop_join_threshold = 0; SET merge_join_threshold = 0;\n"

var rangeTables = []table{
	{name: "trades", columns: "symbol BIGINT, shares BIGINT, ts TIMESTAMP(3)", time: "ts", write: writeTrades,
		duckDBViews: noLoopJoins},
	{name: "quotes", columns: "symbol BIGINT, cents BIGINT, ts TIMESTAMP(3)", time: "ts", write: writeQuotes},
	{name: "offers", columns: "id BIGINT, price BIGINT, ts TIMESTAMP(3)", time: "ts", write: writeOffers,
		duckDBViews: noLoopJoins},
	{name: "wishes", columns: "id BIGINT, lo BIGINT, hi BIGINT, ts TIMESTAMP(3)", time: "ts",
		write: func(out io.Writer, random *rand.Rand, scale float64) {
			for n, place := range random.Perm(scaled(rangeRows, scale)) {
				fmt.Fprintf(out, "%d,%s,%s\n", n, priceRange(random, place), disordered(random, n))
			}
		}},
	{name: "brackets", columns: "id BIGINT, lo BIGINT, hi BIGINT",
		write: func(out io.Writer, random *rand.Rand, scale float64) {
			for n, place := range random.Perm(scaled(rangeRows, scale)) {
				fmt.Fprintf(out, "%d,%s\n", n, priceRange(random, place))
			}
		}},
}

func writeTrades(out io.Writer, random *rand.Rand, scale float64) {
	for n := range scaled(tickRows, scale) {
		fmt.Fprintf(out, "%d,%d,%s\n", random.IntN(symbols), 1+random.IntN(1000), disordered(random, n))
	}
}

// writeQuotes takes the symbols in turn. No symbol has two quotes at one time, of which DuckDB might take either.
func writeQuotes(out io.Writer, random *rand.Rand, scale float64) {
	const turn = symbols * time.Second / eventsPerSecond
	for n := range scaled(tickRows, scale) {
		behind := time.Duration(random.Int64N(int64(turn / 2)))
		fmt.Fprintf(out, "%d,%d,%s\n", n%symbols, 100+random.IntN(99_900), eventTime(n, behind))
	}
}

func writeOffers(out io.Writer, random *rand.Rand, scale float64) {
	rows := scaled(rangeRows, scale)
	for n := range rows {
		fmt.Fprintf(out, "%d,%d,%s\n", n, random.IntN(rows*rangeWidth), disordered(random, n))
	}
}

// priceRange spells the ends of a range. A price is in one on average, at any scale.
func priceRange(random *rand.Rand, place int) string {
	return fmt.Sprintf("%d,%d", place*rangeWidth, place*rangeWidth+random.IntN(2*rangeWidth))
}

// asof times streaming ASOF joins beside DuckDB's batch, and shows whether their state grows with the input.
func (l *lab) asof() error {
	queries, err := l.queries("asof", l.scale)
	if err != nil {
		return err
	}
	printHeader("Query", "streamsql"+figures, "DuckDB", "Time ÷ DuckDB's", "State MiB", "÷ that of a tenth of the rows")
	for _, q := range queries {
		ours, duckDB, err := l.besideDuckDB(q)
		if err != nil {
			return err
		}
		state, err := l.stateOf(q)
		if err != nil {
			return err
		}
		tenth, err := l.query("asof", q.name, l.scale/10)
		if err != nil {
			return err
		}
		tenthState, err := l.stateOf(tenth)
		if err != nil {
			return err
		}
		printRow(q.name, ours.String(), duckDB.String(), ratio(ours.wall, duckDB.wall), mebibytes(state),
			ratio(state, tenthState))
	}
	return nil
}
