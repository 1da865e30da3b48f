package state

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/wire"
)

// RowID, as a column number, is a row's BIGINT identity. It equals schema.RowID.
const RowID = -1

const (
	maxChunkRows = 2 * vector.BatchRows
	// Patches are folded into the chunks when there is one for every few rows, so that rewriting
	// chunks costs a constant for each change.
	rowsPerPatch   = 4
	minFoldPatches = 256
)

// Table is a stored table, stream or view result. After an error from a method that changes it,
// roll its scope back. Where a method takes changes, that receives the changelog, unless nil.
//
// Rows are numbered as they come, and kept by column in immutable chunks. An update or deletion is
// a patch that overrides its row. Between commits all of a table is in blocks, cached or not, which
// is what makes snapshots and rollback cheap.
type Table struct {
	blocks  *Blocks
	columns []types.Type
	list    chunkList
	// tail has the rows that are in no chunk yet. Their IDs end at nextID.
	tail         *vector.Batch
	rows, nextID int64
	// patches maps a row's ID to its patch. patchCount counts those written since the last fold.
	patches    *SortedMap
	patchCount int64
	indexes    []*index
	// unsettled is set while part of the table is not in blocks.
	unsettled bool
	// saved is the table's record, or nil if the table has changed since.
	saved      []byte
	key, value []byte
}

// Table opens the one table of a named scope, with its committed rows and indexes.
func (s *Scope) Table(columns []types.Type) (*Table, error) {
	if s.table != nil {
		return s.table, nil
	}
	s.family.owner.KeepHot()
	t := &Table{columns: columns}
	if err := t.load(s); err != nil {
		t.blocks.detach()
		return nil, err
	}
	s.table = t
	return t, nil
}

func (t *Table) load(scope *Scope) (err error) {
	blocks, saved := scope.attach(tableRecord, "rows", t.save)
	*t = Table{blocks: blocks, columns: t.columns, list: chunkList{blocks: blocks}, saved: saved}
	t.tail, blocks.clear = vector.NewBatch(t.columns, 0), t.list.clear
	if saved == nil {
		t.patches, err = t.openMap(nil)
		return err
	}
	in := wire.NewReader(saved)
	t.rows, t.nextID, t.patchCount = in.Int(), in.Int(), in.Int()
	if t.patches, err = t.openMap(in.Bytes()); err != nil {
		return err
	}
	for range in.Count() {
		loaded := &index{Index: readIndex(in)}
		if loaded.entries, err = t.openMap(in.Bytes()); err != nil {
			return err
		}
		t.indexes = append(t.indexes, loaded)
	}
	defer t.account()
	return t.list.load(in)
}

func (t *Table) openMap(saved []byte) (*SortedMap, error) {
	m := &SortedMap{}
	return m, m.open(t.blocks.part(), saved)
}

func (t *Table) save() ([]byte, error) {
	if t.saved != nil {
		return t.saved, nil
	}
	if err := t.CheckUnique(); err != nil {
		return nil, err
	}
	if err := t.settle(); err != nil {
		return nil, err
	}
	patches, err := t.patches.runs.Save()
	if err != nil {
		return nil, err
	}
	saved := wire.AppendInt(wire.AppendInt(wire.AppendInt(nil, t.rows), t.nextID), t.patchCount)
	saved = wire.AppendInt(wire.AppendBytes(saved, patches), len(t.indexes))
	for _, index := range t.indexes {
		entries, err := index.entries.runs.Save()
		if err != nil {
			return nil, err
		}
		saved = wire.AppendBytes(appendIndex(saved, index.Index), entries)
	}
	t.saved, err = t.list.save(saved)
	return t.saved, err
}

// Rows returns the number of rows.
func (t *Table) Rows() int64 { return t.rows }

func (t *Table) touch() { t.unsettled, t.saved = true, nil }

func (t *Table) account() {
	t.blocks.memory.Set(t.tail.Size() + chunkOverhead*int64(len(t.list.chunks)))
}

// trim ends the work on a batch.
func (t *Table) trim() error {
	t.account()
	for _, index := range t.indexes {
		if err := index.trim(); err != nil {
			return err
		}
	}
	return t.patches.Trim()
}

