package state

import (
	"bytes"

	"github.com/streamsql/streamsql/state/internal/runs"
	"github.com/streamsql/streamsql/state/internal/tree"
)

// minGap is how many deletions in a row are worth remembering.
const minGap = 16

// scanSpilled merges the live entries with the stored ones.
func (m *SortedMap) scanSpilled(
	r Range, live tree.Cursor, stored *storedScan, visit func(key, value []byte) bool,
) error {
	defer stored.close()
	for err := stored.next(); ; {
		if err != nil {
			return err
		}
		var key, value []byte
		order := 1 // whether the live entry comes before the stored one, with it, or after
		if live.Valid() {
			key, value = live.Entry()
			if stored.entry == nil {
				order = -1
			} else {
				order = stored.order(key, stored.entry.Key)
			}
		} else if stored.entry == nil {
			return nil
		}
		if order > 0 {
			key, value = stored.entry.Key, stored.entry.Value
		}
		if !r.contains(key) || !visit(key, value) {
			return nil
		}
		if order <= 0 {
			live.Next()
		}
		if order >= 0 {
			err = stored.next()
		}
	}
}

// storedScan gives the entries of a SortedMap's runs that have not been deleted.
type storedScan struct {
	m          *SortedMap
	within     Range
	descending bool
	cursor     *runs.Cursor
	started    bool
	entry      *runs.Entry
	// passed is the border between the keys that are behind the scan and those ahead. As in a
	// Range, a border lies just below the key that names it; descending, nil is above every key.
	passed []byte
}

func (m *SortedMap) newStoredScan(within Range, origin []byte, descending bool) *storedScan {
	s := &storedScan{m: m, within: within, descending: descending, passed: origin}
	// The cursor is taken, as the visitor may start another scan.
	s.cursor, *s.idle() = *s.idle(), nil
	if s.cursor == nil {
		s.cursor = m.runs.Cursor(descending)
	}
	return s
}

func (s *storedScan) idle() **runs.Cursor {
	if s.descending {
		return &s.m.idle[1]
	}
	return &s.m.idle[0]
}

func (s *storedScan) close() { *s.idle() = s.cursor }

// order compares keys in the direction of the scan.
func (s *storedScan) order(a, b []byte) int {
	if s.descending {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

func (s *storedScan) pass(key []byte) {
	s.passed = append(s.passed[:0], key...)
	if !s.descending {
		s.passed = append(s.passed, 0)
	} else if s.passed == nil {
		s.passed = []byte{}
	}
}

// jump goes on from the far end of the gap that the scan is in, if it is in one.
func (s *storedScan) jump() (jumped bool) {
	if s.m.gaps.Len() == 0 {
		return false
	}
	probe := s.passed
	if !s.descending {
		probe = append(s.passed, 0)
	}
	gap := s.m.gaps.Descend(probe)
	if !gap.Valid() {
		return false
	}
	from, to := gap.Entry()
	switch {
	case !s.descending && bytes.Compare(s.passed, to) < 0:
		s.passed = append([]byte{}, to...)
	case s.descending && s.passed != nil && bytes.Compare(s.passed, to) <= 0:
		s.passed = append([]byte{}, from...)
	default:
		return false
	}
	return true
}

// step moves to the next entry of the runs, deleted or not.
func (s *storedScan) step(lookForGap bool) (err error) {
	if jumped := lookForGap && s.jump(); s.started && !jumped {
		s.entry, err = s.cursor.Next()
		return err
	}
	s.started = true
	s.entry, err = s.cursor.Seek(s.passed)
	return err
}

// atDeletion reports whether the scan's entry is deleted, in the runs or since. Another shard's entry
// counts as deleted if it is in the range. Outside it, it ends the scan as any entry does.
func (s *storedScan) atDeletion() bool {
	if s.entry.Deleted || s.within.contains(s.entry.Key) && !s.m.owns(s.entry.Key, s.entry.Value) {
		return true
	}
	_, deleted := s.m.deleted.Get(s.entry.Key)
	return deleted
}

// next moves to the next entry that is not deleted, or to nil.
func (s *storedScan) next() error {
	var start []byte
	if s.started {
		s.pass(s.entry.Key)
	}
	var buffer [64]byte
	if s.passed != nil {
		start = append(buffer[:0], s.passed...)
	}
	skipped := 0
	for ; ; skipped++ {
		if err := s.step(skipped > 0 || !s.started); err != nil {
			return err
		}
		if s.entry == nil || !s.atDeletion() {
			break
		}
		if s.descending && start == nil {
			start = append(append(buffer[:0], s.entry.Key...), 0)
		}
		s.pass(s.entry.Key)
	}
	if skipped >= minGap && s.descending {
		s.m.noteGap(s.passed, start)
	} else if skipped >= minGap {
		s.m.noteGap(start, s.passed)
	}
	return nil
}

// noteGap adds a gap, joined with those that it touches.
func (m *SortedMap) noteGap(from, to []byte) {
	from, to = bytes.Clone(from), bytes.Clone(to)
	for {
		gap := m.gaps.Descend(append(to, 0))
		if !gap.Valid() {
			break
		}
		start, end := gap.Entry()
		if bytes.Compare(end, from) < 0 {
			break
		}
		if bytes.Compare(start, from) < 0 {
			from = bytes.Clone(start)
		}
		if bytes.Compare(end, to) > 0 {
			to = bytes.Clone(end)
		}
		m.gaps.Delete(start)
	}
	m.gaps.Put(from, to, 0)
}
