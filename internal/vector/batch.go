package vector

import "github.com/streamsql/streamsql/internal/types"

const (
	// BatchRows is the length that operators aim for. A batch may be shorter or longer.
	BatchRows = 2048
	// BatchBytes is the size past which whoever fills a batch should hand it on, however few its
	// rows, so that long texts do not multiply into gigabytes.
	BatchBytes = 1 << 20
)

// Kind is what a changelog row does to its table.
type Kind uint8

// The row kinds. Their numbers are stored.
const (
	Insert Kind = iota
	UpdateBefore
	UpdateAfter
	Delete
	// Truncate deletes every row of a connector's table, and has no values. It goes no further than the
	// Normalize above the scan, which gives the deletes.
	Truncate
)

// Retracts reports whether the row leaves the table.
func (k Kind) Retracts() bool { return k == UpdateBefore || k >= Delete }

func (k Kind) String() string { return [...]string{"+I", "-U", "+U", "-D", "TRUNCATE"}[k] }

// Position is the place, in the merged order of a query's sources, of the source row that caused
// a row. A source change has an even position; the +U half of an update has the odd one after its -U.
type Position int64

// Change numbers the source change: both halves of an update have the same.
func (p Position) Change() int64 { return int64(p) >> 1 }

// Batch is a run of rows. It may have no columns.
type Batch struct {
	Len     int
	Columns []*Vector
	// Kinds is nil when every row is an Insert.
	Kinds []Kind
	// Positions never decrease, within a batch or from one to the next. They are nil outside
	// streaming operators.
	Positions []Position
}

// NewBatch returns an empty batch with room for capacity rows.
func NewBatch(columns []types.Type, capacity int) *Batch {
	b := &Batch{Columns: make([]*Vector, len(columns))}
	for i, t := range columns {
		b.Columns[i] = New(t, capacity)
	}
	return b
}

// Empty returns an empty batch with b's columns and room for capacity rows.
func (b *Batch) Empty(capacity int) *Batch {
	result := &Batch{Columns: make([]*Vector, len(b.Columns))}
	for i, column := range b.Columns {
		result.Columns[i] = column.Empty(capacity)
	}
	return result
}

// Successor returns an empty batch with room for about as much as b holds, texts included.
func (b *Batch) Successor() *Batch {
	result := b.Empty(b.Len)
	for i, column := range b.Columns {
		if column.Storage == types.StoreBytes {
			used := int(column.Offsets[b.Len] - column.Offsets[0])
			result.Columns[i].Data = make([]byte, 0, min(used+used/16, BatchBytes))
		}
	}
	if b.Positions != nil {
		result.Positions = make([]Position, 0, b.Len)
	}
	return result
}

// Kind returns the kind of row i.
func (b *Batch) Kind(i int) Kind {
	if b.Kinds == nil {
		return Insert
	}
	return b.Kinds[i]
}

// Row returns a copy of row i.
func (b *Batch) Row(i int) []types.Value {
	row := make([]types.Value, len(b.Columns))
	for c, column := range b.Columns {
		row[c] = column.Value(i)
	}
	return row
}

// WithColumns returns the same rows, kinds and positions with other columns.
func (b *Batch) WithColumns(columns []*Vector) *Batch {
	return &Batch{Len: b.Len, Columns: columns, Kinds: b.Kinds, Positions: b.Positions}
}

// Pick returns the columns with the given indexes, without copying.
func (b *Batch) Pick(indexes []int) []*Vector {
	columns := make([]*Vector, len(indexes))
	for i, index := range indexes {
		columns[i] = b.Columns[index]
	}
	return columns
}

// Slice returns rows from to to-1. It shares b's memory, and keeps all of it alive.
func (b *Batch) Slice(from, to int) *Batch {
	if from == 0 && to == b.Len {
		return b
	}
	result := &Batch{Len: to - from, Columns: make([]*Vector, len(b.Columns))}
	for i, column := range b.Columns {
		result.Columns[i] = column.Slice(from, to)
	}
	if b.Kinds != nil {
		result.Kinds = b.Kinds[from:to:to]
	}
	if b.Positions != nil {
		result.Positions = b.Positions[from:to:to]
	}
	return result
}

// Take returns the given rows, with their kinds and positions.
func (b *Batch) Take(rows []int32) *Batch {
	result := b.Empty(len(rows))
	result.AppendRows(b, rows)
	return result
}

// AppendRows adds the given rows of src, with their kinds and positions.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	for i, column := range b.Columns {
		column.AppendRows(src.Columns[i], rows)
	}
	if src.Kinds != nil {
		b.trackKinds()
		gather(extend(&b.Kinds, len(rows)), src.Kinds, rows)
	}
	if src.Positions != nil {
		gather(extend(&b.Positions, len(rows)), src.Positions, rows)
	}
	b.lengthen(len(rows))
}

// AppendRange adds rows from to to-1 of src, with their kinds and positions.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	for i, column := range b.Columns {
		column.AppendRange(src.Columns[i], from, to)
	}
	if src.Kinds != nil {
		b.trackKinds()
		b.Kinds = append(b.Kinds, src.Kinds[from:to]...)
	}
	if src.Positions != nil {
		b.Positions = append(b.Positions, src.Positions[from:to]...)
	}
	b.lengthen(to - from)
}

// AppendValues adds a row without a position.
func (b *Batch) AppendValues(kind Kind, row []types.Value) {
	for i, column := range b.Columns {
		column.AppendValue(row[i])
	}
	b.EndRow(kind)
}

// EndRow counts a row whose values the caller has appended to every column.
func (b *Batch) EndRow(kind Kind) {
	if kind != Insert {
		b.trackKinds()
		b.Kinds = append(b.Kinds, kind)
	}
	b.lengthen(1)
}

// EndChange is EndRow for a streaming operator's output.
func (b *Batch) EndChange(kind Kind, at Position) {
	b.Positions = append(b.Positions, at)
	b.EndRow(kind)
}

func (b *Batch) trackKinds() {
	if b.Kinds == nil {
		b.Kinds = make([]Kind, b.Len, b.Len+1)
	}
}

// lengthen counts n new rows; those that were given no kind are inserts.
func (b *Batch) lengthen(n int) {
	b.Len += n
	if b.Kinds != nil {
		b.Kinds = append(b.Kinds, make([]Kind, b.Len-len(b.Kinds))...)
	}
}

// Size returns the bytes that the batch takes.
func (b *Batch) Size() int64 {
	size := int64(cap(b.Kinds) + 8*cap(b.Positions))
	for _, column := range b.Columns {
		size += column.Size()
	}
	return size
}

// Full reports whether a batch that is being filled should be handed on.
func (b *Batch) Full() bool {
	if b.Len >= BatchRows {
		return true
	}
	bytes := 0
	for _, column := range b.Columns {
		bytes += 8*b.Len + len(column.Data)
		for _, field := range column.Fields {
			bytes += field.RangeBytes(0, field.Len())
		}
	}
	return bytes >= BatchBytes
}

// Emit receives the batches of a result, none of them empty. An error stops the producer, which
// returns it unchanged.
type Emit func(*Batch) error