// settle puts all of the table in blocks.
func (t *Table) settle() error {
	if !t.unsettled {
		return nil
	}
	if err := t.sealTail(); err != nil {
		return err
	}
	for _, index := range t.indexes {
		if err := index.entries.evict(false); err != nil {
			return err
		}
	}
	if err := t.patches.evict(false); err != nil {
		return err
	}
	if t.patchCount >= max(t.rows/rowsPerPatch, minFoldPatches) {
		if err := t.fold(); err != nil {
			return err
		}
	}
	t.unsettled = false
	t.account()
	return nil
}

// appendRows adds rows from to to-1, without indexing them.
func (t *Table) appendRows(rows *vector.Batch, from, to int) error {
	rows = &vector.Batch{Len: rows.Len, Columns: rows.Columns}
	for from < to {
		count := min(to-from, maxChunkRows-t.tail.Len)
		if t.tail.Len == 0 && count >= vector.BatchRows/2 {
			t.tail = rows.Slice(from, from+count)
		} else {
			t.tail.AppendRange(rows, from, from+count)
		}
		from, t.rows, t.nextID = from+count, t.rows+int64(count), t.nextID+int64(count)
		if t.tail.Len == count && count >= vector.BatchRows/2 || t.tail.Full() {
			if err := t.sealTail(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Table) sealTail() error {
	rows := t.tail
	if rows.Len == 0 {
		return nil
	}
	t.tail = vector.NewBatch(t.columns, 0)
	return t.addChunk(rows.WithColumns(append(slices.Clip(rows.Columns), countFrom(t.nextID-int64(rows.Len), rows.Len))))
}

// addChunk writes rows, whose last column is their IDs, at the end of the list. Small chunks are
// joined as a binary counter carries, so a row is rewritten only a logarithmic number of times.
func (t *Table) addChunk(rows *vector.Batch) error {
	for len(t.list.chunks) > 0 {
		last := t.list.chunks[len(t.list.chunks)-1]
		if last.rows > 2*rows.Len || last.rows+rows.Len > vector.BatchRows || last.bytes+rows.Size() > vector.BatchBytes {
			break
		}
		earlier, err := t.view().readChunk(last, t.columnsAndID(), 0, last.rows)
		if err != nil {
			return err
		}
		joined := rows.Empty(last.rows + rows.Len)
		joined.AppendRange(earlier, 0, last.rows)
		joined.AppendRange(rows, 0, rows.Len)
		rows = joined
		t.list.dropLast()
	}
	ids := rows.Columns[len(t.columns)].Ints
	added := chunk{rows: rows.Len, first: ids[0], end: ids[rows.Len-1] + 1}
	if added.dense() {
		rows = rows.WithColumns(rows.Columns[:len(t.columns)])
	}
	var err error
	if added.block, added.bytes, err = writeBatch(rows, t.blocks.Write); err != nil {
		return err
	}
	t.list.chunks = append(t.list.chunks, added)
	return nil
}

// columnsAndID returns the number of every column, and then RowID.
func (t *Table) columnsAndID() []int {
	columns := make([]int, len(t.columns), len(t.columns)+1)
	for i := range columns {
		columns[i] = i
	}
	return append(columns, RowID)
}

// fold rewrites the chunks that have patches, and deletes the patches, which must be in blocks.
func (t *Table) fold() error {
	old := t.view()
	patches := t.patches.runs.Cursor(false)
	t.list.freePages()
	t.list.chunks = nil
	for i, c := range old.chunks {
		first, err := patches.Seek(patchKey(nil, c.first))
		if err != nil {
			return err
		}
		if first == nil || vector.IntKey(first.Key) >= c.end {
			t.list.chunks = append(t.list.chunks, c)
			continue
		}
		if err := old.scan(old.chunks[i:i+1], patches, t.columnsAndID()).each(t.addChunk); err != nil {
			return err
		}
		t.blocks.Free(c.block)
	}
	t.patches.clear()
	t.patches.account()
	t.patchCount = 0
	return nil
}

// view returns the table as it is, for use until it next changes.
func (t *Table) view() *tableView {
	view := &tableView{owner: t.blocks.owner, columns: t.columns, chunks: t.list.chunks, tail: t.tail, nextID: t.nextID}
	if t.patchCount > 0 {
		view.patch = t.patches.Get
	}
	return view
}
