// Package statetest has what the tests of state and its stores share.
package statetest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Memory limits under which the tests' stores spill, and do not.
const (
	TinyMemory  = 512 << 10
	AmpleMemory = 1 << 30
)

// Check ends the test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must unwraps a result that the test cannot go on without.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Harness is a database with one named scope, which a test may commit, roll back and reopen.
type Harness struct {
	testing.TB
	*rand.Rand
	Dir     string
	Account *memory.Account
	DB      *state.DB
	Scope   *state.Scope
	pending <-chan error
}

// New opens a database in dir, or a temporary one, until the test ends.
func New(t testing.TB, dir string, limit int64) *Harness {
	h := &Harness{TB: t, Dir: dir, Account: memory.NewAccount(limit)}
	h.Rand = rand.New(rand.NewPCG(uint64(limit), uint64(len(t.Name()))))
	h.open()
	t.Cleanup(h.close)
	return h
}

// InEachSetting runs a test with and without a folder, and with and without the need to spill.
func InEachSetting(t *testing.T, test func(*Harness)) {
	for _, limit := range []int64{TinyMemory, AmpleMemory} {
		t.Run(fmt.Sprint("temporary/", limit), func(t *testing.T) { test(New(t, "", limit)) })
		t.Run(fmt.Sprint("durable/", limit), func(t *testing.T) { test(New(t, t.TempDir(), limit)) })
	}
}

func (h *Harness) open() {
	h.DB = Must(state.Open(h.Dir, h.Account))
	h.Scope = Must(h.DB.Scope("test"))
}

func (h *Harness) close() {
	Check(h, h.Scope.Close())
	Check(h, h.DB.Close())
	if used := h.Account.Used(); used != 0 {
		h.Errorf("%d bytes are still reserved", used)
	}
}

// Commit commits the scope.
func (h *Harness) Commit() {
	Check(h, h.DB.Commit(state.Change{Scopes: []*state.Scope{h.Scope}}))
}

// Checkpoint starts a commit of the scope, which is written while the test goes on.
func (h *Harness) Checkpoint() {
	h.AwaitCheckpoint()
	h.pending = h.DB.Checkpoint(state.Change{Scopes: []*state.Scope{h.Scope}})
}

// AwaitCheckpoint waits for the last Checkpoint to be durable.
func (h *Harness) AwaitCheckpoint() {
	if h.pending != nil {
		Check(h, <-h.pending)
		h.pending = nil
	}
}

// Revert goes back to the last commit, in one of the ways that there are.
func (h *Harness) Revert() {
	h.AwaitCheckpoint()
	switch way := h.IntN(3); {
	case way == 0:
		Check(h, h.Scope.Rollback())
	case way == 1 || h.Dir == "":
		Check(h, h.Scope.Close())
		h.Scope = Must(h.DB.Scope("test"))
	default:
		h.close()
		h.open()
	}
}

// RequireSpill fails a test that was meant to spill and did not, or the reverse.
func (h *Harness) RequireSpill(spilled bool) {
	if want := h.Account.Limit() == TinyMemory; spilled != want {
		h.Errorf("spilled = %v, want %v", spilled, want)
	}
}

// Bytes returns n random bytes.
func (h *Harness) Bytes(n int) []byte {
	value := make([]byte, n)
	for i := range value {
		value[i] = byte(h.Uint32())
	}
	return value
}

// FormatRows returns a string for each row, by which rows can be compared.
func FormatRows(batch *vector.Batch) (rows []string) {
	for i := range batch.Len {
		rows = append(rows, string(vector.AppendRow([]byte(batch.Kind(i).String()), batch.Columns, i)))
	}
	return rows
}
