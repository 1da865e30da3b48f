package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
)

const sessionTables = `CREATE TABLE items (id INT PRIMARY KEY, kind INT);
	INSERT INTO items SELECT n, MOD(n, 10) FROM GENERATE_SERIES(0, 999) AS s (n);
	CREATE TABLE sales (item INT, amount INT)`

// sessions measures what materialized views cost the other users of a database.
func (l *lab) sessions() error {
	few := max(int(100*l.scale), 1)
	printHeader("Microseconds, median", "first", "second", "ratio")
	for _, c := range []struct {
		name          string
		measure       func(db *streamsql.DB, views int) (time.Duration, error)
		first, second int
	}{
		{"`SELECT 1`, idle and beside four busy views", l.selectBesideWrites, 0, 4},
		{fmt.Sprintf("one insert, under %d and %d views", few, 10*few), l.singleInsert, few, 10 * few},
	} {
		var times []float64
		for _, views := range []int{c.first, c.second} {
			took, err := l.underViews(views, c.measure)
			if err != nil {
				return err
			}
			times = append(times, 1e6*took.Seconds())
		}
		printRow(c.name, fmt.Sprintf("%.0f", times[0]), fmt.Sprintf("%.0f", times[1]),
			fmt.Sprintf("%.1f", times[1]/times[0]))
	}
	return nil
}

// underViews measures a new database that has so many views, each a join and an aggregate.
func (l *lab) underViews(
	views int, measure func(*streamsql.DB, int) (time.Duration, error),
) (_ time.Duration, err error) {
	dir := l.path("sessions-db")
	if err := os.RemoveAll(dir); err != nil {
		return 0, err
	}
	db, err := streamsql.Open(dir, nil)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close(), os.RemoveAll(dir)) }()
	var script strings.Builder
	for i := range views {
		fmt.Fprintf(&script, `CREATE MATERIALIZED VIEW v%d AS
			SELECT kind, SUM(amount + %[1]d) AS total FROM sales JOIN items ON item = id GROUP BY kind;`, i)
	}
	if _, err := db.Exec(context.Background(), sessionTables+";"+script.String()); err != nil {
		return 0, err
	}
	return measure(db, views)
}

func (l *lab) singleInsert(db *streamsql.DB, _ int) (time.Duration, error) {
	return medianTime(db, "INSERT INTO sales VALUES (1, 1)", 50, 0)
}

// selectBesideWrites keeps the views busy, if there are any, while it measures.
func (l *lab) selectBesideWrites(db *streamsql.DB, views int) (time.Duration, error) {
	ctx, stop := context.WithCancel(context.Background())
	writing := make(chan error, 1)
	go func() {
		var err error
		for views > 0 && err == nil {
			_, err = db.Exec(ctx, "INSERT INTO sales SELECT MOD(n, 1000), n FROM GENERATE_SERIES(1, 100000) AS s (n)")
		}
		writing <- err
	}()
	took, err := medianTime(db, "SELECT 1", max(int(1000*l.scale), 10), time.Millisecond)
	stop()
	if failure := <-writing; !errors.Is(failure, context.Canceled) {
		err = errors.Join(err, failure)
	}
	return took, err
}

// medianTime runs a statement so many times, with a pause before each.
func medianTime(db *streamsql.DB, statement string, count int, pause time.Duration) (time.Duration, error) {
	times := make([]time.Duration, count)
	for i := range times {
		time.Sleep(pause)
		began := time.Now()
		if _, err := db.Exec(context.Background(), statement); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[count/2], nil
}
