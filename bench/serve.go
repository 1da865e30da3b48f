package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

const (
	servedRows, servedItems = 1_000_000, 10_000
	servedSpan              = 10 * time.Second

	salesTables = `CREATE TABLE items (id INT PRIMARY KEY, kind INT, name TEXT);
		INSERT INTO items SELECT n, MOD(n, 1000), 'item ' || CAST(n AS TEXT) FROM GENERATE_SERIES(0, %d - 1) AS s (n);
		CREATE TABLE sales (item INT, amount INT)`
	takingsQuery = `SELECT kind, COUNT(*) AS sold, SUM(amount) AS total
		FROM sales JOIN items ON item = id GROUP BY kind`
)

// serving measures streamsql serve beside PostgreSQL, each with a new database for every line.
func (l *lab) serving() error {
	printHeader("Task", "streamsql", "PostgreSQL", "Ratio")
	for _, task := range []struct {
		name     string
		measure  func(*served) (float64, error)
		oursOnly bool
	}{
		{"lookups by key, 8 connections: thousands a second", l.lookups, false},
		{"lookups beside 100,000 rows a second into a view (PostgreSQL: a table): ms for 99%", l.busyLookups, false},
		{"inserts under a view (PostgreSQL: none), 16 connections: thousands a second", l.inserts, false},
		{"write and read a view (PostgreSQL: with REFRESH): ms", l.writeAndRead, false},
		{"COPY in, no key: thousands of rows a second", l.copyIn(""), false},
		{"COPY in, with a key: thousands of rows a second", l.copyIn("PRIMARY KEY"), false},
		{"from a write to 100 subscribers: ms for 99%", l.subscribers, true},
		{"200 idle views: % of a core", l.idleViews, true},
	} {
		if !l.only.MatchString(task.name) {
			continue
		}
		var ours, theirs float64
		err := l.withServer(true, func(s *served) (err error) { ours, err = task.measure(s); return err })
		if err == nil && !task.oursOnly {
			err = l.withServer(false, func(s *served) (err error) { theirs, err = task.measure(s); return err })
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", task.name, err)
		case task.oursOnly:
			printRow(task.name, fmt.Sprintf("%.2f", ours), "", "")
		default:
			printRow(task.name, fmt.Sprintf("%.2f", ours), fmt.Sprintf("%.2f", theirs),
				fmt.Sprintf("%.3g", ours/theirs))
		}
	}
	return nil
}

func (l *lab) span() time.Duration { return time.Duration(float64(servedSpan) * l.scale) }

func inMilliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }

func thousandsASecond(count int, took time.Duration) float64 {
	return float64(count) / inMilliseconds(took)
}

// openShop makes items and sales, and on our server the view takings.
func (s *served) openShop(items int) error {
	if err := s.run(salesTables, items); err != nil || !s.isOurs {
		return errors.Join(err, s.run("ANALYZE items"))
	}
	return s.run("CREATE MATERIALIZED VIEW takings AS %s", takingsQuery)
}

// lookUp returns a request for one of so many rows by its key.
func lookUp(query string, keys int) func(*pgx.Conn) error {
	return func(conn *pgx.Conn) error {
		found, err := conn.Exec(context.Background(), query, rand.IntN(keys))
		if err == nil && found.RowsAffected() != 1 {
			return fmt.Errorf("%s gave %d rows", query, found.RowsAffected())
		}
		return err
	}
}

func (l *lab) lookups(s *served) (float64, error) {
	items := scaled(servedRows, l.scale)
	if err := s.run(salesTables+"; ANALYZE items", items); err != nil {
		return 0, err
	}
	times, err := s.hammer(8, l.span(), lookUp("SELECT * FROM items WHERE id = $1", items))
	return thousandsASecond(len(times), l.span()), err
}

// copySales adds so many, of each item in turn.
func (s *served) copySales(count int) error {
	var data []byte
	for n := range count {
		data = append(strconv.AppendInt(data, int64(n%servedItems), 10), "\t7\n"...)
	}
	_, err := s.admin.PgConn().CopyFrom(context.Background(), bytes.NewReader(data), "COPY sales FROM STDIN")
	return err
}

func (l *lab) busyLookups(s *served) (float64, error) {
	const rows, interval = 10_000, 100 * time.Millisecond
	if err := errors.Join(s.openShop(servedItems), s.copySales(rows)); err != nil {
		return 0, err
	}
	request := lookUp("SELECT * FROM items WHERE id = $1", servedItems)
	if s.isOurs {
		request = lookUp("SELECT * FROM takings WHERE kind = $1", 1000)
	}
	var writer errgroup.Group
	writer.Go(func() (err error) {
		began := time.Now()
		for due := time.Duration(0); due < l.span() && err == nil; due += interval {
			time.Sleep(due - time.Since(began))
			err = s.copySales(rows)
		}
		if late := time.Since(began) - l.span(); late > time.Second {
			printRow("(in the next line, a writer fell behind by "+seconds(late)+" s)", "", "", "")
		}
		return err
	})
	times, err := s.hammer(8, l.span(), request)
	if err = errors.Join(err, writer.Wait()); err != nil {
		return 0, err
	}
	return inMilliseconds(times.percentile(99)), nil
}

