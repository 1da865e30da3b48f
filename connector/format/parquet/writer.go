package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	writerName = "streamsql"
	// A row group is held in memory until it has a groupShare of the limit, or mostGroupBytes.
	groupShare     = 16
	mostGroupBytes = 64 << 20
	// sliceRows is how many rows go to the columns at once. Pages and row groups end only between
	// slices, so a file's bytes do not depend on how its rows were batched.
	sliceRows = 2048
	// A column's buffers and its entries in the footer take about leafBytes. All columns together may take
	// a leafShare of the limit.
	leafBytes, leafShare            = 12 << 10, 2
	leastChunkBytes, mostChunkBytes = 512, 256 << 10
)

// Writer writes one file.
type Writer struct {
	writer  *pq.GenericWriter[any]
	leaves  []*leafWriter
	workers int
	// slice has the rows that have not yet gone to the columns.
	slice                  *vector.Batch
	sliceBytes             int
	groupBytes, groupLimit int
}

// leafWriter writes one physical column.
type leafWriter struct {
	*pq.ColumnWriter
	index int
	t     types.Type
	// path leads from the table's columns to the leaf, and chain has the vector at each of its steps.
	path   []step
	chain  []*vector.Vector
	values []pq.Value
}

// step picks a column, a field of a ROW, or a part of a collection's entries.
type step struct {
	index int
	name  string
	// isKey is set for the keys of a map, which alone cannot be NULL.
	isKey bool
}

// NewWriter begins a file with the requested fields.
func (s Style) NewWriter(w io.Writer, request connector.WriteRequest) (*Writer, error) {
	root, err := groupOf(request.Fields)
	if err != nil {
		return nil, err
	}
	leaves := countLeaves(request.Fields)
	if needed := int64(leaves) * leafBytes * leafShare; request.MemoryLimit > 0 && needed > request.MemoryLimit {
		return nil, diag.LimitExceeded.Wrap(fmt.Errorf(
			"writing %d columns of Parquet needs a --memory of at least %s; raise it, or write CSV or JSON",
			leaves, humanize.IBytes(uint64(needed))))
	}
	writer := &Writer{
		workers:    max(request.Workers, 1),
		slice:      vector.NewBatch(types.Of(request.Fields), 0),
		groupLimit: int(min(max(request.MemoryLimit/groupShare, vector.BatchBytes), mostGroupBytes)),
	}
	// Each column takes its buffers a chunk at a time, so many columns need small chunks.
	chunks := pq.NewChunkBufferPool(min(max(writer.groupLimit/leaves/2, leastChunkBytes), mostChunkBytes))
	writer.writer = pq.NewGenericWriter[any](w, pq.NewSchema("row", root), pq.Compression(s.codec),
		pq.CreatedBy(writerName, "", ""), pq.DataPageVersion(1), pq.ColumnPageBuffers(chunks))
	writer.addLeaves(types.Row(request.Fields...), nil)
	return writer, nil
}

func countLeaves(fields []types.Field) (leaves int) {
	for _, field := range fields {
		leaves += max(1, countLeaves(field.Type.Fields))
	}
	return leaves
}

func (w *Writer) addLeaves(group types.Type, above []step) {
	for i, field := range group.Fields {
		next := step{index: i, name: field.Name, isKey: group.IsKeyed() && i == 0}
		path, index := append(slices.Clone(above), next), len(w.leaves)
		if field.Type.IsNested() {
			w.addLeaves(field.Type, path)
			continue
		}
		column := w.writer.ColumnWriters()[index]
		w.leaves = append(w.leaves, &leafWriter{ColumnWriter: column, index: index, t: field.Type, path: path})
	}
}

// Write adds rows.
func (w *Writer) Write(rows *vector.Batch) error {
	from := 0
	for row := range rows.Len {
		w.sliceBytes += rowBytes(rows.Columns, row)
		if w.slice.Len+row+1-from < sliceRows && w.sliceBytes < vector.BatchBytes {
			continue
		}
		w.slice.AppendRange(rows, from, row+1)
		if err := w.writeSlice(); err != nil {
			return err
		}
		from = row + 1
	}
	w.slice.AppendRange(rows, from, rows.Len)
	return nil
}

