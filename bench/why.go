package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
)

// why measures EXPLAIN WHY over an interval join, and on jobs that run one.
func (l *lab) why() error {
	q, err := l.query("joins", "interval", l.scale)
	if err != nil {
		return err
	}
	rows := scaled(orderRows, l.scale)
	explain := func(condition string) starter {
		return func() *exec.Cmd { return l.streamsql(q.declarations() + "EXPLAIN WHY (" + condition + ") " + q.sql) }
	}
	// The second condition picks about a thousand rows, some of which have no partner.
	runs, err := medians(l.repeats, func() *exec.Cmd { return l.streamsql(q.job(l)) },
		explain(fmt.Sprint("o.id = ", orderID(rows/2))), explain(fmt.Sprintf("MOD(o.id, %d) = 0", max(rows/1000, 1))))
	if err != nil {
		return err
	}
	printHeader("`interval`", "Seconds", "Time ÷ the query's")
	for i, name := range []string{"the query", "`EXPLAIN WHY`, one row", "`EXPLAIN WHY`, a thousand rows"} {
		printRow(name, seconds(runs[i].wall), ratio(runs[i].wall, runs[0].wall))
	}
	long, err := l.query("state", "long_interval", l.scale)
	if err != nil {
		return err
	}
	printHeader("`EXPLAIN WHY .. FOR JOB`, seconds", "Stored rows at the end", "Median", "Longest")
	for _, job := range []*query{q, long} {
		times, stored, err := l.askRunning(job, rows)
		if err != nil {
			return err
		}
		slices.Sort(times)
		printRow("`"+job.name+"`", fmt.Sprint(stored), seconds(times[len(times)/2]), seconds(times[len(times)-1]))
	}
	return nil
}

// askRunning follows a query's files as a job, and asks about its last order while it reads them and after that.
func (l *lab) askRunning(q *query, rows int) (times []time.Duration, stored int64, err error) {
	db, err := streamsql.Open("", &streamsql.Options{
		Settings: map[string]string{"memory.limit": "8GiB", "pipeline.name": "asked"}, Notify: func(string) {},
	})
	if err != nil {
		return nil, 0, err
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	var fault error
	go func() {
		defer close(ended)
		_, fault = db.Exec(ctx, strings.ReplaceAll(q.job(l), "'format' =", "'follow' = 'true', 'format' ="))
	}()
	defer func() {
		stop()
		<-ended
		err = errors.Join(err, db.Close())
	}()
	question := fmt.Sprintf("EXPLAIN WHY (o.id = %d) FOR JOB asked", orderID(rows-1))
	for read, afterwards := int64(0), 0; afterwards < 5; {
		select {
		case <-ended:
			return nil, 0, fmt.Errorf("the job has ended: %w", fault)
		case <-time.After(250 * time.Millisecond):
		}
		before := read
		read, err = number(db, "SELECT COALESCE(SUM(rows_read), 0) FROM system.sources")
		if err != nil {
			return nil, 0, err
		}
		if read == 0 {
			continue
		}
		if read == before {
			afterwards++
		}
		start := time.Now()
		if _, err := db.Exec(ctx, question); err != nil {
			return nil, 0, err
		}
		times = append(times, time.Since(start))
	}
	stored, err = number(db, "SELECT COALESCE(SUM(state_rows), 0) FROM system.operators")
	return times, stored, err
}

// number returns the result of a query for one BIGINT.
func number(db *streamsql.DB, query string) (n int64, err error) {
	rows, err := db.Query(context.Background(), query)
	if err != nil {
		return 0, err
	}
	for rows.Next() {
		n, _ = rows.Change().Values[0].(int64)
	}
	return n, errors.Join(rows.Err(), rows.Close())
}