func sell(conn *pgx.Conn) error {
	_, err := conn.Exec(context.Background(), "INSERT INTO sales VALUES ($1, 7)", rand.IntN(servedItems))
	return err
}

func (l *lab) inserts(s *served) (float64, error) {
	if err := s.openShop(servedItems); err != nil {
		return 0, err
	}
	times, err := s.hammer(16, l.span(), sell)
	return thousandsASecond(len(times), l.span()), err
}

func (l *lab) writeAndRead(s *served) (float64, error) {
	sold := scaled(servedRows, l.scale)
	err := errors.Join(s.openShop(servedItems), s.copySales(sold))
	if !s.isOurs {
		err = errors.Join(err, s.run("ANALYZE sales; CREATE MATERIALIZED VIEW takings AS %s", takingsQuery))
	}
	if err != nil {
		return 0, err
	}
	times, err := s.hammer(1, l.span(), func(conn *pgx.Conn) error {
		err, seen := sell(conn), 0
		sold++
		if err == nil && !s.isOurs {
			_, err = conn.Exec(context.Background(), "REFRESH MATERIALIZED VIEW takings")
		}
		err = errors.Join(err, conn.QueryRow(context.Background(), "SELECT SUM(sold) FROM takings").Scan(&seen))
		if err == nil && seen != sold {
			return fmt.Errorf("the view has %d of %d sales", seen, sold)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return inMilliseconds(times.percentile(50)), nil
}

func (l *lab) copyIn(key string) func(*served) (float64, error) {
	return func(s *served) (float64, error) {
		rows := scaled(2*servedRows, l.scale)
		var data []byte
		for n := range rows {
			data = fmt.Appendf(data, "%d,%d,%d.%02d,note %x,2024-01-01 10:%02d:00\n", n, n%servedItems, n%977, n%100,
				orderID(n), n%60)
		}
		err := s.run("CREATE TABLE orders (id BIGINT %s, item INT, price DECIMAL(9, 2), note TEXT, at TIMESTAMP(3))",
			key)
		if err != nil {
			return 0, err
		}
		began := time.Now()
		_, err = s.admin.PgConn().CopyFrom(context.Background(), bytes.NewReader(data), "COPY orders FROM STDIN CSV")
		return thousandsASecond(rows, time.Since(began)), err
	}
}

// subscribers counts from the start of each write, so the sync to disk is part of the time.
func (l *lab) subscribers(s *served) (float64, error) {
	const interval = 25 * time.Millisecond
	writes := max(int(l.span()/interval), 1)
	conns, err := s.connect(100)
	err = errors.Join(err, s.run(`CREATE TABLE marks (id INT PRIMARY KEY, sent BIGINT); INSERT INTO marks VALUES (0, 0);
		CREATE MATERIALIZED VIEW marked AS SELECT id, MAX(sent) AS sent FROM marks GROUP BY id`))
	if err != nil {
		return 0, err
	}
	readers, ctx := errgroup.WithContext(context.Background())
	each, began := make([]timings, len(conns)), time.Now()
	for i, conn := range conns {
		rows, err := conn.Query(ctx, "SUBSCRIBE TO marked")
		if err != nil || !rows.Next() {
			return 0, errors.Join(err, rows.Err())
		}
		readers.Go(func() (err error) {
			for len(each[i]) < writes && err == nil && rows.Next() {
				var sent int64
				err = rows.Scan(nil, nil, nil, &sent)
				each[i] = append(each[i], time.Since(began)-time.Duration(sent))
			}
			return errors.Join(err, rows.Err())
		})
	}
	readers.Go(func() (err error) {
		for id := 1; id <= writes && err == nil; id++ {
			time.Sleep(interval)
			_, err = s.admin.Exec(ctx, "INSERT INTO marks VALUES ($1, $2)", id, int64(time.Since(began)))
		}
		return err
	})
	if err := readers.Wait(); err != nil {
		return 0, err
	}
	all := slices.Concat(each...)
	slices.Sort(all)
	return inMilliseconds(all.percentile(99)), nil
}

func (l *lab) idleViews(s *served) (float64, error) {
	err := errors.Join(s.run(salesTables, servedItems), s.copySales(servedItems))
	for i := 0; i < 200 && err == nil; i++ {
		err = s.run("CREATE MATERIALIZED VIEW v%d AS %s HAVING SUM(amount) > %[1]d", i, takingsQuery)
	}
	time.Sleep(l.span())
	before, beforeErr := s.cpu()
	time.Sleep(3 * l.span())
	after, afterErr := s.cpu()
	return 100 * (after - before).Seconds() / (3 * l.span()).Seconds(), errors.Join(err, beforeErr, afterErr)
}
