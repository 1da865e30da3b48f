package tables

import (
	"errors"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// Open opens the one table of a named scope, with its committed rows and indexes. Call it once for
// each opening of the scope, and close the scope if it fails.
func Open(scope *state.Scope, columns []types.Type) (*Table, error) {
	t := &Table{scope: scope, columns: columns}
	if err := t.load(); err != nil {
		return nil, err
	}
	return t, nil
}

// Rollback puts the table and its whole scope back at their last commit. The table stays usable,
// but the scope's other stores must be opened again. After an error the scope is closed.
func (t *Table) Rollback() error {
	if err := t.scope.Rollback(); err != nil {
		return err
	}
	if err := t.load(); err != nil {
		return errors.Join(err, t.scope.Close())
	}
	return nil
}

// load reads the table's committed record.
func (t *Table) load() (err error) {
	blocks, saved := t.scope.TableBlocks(t.save)
	*t = Table{scope: t.scope, blocks: blocks, columns: t.columns, saved: saved}
	t.list.Owner, t.tail = blocks.Owner(), vector.NewBatch(t.columns, 0)
	if saved == nil {
		t.patches, err = blocks.InnerMap(nil)
		return err
	}
	in := wire.NewReader(saved)
	t.rows, t.nextID, t.patchCount = in.Int(), in.Int(), in.Int()
	t.patches, err = blocks.InnerMap(in.Bytes())
	if err != nil {
		return err
	}
	for range in.Count() {
		loaded := &index{Index: readIndex(in)}
		loaded.entries, err = blocks.InnerMap(in.Bytes())
		if err != nil {
			return err
		}
		t.indexes = append(t.indexes, loaded)
	}
	defer t.account()
	return t.list.Load(in)
}

// save writes what has changed, and returns the table's record.
func (t *Table) save() ([]byte, error) {
	if t.saved != nil {
		return t.saved, nil
	}
	if err := t.CheckUnique(); err != nil {
		return nil, err
	}
	if err := t.flush(); err != nil {
		return nil, err
	}
	patches, err := t.patches.Save()
	if err != nil {
		return nil, err
	}
	saved := wire.AppendInt(wire.AppendInt(wire.AppendInt(nil, t.rows), t.nextID), t.patchCount)
	saved = wire.AppendInt(wire.AppendBytes(saved, patches), len(t.indexes))
	for _, index := range t.indexes {
		entries, err := index.entries.Save()
		if err != nil {
			return nil, err
		}
		saved = wire.AppendBytes(appendIndex(saved, index.Index), entries)
	}
	t.saved, err = t.list.Save(saved)
	return t.saved, err
}

func appendIndex(dst []byte, index Index) []byte {
	dst = wire.AppendInt(wire.AppendBool(wire.AppendBytes(dst, index.Name), index.Unique), len(index.Columns))
	for _, column := range index.Columns {
		dst = wire.AppendInt(dst, column)
	}
	return dst
}

func readIndex(in *wire.Reader) Index {
	index := Index{Name: string(in.Bytes()), Unique: in.Bool()}
	for range in.Count() {
		index.Columns = append(index.Columns, int(in.Int()))
	}
	return index
}
