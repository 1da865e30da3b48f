package source

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// content is the rows of a reloaded table, and of the version that is about to replace them.
//
// Both map a row's identity to an entry. With a key, the identity is the key, and the last row with a
// key counts. Without one it is the whole row, and the entry counts its copies.
type content struct {
	scope     *state.Scope
	columns   []types.Type
	keyPlaces []int
	current   *state.SortedMap
	// version and versionRows are nil between versions. They are never checkpointed.
	version     *state.Map
	versionRows *state.Spool

	out                  *vector.Batch
	emit                 vector.Emit
	identity, row, value []byte
}

// entry is stored as its copies, in eight bytes, and then its row. The row is empty if there is no key.
type entry struct {
	copies uint64
	row    []byte
}

func decodeEntry(value []byte, _ bool, err error) (entry, error) {
	if len(value) == 0 || err != nil {
		return entry{}, err
	}
	return entry{copies: binary.LittleEndian.Uint64(value), row: value[8:]}, nil
}

func (c *content) encode(copies uint64, row []byte) []byte {
	c.value = append(binary.LittleEndian.AppendUint64(c.value[:0], copies), row...)
	return c.value
}

func openContent(scope *state.Scope, columns []types.Type, keyPlaces []int) (*content, error) {
	current, err := scope.SortedMap("content")
	return &content{scope: scope, columns: columns, keyPlaces: keyPlaces, current: current}, err
}

// identify sets identity and row from a row of a batch, whose key columns are keys.
func (c *content) identify(rows *vector.Batch, keys []*vector.Vector, row int) {
	// The first byte keeps the identity from being empty when the query reads no column.
	c.identity, c.row = append(c.identity[:0], 1), c.row[:0]
	if len(keys) == 0 {
		c.identity = vector.AppendRow(c.identity, rows.Columns, row)
	} else {
		c.identity, c.row = vector.AppendKey(c.identity, keys, row), vector.AppendRow(c.row, rows.Columns, row)
	}
}

func (c *content) beginVersion() (err error) {
	c.dropVersion()
	c.version, err = c.scope.Map("")
	c.versionRows = c.scope.NewSpool(state.SpoolOptions{})
	return err
}

func (c *content) dropVersion() {
	if c.version != nil {
		c.version.Close()
		c.versionRows.Close()
	}
	c.version, c.versionRows = nil, nil
}

func (c *content) addToVersion(rows *vector.Batch) error {
	if rows.Len == 0 {
		return nil
	}
	keys := rows.Pick(c.keyPlaces)
	for row := range rows.Len {
		c.identify(rows, keys, row)
		earlier, err := decodeEntry(c.version.Get(c.identity))
		if err != nil {
			return err
		}
		if len(keys) > 0 {
			earlier.copies = 0
		}
		c.version.Put(c.identity, c.encode(earlier.copies+1, c.row))
	}
	return cmp.Or(c.version.Trim(), c.versionRows.Append(rows))
}

// commitVersion makes the version the content. It emits the rows that have gone, and then the new and
// changed ones in the version's order. A changed row is an insert that replaces the row with its key.
func (c *content) commitVersion(emit vector.Emit) error {
	defer c.dropVersion()
	c.out, c.emit = vector.NewBatch(c.columns, 0), emit
	for from := []byte{0}; from != nil; {
		var err error
		from, err = c.removeSome(from)
		if err != nil {
			return err
		}
	}
	if err := c.versionRows.Each(c.addNew); err != nil {
		return err
	}
	return emit(c.out)
}

// removeSome checks a batch of the current rows, from an identity on, against the version. It returns
// where to go on, or nil at the end. A map cannot be changed while it is being visited.
func (c *content) removeSome(from []byte) (next []byte, err error) {
	const mostBytes = 256 << 10
	var identities, values [][]byte
	size := 0
	err = c.current.Ascend(state.Range{From: from}, func(identity, value []byte) bool {
		if len(identities) == vector.BatchRows || size > mostBytes {
			next = bytes.Clone(identity)
			return false
		}
		identities, values = append(identities, bytes.Clone(identity)), append(values, bytes.Clone(value))
		size += len(identity) + len(value)
		return true
	})
	for i := 0; i < len(identities) && err == nil; i++ {
		err = c.removeGone(identities[i], values[i])
	}
	return next, cmp.Or(err, c.current.Trim(), c.version.Trim())
}

func (c *content) removeGone(identity, value []byte) error {
	had, _ := decodeEntry(value, true, nil)
	wanted, err := decodeEntry(c.version.Get(identity))
	if err != nil || wanted.copies >= had.copies {
		return err
	}
	if wanted.copies == 0 {
		c.current.Delete(identity)
	} else {
		c.current.Put(identity, c.encode(wanted.copies, nil))
	}
	row := had.row
	if len(c.keyPlaces) == 0 {
		row = identity[1:]
	}
	for range had.copies - wanted.copies {
		vector.DecodeRow(c.out.Columns, row)
		c.out.EndRow(vector.Delete)
		if err := c.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// addNew takes some of the version's rows, and emits those that the current content lacks.
func (c *content) addNew(rows *vector.Batch) error {
	keys := rows.Pick(c.keyPlaces)
	for row := range rows.Len {
		c.identify(rows, keys, row)
		wanted, wantedErr := decodeEntry(c.version.Get(c.identity))
		had, hadErr := decodeEntry(c.current.Get(c.identity))
		if err := cmp.Or(wantedErr, hadErr); err != nil {
			return err
		}
		if !bytes.Equal(wanted.row, c.row) || had.copies == wanted.copies && bytes.Equal(had.row, c.row) {
			continue
		}
		c.current.Put(c.identity, c.encode(min(had.copies+1, wanted.copies), c.row))
		c.out.AppendRange(rows, row, row+1)
		if err := c.flushIfFull(); err != nil {
			return err
		}
	}
	return cmp.Or(c.current.Trim(), c.version.Trim())
}

func (c *content) flushIfFull() error {
	full := c.out
	if !full.Full() {
		return nil
	}
	c.out = full.Successor()
	return c.emit(full)
}
