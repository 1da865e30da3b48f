package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// changedEvents is how many rows the job has read before it is changed.
	changedEvents = 6_000_000
	// changedJob prints a line when it reaches a row with a negative id. Its bound is in milliseconds.
	changedJob = `SET 'pipeline.on-change' = 'continue';
		CREATE STREAM events (id BIGINT, cents BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
			WITH ('path' = '%s', 'follow' = 'true');
		CREATE TABLE sink (id BIGINT, cents BIGINT) WITH ('connector' = 'blackhole');
		CREATE TABLE reached (id BIGINT) WITH ('connector' = 'print');
		EXECUTE STATEMENT SET BEGIN
			INSERT INTO sink SELECT a.id, a.cents + b.cents * %d
			FROM events a JOIN events b WITHIN INTERVAL '%d' MILLISECOND ON a.id = b.id;
			INSERT INTO reached SELECT id FROM events WHERE id < 0;
		END`
)

// changedRun is one start of the job, up to its first result.
type changedRun struct {
	took time.Duration
	// readAgain is how many records its change read again.
	readAgain int64
}

// change resumes an interval join as it is, with another output column, and with wider bounds.
func (l *lab) change() error {
	defer l.emptyDB()
	defer os.Remove(l.path("events.csv"))
	_ = os.Remove(l.path("events.csv")) // it may not be there
	db, events := l.emptyDB(), scaled(changedEvents, l.scale)
	bound, factor := time.Duration(events)*time.Second/eventsPerSecond/20, 1
	if err := l.appendEvents(0, events); err != nil {
		return err
	}
	start := func() (changedRun, error) { return l.startChanged(db, events, factor, bound) }
	if _, err := start(); err != nil {
		return err
	}
	var times [2][]time.Duration
	for range l.repeats {
		for edited := range times {
			factor += edited
			run, err := start()
			if err != nil {
				return err
			}
			times[edited] = append(times[edited], run.took)
		}
	}
	median := func(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }
	unchanged, above := median(times[0]), median(times[1])
	printHeader("Change", "Start to the first result, s", "Time ÷ unchanged", "Event time read again ÷ new bound")
	printRow("none", seconds(unchanged), "", "")
	printRow("an output column", seconds(above), ratio(above, unchanged), "")
	for _, name := range []string{"twice the bound", "four times the bound"} {
		bound *= 2
		run, err := start()
		if err != nil {
			return err
		}
		readAgain := time.Duration(run.readAgain) * time.Second / eventsPerSecond
		printRow(name, seconds(run.took), ratio(run.took, unchanged), ratio(readAgain, bound))
	}
	return nil
}

var readAgainNotice = regexp.MustCompile(`reads events again .*\(([\d,]+) records\)`)

// startChanged appends a row that marks the end of the input, and runs the job until it has reached it.
func (l *lab) startChanged(db string, events, factor int, bound time.Duration) (run changedRun, err error) {
	path := l.path("events.csv")
	err = appendTo(path, func(out *bufio.Writer) { fmt.Fprintf(out, "-1,0,%s\n", eventTime(events, 0)) })
	if err != nil {
		return run, err
	}
	var notices string
	run.took, notices, err = l.untilFirstLine(fmt.Sprintf(changedJob, path, factor, bound.Milliseconds()), db)
	if match := readAgainNotice.FindStringSubmatch(notices); match != nil {
		run.readAgain, _ = strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64) // the pattern has checked it
	}
	return run, err
}

func (l *lab) appendEvents(from, to int) error {
	return appendTo(l.path("events.csv"), func(out *bufio.Writer) {
		for n := from; n < to; n++ {
			fmt.Fprintf(out, "%d,%d,%s\n", n, n%1000, eventTime(n, 0))
		}
	})
}

func appendTo(path string, write func(*bufio.Writer)) error {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	write(out)
	return errors.Join(out.Flush(), file.Close())
}
