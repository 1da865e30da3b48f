package record

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Pack appends a record to data for each of the first len(bounds)-1 rows of columns, and sets
// bounds so that record i is data[bounds[i]:bounds[i+1]].
func (l *Layout) Pack(data []byte, bounds []uint32, columns []*vector.Vector) []byte {
	columns = l.Measure(len(data), bounds, columns)
	end := int(bounds[len(bounds)-1])
	data = slices.Grow(data, end-len(data))[:end]
	l.Fill(data, bounds, columns)
	return data
}

// Measure is the first half of Pack. It sets the bounds of records that begin at start, and returns the columns
// to give to Fill.
func (l *Layout) Measure(start int, bounds []uint32, columns []*vector.Vector) []*vector.Vector {
	if l.hasCollections {
		columns = listsAsTexts(columns)
	}
	for i := range bounds {
		bounds[i] = uint32(start + i*l.fixed)
	}
	addTexts(bounds, columns)
	return columns
}

// Fill is the second half of Pack. It writes the records, and no other byte of data.
func (l *Layout) Fill(data []byte, bounds []uint32, columns []*vector.Vector) {
	clear(data[bounds[0]:bounds[len(bounds)-1]])
	l.pack(l.columns, data, bounds[:len(bounds)-1], columns)
}

func addTexts(bounds []uint32, columns []*vector.Vector) {
	for _, column := range columns {
		if column.Storage == types.StoreBytes {
			first := column.Offsets[0]
			for i, offset := range column.Offsets[:len(bounds)] {
				bounds[i] += offset - first
			}
		}
		addTexts(bounds, column.Fields)
	}
}

func (l *Layout) pack(fields []field, data []byte, starts []uint32, columns []*vector.Vector) {
	for c, column := range columns {
		f := &fields[c]
		if column.Nulls != nil {
			for i, start := range starts {
				if column.Nulls[i] {
					data[int(start)+f.bit>>3] |= 1 << (f.bit & 7)
				}
			}
		}
		slots := data[min(f.slot, len(data)):]
		switch f.storage {
		case types.StoreInt:
			for i, value := range column.Ints[:len(starts)] {
				le.PutUint64(slots[starts[i]:], uint64(value))
			}
		case types.StoreFloat:
			for i, value := range column.Floats[:len(starts)] {
				le.PutUint64(slots[starts[i]:], math.Float64bits(value))
			}
		case types.StoreDecimal:
			for i, value := range column.Decimals[:len(starts)] {
				le.PutUint64(slots[starts[i]:], value.Lo)
				le.PutUint64(slots[starts[i]+8:], uint64(value.Hi))
			}
		case types.StoreBytes:
			for i, start := range starts {
				record := data[start:]
				from := l.textStart(f, record)
				le.PutUint32(record[f.slot:], from+uint32(copy(record[from:], column.Bytes(i))))
			}
		case types.StoreRow:
			l.pack(f.fields, data, starts, column.Fields)
		}
	}
}

// Column unpacks one column of records.
func (l *Layout) Column(column int, records [][]byte) *vector.Vector {
	return l.unpack(&l.columns[column], records)
}

func (l *Layout) unpack(f *field, records [][]byte) *vector.Vector {
	if f.collection != nil {
		return l.unpackLists(f, records)
	}
	v, slot := &vector.Vector{Storage: f.storage, Nulls: f.nulls(records)}, f.slot
	switch f.storage {
	case types.StoreInt:
		values := make([]int64, len(records))
		for i, record := range records {
			values[i] = int64(le.Uint64(record[slot:]))
		}
		v.Ints = values
	case types.StoreFloat:
		v.Floats = make([]float64, len(records))
		for i, record := range records {
			v.Floats[i] = math.Float64frombits(le.Uint64(record[slot:]))
		}
	case types.StoreDecimal:
		v.Decimals = make([]decimal.Int128, len(records))
		for i, record := range records {
			v.Decimals[i] = decimal.Int128{Lo: le.Uint64(record[slot:]), Hi: int64(le.Uint64(record[slot+8:]))}
		}
	case types.StoreBytes:
		v.Offsets, v.Data = l.unpackTexts(f, records)
	case types.StoreRow:
		for i := range f.fields {
			v.Fields = append(v.Fields, l.unpack(&f.fields[i], records))
		}
	}
	return v
}

func (f *field) nulls(records [][]byte) []bool {
	at, mask := f.bit>>3, byte(1)<<(f.bit&7)
	var seen byte
	for _, record := range records {
		seen |= record[at]
	}
	if seen&mask == 0 && f.storage != types.StoreRow {
		return nil
	}
	nulls := make([]bool, len(records))
	for i, record := range records {
		nulls[i] = record[at]&mask != 0
	}
	return nulls
}

func (l *Layout) unpackTexts(f *field, records [][]byte) ([]uint32, []byte) {
	offsets := make([]uint32, len(records)+1)
	var end uint32
	for i, record := range records {
		end += le.Uint32(record[f.slot:]) - l.textStart(f, record)
		offsets[i+1] = end
	}
	data := make([]byte, end)
	for i, record := range records {
		copy(data[offsets[i]:], l.text(f, record))
	}
	return offsets, data
}
