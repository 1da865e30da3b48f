package main

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	liveRowsPerMillisecond = 100
	liveDuration           = 10 * time.Second
	// liveJoin pairs each response in a log with its request, and gives the time at which the response was due.
	liveJoin = `CREATE STREAM log (kind STRING, id BIGINT, due BIGINT, ts TIMESTAMP(3),
			WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
		WITH ('connector' = 'stdin', 'format' = 'csv');
		SELECT b.due FROM log a JOIN log b WITHIN INTERVAL '5' SECOND ON a.id = b.id
		WHERE a.kind = 'request' AND b.kind = 'response'`
)

// latency measures start-up, and the time from a live row to its result.
func (l *lab) latency() error {
	const starts = 21
	runs, err := medians(starts, func() *exec.Cmd {
		return l.streamsql("SELECT 1")
	}, func() *exec.Cmd { return l.duckDB("SELECT 1") })
	if err != nil {
		return err
	}
	delays, err := l.liveDelays()
	if err != nil {
		return err
	}
	slices.Sort(delays)
	milliseconds := func(d time.Duration) string { return fmt.Sprintf("%.1f", 1000*d.Seconds()) }
	printHeader("Milliseconds", "streamsql", "DuckDB")
	printRow("start to exit, `SELECT 1`", milliseconds(runs[0].wall), milliseconds(runs[1].wall))
	printRow("live row to result, median", milliseconds(delays[len(delays)/2]), "")
	printRow("live row to result, 99%", milliseconds(delays[len(delays)*99/100]), "")
	return nil
}

func (l *lab) liveDelays() (delays []time.Duration, err error) {
	command := l.streamsql(liveJoin)
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	start := time.Now().Add(500 * time.Millisecond)
	go writeLog(stdin, start)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if due, err := strconv.ParseInt(strings.TrimPrefix(lines.Text(), "+I,"), 10, 64); err == nil {
			delays = append(delays, time.Since(start)-time.Duration(due))
		}
	}
	return delays, command.Wait()
}

// writeLog stamps each row with when it was due, so that a stalled pipe counts as delay.
func writeLog(out io.WriteCloser, start time.Time) {
	defer out.Close()
	id := 0
	for due := time.Duration(0); due < liveDuration; due += time.Millisecond {
		var rows []byte
		ts := eventTime(0, -due)
		for range liveRowsPerMillisecond / 2 {
			id++
			rows = fmt.Appendf(rows, "request,%d,%d,%s\nresponse,%d,%[2]d,%[3]s\n", id, due, ts, id-1000)
		}
		time.Sleep(time.Until(start.Add(due)))
		if _, err := out.Write(rows); err != nil {
			return
		}
	}
}
