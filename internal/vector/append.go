package vector

import (
	"slices"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// NullRow, as a row number given to Take or AppendRows, stands for a NULL.
const NullRow int32 = -1

// AppendInt adds a value to a vector with StoreInt.
func (v *Vector) AppendInt(value int64) {
	v.Ints = append(v.Ints, value)
	v.markPresent()
}

// AppendFloat adds a value to a vector with StoreFloat.
func (v *Vector) AppendFloat(value float64) {
	v.Floats = append(v.Floats, value)
	v.markPresent()
}

// AppendDecimal adds a value to a vector with StoreDecimal.
func (v *Vector) AppendDecimal(value decimal.Int128) {
	v.Decimals = append(v.Decimals, value)
	v.markPresent()
}

// AppendBytes adds a copy of value to a vector with StoreBytes.
func (v *Vector) AppendBytes(value []byte) {
	v.Data = append(v.Data, value...)
	v.EndBytes()
}

// EndBytes adds, as one value, whatever the caller has appended to Data since the last value.
func (v *Vector) EndBytes() {
	v.Offsets = append(v.Offsets, uint32(len(v.Data)))
	v.markPresent()
}

func (v *Vector) markPresent() {
	if v.Nulls != nil {
		v.Nulls = append(v.Nulls, false)
	}
}

// trackNulls makes Nulls non-nil, before more values are added.
func (v *Vector) trackNulls(more int) {
	if v.Nulls == nil {
		v.Nulls = make([]bool, v.Len(), v.Len()+more)
	}
}

// AppendNull adds a NULL.
func (v *Vector) AppendNull() {
	v.trackNulls(1)
	v.Nulls = append(v.Nulls, true)
	switch v.Storage {
	case types.StoreInt:
		v.Ints = append(v.Ints, 0)
	case types.StoreFloat:
		v.Floats = append(v.Floats, 0)
	case types.StoreDecimal:
		v.Decimals = append(v.Decimals, decimal.Int128{})
	case types.StoreBytes:
		v.Offsets = append(v.Offsets, uint32(len(v.Data)))
	case types.StoreRow:
		for _, field := range v.Fields {
			field.AppendNull()
		}
	case types.StoreList:
		v.Offsets = append(v.Offsets, v.Offsets[len(v.Offsets)-1])
	}
}

// AppendValue adds a value of the vector's type.
func (v *Vector) AppendValue(value types.Value) {
	if value.Null {
		v.AppendNull()
		return
	}
	switch v.Storage {
	case types.StoreInt:
		v.AppendInt(value.Int)
	case types.StoreFloat:
		v.AppendFloat(value.Float)
	case types.StoreDecimal:
		v.AppendDecimal(value.Decimal)
	case types.StoreBytes:
		v.Data = append(v.Data, value.Bytes...)
		v.EndBytes()
	case types.StoreRow:
		for f, field := range v.Fields {
			field.AppendValue(value.Fields[f])
		}
		v.markPresent()
	case types.StoreList:
		for at, part := range value.Fields {
			v.Fields[at%len(v.Fields)].AppendValue(part)
		}
		v.EndList()
	}
}

// AppendRange adds values from to to-1 of src.
func (v *Vector) AppendRange(src *Vector, from, to int) {
	if src.Nulls != nil {
		v.trackNulls(to - from)
		v.Nulls = append(v.Nulls, src.Nulls[from:to]...)
	} else if v.Nulls != nil {
		v.Nulls = append(v.Nulls, make([]bool, to-from)...)
	}
	switch v.Storage {
	case types.StoreInt:
		v.Ints = append(v.Ints, src.Ints[from:to]...)
	case types.StoreFloat:
		v.Floats = append(v.Floats, src.Floats[from:to]...)
	case types.StoreDecimal:
		v.Decimals = append(v.Decimals, src.Decimals[from:to]...)
	case types.StoreBytes:
		shift := uint32(len(v.Data)) - src.Offsets[from]
		v.Data = append(v.Data, src.Data[src.Offsets[from]:src.Offsets[to]]...)
		offsets := extend(&v.Offsets, to-from)
		for i, end := range src.Offsets[from+1 : to+1] {
			offsets[i] = end + shift
		}
	case types.StoreRow:
		for f, field := range v.Fields {
			field.AppendRange(src.Fields[f], from, to)
		}
	case types.StoreList:
		v.appendLists(src, from, to)
	}
}

// Take returns the given rows of v, in that order. A row may repeat, or be NullRow.
func (v *Vector) Take(rows []int32) *Vector {
	result := v.Empty(len(rows))
	result.AppendRows(v, rows)
	return result
}

// AppendRows adds the given rows of src. A row may repeat, or be NullRow.
func (v *Vector) AppendRows(src *Vector, rows []int32) {
	length, padded := v.Len(), false
	switch v.Storage {
	case types.StoreInt:
		padded = gather(extend(&v.Ints, len(rows)), src.Ints, rows)
	case types.StoreFloat:
		padded = gather(extend(&v.Floats, len(rows)), src.Floats, rows)
	case types.StoreDecimal:
		padded = gather(extend(&v.Decimals, len(rows)), src.Decimals, rows)
	case types.StoreBytes:
		padded = v.gatherBytes(src, rows)
	case types.StoreRow:
		padded = slices.Contains(rows, NullRow)
		for f, field := range v.Fields {
			field.AppendRows(src.Fields[f], rows)
		}
	case types.StoreList:
		padded = slices.Contains(rows, NullRow)
		v.gatherLists(src, rows)
	}
	if v.Nulls == nil && src.Nulls == nil && !padded {
		return
	}
	if v.Nulls == nil {
		v.Nulls = make([]bool, length, length+len(rows))
	}
	nulls := extend(&v.Nulls, len(rows))
	for i, row := range rows {
		nulls[i] = row == NullRow || src.IsNull(int(row))
	}
}

// gather reports whether one of the rows is NullRow.
func gather[T any](dst, src []T, rows []int32) (padded bool) {
	dst = dst[:len(rows)]
	for i, row := range rows {
		if uint(row) < uint(len(src)) {
			dst[i] = src[row]
		} else if row == NullRow {
			dst[i], padded = *new(T), true
		} else {
			panic("a row is out of range")
		}
	}
	return padded
}

// gatherBytes takes two passes, so that Data grows once and the cache misses of a pass overlap. It reports
// whether one of the rows is NullRow.
func (v *Vector) gatherBytes(src *Vector, rows []int32) (padded bool) {
	ends, bounds, at := extend(&v.Offsets, len(rows))[:len(rows)], src.Offsets, len(v.Data)
	end := at
	for i, row := range rows {
		if row == NullRow {
			padded = true
		} else {
			end += int(bounds[row+1] - bounds[row])
		}
		ends[i] = uint32(end)
	}
	extend(&v.Data, end-at)
	// A short value is copied as one word of fixed length, whose excess the next value overwrites.
	const word = 16
	dst, data := v.Data, src.Data
	for i, row := range rows {
		if row == NullRow {
			continue
		}
		from, end := int(bounds[row]), int(ends[i])
		if end-at <= word && at+word <= len(dst) && from+word <= len(data) {
			*(*[word]byte)(dst[at : at+word]) = [word]byte(data[from : from+word])
		} else {
			copy(dst[at:end], data[from:])
		}
		at = end
	}
	return padded
}

// extend lengthens *s by n elements and returns them, for the caller to overwrite.
func extend[T any](s *[]T, n int) []T {
	length := len(*s)
	*s = slices.Grow(*s, n)[:length+n]
	return (*s)[length:]
}
