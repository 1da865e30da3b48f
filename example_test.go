package streamsql_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	db, err := streamsql.Open("", nil)
	check(err)
	defer db.Close()

	_, err = db.Exec(ctx, `
		CREATE STREAM orders (id BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
		CREATE STREAM shipments (order_id BIGINT, carrier STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)`)
	check(err)
	noon := time.Date(2024, 1, 1, 12, 0, 0, 0, time.UTC)
	check(db.Append(ctx, "orders", []any{1, noon}, []any{2, noon}))
	check(db.Append(ctx, "shipments", []any{1, "post", noon.Add(time.Minute)}, []any{2, "van", noon.Add(time.Hour)}))

	rows, err := db.Query(ctx, `SELECT o.id, s.carrier
		FROM orders o LEFT JOIN shipments s WITHIN INTERVAL '10' MINUTE ON o.id = s.order_id`)
	check(err)
	defer rows.Close()
	for rows.Next() {
		fmt.Println(rows.Change())
	}
	check(rows.Err())
	// Output:
	// {+I [1 post]}
	// {+I [2 <nil>]}
}

func ExampleDB_Watch() {
	ctx := context.Background()
	db, err := streamsql.Open("", nil)
	check(err)
	defer db.Close()

	_, err = db.Exec(ctx, "CREATE STREAM clicks (page STRING)")
	check(err)
	counts, err := db.Watch(ctx, "SELECT page, COUNT(*) FROM clicks GROUP BY page")
	check(err)
	defer counts.Close()

	check(db.Append(ctx, "clicks", []any{"home"}, []any{"home"}))
	for range 3 {
		counts.Next()
		fmt.Println(counts.Change())
	}
	// Output:
	// {+I [home 1]}
	// {-U [home 1]}
	// {+U [home 2]}
}

func Example_databaseSQL() {
	db, err := sql.Open("streamsql", "")
	check(err)
	defer db.Close()

	_, err = db.Exec("CREATE TABLE stock (item STRING, n INT); INSERT INTO stock VALUES (?, ?)", "pear", 3)
	check(err)
	var n int
	check(db.QueryRow("SELECT n FROM stock WHERE item = ?", "pear").Scan(&n))
	fmt.Println(n)
	// Output: 3
}

func ExampleRegisterAggregate() {
	type span struct{ Shortest, Longest int }
	widen := func(s *span, other span) error {
		s.Shortest, s.Longest = min(cmp.Or(s.Shortest, other.Shortest), other.Shortest), max(s.Longest, other.Longest)
		return nil
	}
	err := errors.Join(
		streamsql.RegisterScalar("shout", func(word string) string { return word + "!" }),
		streamsql.RegisterTable("fields", strings.FieldsSeq),
		streamsql.RegisterAggregate("length_spread", streamsql.Aggregate[span, string, int]{
			Add:    func(s *span, word string) error { return widen(s, span{len(word), len(word)}) },
			Merge:  widen,
			Result: func(s span) (int, error) { return s.Longest - s.Shortest, nil },
		}),
	)
	if err != nil {
		log.Fatal(err)
	}
	db, err := streamsql.Open("", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	rows, err := db.Query(context.Background(),
		"SELECT MAX(shout(word)), length_spread(word) FROM fields('to be streamed') AS word")
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		fmt.Println(rows.Change().Values)
	}
	// Output: [to! 6]
}
