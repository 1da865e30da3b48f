package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/pprof"

	"github.com/streamsql/streamsql"
)

// scaling runs the interval join on one core, and on ten times the rows.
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
	onOneCore := func(command *exec.Cmd) *exec.Cmd {
		return exec.Command("taskset", append([]string{"--cpu-list", "0"}, command.Args...)...)
	}
	runs, err := medians(l.repeats,
		func() *exec.Cmd { return ours(q) }, func() *exec.Cmd { return l.duckDB(q.duckDBJob(l)) },
		func() *exec.Cmd {
			return onOneCore(ours(q))
		}, func() *exec.Cmd { return onOneCore(l.duckDB("SET threads = 1;" + q.duckDBJob(l))) },
		func() *exec.Cmd { return ours(tenfold) }, func() *exec.Cmd { return l.duckDB(tenfold.duckDBJob(l)) })
	if err != nil {
		return err
	}
	printHeader("interval", "streamsql"+figures, "Time ÷ the first's", "DuckDB", "Time ÷ the first's")
	for i, name := range []string{"all cores", "one core", "ten times the rows"} {
		own, duckDB := runs[2*i], runs[2*i+1]
		printRow(name, own.String(), ratio(own.wall, runs[0].wall), duckDB.String(), ratio(duckDB.wall, runs[1].wall))
	}
	serial, err := l.serialShare(q.job(l))
	if err != nil {
		return err
	}
	fmt.Println("\nSerial share of CPU time:", serial)
	return nil
}

// stepLine is the line of a pprof listing for the function that drives a query, up to its cumulative share.
var stepLine = regexp.MustCompile(`(\S+%) +\S+/exec\.\(\*Pipeline\)\.Step\n`)

// serialShare profiles a script in this process, and returns the share of the goroutine that no more cores can relieve.
func (l *lab) serialShare(script string) (string, error) {
	db, err := streamsql.Open("", &streamsql.Options{Settings: map[string]string{"memory.limit": "1GiB"}})
	if err != nil {
		return "", err
	}
	defer db.Close()
	profile, err := os.Create(l.path("cpu.profile"))
	if err != nil {
		return "", err
	}
	defer profile.Close()
	if err := pprof.StartCPUProfile(profile); err != nil {
		return "", err
	}
	_, err = db.Exec(context.Background(), script)
	if pprof.StopCPUProfile(); err != nil {
		return "", err
	}
	listing, err := measure(exec.Command("go", "tool", "pprof", "-top", "-cum", profile.Name()))
	if match := stepLine.FindStringSubmatch(listing.output); match != nil {
		return match[1], nil
	}
	return "", errors.Join(err, errors.New("the profile does not show the step loop"))
}
