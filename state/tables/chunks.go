package tables

import (
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/chunk"
)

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
	ids := countFrom(t.nextID-int64(rows.Len), rows.Len)
	return t.addChunk(rows.WithColumns(append(slices.Clip(rows.Columns), ids)))
}

// addChunk writes rows, whose last column is their IDs, at the end of the list. Small chunks are
// joined as a binary counter carries, so a row is rewritten only a logarithmic number of times.
func (t *Table) addChunk(rows *vector.Batch) error {
	for len(t.list.Chunks) > 0 {
		last := t.list.Chunks[len(t.list.Chunks)-1]
		tooLarge := last.Rows+rows.Len > vector.BatchRows || last.Bytes+rows.Size() > vector.BatchBytes
		if last.Rows > 2*rows.Len || tooLarge {
			break
		}
		earlier, err := t.view().readChunk(last, t.columnsAndID(), 0, last.Rows)
		if err != nil {
			return err
		}
		joined := rows.Empty(last.Rows + rows.Len)
		joined.AppendRange(earlier, 0, last.Rows)
		joined.AppendRange(rows, 0, rows.Len)
		rows = joined
		t.list.DropLast()
	}
	ids := rows.Columns[len(t.columns)].Ints
	added := chunk.Chunk{Rows: rows.Len, First: ids[0], End: ids[rows.Len-1] + 1}
	if added.Dense() {
		rows = rows.WithColumns(rows.Columns[:len(t.columns)])
	}
	var err error
	added.Block, added.Bytes, err = chunk.Write(rows, t.blocks.Write)
	if err != nil {
		return err
	}
	t.list.Chunks = append(t.list.Chunks, added)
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

// compact rewrites the chunks that have patches, and deletes the patches, which must be in blocks.
func (t *Table) compact() error {
	old := t.view()
	patches := t.patches.Runs().Cursor(false)
	t.list.FreePages()
	t.list.Chunks = nil
	for i, c := range old.chunks {
		first, err := patches.Seek(patchKey(nil, c.First))
		if err != nil {
			return err
		}
		if first == nil || vector.IntKey(first.Key) >= c.End {
			t.list.Chunks = append(t.list.Chunks, c)
			continue
		}
		if err := old.scan(old.chunks[i:i+1], patches, t.columnsAndID()).Each(t.addChunk); err != nil {
			return err
		}
		t.blocks.Free(c.Block)
	}
	t.patches.Clear()
	t.patchCount = 0
	return nil
}
