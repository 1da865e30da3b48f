package streamsql_test

import (
	"context"
	"testing"
	"time"
)

func TestWindowsByProcessingTimeCloseWithNoNewRow(t *testing.T) {
	const length = "INTERVAL '50' MILLISECOND"
	for name, c := range map[string]struct {
		from string
		// want is how many windows a row is in, times the two rows.
		want int64
	}{
		"tumble":  {"clicks GROUP BY TUMBLE(seen, " + length + ")", 2},
		"session": {"clicks GROUP BY page, SESSION(seen, " + length + ")", 2},
		"hop": {"HOP(TABLE clicks, DESCRIPTOR(seen), " + length + ", INTERVAL '150' MILLISECOND) " +
			"GROUP BY window_start, window_end", 6},
		"cascade": {"(SELECT TUMBLE_PROCTIME(seen, " + length + ") AS closed FROM clicks " +
			"GROUP BY page, TUMBLE(seen, " + length + ")) GROUP BY TUMBLE(closed, " + length + ")", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t, "", nil)
			exec(t, db, "CREATE STREAM clicks (page STRING, seen AS PROCTIME())")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			counts, err := db.Watch(ctx, "SELECT COUNT(*) FROM "+c.from)
			if err != nil {
				t.Fatal(err)
			}
			defer counts.Close()
			exec(t, db, "INSERT INTO clicks VALUES ('home'), ('cart')")
			var total int64
			for total < c.want && counts.Next() {
				total += counts.Change().Values[0].(int64)
			}
			if total != c.want {
				t.Fatalf("the windows counted %d rows, want %d: %v", total, c.want, counts.Err())
			}
		})
	}
}
