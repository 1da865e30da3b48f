package state

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	tinyMemory  = 512 << 10
	ampleMemory = 1 << 30
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must unwraps a result that the test cannot go on without.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// harness is a database with one named scope, which a test may commit, roll back and reopen.
type harness struct {
	testing.TB
	*rand.Rand
	dir     string
	account *memory.Account
	db      *DB
	scope   *Scope
}

func newHarness(t testing.TB, dir string, limit int64) *harness {
	h := &harness{TB: t, Rand: rand.New(rand.NewPCG(uint64(limit), uint64(len(t.Name())))), dir: dir, account: memory.NewAccount(limit)}
	h.open()
	t.Cleanup(h.close)
	return h
}

// inEachSetting runs a test with and without a folder, and with and without the need to spill.
func inEachSetting(t *testing.T, test func(*harness)) {
	for _, limit := range []int64{tinyMemory, ampleMemory} {
		t.Run(fmt.Sprint("temporary/", limit), func(t *testing.T) { test(newHarness(t, "", limit)) })
		t.Run(fmt.Sprint("durable/", limit), func(t *testing.T) { test(newHarness(t, t.TempDir(), limit)) })
	}
}

func (h *harness) open() {
	h.db = must(Open(h.dir, h.account))
	h.scope = must(h.db.Scope("test"))
}

func (h *harness) close() {
	check(h, h.scope.Close())
	check(h, h.db.Close())
	if used := h.account.Used(); used != 0 {
		h.Errorf("%d bytes are still reserved", used)
	}
}

func (h *harness) commit() { check(h, h.db.Commit(Change{Scopes: []*Scope{h.scope}})) }

// revert goes back to the last commit, in one of the ways that there are.
func (h *harness) revert() {
	switch way := h.IntN(3); {
	case way == 0:
		check(h, h.scope.Rollback())
	case way == 1 || h.dir == "":
		check(h, h.scope.Close())
		h.scope = must(h.db.Scope("test"))
	default:
		h.close()
		h.open()
	}
}

// requireSpill fails a test that was meant to spill and did not, or the reverse.
func (h *harness) requireSpill(spilled bool) {
	if want := h.account.Limit() == tinyMemory; spilled != want {
		h.Errorf("spilled = %v, want %v", spilled, want)
	}
}

func (h *harness) bytes(n int) []byte {
	value := make([]byte, n)
	for i := range value {
		value[i] = byte(h.Uint32())
	}
	return value
}

func formatRows(batch *vector.Batch) (rows []string) {
	for i := range batch.Len {
		rows = append(rows, string(vector.AppendRow([]byte(batch.Kind(i).String()), batch.Columns, i)))
	}
	return rows
}
