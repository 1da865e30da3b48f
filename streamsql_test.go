package streamsql_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

const endless = `CREATE STREAM ticks (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000')`

func TestEveryTypeComesBackAsItWasAppended(t *testing.T) {
	db := open(t, "", nil)
	exec(t, db, `CREATE TABLE t (b BOOLEAN, i INT, f DOUBLE, d DECIMAL(30, 2), s STRING, y BYTES, day DATE,
		clock TIME(3), ts TIMESTAMP(6), ltz TIMESTAMP_LTZ(3), r ROW<a INT, b STRING>)`)
	day := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	full := []any{
		true, int64(-7), 0.1, "1234567890123456789012.50", "naïve", []byte{0, 255}, day, 90 * time.Minute,
		day.Add(time.Microsecond), day.Add(time.Millisecond), []any{int64(1), nil},
	}
	nulls := make([]any, len(full))
	if err := db.Append(t.Context(), "T", full, nulls); err != nil {
		t.Fatal(err)
	}
	want := []streamsql.Change{{Op: streamsql.Insert, Values: full}, {Op: streamsql.Insert, Values: nulls}}
	if got := query(t, db, "SELECT * FROM t ORDER BY i DESC"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAppendIsAllOrNothing(t *testing.T) {
	db := open(t, "", nil)
	exec(t, db, "CREATE TABLE t (id SMALLINT PRIMARY KEY, name STRING NOT NULL); CREATE VIEW v AS SELECT * FROM t")
	var good [][]any
	for id := range 5000 {
		good = append(good, []any{id, "x"})
	}
	for want, bad := range map[string][]any{
		"row 5001, column id: 40000 is out of range": {40000, "x"},
		"row 5001, column id: the string 9":          {"9", "x"},
		"row 5001 has 1 values for 2 columns":        {9},
		"unsupported type":                           {struct{}{}, "x"},
		"not valid UTF-8":                            {-1, "\xff"},
		"NULL to column name":                        {-1, nil},
		"only one row with id = 3":                   {uint8(3), "x"},
	} {
		expectError(t, db.Append(t.Context(), "t", append(good, bad)...), want)
	}
	expectError(t, db.Append(t.Context(), "v", good...), "only to a stored table")
	expect(t, db, "SELECT COUNT(*) FROM t", "+I[0]")
}

func TestArgumentsAreValues(t *testing.T) {
	db := open(t, "", nil)
	const hostile = "'); DROP TABLE t; --"
	at := time.Date(2024, 1, 1, 9, 0, 0, 0, time.FixedZone("", 3600))
	changed := exec(t, db, `CREATE TABLE t (id BIGINT, s STRING, ts TIMESTAMP(3));
		INSERT INTO t VALUES (?, ?, ?); INSERT INTO t VALUES (?, '?', ?)`, 1, hostile, at, new(int32(2)), nil)
	if changed != 2 {
		t.Errorf("changed %d rows, want 2", changed)
	}
	got := query(t, db, "SELECT s, ts + ? FROM t WHERE id = ? LIMIT ?", time.Minute, 1, 5)
	if want := []any{hostile, at.Add(time.Minute).UTC()}; len(got) != 1 || !reflect.DeepEqual(got[0].Values, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, args := range [][]any{nil, {1, 2}} {
		_, err := db.Exec(t.Context(), "DELETE FROM t WHERE id = ?", args...)
		expectError(t, err, "takes 1 argument")
	}
}

func TestQueryErrors(t *testing.T) {
	db := open(t, "", nil)
	_, err := db.Query(t.Context(), "SELECT nope")
	expectError(t, err, "line 1, column 8")
	_, err = db.Watch(t.Context(), "CREATE TABLE t (a INT)")
	expectError(t, err, "single query")

	rows, err := db.Query(t.Context(), "SELECT 1; SELECT 2")
	if err != nil {
		t.Fatal(err)
	}
	for rows.Next() {
	}
	expectError(t, rows.Err(), "more than one statement with a result")
}

func TestAnEndlessQueryStops(t *testing.T) {
	for name, c := range map[string]struct {
		stop func(*streamsql.DB, *streamsql.Rows, context.CancelFunc) error
		want error
	}{
		"rows closed": {func(_ *streamsql.DB, rows *streamsql.Rows, _ context.CancelFunc) error {
			return rows.Close()
		}, nil},
		"db closed": {func(db *streamsql.DB, _ *streamsql.Rows, _ context.CancelFunc) error {
			return db.Close()
		}, streamsql.ErrClosed},
		"cancelled": {func(_ *streamsql.DB, _ *streamsql.Rows, cancel context.CancelFunc) error {
			cancel()
			return nil
		}, context.Canceled},
	} {
		for _, start := range []func(*streamsql.DB, context.Context, string, ...any) (*streamsql.Rows, error){
			(*streamsql.DB).Query, (*streamsql.DB).Watch,
		} {
			t.Run(name, func(t *testing.T) {
				db := open(t, "", nil)
				exec(t, db, endless)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				rows, err := start(db, ctx, "SELECT n FROM ticks")
				if err != nil || !rows.Next() {
					t.Fatal(err)
				}
				exec(t, db, "CREATE TABLE unblocked (a INT)")
				if err := c.stop(db, rows, cancel); err != nil {
					t.Fatal(err)
				}
				for rows.Next() {
				}
				if !errors.Is(rows.Err(), c.want) {
					t.Errorf("ended with %v, want %v", rows.Err(), c.want)
				}
			})
		}
	}
}

func TestAClosedDatabaseRefuses(t *testing.T) {
	db := open(t, "", nil)
	closing := db.Close()
	_, execErr := db.Exec(t.Context(), "SELECT 1")
	_, queryErr := db.Query(t.Context(), "SELECT 1")
	for _, err := range []error{execErr, queryErr, db.Append(t.Context(), "t")} {
		if closing != nil || !errors.Is(err, streamsql.ErrClosed) {
			t.Errorf("got %v after closing with %v", err, closing)
		}
	}
}

func TestConcurrentWritersReadersAndAWatcher(t *testing.T) {
	const writers, each = 4, 50
	db := open(t, "", nil)
	exec(t, db, "CREATE STREAM s (n INT); CREATE MATERIALIZED VIEW total AS SELECT COUNT(*) AS n FROM s")
	watched, err := db.Watch(t.Context(), "SELECT n FROM total")
	if err != nil {
		t.Fatal(err)
	}
	defer watched.Close()
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for n := range each {
				if err := db.Append(t.Context(), "s", []any{n}); err != nil {
					t.Error(err)
				}
				rows, err := db.Query(t.Context(), "SELECT COUNT(*) - (SELECT n FROM total) FROM s ORDER BY 1")
				if err != nil || !rows.Next() || rows.Change().Values[0] != int64(0) {
					t.Errorf("the view is not in step with its stream: %v", err)
					return
				}
				rows.Close()
			}
		})
	}
	group.Wait()
	for !t.Failed() && watched.Next() && watched.Change().Values[0] != int64(writers*each) {
	}
	if err := watched.Err(); err != nil {
		t.Error(err)
	}
}

