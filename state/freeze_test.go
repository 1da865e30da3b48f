package state_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/streamsql/streamsql/internal/fault"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/state"
	. "github.com/streamsql/streamsql/state/internal/statetest"
)

// stamped is a scope whose maps have, under every key, the stamp that its value has.
type stamped struct {
	scope  *state.Scope
	plain  *state.Map
	sorted *state.SortedMap
}

const stampedKeys = 400

func openStamped(db *state.DB) stamped {
	scope := Must(db.Scope("test"))
	return stamped{scope: scope, plain: Must(scope.Map("plain")), sorted: Must(scope.SortedMap("sorted"))}
}

func (s stamped) stamp(stamp string) {
	s.scope.SetValue("stamp", []byte(stamp))
	for key := range stampedKeys {
		s.plain.Put(fmt.Append(nil, key), []byte(stamp))
		s.sorted.Put(fmt.Append(nil, key), []byte(stamp))
	}
}

// read returns the one stamp that everything has.
func (s stamped) read(t *testing.T) string {
	stamp := string(s.scope.Value("stamp"))
	for key := range stampedKeys {
		plain, _, plainErr := s.plain.Get(fmt.Append(nil, key))
		sorted, _, sortedErr := s.sorted.Get(fmt.Append(nil, key))
		if Check(t, errors.Join(plainErr, sortedErr)); string(plain) != stamp || string(sorted) != stamp {
			t.Fatalf("key %d has %q and %q in a scope stamped %q", key, plain, sorted, stamp)
		}
	}
	return stamp
}

func TestACheckpointHasTheStateOfItsStart(t *testing.T) {
	h := New(t, t.TempDir(), AmpleMemory)
	s := openStamped(h.DB)
	s.stamp("at the checkpoint")
	// This store holds the writing up until the scope has changed again.
	changed := make(chan struct{})
	var slow *state.Blocks
	slow, _ = s.scope.Blocks("slow", func() ([]byte, error) {
		return fmt.Append(nil, slow.WriteLater(func(dst []byte) []byte {
			<-changed
			return append(dst, "late"...)
		})), nil
	})
	h.Checkpoint()
	s.stamp("afterwards")
	close(changed)
	h.Revert()
	if got := openStamped(h.DB).read(t); got != "at the checkpoint" {
		t.Errorf("got the state from %s", got)
	}
}

func TestACheckpointThatFailsAtAnyCallIsWholeOrAbsent(t *testing.T) {
	for faults := range fault.Each() {
		dir, account := t.TempDir(), memory.NewAccount(AmpleMemory)
		db := Must(state.OpenWithFaults(dir, account, faults))
		s, durable, tried := openStamped(db), "", ""
		for _, tried = range []string{"the first of the stamps", "the second of the stamps"} {
			s.stamp(tried)
			pending := db.Checkpoint(state.Change{Scopes: []*state.Scope{s.scope}})
			s.stamp("a stamp that is never committed")
			if <-pending != nil {
				break
			}
			durable = tried
		}
		Check(t, errors.Join(s.scope.Close(), db.Close()))
		if account.Used() != 0 {
			t.Errorf("%v: %d bytes are still reserved", faults, account.Used())
		}
		db = Must(state.Open(dir, account))
		if got := openStamped(db).read(t); got != durable && got != tried {
			t.Errorf("%v: got %q, want %q or %q", faults, got, durable, tried)
		}
		Check(t, db.Close())
	}
}
