package block

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/streamsql/streamsql/internal/fault"
	"github.com/streamsql/streamsql/internal/memory"
)

// commitWithFaults commits two queues in step, and rolls both back after each failure. It returns the
// end of the last commit that succeeded, and of the last that was tried.
func commitWithFaults(t *testing.T, s *Store) (acknowledged, tried uint64) {
	for range 2 {
		a, b := mustLoad(t, s, "a", 8000), mustLoad(t, s, "b", 200)
		if a.end() != b.end() || acknowledged != 0 && a.end() != acknowledged {
			t.Fatalf("%v: the queues end at %d and %d, want %d", s.faults, a.end(), b.end(), acknowledged)
		}
		acknowledged = a.end()
		err := errors.Join(a.advance(2, 10), b.advance(2, 2))
		if err == nil {
			tried, err = a.end(), s.Prepare([]Edit{a.edit(), b.edit()}).Finish()
		}
		if err == nil {
			acknowledged = tried
			continue
		}
		if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EIO) {
			t.Fatalf("%v is reported as: %v", s.faults, err)
		}
		a.owner.Rollback()
		b.owner.Rollback()
	}
	return acknowledged, tried
}

func TestAFailureAtAnyCallKeepsEveryCommitWhole(t *testing.T) {
	// With so many small segments, the first commit under test also moves blocks out of one.
	original := t.TempDir()
	for range maxSmallSegments + 1 {
		s := open(t, original)
		a, b := mustLoad(t, s, "a", 8000), mustLoad(t, s, "b", 200)
		check(t, errors.Join(a.step(2, 100), b.step(2, 100), s.Close()))
	}
	for faults := range fault.Each() {
		dir := t.TempDir()
		copyFolder(t, original, dir)
		s, err := Open(dir, memory.NewAccount(64<<20), faults)
		check(t, err)
		acknowledged, tried := commitWithFaults(t, s)
		check(t, s.Close())

		s = open(t, dir)
		a, b := mustLoad(t, s, "a", 8000), mustLoad(t, s, "b", 200)
		if a.end() != b.end() || a.end() != acknowledged && a.end() != tried {
			t.Fatalf("%v: the queues end at %d and %d, want %d or %d", faults, a.end(), b.end(), acknowledged, tried)
		}
		check(t, errors.Join(a.step(2, 2), s.Close()))
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	dir, free := t.TempDir(), int64(1<<40)
	measureSpace = func(string) (int64, error) { return free, nil }
	t.Cleanup(func() { measureSpace = freeSpace })
	s := open(t, dir)
	q := mustLoad(t, s, "q", 8000)
	check(t, q.step(8, 8))
	check(t, q.advance(4, 4))
	free = closingSpace
	_, spillErr := q.owner.Write(content(1, 8000), false)
	commitErr := q.step(0, 4)
	free = 1 << 40
	check(t, q.step(0, 4))

	free = closingSpace
	if q.step(1, 1) == nil {
		t.Fatal("a commit succeeded on a full disk")
	}
	q.owner.Rollback()
	mustLoad(t, s, "q", 8000)
	check(t, s.Close())
	_, openErr := tryOpen(dir)
	for _, err := range []error{spillErr, commitErr, openErr} {
		if err == nil || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("got %v", err)
		}
	}
	free = 1 << 40
	if got := mustLoad(t, open(t, dir), "q", 8000); got.first != 8 || got.end() != 12 {
		t.Errorf("blocks %d to %d, want 8 to 12", got.first, got.end())
	}
}
