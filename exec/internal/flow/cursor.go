package flow

import (
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// cursorPageBytes is small, because a merge may hold thousands of cursors.
const cursorPageBytes = 4 << 10

// Cursor reads a range of a sorted map in key order. It copies a page at a time, so the map may be
// changed or trimmed behind it.
type Cursor struct {
	// Key and Value are the present entry, until the next call of Next.
	Key, Value []byte

	store *state.SortedMap
	rest  state.Range
	page  *vector.Vector // keys and values in turn
	at    int
	ended bool
}

// NewCursor returns a cursor that is before the first entry of a range.
func NewCursor(store *state.SortedMap, within state.Range) *Cursor {
	return &Cursor{store: store, rest: within, page: vector.New(types.Bytes, 0)}
}

// Next moves to the next entry, if there is one.
func (c *Cursor) Next() (bool, error) {
	if c.at == c.page.Len() && !c.ended {
		if err := c.readPage(); err != nil {
			return false, err
		}
	}
	if c.at == c.page.Len() {
		return false, nil
	}
	c.Key, c.Value = c.page.Bytes(c.at), c.page.Bytes(c.at+1)
	c.at += 2
	return true, nil
}

func (c *Cursor) readPage() error {
	if c.Key != nil {
		c.rest.From = append(c.Key[:len(c.Key):len(c.Key)], 0)
	}
	c.page.Data, c.page.Offsets, c.at, c.ended = c.page.Data[:0], c.page.Offsets[:1], 0, true
	return c.store.Ascend(c.rest, func(key, value []byte) bool {
		c.page.AppendBytes(key)
		c.page.AppendBytes(value)
		c.ended = len(c.page.Data) < cursorPageBytes
		return c.ended
	})
}

// Drain deletes a range of a sorted map, in key order. Unless visit is nil, it gets each entry, and
// may change the map outside the range.
func Drain(store *state.SortedMap, within state.Range, visit func(key, value []byte) error) error {
	for cursor := NewCursor(store, within); ; {
		found, err := cursor.Next()
		if !found {
			return err
		}
		store.Delete(cursor.Key)
		if visit != nil {
			err = visit(cursor.Key, cursor.Value)
		}
		if err == nil && cursor.at == cursor.page.Len() {
			err = store.Trim()
		}
		if err != nil {
			return err
		}
	}
}
