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
	all, err := l.timeStreamsql(q.job(l), "--memory=1GiB")
	if err != nil {
		return err
	}
	one, err := median(l.repeats, func() *exec.Cmd {
		return exec.Command("taskset", append([]string{"--cpu-list", "0"}, l.streamsql(q.job(l), "--memory=1GiB").Args...)...)
	})
	if err != nil {
		return err
	}
	serial, err := l.serialShare(q.job(l))
	if err != nil {
		return err
	}
	if q, err = l.query("joins", "interval", 10*l.scale); err != nil {
		return err
	}
	tenfold, err := l.timeStreamsql(q.job(l), "--memory=1GiB")
	if err != nil {
		return err
	}
	printHeader("interval", "streamsql"+figures, "Time ÷ the first's")
	printRow("all cores", all.String(), "")
	printRow("one core", one.String(), ratio(one.wall, all.wall))
	printRow("ten times the rows", tenfold.String(), ratio(tenfold.wall, all.wall))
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
