package streamsql_test

import (
	"context"
	"fmt"
	"testing"
	"time"
)

func TestIdleTimeoutClosesTheWindowOfAnAppendedRow(t *testing.T) {
	db := open(t, "", nil)
	exec(t, db, `SET 'table.exec.source.idle-timeout' = '50 ms';
		CREATE STREAM clicks (page STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	counts, err := db.Watch(ctx, `SELECT COUNT(*)
		FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '100' MILLISECOND)) GROUP BY window_start, window_end`)
	if err != nil {
		t.Fatal(err)
	}
	defer counts.Close()
	if err := db.Append(ctx, "clicks", []any{"home", time.Unix(0, 0)}); err != nil {
		t.Fatal(err)
	}
	if !counts.Next() || fmt.Sprint(counts.Change().Values) != "[1]" {
		t.Fatalf("got %v, %v", counts.Change(), counts.Err())
	}
}
