// Package property checks the engine's promises on seeded random queries, against the oracle.
//
// STREAMSQL_SEEDS=N runs so many seeds of each test, and STREAMSQL_SEEDS=M-N those from M up to N.
package property

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the live heap is tiny, so collections would be most of the work
	m.Run()
}

func eachSeed(t *testing.T, byDefault int, test func(t *testing.T, seed uint64)) {
	given := cmp.Or(os.Getenv("STREAMSQL_SEEDS"), strconv.Itoa(byDefault))
	if !strings.Contains(given, "-") {
		given = "0-" + given
	}
	var first, end uint64
	if _, err := fmt.Sscanf(given, "%d-%d", &first, &end); err != nil {
		t.Fatalf("STREAMSQL_SEEDS: %v", err)
	}
	t.Parallel()
	for seed := first; seed < end; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

// session is a temporary database that remembers its statements, to show them when a test fails.
type session struct {
	t       *testing.T
	engine  *engine.Session
	history []string
}

func newSession(t *testing.T, configure func(*settings.Settings)) *session {
	chosen := settings.Default()
	chosen.CheckChangelogs = true
	configure(&chosen)
	db, err := engine.Open(engine.Options{Settings: chosen})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return &session{t: t, engine: db.NewSession()}
}

func (s *session) fail(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s\nafter:\n%s;", fmt.Sprintf(format, args...), strings.Join(s.history, ";\n"))
}

// change is a row of a result, as CSV without quoting.
type change struct {
	Kind vector.Kind
	Row  string
}

func (s *session) run(sql string) []change {
	s.t.Helper()
	s.history = append(s.history, sql)
	var result collector
	if _, err := s.engine.Exec(s.t.Context(), engine.Script{Text: sql, Output: &result}); err != nil {
		s.fail("%v", err)
	}
	return result.changes
}

type collector struct {
	header  engine.Header
	changes []change
}

func (c *collector) Begin(header engine.Header) error {
	c.header = header
	return nil
}

func (c *collector) Write(batch *vector.Batch) error {
	var line []byte
	for row := range batch.Len {
		line = line[:0]
		for i, column := range batch.Columns {
			line = append(line, ',')
			if !column.IsNull(row) {
				line = text.Append(line, c.header.Fields[i].Type, column, row, c.header.TimeZone)
			}
		}
		c.changes = append(c.changes, change{batch.Kind(row), string(line[1:])})
	}
	return nil
}

func (*collector) Flush() error { return nil }
func (*collector) End() error   { return nil }

// table counts the copies of each row.
type table map[string]int

// apply fails the test at the retraction of a row that is not there.
func (s *session) apply(to table, changes []change) table {
	s.t.Helper()
	for _, c := range changes {
		switch {
		case !c.Kind.Retracts():
			to[c.Row]++
		case to[c.Row] == 0:
			s.fail("%s of a row that is not there: %s", c.Kind, c.Row)
		case to[c.Row] == 1:
			delete(to, c.Row)
		default:
			to[c.Row]--
		}
	}
	return to
}

func tableOf(lines []string) table {
	result := table{}
	for _, line := range lines {
		result[line]++
	}
	return result
}

func (s *session) expect(what string, want, got table) {
	s.t.Helper()
	if !maps.Equal(want, got) {
		s.fail("%s (-want +got):\n%.2000s", what, gocmp.Diff(want, got))
	}
}

func (s *session) expectSame(want, got []change) {
	s.t.Helper()
	if slices.Equal(want, got) {
		return
	}
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	s.fail("the changelog depends on the settings, from change %d on:\n%v\n%v", at, want[at:min(at+6, len(want))],
		got[at:min(at+6, len(got))])
}
