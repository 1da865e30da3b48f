package streamsql_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

func TestAParameterTakesItsTypeFromItsPlace(t *testing.T) {
	db := open(t, "", &streamsql.Options{Settings: map[string]string{"table.local-time-zone": "Europe/Berlin"}})
	exec(t, db, "CREATE TABLE t (at TIMESTAMP_LTZ(6), price DECIMAL(30, 2), opens TIME(0))")
	// Berlin's clocks show 02:30 at both instants.
	summer := time.Date(2024, 10, 27, 0, 30, 0, 0, time.UTC)
	winter := summer.Add(time.Hour)
	const price = "12345678901234567890.99"

	exec(t, db, "INSERT INTO t VALUES (?, ?, ?)", summer, price, 9*time.Hour)
	exec(t, db, "INSERT INTO t SELECT ?, ?, ?", winter, "0.10", time.Hour)
	for _, c := range []struct {
		sql  string
		args []any
		want any
	}{
		{"SELECT at FROM t WHERE price = ?", []any{price}, summer},
		{"SELECT at FROM t WHERE opens < ?", []any{2 * time.Hour}, winter},
		{"SELECT price FROM t WHERE ? = at", []any{winter}, "0.10"},
		{"SELECT price FROM t WHERE at IN (NULL, ?)", []any{summer}, price},
		{"SELECT price FROM t WHERE at IS DISTINCT FROM ?", []any{summer}, "0.10"},
		{"SELECT price FROM t WHERE at BETWEEN ? AND ?", []any{winter, winter}, "0.10"},
		{"SELECT price + ? FROM t WHERE price < 1", []any{"0.25"}, "0.35"},
		{"SELECT CASE at WHEN ? THEN ? ELSE at END FROM t WHERE price < 1", []any{winter, summer}, summer},
		{"SELECT CAST(? AS TIMESTAMP_LTZ(6))", []any{winter}, winter},
		{"SELECT ?", []any{winter}, winter},
		{"SELECT ? || 'x'", []any{"1.5"}, "1.5x"},
	} {
		rows := query(t, db, c.sql, c.args...)
		if len(rows) != 1 {
			t.Fatalf("%s gave %v", c.sql, rows)
		}
		got := rows[0].Values[0]
		if instant, ok := got.(time.Time); ok {
			got = instant.UTC()
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s gave %v, want %v", c.sql, got, c.want)
		}
	}
	exec(t, db, "UPDATE t SET at = ? WHERE at = ?", winter, summer)
	expect(t, db, "SELECT COUNT(DISTINCT at) FROM t", "+I[1]")

	_, err := db.Exec(t.Context(), "SELECT * FROM t WHERE price = ?", "cheap")
	expectError(t, err, "cannot be applied to")
}
