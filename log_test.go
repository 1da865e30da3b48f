package streamsql_test

import (
	"database/sql"
	"log/slog"
	"strings"
	"testing"
)

func TestWarningsGoToSlogWhenNothingElseTakesThem(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))

	db, err := sql.Open("streamsql", "")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`CREATE STREAM s (ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
		INSERT INTO s VALUES ('2024-01-01 00:10:00'), ('2024-01-01 00:00:00');
		SELECT COUNT(*) FROM TUMBLE(TABLE s, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end`)
	if err != nil {
		t.Fatal(err)
	}
	if text := logged.String(); !strings.Contains(text, "level=WARN") || !strings.Contains(text, "late") {
		t.Errorf("logged %q", text)
	}
}
