package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestLateAndUnreadableRowsAreAccountedFor(t *testing.T) {
	u := newUser(t)
	u.write("e.csv", "1,2024-01-01 00:05:00\n2,2024-01-01 00:03:00\n<x>,2024-01-01 00:06:00\n4,2024-01-01 00:07:00\n")
	const query = "SELECT COUNT(*) FROM TUMBLE(TABLE e, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, " +
		"window_end"
	u.expect(`CREATE STREAM e (id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
		WITH ('path' = 'e.csv', 'csv.ignore-parse-errors' = 'true');`+query, "+I 1", "+I 1")
	u.expectMessages(
		"warning: e: 1 late row (33.3% of 3) left out; a watermark delay of INTERVAL '2' MINUTE would have kept "+
			"them all, and so would SET",
		"warning: e: 1 unreadable row (25.0% of 4) skipped")
	lines := strings.Split(strings.TrimSpace(u.rejects.String()), "\n")
	if len(lines) != 2 || !strings.HasPrefix(lines[0], `{"source":"e","file":"e.csv","line":2,"reason":"late`) ||
		!strings.HasSuffix(lines[1], `"text":"<x>,2024-01-01 00:06:00"}`) {
		t.Errorf("the rejects are %q", lines)
	}
	u.run("SET 'late-rows' = 'allow';" + query)
	u.expectMessages("warning: e: 1 unreadable")
}

func TestAnEndlessTableIsRedrawn(t *testing.T) {
	u := newUser(t)
	u.write("i.csv", "b\na\nb\n")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &transcript{live: true}
	out.onShow = func() {
		if slices.Equal(out.rows, []string{"1", "2"}) {
			u.appendTo("i.csv", "a\n")
		} else if slices.Equal(out.rows, []string{"2", "2"}) {
			cancel()
		}
	}
	err := u.try(ctx, `SET 'result.emit' = 'table';
		CREATE STREAM i (k STRING) WITH ('path' = 'i.csv', 'follow' = 'true');
		SELECT COUNT(*) FROM i GROUP BY k`, out)
	if !errors.Is(err, context.Canceled) || !out.header.Replaces || out.header.Changelog {
		t.Errorf("ended with %v and the header %+v", err, out.header)
	}
}

func TestAScriptGoesOnAfterAFailure(t *testing.T) {
	u := newUser(t)
	var out transcript
	var failed []bool
	for outcome := range u.Session.Run(t.Context(), Script{Text: "SELEC 1; SELECT 1 / 0; SELECT 2;;", Output: &out}) {
		failed = append(failed, outcome.Err != nil)
	}
	if !slices.Equal(failed, []bool{true, true, false}) || !slices.Equal(out.rows, []string{"2"}) {
		t.Errorf("got failures %v and rows %q", failed, out.rows)
	}
}