func rowBytes(columns []*vector.Vector, row int) (size int) {
	for _, v := range columns {
		switch size += 8; v.Storage {
		case types.StoreBytes:
			size += len(v.Bytes(row))
		case types.StoreRow:
			size += rowBytes(v.Fields, row)
		case types.StoreList:
			size += v.RangeBytes(row, row+1)
		}
	}
	return size
}

func (w *Writer) writeSlice() error {
	err := parallel.Each(w.workers, len(w.leaves), func(i int) error { return w.leaves[i].write(w.slice) })
	w.slice, w.groupBytes, w.sliceBytes = w.slice.Empty(w.slice.Len), w.groupBytes+w.sliceBytes, 0
	if err != nil || w.groupBytes < w.groupLimit {
		return err
	}
	w.groupBytes = 0
	return w.writer.Flush()
}

// Close writes the footer.
func (w *Writer) Close() error {
	if w.slice.Len > 0 {
		if err := w.writeSlice(); err != nil {
			return err
		}
	}
	return w.writer.Close()
}

func (l *leafWriter) write(rows *vector.Batch) error {
	l.chain, l.values = l.chain[:0], l.values[:0]
	columns := rows.Columns
	for _, next := range l.path {
		v := columns[next.index]
		if next.isKey && slices.Contains(v.Nulls, true) {
			return diag.NotNullViolation.Wrap(
				fmt.Errorf("a map in column %s has a NULL key, which Parquet cannot hold", l.path[0].name))
		}
		l.chain, columns = append(l.chain, v), v.Fields
	}
	for row := range rows.Len {
		l.add(0, row, levels{})
	}
	_, err := l.WriteRowValues(l.values)
	return err
}

// levels are those of the next value, as far as the steps before it decide them.
type levels struct {
	repetition, definition int
	// collections counts those that have been entered.
	collections int
}

// add adds the leaf's values that lie in one value of the vector at a depth of the chain.
func (l *leafWriter) add(depth, row int, at levels) {
	for ; !l.chain[depth].IsNull(row); depth++ {
		v := l.chain[depth]
		if !l.path[depth].isKey {
			at.definition++
		}
		if depth == len(l.chain)-1 {
			l.values = append(l.values, l.value(v, row).Level(at.repetition, at.definition, l.index))
			return
		}
		if v.Storage != types.StoreList {
			continue
		}
		from, to := v.Entries(row)
		if from == to {
			break
		}
		at.definition, at.collections = at.definition+1, at.collections+1
		for entry := from; entry < to; entry++ {
			l.add(depth+1, entry, at)
			at.repetition = at.collections
		}
		return
	}
	l.values = append(l.values, pq.NullValue().Level(at.repetition, at.definition, l.index))
}

// value is stored as nodeOf says.
func (l *leafWriter) value(v *vector.Vector, row int) pq.Value {
	inMillis := l.t.Precision <= 3
	switch kind := l.t.Kind; {
	case v.Storage == types.StoreBytes:
		return pq.ByteArrayValue(v.Bytes(row))
	case kind == types.KindBoolean:
		return pq.BooleanValue(v.Ints[row] != 0)
	case kind <= types.KindInt:
		return pq.Int32Value(int32(v.Ints[row]))
	case kind == types.KindFloat:
		return pq.FloatValue(float32(v.Floats[row]))
	case kind == types.KindDouble:
		return pq.DoubleValue(v.Floats[row])
	case kind == types.KindDecimal && l.t.Precision <= int32DecimalDigits:
		return pq.Int32Value(int32(v.Decimals[row].Lo))
	case kind == types.KindDecimal && l.t.Precision <= int64DecimalDigits:
		return pq.Int64Value(int64(v.Decimals[row].Lo))
	case kind == types.KindDecimal:
		high := binary.BigEndian.AppendUint64(make([]byte, 0, longDecimalBytes), uint64(v.Decimals[row].Hi))
		return pq.FixedLenByteArrayValue(binary.BigEndian.AppendUint64(high, v.Decimals[row].Lo))
	case kind == types.KindDate:
		return pq.Int32Value(int32(v.Ints[row] / types.Day))
	case kind == types.KindTime && inMillis:
		return pq.Int32Value(int32(v.Ints[row] / types.Millisecond))
	case l.t.IsTimestamp() && inMillis:
		return pq.Int64Value(v.Ints[row] / types.Millisecond)
	default:
		return pq.Int64Value(v.Ints[row])
	}
}
