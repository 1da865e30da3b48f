package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Rows at scale 1.
const (
	purchaseRows  = 1_000_000
	rowsACampaign = 200
)

const flinkMultiJoin = "table.optimizer.multi-join.enabled=true"

var multiwayTables = []table{
	following("purchases", "id BIGINT, customer BIGINT, cents BIGINT", 1, func(random *rand.Rand, n int) string {
		return fmt.Sprintf("%d,%d,%d", orderID(n), random.IntN(n/10+1), 100+random.IntN(99_900))
	}),
	following("payments", "purchase BIGINT, payment STRING", 1, aboutPurchase),
	following("tracking", "purchase BIGINT, status STRING", 3, aboutPurchase),
	following("refunds", "purchase BIGINT, reason STRING", 0.05, aboutPurchase),
	following("members", "id BIGINT, name STRING", 0.01, func(random *rand.Rand, n int) string {
		return fmt.Sprintf("%d,%s", n/10, letters(random, 12))
	}),
	following("parcels", "id BIGINT, purchase BIGINT, carrier STRING", 1, func(random *rand.Rand, n int) string {
		return fmt.Sprintf("%d,%s", n, aboutPurchase(random, n))
	}),
	following("scans", "parcel BIGINT, depot STRING", 3, func(random *rand.Rand, n int) string {
		return fmt.Sprintf("%d,%s", max(n-random.IntN(1000), 0), letters(random, 12))
	}),
	following("views", "campaign BIGINT, page STRING", 1, aboutCampaign),
	following("clicks", "campaign BIGINT, page STRING", 1, aboutCampaign),
	following("audits", "campaign BIGINT, reason STRING", 0.00002, aboutCampaign),
}

// following is a stream that has so many rows for each purchase. Row spells one that comes with the nth.
func following(name, columns string, share float64, row func(random *rand.Rand, n int) string) table {
	write := func(out io.Writer, random *rand.Rand, scale float64) {
		purchases := scaled(purchaseRows, scale)
		for i := range scaled(purchases, share) {
			n := int(float64(i) / share)
			fmt.Fprintf(out, "%s,%s\n", row(random, n), disordered(random, n))
		}
	}
	return table{name: name, columns: columns + ", ts TIMESTAMP(3)", time: "ts", write: write}
}

func aboutPurchase(random *rand.Rand, n int) string {
	return fmt.Sprintf("%d,%s", orderID(recentOrder(random, n)), letters(random, 12))
}

func aboutCampaign(random *rand.Rand, n int) string {
	return fmt.Sprintf("%d,%s", n/rowsACampaign, letters(random, 12))
}

// multiway measures what the written order of a join of several streams costs, and what state it holds.
func (l *lab) multiway() error {
	for _, shape := range []string{"star", "chain"} {
		if !l.only.MatchString(shape) {
			continue
		}
		if err := l.printOrders(shape); err != nil {
			return fmt.Errorf("%s: %w", shape, err)
		}
	}
	printHeader("Query", "streamsql"+figures, "DuckDB", "Time ÷ DuckDB's", "State MiB", "÷ the input files",
		"÷ the state as written")
	for _, file := range []string{"multiway/hundredfold", "nexmark/q23"} {
		folder, name, _ := strings.Cut(file, "/")
		if !l.only.MatchString(name) {
			continue
		}
		if err := l.printState(folder, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return l.printPlanning()
}

// printOrders times one join as it is written in several ways. Flink gets the best of them.
func (l *lab) printOrders(shape string) error {
	var queries []*query
	var commands []starter
	for _, order := range []string{"_best", "_exploding", "_crossed"} {
		q, err := l.query("multiway", shape+order, l.scale)
		if err != nil {
			return err
		}
		queries, commands = append(queries, q), append(commands, func() *exec.Cmd { return l.streamsql(q.job(l)) })
	}
	runs, err := medians(l.repeats, commands...)
	if err != nil {
		return err
	}
	printHeader("Query", "streamsql"+figures, "State MiB")
	var times []time.Duration
	var states []int64
	for i, q := range queries {
		state, err := l.stateOf(q)
		if err != nil {
			return err
		}
		printRow(q.name, runs[i].String(), mebibytes(state))
		times, states = append(times, runs[i].wall), append(states, state)
	}
	fmt.Printf("\nWorst ÷ best: %s in time, %s in state.\n\n",
		ratio(slices.Max(times), slices.Min(times)), ratio(slices.Max(states), slices.Min(states)))
	printHeader("Flink, on "+queries[0].name, "Flink"+figures, "Speed of our worst ÷ Flink's")
	for i, settings := range [][]string{nil, {flinkMultiJoin}} {
		flink, err := l.timeFlink(queries[0].job(l), settings...)
		if err != nil {
			return err
		}
		name := [...]string{"two-way joins", "multi-way join on"}[i]
		printRow(name, flink.String(), ratio(flink.wall, slices.Max(times)))
	}
	fmt.Println()
	return l.checkWithDuckDB(queries[len(queries)-1])
}

func (l *lab) stateOf(q *query, flags ...string) (int64, error) {
	plan, err := measure(l.streamsql(q.declarations()+"EXPLAIN ANALYZE "+q.sql, flags...))
	return peakState(plan.output), err
}

func (l *lab) printState(folder, name string) error {
	q, err := l.query(folder, name, l.scale)
	if err != nil {
		return err
	}
	ours, duckDB, err := l.besideDuckDB(q)
	if err != nil {
		return err
	}
	state, err := l.stateOf(q)
	if err != nil {
		return err
	}
	var files, asWritten int64
	for _, in := range q.inputs {
		info, err := os.Stat(in.path)
		if err != nil {
			return err
		}
		files += info.Size()
	}
	if folder == "nexmark" { // the other would store 200 million rows
		asWritten, err = l.stateOf(q, "--set=table.optimizer.join-reorder-enabled=false")
	}
	printRow(name, ours.String(), duckDB.String(), ratio(ours.wall, duckDB.wall), mebibytes(state),
		ratio(state, files), ratio(state, asWritten))
	return err
}

// printPlanning times a process that plans a chain of streams with time bounds, written in a scrambled order.
func (l *lab) printPlanning() error {
	const streams = 20
	var script string
	var from, where []string
	for i := range streams {
		script += fmt.Sprintf("CREATE STREAM s%d (id INT, next INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);\n", i)
		from = append(from, fmt.Sprint("s", i*7%streams))
		where = append(where, fmt.Sprintf(
			"s%d.next = s%d.id AND s%[2]d.ts BETWEEN s%[1]d.ts AND s%[1]d.ts + INTERVAL '1' MINUTE", i, i+1))
	}
	planning, err := l.timeStreamsql(script + "EXPLAIN SELECT s0.id FROM " + strings.Join(from, ", ") +
		" WHERE " + strings.Join(where[:streams-1], " AND "))
	if err == nil {
		fmt.Printf("\nPlanning a join of %d streams%s: %s\n", streams, figures, planning)
	}
	return err
}
