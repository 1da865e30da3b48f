package over

import (
	"bytes"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// pageBytes is the length at which a tape's tail goes to the store.
const pageBytes = 4 << 10

// tape is a queue of records that any number of readers go along, each at its own pace. Its tail is in memory, and
// what is older is in pages of a sorted map, so a tape of any length takes only a page for each reader.
type tape struct {
	// The records from the offset freed up to tailStart are in pages, each under the offset at which it ends.
	freed, tailStart int64
	tail             []byte
}

// reader is a place on a tape: the number of the next record, and its offset.
type reader struct {
	index, offset int64
	// page is the last one that was loaded, which ends at pageEnd.
	page    []byte
	pageEnd int64
}

// pages holds the pages of all tapes, under their partition's key and a byte that names the tape.
type pages struct {
	store *state.SortedMap
	// written is set once the map may have a page, which saves short partitions a search.
	written bool
}

func pageKey(partition []byte, name byte, end int64) []byte {
	return vector.AppendIntKey(append(slices.Clip(partition), name), end)
}

// push adds a record of two parts.
func (s *pages) push(partition []byte, name byte, t *tape, head, body []byte) {
	if len(t.tail) >= pageBytes {
		t.tailStart += int64(len(t.tail))
		s.store.Put(pageKey(partition, name, t.tailStart), t.tail)
		t.tail, s.written = t.tail[:0], true
	}
	t.tail = append(append(wire.AppendInt(t.tail, len(head)+len(body)), head...), body...)
}

// peek returns a reader's next record, which must exist, and the offset of the one after it. The record is valid
// until the tape is changed.
func (s *pages) peek(partition []byte, name byte, t *tape, r *reader) (record []byte, next int64, err error) {
	var data []byte
	if r.offset >= t.tailStart {
		data, r.page = t.tail[r.offset-t.tailStart:], nil
	} else {
		if r.page == nil || r.offset >= r.pageEnd {
			if err := s.load(partition, name, r); err != nil {
				return nil, 0, err
			}
		}
		data = r.page[int64(len(r.page))-(r.pageEnd-r.offset):]
	}
	record, rest := cutBytes(data)
	return record, r.offset + int64(len(data)-len(rest)), nil
}

func (s *pages) load(partition []byte, name byte, r *reader) error {
	from := pageKey(partition, name, r.offset+1)
	prefix := from[:len(partition)+1]
	key, page, err := s.store.First(state.Range{Prefix: prefix, From: from})
	if err != nil {
		return err
	}
	if key == nil {
		return errors.New("internal error: a page of a window's rows is missing")
	}
	r.page, r.pageEnd = bytes.Clone(page), vector.IntKey(key[len(prefix):])
	return nil
}

// free lets go of the records before an offset, a page or half a tail at a time.
func (s *pages) free(partition []byte, name byte, t *tape, offset int64) error {
	if t.freed < t.tailStart {
		if offset < t.tailStart && offset-t.freed < pageBytes {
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

func (t *tape) hasPages() bool { return t.freed < t.tailStart }

func (t *tape) save(dst []byte) []byte {
	return wire.AppendBytes(wire.AppendInt(wire.AppendInt(dst, t.freed), t.tailStart), t.tail)
}

func (t *tape) restore(saved *wire.Reader) {
	t.freed, t.tailStart = saved.Int(), saved.Int()
	t.tail = append(t.tail[:0], saved.Bytes()...)
}
