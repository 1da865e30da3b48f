package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const (
	outputFolder = "output"
	// Flink's answers are checked on this share of the data, since asking doubles its time.
	flinkCheckShare = 0.02
	batchMode       = "--set=execution.runtime-mode=batch"
	figures         = " (s / CPU s / MiB)"
)

// compare times a folder's queries on all three engines, after checking that they agree, and draws a chart.
func (l *lab) compare(folder string) error {
	if err := l.checkWithFlink(folder); err != nil {
		return err
	}
	queries, err := l.queries(folder, l.scale)
	if err != nil {
		return err
	}
	printHeader("Query", "streamsql"+figures, "Flink", "DuckDB", "Speed ÷ Flink's", "Time ÷ DuckDB's",
		"Memory ÷ Flink's")
	var logSum, joins float64
	var timings []timing
	for _, q := range queries {
		ours, duckDB, err := l.besideDuckDB(q)
		if err != nil {
			return err
		}
		var settings []string
		if strings.Contains(q.sql, "GROUP BY") {
			settings = flinkMiniBatch
		}
		l.clearOutput()
		var flink measurement
		if q.flinkSQL != "" {
			flink, err = l.timeFlink(q.onFlink().job(l), settings...)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		printRow(q.name, ours.String(), flink.String(), duckDB.String(),
			ratio(flink.wall, ours.wall), ratio(ours.wall, duckDB.wall), ratio(ours.resident, flink.resident))
		timings = append(timings, timing{q.name, ours.wall, duckDB.wall, flink.wall})
		if strings.Contains(q.flinkSQL, "JOIN") {
			logSum, joins = logSum+math.Log(float64(flink.wall)/float64(ours.wall)), joins+1
		}
	}
	if l.withFlink && joins > 0 {
		fmt.Printf("\nGeometric mean of speed ÷ Flink's, over the queries with joins: %.1f\n", math.Exp(logSum/joins))
	}
	if l.nestedEvents {
		folder += "-nested"
	}
	return writeChart(l.path(folder+".svg"), timings)
}

// besideDuckDB times a query on streamsql and on DuckDB, and checks that their answers agree.
func (l *lab) besideDuckDB(q *query, flags ...string) (ours, duckDB measurement, err error) {
	fresh := func(command *exec.Cmd) *exec.Cmd {
		l.clearOutput()
		return command
	}
	runs, err := medians(l.repeats,
		func() *exec.Cmd { return fresh(l.streamsql(q.job(l), flags...)) },
		func() *exec.Cmd { return fresh(l.duckDB(q.duckDBJob(l))) })
	if err != nil {
		return ours, duckDB, fmt.Errorf("%s: %w", q.name, err)
	}
	return runs[0], runs[1], l.checkWithDuckDB(q, flags...)
}

func (l *lab) clearOutput() { _ = os.RemoveAll(l.path(outputFolder)) } // what is left fails the next run

func (l *lab) checkWithDuckDB(q *query, flags ...string) error {
	theirs, err := measure(l.duckDB(q.duckDBDigest()))
	if err != nil {
		return err
	}
	return l.check(q, "DuckDB", theirs.output, flags...)
}

func (l *lab) check(q *query, peer, digest string, flags ...string) error {
	ours, err := measure(l.streamsql(q.declarations()+q.digest(q.sql), append(slices.Clone(flags), "--emit=table")...))
	if err == nil && ours.lastLine() != digest {
		err = fmt.Errorf("%s: the results differ: streamsql has %s and %s has %s", q.name, ours.lastLine(), peer,
			digest)
	}
	return err
}

func (l *lab) checkWithFlink(folder string) error {
	if !l.withFlink {
		return nil
	}
	queries, err := l.queries(folder, l.scale*flinkCheckShare)
	if err != nil {
		return err
	}
	queries = slices.DeleteFunc(queries, func(q *query) bool { return q.flinkSQL == "" || q.total != "" })
	if len(queries) == 0 {
		return nil
	}
	var script string
	for _, q := range queries {
		script += q.declarations() + q.digest(q.flinkSQL)
	}
	theirs, err := l.flink(script, flinkMiniBatch...)
	if err != nil {
		return err
	}
	for i, digest := range strings.Split(theirs.output, "\n") {
		if err := l.check(queries[i], "Flink", digest); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) printBesideDuckDB(queries []*query, flags ...string) error {
	printHeader("Query", "streamsql"+figures, "DuckDB", "Time ÷ DuckDB's")
	for _, q := range queries {
		ours, duckDB, err := l.besideDuckDB(q, flags...)
		if err != nil {
			return err
		}
		printRow(q.name, ours.String(), duckDB.String(), ratio(ours.wall, duckDB.wall))
	}
	return nil
}

// batch runs the joins as bounded queries.
func (l *lab) batch() error {
	queries, err := l.queries("joins", l.scale)
	if err != nil {
		return err
	}
	return l.printBesideDuckDB(queries, batchMode)
}

// formats runs the interval join on the same rows in other formats.
func (l *lab) formats() error {
	var queries []*query
	for _, format := range []string{"json", "parquet"} {
		q, err := l.query("joins", "interval", l.scale)
		if err != nil {
			return err
		}
		q.name += " from " + format
		for i := range q.inputs {
			q.inputs[i], err = l.convert(q.inputs[i], format)
			if err != nil {
				return err
			}
		}
		queries = append(queries, q)
	}
	if err := l.printBesideDuckDB(queries); err != nil {
		return err
	}
	return l.avroBeside(queries[0])
}
