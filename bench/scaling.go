package main

import (
	"fmt"
	"os/exec"
	"runtime"
)

// scaledQueries are those that are run on one core and on all, by folder and name.
var scaledQueries = [][2]string{
	{"joins", "interval"}, {"joins", "join_aggregate"}, {"nexmark", "q15"}, {"nexmark", "q17"}, {"nexmark", "q19"},
}

func onOneCore(command *exec.Cmd) *exec.Cmd {
	return exec.Command("taskset", append([]string{"--cpu-list", "0"}, command.Args...)...)
}

// cores runs some queries on one core and on all, and profiles each for the share of its work that is serial.
func (l *lab) cores() error {
	const manyCores = 16
	printHeader("Query", "One core"+figures, fmt.Sprint(runtime.NumCPU(), " cores"), "Speed-up",
		"Serial share", "Of which the step loop", "Each reader", fmt.Sprint("Predicted on ", manyCores))
	for _, chosen := range scaledQueries {
		if !l.only.MatchString(chosen[1]) {
			continue
		}
		q, err := l.query(chosen[0], chosen[1], l.scale)
		if err != nil {
			return err
		}
		ours := func() *exec.Cmd { return l.streamsql(q.job(l)) }
		runs, err := medians(l.repeats, func() *exec.Cmd { return onOneCore(ours()) }, ours)
		if err != nil {
			return err
		}
		shares, err := l.profileShares(q.job(l))
		if err != nil {
			return err
		}
		// This is Amdahl's law. A file is also read by one goroutine, but beside all the rest.
		serial, reader := shares.stepLoop+shares.unevenShards, shares.readers/float64(len(q.inputs))
		predicted := 1 / max(serial+(1-serial)/manyCores, reader)
		printRow(q.name, runs[0].String(), runs[1].String(), ratio(runs[0].wall, runs[1].wall),
			percent(serial), percent(shares.stepLoop), percent(reader), fmt.Sprintf("%.1f", predicted))
	}
	return nil
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// scaling runs the interval join on ten times the rows.
func (l *lab) scaling() error {
	q, err := l.query("joins", "interval", l.scale)
	if err != nil {
		return err
	}
	tenfold, err := l.query("joins", "interval", 10*l.scale)
	if err != nil {
		return err
	}
	ours := func(q *query) *exec.Cmd { return l.streamsql(q.job(l), "--memory=1GiB") }
	runs, err := medians(l.repeats,
		func() *exec.Cmd { return ours(q) }, func() *exec.Cmd { return l.duckDB(q.duckDBJob(l)) },
		func() *exec.Cmd { return ours(tenfold) }, func() *exec.Cmd { return l.duckDB(tenfold.duckDBJob(l)) })
	if err != nil {
		return err
	}
	printHeader("interval", "streamsql"+figures, "Time ÷ the first's", "DuckDB", "Time ÷ the first's")
	for i, name := range []string{"the usual rows", "ten times the rows"} {
		own, duckDB := runs[2*i], runs[2*i+1]
		printRow(name, own.String(), ratio(own.wall, runs[0].wall), duckDB.String(), ratio(duckDB.wall, runs[1].wall))
	}
	return nil
}
