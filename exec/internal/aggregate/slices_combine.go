package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/heap"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// WindowResults gathers the results of closed windows into batches, however few groups each window has.
type WindowResults struct {
	// Emit gets groups' keys and results, and for each row the last slice of its window.
	Emit func(batch *vector.Batch, lastSlices []int64) error

	keys       *vector.Batch
	calls      calls
	results    []types.Type
	lastSlices []int64
	group      groupKey
}

// add takes an entry of a window, by its key within a slice. repeated says that the entry before had the same key.
func (r *WindowResults) add(last int64, key, saved []byte, repeated bool) error {
	if n := len(r.lastSlices); n == 0 || r.lastSlices[n-1] != last {
		r.group.started = false
	}
	if r.group.advance(key) {
		if r.keys.Full() || r.calls.size() >= vector.BatchBytes {
			if err := r.Flush(); err != nil {
				return err
			}
		}
		vector.DecodeKey(r.keys.Columns, key)
		r.keys.Len++
		r.lastSlices = append(r.lastSlices, last)
		r.calls.resize(r.keys.Len)
	}
	if value := key[len(r.group.key):]; len(value) == 0 {
		r.calls.merge(int32(r.keys.Len-1), wire.NewReader(saved))
	} else if c := r.calls[binary.BigEndian.Uint16(value)]; !repeated {
		return c.addEncoded(c, int32(r.keys.Len-1), value[callKeyBytes:])
	}
	return nil
}

// Flush emits the results so far.
func (r *WindowResults) Flush() error {
	if r.keys.Len == 0 {
		return nil
	}
	rest := r.lastSlices
	err := emitGroups(r.keys, r.calls, r.results, func(batch *vector.Batch) error {
		own := rest[:batch.Len]
		rest = rest[batch.Len:]
		return r.Emit(batch, own)
	})
	r.keys, r.lastSlices = r.keys.Empty(r.keys.Len), r.lastSlices[:0]
	r.calls.resize(0)
	return err
}

// Take adds to Results each slice from first up to but not including end, as a window of its own, and drops it.
func (s *Slices) Take(first, end int64) error {
	return flow.Drain(s.store, state.Range{From: sliceKey(first), To: sliceKey(end)}, func(key, saved []byte) error {
		return s.Results.add(vector.IntKey(key[1:]), key[sliceKeyBytes:], saved, false)
	})
}

// Combine adds to Results each group of the slices first to last, in key order.
func (s *Slices) Combine(first, last int64) error {
	return s.merge(first, last, s.levels, func(key, saved []byte, repeated bool) error {
		return s.Results.add(last, key, saved, repeated)
	})
}

// spanCursor reads one span. turn is its place among those that are merged.
type spanCursor struct {
	*flow.Cursor
	turn int
}

// merge visits the entries of the slices first to last, by their keys within the slice and then by time. It reads
// summaries of up to a level. repeated says that the entry before had the same key.
func (s *Slices) merge(first, last int64, level int, visit func(key, saved []byte, repeated bool) error) error {
	cursors, err := s.openCursors(first, last, level)
	var previous []byte
	for err == nil && cursors.Len() > 0 {
		top := cursors.Top()
		key := top.Key[sliceKeyBytes:]
		if err := visit(key, top.Value, bytes.Equal(key, previous)); err != nil {
			return err
		}
		previous = append(previous[:0], key...)
		var found bool
		found, err = top.Next()
		if found {
			cursors.Sink()
		} else {
			cursors.Pop()
		}
	}
	return err
}

// openCursors covers the slices first to last with the fewest spans of up to a level, and opens those that have rows.
func (s *Slices) openCursors(first, last int64, level int) (*heap.Heap[spanCursor], error) {
	cursors := heap.New(func(a, b spanCursor) bool {
		return cmp.Or(bytes.Compare(a.Key[sliceKeyBytes:], b.Key[sliceKeyBytes:]), a.turn-b.turn) < 0
	})
	for from := first; from <= last; {
		slice, found, err := s.Next(from)
		if !found || slice > last {
			return cursors, err
		}
		widest := spanOf(slice, level)
		for widest.first < first || widest.end() > last+1 {
			widest = spanOf(slice, widest.level-1)
		}
		cursor, err := s.open(widest)
		if err == nil {
			_, err = cursor.Next()
		}
		if err != nil {
			return nil, err
		}
		cursors.Push(spanCursor{cursor, cursors.Len()})
		from = widest.end()
	}
	return cursors, nil
}
