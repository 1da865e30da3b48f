package tables

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// PrimaryKey is the name of the index that is a table's primary key.
const PrimaryKey = ""

// Index describes an index. Columns count the table's stored (physical) columns.
type Index struct {
	Name    string
	Columns []int
	// Unique refuses a second row with the same values, unless one of them is NULL.
	Unique bool
}

// DuplicateError is a change that a unique index refused.
type DuplicateError struct {
	Index string
	Key   []types.Value
}

func (e *DuplicateError) Error() string {
	return "duplicate key in " + cmp.Or(e.Index, "the primary key")
}

// index maps the key of each row to its ID. A key that several rows may have ends in the ID.
type index struct {
	Index
	entries *state.InnerMap
	// waiting, unless nil, has the keys that were taken when an update wanted them, with their IDs.
	waiting *state.InnerMap
	key     []byte
	picked  []*vector.Vector
}

const idBytes = 8

func indexedID(value []byte) int64 {
	id, _ := binary.Uvarint(value)
	return int64(id)
}

// encode sets key to row i's, without an ID, and reports whether only one row may have it.
func (x *index) encode(rows *vector.Batch, i int) (exclusive bool) {
	exclusive, x.picked = x.Unique, x.picked[:0]
	for _, column := range x.Columns {
		x.picked, exclusive = append(x.picked, rows.Columns[column]), exclusive && !rows.Columns[column].IsNull(i)
	}
	x.key = vector.AppendKey(x.key[:0], x.picked, i)
	return exclusive
}

// sameKey reports whether row i of a and row j of b are equal in the index's columns.
func (x *index) sameKey(a *vector.Batch, i int, b *vector.Batch, j int) bool {
	return !slices.ContainsFunc(x.Columns, func(c int) bool {
		return vector.Compare(a.Columns[c], i, b.Columns[c], j) != 0
	})
}

// find returns the ID of the oldest row that has row i's key.
func (x *index) find(rows *vector.Batch, i int) (id int64, found bool, err error) {
	if x.encode(rows, i) {
		value, found, err := x.entries.Get(x.key)
		return indexedID(value), found, err
	}
	key, value, err := x.entries.First(state.Range{Prefix: x.key})
	return indexedID(value), key != nil, err
}

// add enters row i, unless its key is taken.
func (x *index) add(rows *vector.Batch, i int, id int64) (added bool, err error) {
	if x.encode(rows, i) {
		return x.claim(x.key, id)
	}
	x.key = vector.AppendIntKey(x.key, id)
	x.put(x.key, id)
	return true, nil
}

func (x *index) claim(key []byte, id int64) (claimed bool, err error) {
	if _, taken, err := x.entries.Get(key); taken || err != nil {
		return false, err
	}
	x.put(key, id)
	return true, nil
}

func (x *index) put(key []byte, id int64) {
	var buffer [binary.MaxVarintLen64]byte
	x.entries.Put(key, wire.AppendInt(buffer[:0], id))
}

func (x *index) remove(rows *vector.Batch, i int, id int64) {
	if !x.encode(rows, i) {
		x.key = vector.AppendIntKey(x.key, id)
	}
	x.entries.Delete(x.key)
}

func (x *index) trim() error {
	if x.waiting != nil {
		if err := x.waiting.Trim(); err != nil {
			return err
		}
	}
	return x.entries.Trim()
}

func (t *Table) duplicate(x *index, key []byte) error {
	row := t.view().newBatch(x.Columns, 1)
	vector.DecodeKey(row.Columns, key)
	return &DuplicateError{Index: x.Name, Key: row.Row(0)}
}

// enter adds row i to an index, or refuses it.
func (t *Table) enter(x *index, rows *vector.Batch, i int, id int64) error {
	if added, err := x.add(rows, i, id); added || err != nil {
		return err
	}
	return t.duplicate(x, x.key)
}

func (t *Table) indexNamed(name string) int {
	return slices.IndexFunc(t.indexes, func(x *index) bool { return x.Name == name })
}

// Indexes returns the definitions of the table's indexes.
func (t *Table) Indexes() (definitions []Index) {
	for _, x := range t.indexes {
		definitions = append(definitions, x.Index)
	}
	return definitions
}

// CreateIndex indexes the present rows and all later ones. It is committed with the table.
// It may return a *DuplicateError.
func (t *Table) CreateIndex(definition Index) (err error) {
	if t.indexNamed(definition.Name) >= 0 {
		return fmt.Errorf("the table already has an index named %q", definition.Name)
	}
	if err := t.flush(); err != nil {
		return err
	}
	t.touch()
	x := &index{Index: definition}
	x.entries, err = t.blocks.InnerMap(nil)
	if err != nil {
		return err
	}
	t.indexes = append(t.indexes, x)
	scan := t.view().scan(t.list.Chunks, t.patches.Runs().Cursor(false), t.columnsAndID())
	return scan.Each(func(rows *vector.Batch) error {
		for i, id := range rows.Columns[len(t.columns)].Ints {
			if err := t.enter(x, rows, i, id); err != nil {
				return err
			}
		}
		return x.trim()
	})
}

// DropIndex deletes an index.
func (t *Table) DropIndex(name string) {
	if at := t.indexNamed(name); at >= 0 {
		t.touch()
		t.indexes[at].entries.Close()
		t.indexes = slices.Delete(t.indexes, at, at+1)
	}
}

// await notes that a row wants x.key, which another has yet.
func (t *Table) await(x *index, id int64) (err error) {
	if x.waiting == nil {
		x.waiting, err = t.blocks.InnerMap(nil)
		if err != nil {
			return err
		}
	}
	x.waiting.Put(vector.AppendIntKey(x.key, id), nil)
	return nil
}

// CheckUnique ends a run of Updates. It may return a *DuplicateError.
func (t *Table) CheckUnique() error {
	for _, x := range t.indexes {
		if x.waiting == nil {
			continue
		}
		t.touch()
		var failure error
		admitted := 0
		err := x.waiting.Ascend(state.Range{}, func(keyAndID, _ []byte) bool {
			key, id := keyAndID[:len(keyAndID)-idBytes], vector.IntKey(keyAndID[len(keyAndID)-idBytes:])
			var claimed bool
			claimed, failure = x.claim(key, id)
			if !claimed && failure == nil {
				failure = t.duplicate(x, key)
			}
			admitted++
			if failure == nil && admitted%vector.BatchRows == 0 {
				failure = x.entries.Trim()
			}
			return failure == nil
		})
		if err = cmp.Or(err, failure); err != nil {
			return err
		}
		x.waiting.Close()
		x.waiting = nil
	}
	return nil
}