func TestOptions(t *testing.T) {
	_, err := streamsql.Open("", &streamsql.Options{Settings: map[string]string{"late-row": "fail"}})
	expectError(t, err, "did you mean 'late-rows'")

	var printed strings.Builder
	var notes []string
	db := open(t, "", &streamsql.Options{
		Settings: map[string]string{"table.local-time-zone": "Asia/Tokyo", "state.backend": "rocksdb"},
		Notify:   func(message string) { notes = append(notes, message) },
		Stdin:    strings.NewReader("0\n"), Stdout: &printed,
	})
	exec(t, db, `CREATE STREAM i (n BIGINT) WITH ('connector' = 'stdin', 'format' = 'csv');
		CREATE TABLE o (t TIMESTAMP_LTZ(0)) WITH ('connector' = 'print');
		INSERT INTO o SELECT TO_TIMESTAMP_LTZ(n, 3) FROM i`)
	if got, want := fmt.Sprint(notes, printed.String()),
		"[notice: 'state.backend' is a Flink setting that has no effect here]+I[1970-01-01 09:00:00]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkAppend(b *testing.B) {
	db := open(b, "", nil)
	exec(b, db, "CREATE STREAM s (id BIGINT, item STRING, ts TIMESTAMP(3))")
	rows := make([][]any, 10_000)
	for i := range rows {
		rows[i] = []any{int64(i), "item", time.UnixMilli(int64(i))}
	}
	for b.Loop() {
		if err := db.Append(b.Context(), "s", rows...); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
}
