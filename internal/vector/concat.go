package vector

import "github.com/streamsql/streamsql/internal/types"

// Nulls returns n NULLs.
func Nulls(t types.Type, n int) *Vector { return Constant(t, types.Value{Null: true}, n) }

// Concat returns the rows of batches as one, without kinds or positions. It clears the slice as it
// goes, so that the collector can take back what has been copied.
func Concat(columns []types.Type, batches []*Batch) *Batch {
	if len(batches) == 1 {
		return &Batch{Len: batches[0].Len, Columns: batches[0].Columns}
	}
	result := &Batch{Columns: make([]*Vector, len(columns))}
	pieces := make([][]*Vector, len(columns))
	for _, batch := range batches {
		result.Len += batch.Len
		for c, column := range batch.Columns {
			pieces[c] = append(pieces[c], column)
		}
	}
	clear(batches)
	for c, t := range columns {
		result.Columns[c], pieces[c] = concatColumn(t, pieces[c], result.Len), nil
	}
	return result
}

func concatColumn(t types.Type, pieces []*Vector, n int) *Vector {
	result := New(t, n)
	if result.Storage == types.StoreBytes {
		bytes := 0
		for _, piece := range pieces {
			bytes += int(piece.Offsets[piece.Len()] - piece.Offsets[0])
		}
		result.Data = make([]byte, 0, bytes)
	}
	for _, piece := range pieces {
		result.AppendRange(piece, 0, piece.Len())
	}
	return result
}

// Split emits the rows in slices of the usual size.
func (b *Batch) Split(emit Emit) error {
	rows := RowsPerBatch(int(b.Size()) / max(b.Len, 1))
	for from := 0; from < b.Len; from += rows {
		if err := emit(b.Slice(from, min(from+rows, b.Len))); err != nil {
			return err
		}
	}
	return nil
}

// RowsPerBatch returns how many rows of so many bytes make a batch.
func RowsPerBatch(rowBytes int) int { return min(max(BatchBytes/max(rowBytes, 1), 1), BatchRows) }

// WidestRow returns a bound on the bytes of any one row.
func (b *Batch) WidestRow() int { return widestRow(b.Columns) }

func widestRow(columns []*Vector) int {
	bytes := 0
	for _, column := range columns {
		if column.Storage == types.StoreList {
			widest := 0
			for i := range column.Len() {
				widest = max(widest, column.RangeBytes(i, i+1))
			}
			bytes += widest
			continue
		}
		longest := uint32(0)
		for i := 1; i < len(column.Offsets); i++ {
			longest = max(longest, column.Offsets[i]-column.Offsets[i-1])
		}
		bytes += 8 + int(longest) + widestRow(column.Fields)
	}
	return bytes
}
