// Package tape keeps a queue of records for each partition of an operator, in any amount of memory.
package tape

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// PageBytes is the length at which a tape's tail goes to the store.
const PageBytes = 4 << 10

// Tape is a queue of records that any number of readers go along, each at its own pace. Its tail is in memory, and
// what is older is in pages of a sorted map, so a tape of any length takes only a page for each reader.
type Tape struct {
	// The records from the offset freed up to tailStart are in pages, each under the offset at which it ends.
	freed, tailStart int64
	tail             []byte
}

// Reader is a place on a tape: the number of the next record, and its offset. Its owner moves it.
type Reader struct {
	Index, Offset int64
	// page is the last one that was loaded, which ends at pageEnd.
	page    []byte
	pageEnd int64
}

// Size returns the bytes that the reader holds beside its own.
func (r *Reader) Size() int { return cap(r.page) }

// Pages holds the pages of all tapes, under their partition's key and a byte that names the tape.
type Pages struct {
	store *state.SortedMap
	// written is set once the map may have a page, which saves short partitions a search.
	written bool
}

// OpenPages opens the map that has a name in a scope. With no name it is never checkpointed.
func OpenPages(scope *state.Scope, name string) (*Pages, error) {
	store, err := scope.SortedMap(name)
	return &Pages{store: store, written: name != ""}, err
}

func pageKey(partition []byte, name byte, end int64) []byte {
	return vector.AppendIntKey(append(slices.Clip(partition), name), end)
}

// Push adds a record of two parts.
func (s *Pages) Push(partition []byte, name byte, t *Tape, head, body []byte) {
	if len(t.tail) >= PageBytes {
		t.tailStart += int64(len(t.tail))
		s.store.Put(pageKey(partition, name, t.tailStart), t.tail)
		t.tail, s.written = t.tail[:0], true
	}
	t.tail = append(append(wire.AppendInt(t.tail, len(head)+len(body)), head...), body...)
}

// Peek returns a reader's next record, which must exist, and the offset of the one after it. The record is valid
// until the tape is changed.
func (s *Pages) Peek(partition []byte, name byte, t *Tape, r *Reader) (record []byte, next int64, err error) {
	var data []byte
	if r.Offset >= t.tailStart {
		data, r.page = t.tail[r.Offset-t.tailStart:], nil
	} else {
		if r.page == nil || r.Offset >= r.pageEnd {
			if err := s.load(partition, name, r); err != nil {
				return nil, 0, err
			}
		}
		data = r.page[int64(len(r.page))-(r.pageEnd-r.Offset):]
	}
	length, width := binary.Uvarint(data)
	end := width + int(length)
	return data[width:end], r.Offset + int64(end), nil
}

func (s *Pages) load(partition []byte, name byte, r *Reader) error {
	from := pageKey(partition, name, r.Offset+1)
	prefix := from[:len(partition)+1]
	key, page, err := s.store.First(state.Range{Prefix: prefix, From: from})
	if err != nil {
		return err
	}
	if key == nil {
		return errors.New("internal error: a page of a partition's records is missing")
	}
	r.page, r.pageEnd = bytes.Clone(page), vector.IntKey(key[len(prefix):])
	return nil
}

// Free lets go of the records before an offset, a page or half a tail at a time.
func (s *Pages) Free(partition []byte, name byte, t *Tape, offset int64) error {
	if t.freed < t.tailStart {
		if offset < t.tailStart && offset-t.freed < PageBytes {
			return nil
		}
		t.freed = min(offset, t.tailStart)
		to := pageKey(partition, name, offset+1)
		if err := flow.Drain(s.store, state.Range{Prefix: to[:len(partition)+1], To: to}, nil); err != nil {
			return err
		}
	}
	if spent := int(offset - t.tailStart); spent > 0 && 2*spent >= len(t.tail) {
		t.tail, t.freed, t.tailStart = t.tail[:copy(t.tail, t.tail[spent:])], offset, offset
	}
	return nil
}

// Truncate takes back the records from an offset on. The tape must have just one reader, which has not passed it.
func (s *Pages) Truncate(partition []byte, name byte, t *Tape, only *Reader, offset int64) error {
	if offset < t.tailStart {
		cut := Reader{Offset: offset}
		if err := s.load(partition, name, &cut); err != nil {
			return err
		}
		t.tail, t.tailStart, only.page = cut.page, cut.pageEnd-int64(len(cut.page)), nil
		t.freed = min(t.freed, t.tailStart)
		from := pageKey(partition, name, cut.pageEnd)
		if err := flow.Drain(s.store, state.Range{Prefix: from[:len(partition)+1], From: from}, nil); err != nil {
			return err
		}
	}
	t.tail = t.tail[:offset-t.tailStart]
	return nil
}

// Drop deletes the pages of all of a partition's tapes.
func (s *Pages) Drop(partition []byte) error {
	if !s.written {
		return nil
	}
	return flow.Drain(s.store, state.Range{Prefix: partition}, nil)
}

// Trim spills the pages if they take too much memory.
func (s *Pages) Trim() error { return s.store.Trim() }

// End returns the offset after the last record.
func (t *Tape) End() int64 { return t.tailStart + int64(len(t.tail)) }

// HasPages reports whether a part of the tape is in the store, and so not in what Save gives.
func (t *Tape) HasPages() bool { return t.freed < t.tailStart }

// Size returns the bytes that the tail takes.
func (t *Tape) Size() int { return cap(t.tail) }

// Emptied returns an empty tape that takes over this one's memory.
func (t *Tape) Emptied() Tape { return Tape{tail: t.tail[:0]} }

// Save appends all of the tape but its pages. It is part of the storage format.
func (t *Tape) Save(dst []byte) []byte {
	return wire.AppendBytes(wire.AppendInt(wire.AppendInt(dst, t.freed), t.tailStart), t.tail)
}

// Restore reads what Save wrote.
func (t *Tape) Restore(saved *wire.Reader) {
	t.freed, t.tailStart = saved.Int(), saved.Int()
	t.tail = append(t.tail[:0], saved.Bytes()...)
}
