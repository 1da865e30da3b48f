// Package vector holds rows as batches of typed columns, and the loops that copy, compare, hash
// and encode them.
//
// A vector or batch is built by one goroutine and is immutable once handed on. Anyone may
// therefore keep it, slice it or share its columns without copying.
package vector

import (
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// Vector is a column of values. Only the slices of its Storage are in use.
//
// A NULL still has a slot, which holds the zero value, empty bytes or no entries. Hashing and copying
// rely on that.
type Vector struct {
	Storage types.Storage
	// Nulls is nil when no value is NULL; otherwise it has one entry a value. A ROW always has it.
	Nulls    []bool
	Ints     []int64
	Floats   []float64
	Decimals []decimal.Int128
	// Value i is Data[Offsets[i]:Offsets[i+1]]. Offsets[0] need not be 0.
	Offsets []uint32
	Data    []byte
	// Fields are those of a ROW, or the children of a collection: its elements, or its keys and values.
	// Collection i is their entries Offsets[i] to Offsets[i+1]-1. Its offsets start at 0, and end at their length.
	Fields []*Vector
}

// New returns an empty vector of type t with room for capacity values.
func New(t types.Type, capacity int) *Vector {
	v := newFlat(t.Storage(), capacity)
	for _, field := range t.Fields {
		v.Fields = append(v.Fields, New(field.Type, capacity))
	}
	return v
}

// Empty returns an empty vector of v's type with room for capacity values.
func (v *Vector) Empty(capacity int) *Vector {
	result := newFlat(v.Storage, capacity)
	for _, field := range v.Fields {
		result.Fields = append(result.Fields, field.Empty(capacity))
	}
	return result
}

func newFlat(storage types.Storage, capacity int) *Vector {
	v := &Vector{Storage: storage}
	switch storage {
	case types.StoreInt:
		v.Ints = make([]int64, 0, capacity)
	case types.StoreFloat:
		v.Floats = make([]float64, 0, capacity)
	case types.StoreDecimal:
		v.Decimals = make([]decimal.Int128, 0, capacity)
	case types.StoreBytes, types.StoreList:
		v.Offsets = make([]uint32, 1, capacity+1)
	case types.StoreRow:
		v.Nulls = make([]bool, 0, capacity)
	}
	return v
}

// FromInts wraps values that hold no NULL.
func FromInts(values []int64) *Vector { return &Vector{Storage: types.StoreInt, Ints: values} }

// Constant returns value n times over.
func Constant(t types.Type, value types.Value, n int) *Vector {
	one := New(t, 1)
	one.AppendValue(value)
	return one.Take(make([]int32, n))
}

// Len returns the number of values.
func (v *Vector) Len() int {
	switch v.Storage {
	case types.StoreInt:
		return len(v.Ints)
	case types.StoreFloat:
		return len(v.Floats)
	case types.StoreDecimal:
		return len(v.Decimals)
	case types.StoreBytes, types.StoreList:
		return len(v.Offsets) - 1
	default:
		return len(v.Nulls)
	}
}

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls[i] }

// Bytes returns value i of a text or bytes vector, without copying.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.Offsets[i]:v.Offsets[i+1]] }

// Value returns a copy of value i.
func (v *Vector) Value(i int) types.Value {
	if v.IsNull(i) {
		return types.Value{Null: true}
	}
	switch v.Storage {
	case types.StoreInt:
		return types.Value{Int: v.Ints[i]}
	case types.StoreFloat:
		return types.Value{Float: v.Floats[i]}
	case types.StoreDecimal:
		return types.Value{Decimal: v.Decimals[i]}
	case types.StoreBytes:
		return types.Value{Bytes: string(v.Bytes(i))}
	case types.StoreList:
		return v.listValue(i)
	default:
		fields := make([]types.Value, len(v.Fields))
		for f, field := range v.Fields {
			fields[f] = field.Value(i)
		}
		return types.Value{Fields: fields}
	}
}

// Slice returns values from to to-1. It shares v's memory, and keeps all of it alive.
func (v *Vector) Slice(from, to int) *Vector {
	result := &Vector{Storage: v.Storage}
	if v.Nulls != nil {
		result.Nulls = v.Nulls[from:to:to]
	}
	switch v.Storage {
	case types.StoreInt:
		result.Ints = v.Ints[from:to:to]
	case types.StoreFloat:
		result.Floats = v.Floats[from:to:to]
	case types.StoreDecimal:
		result.Decimals = v.Decimals[from:to:to]
	case types.StoreBytes:
		end := v.Offsets[to]
		result.Offsets, result.Data = v.Offsets[from:to+1:to+1], v.Data[:end:end]
	case types.StoreRow:
		for _, field := range v.Fields {
			result.Fields = append(result.Fields, field.Slice(from, to))
		}
	case types.StoreList:
		result.Offsets = FromZero(v.Offsets[from : to+1 : to+1])
		for _, child := range v.Fields {
			result.Fields = append(result.Fields, child.Slice(int(v.Offsets[from]), int(v.Offsets[to])))
		}
	}
	return result
}

// Size returns the bytes that v's values take, spare capacity included.
func (v *Vector) Size() int64 {
	const header = 192
	size := int64(header + cap(v.Nulls) + 8*cap(v.Ints) + 8*cap(v.Floats) + 16*cap(v.Decimals) + 4*cap(v.Offsets))
	if v.Storage == types.StoreBytes {
		size += int64(cap(v.Data)) - int64(v.Offsets[0])
	}
	for _, field := range v.Fields {
		size += field.Size()
	}
	return size
}
