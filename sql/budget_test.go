package sql

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/diag"
)

func TestAStatementMustFitInMemory(t *testing.T) {
	const limit = 4 << 20
	for name, statement := range map[string]func(n int) string{
		"IN":     func(n int) string { return "SELECT x IN (0" + strings.Repeat(", 1", n) + ")" },
		"VALUES": func(n int) string { return "VALUES (0)" + strings.Repeat(", (1)", n) },
		"sums":   func(n int) string { return "VALUES (0)" + strings.Repeat(", (1 + 1)", n/2) },
		"OR":     func(n int) string { return "SELECT a" + strings.Repeat(" OR a", n) },
		"text":   func(n int) string { return "SELECT '" + strings.Repeat("x", 100*n) + "'" },
	} {
		script := NewScript(statement(30_000) + ";" + statement(3_000))
		script.MemoryLimit = limit
		if _, err := script.Next(); err == nil || diag.StateOf(err) != diag.LimitExceeded {
			t.Errorf("a long %s: got %v", name, err)
		}
		if _, err := script.Next(); err != nil {
			t.Errorf("a short %s: %v", name, err)
		}
	}
}

func TestLastStatement(t *testing.T) {
	for _, c := range []struct{ before, gap, last, after string }{
		{},
		{gap: "-- a;\n", last: "SELECT ';"},
		{before: "SELECT 1;", gap: "\n", last: "SELECT 2", after: "; -- the end"},
		{before: "SELECT 1; SELECT 2;", last: "EXECUTE STATEMENT SET BEGIN INSERT INTO t VALUES (1); INS"},
	} {
		offset, length := LastStatement(c.before + c.gap + c.last + c.after)
		if offset != len(c.before) || length != len(c.last) {
			t.Errorf("%+v: got %d and %d", c, offset, length)
		}
	}
}
