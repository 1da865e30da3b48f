// Package record packs each row into one run of bytes, so that fetching a stored row costs one
// cache miss however many columns it has. Rows are packed and unpacked a column at a time.
//
// A record is a bitmap of NULLs, a slot for each field, and then the fields' texts. A slot is
// little-endian: 8 bytes for an integer or a float, 16 for a decimal, and for a text the 4-byte
// offset at which it ends. A ROW is a NULL bit and its fields. A collection is a text: its entries,
// as vector.AppendRow encodes them. Equal rows have equal records.
// Records are stored, so changing this changes the storage format.
package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

var le = binary.LittleEndian

// Layout says where the records of one row type keep each column.
type Layout struct {
	columns []field
	// fixed is the length of a record without its texts.
	fixed          int
	hasCollections bool
}

type field struct {
	storage types.Storage
	bit     int
	slot    int
	// previous is the slot of the text before this one, or 0 if this is the first.
	previous int
	fields   []field
	// collection is the type of a text that stands for one, or nil.
	collection *types.Type
}

var slotBytes = [...]int{
	types.StoreInt: 8, types.StoreFloat: 8, types.StoreDecimal: 16, types.StoreBytes: 4, types.StoreRow: 0,
}

// NewLayout returns the layout for rows of the given column types.
func NewLayout(columns []types.Type) *Layout {
	l := &Layout{fixed: (countFields(columns) + 7) / 8}
	bit, lastText := 0, 0
	var place func([]types.Type) []field
	place = func(columns []types.Type) []field {
		fields := make([]field, len(columns))
		for i, t := range columns {
			f := field{storage: t.Storage(), bit: bit, slot: l.fixed, previous: lastText}
			if t.IsCollection() {
				f.storage, f.collection, l.hasCollections = types.StoreBytes, &columns[i], true
			}
			bit++
			l.fixed += slotBytes[f.storage]
			if f.storage == types.StoreBytes {
				lastText = f.slot
			}
			f.fields = place(rowFields(t))
			fields[i] = f
		}
		return fields
	}
	l.columns = place(slices.Clone(columns))
	return l
}

func countFields(columns []types.Type) int {
	n := len(columns)
	for _, t := range columns {
		n += countFields(rowFields(t))
	}
	return n
}

func rowFields(t types.Type) []types.Type {
	if t.Kind != types.KindRow {
		return nil
	}
	return types.Of(t.Fields)
}

// Null returns the record in which every column is NULL.
func (l *Layout) Null() []byte {
	record := make([]byte, l.fixed)
	var set func([]field)
	set = func(fields []field) {
		for _, f := range fields {
			record[f.bit>>3] |= 1 << (f.bit & 7)
			if f.storage == types.StoreBytes {
				le.PutUint32(record[f.slot:], uint32(l.fixed))
			}
			set(f.fields)
		}
	}
	set(l.columns)
	return record
}

func (f *field) isNull(record []byte) bool { return record[f.bit>>3]&(1<<(f.bit&7)) != 0 }

// textStart returns the offset at which a text field begins.
func (l *Layout) textStart(f *field, record []byte) uint32 {
	if f.previous == 0 {
		return uint32(l.fixed)
	}
	return le.Uint32(record[f.previous:])
}

func (l *Layout) text(f *field, record []byte) []byte {
	return record[l.textStart(f, record):le.Uint32(record[f.slot:])]
}

// Agree reports whether record a, of this layout, and record b, of another, agree on their first n
// columns, which have the same types. It compares as vector.Compare does, so NULL equals NULL.
func (l *Layout) Agree(a []byte, other *Layout, b []byte, n int) bool {
	return l.agree(l.columns[:n], a, other, other.columns[:n], b)
}

func (l *Layout) agree(fields []field, a []byte, other *Layout, otherFields []field, b []byte) bool {
	for i := range fields {
		f, g := &fields[i], &otherFields[i]
		same := f.isNull(a) == g.isNull(b)
		switch f.storage {
		case types.StoreInt:
			same = same && le.Uint64(a[f.slot:]) == le.Uint64(b[g.slot:])
		case types.StoreFloat:
			x, y := math.Float64frombits(le.Uint64(a[f.slot:])), math.Float64frombits(le.Uint64(b[g.slot:]))
			same = same && vector.CompareFloats(x, y) == 0
		case types.StoreDecimal:
			same = same && [16]byte(a[f.slot:]) == [16]byte(b[g.slot:])
		case types.StoreBytes:
			x, y := l.text(f, a), other.text(g, b)
			same = same && (bytes.Equal(x, y) || f.agreeAsLists(x, y))
		case types.StoreRow:
			same = same && l.agree(f.fields, a, other, g.fields, b)
		}
		if !same {
			return false
		}
	}
	return true
}
