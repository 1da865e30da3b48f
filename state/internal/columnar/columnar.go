// Package columnar is the stored form of a batch: each array of each column as it is in memory, at
// a known offset. A block that is in memory is therefore decoded without copying, and one row of a
// block on disk is read without touching the others.
//
// All numbers are little-endian, as on every processor that the engine is built for. Offsets and
// counts take four bytes, arrays start at multiples of eight, and offset 0 means absent.
//
//	block  = 8 zero bytes, the parts, then: rows, kinds offset, positions offset, list offset
//	list   = count, then the offset of each vector
//	vector = storage, nulls offset, values offset (of a list for a ROW; of offsets for bytes), data offset
//
// A collection has offsets too, and its data is the list of its children.
package columnar

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/block"
)

const (
	alignment = 8
	wordSize  = 4
	quadSize  = 4 * wordSize
)

// element is what an array may hold: nothing with pointers.
type element interface {
	~bool | ~uint8 | ~uint32 | ~int64 | ~float64 | decimal.Int128
}

func sizeOf[T element]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

type encoder struct{ out []byte }

// Encode returns the block of a batch, in buffer if it is large enough.
func Encode(buffer []byte, batch *vector.Batch) []byte {
	e := &encoder{out: append(buffer[:0], make([]byte, alignment)...)}
	put(e, []uint32{uint32(batch.Len), put(e, batch.Kinds), put(e, batch.Positions), e.list(batch.Columns)})
	return e.out
}

func put[T element](e *encoder, values []T) (offset uint32) {
	if values == nil {
		return 0
	}
	e.out = append(e.out, make([]byte, -len(e.out)&(alignment-1))...)
	offset = uint32(len(e.out))
	e.out = append(e.out, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*sizeOf[T]())...)
	return offset
}

func (e *encoder) list(vectors []*vector.Vector) uint32 {
	list := append(make([]uint32, 0, 1+len(vectors)), uint32(len(vectors)))
	for _, v := range vectors {
		list = append(list, e.vector(v))
	}
	return put(e, list)
}

func (e *encoder) vector(v *vector.Vector) uint32 {
	var values, data uint32
	switch v.Storage {
	case types.StoreInt:
		values = put(e, v.Ints)
	case types.StoreFloat:
		values = put(e, v.Floats)
	case types.StoreDecimal:
		values = put(e, v.Decimals)
	case types.StoreBytes:
		values, data = put(e, vector.FromZero(v.Offsets)), put(e, v.Data[v.Offsets[0]:v.Offsets[v.Len()]])
	case types.StoreRow:
		values = e.list(v.Fields)
	case types.StoreList:
		values, data = put(e, v.Offsets), e.list(v.Fields)
	}
	return put(e, []uint32{uint32(v.Storage), put(e, v.Nulls), values, data})
}

// decoder reads rows from to to-1. After an error it reads zeros.
type decoder struct {
	view     block.View
	from, to int
	err      error
}

// Decode returns a whole batch.
func Decode(view block.View) (*vector.Batch, error) {
	d := &decoder{view: view}
	rows, kinds, positions, list := d.quad(view.Len() - quadSize)
	d.to = rows
	batch := &vector.Batch{
		Len: rows, Columns: d.list(list),
		Kinds: take[vector.Kind](d, kinds, 0, rows), Positions: take[vector.Position](d, positions, 0, rows),
	}
	return batch, d.err
}

// DecodeColumns returns rows from to to-1 of some columns.
func DecodeColumns(view block.View, columns []int, from, to int) ([]*vector.Vector, error) {
	d := &decoder{view: view, from: from, to: to}
	_, _, _, list := d.quad(view.Len() - quadSize)
	vectors := make([]*vector.Vector, len(columns))
	for i, column := range columns {
		vectors[i] = d.vector(d.word(list + wordSize*(1+column)))
	}
	return vectors, d.err
}

func (d *decoder) bytes(from, to int) (data []byte) {
	if d.err == nil {
		data, d.err = d.view.Slice(from, to)
	}
	return data
}

func (d *decoder) word(offset int) int {
	if data := d.bytes(offset, offset+wordSize); data != nil {
		return int(binary.LittleEndian.Uint32(data))
	}
	return 0
}

func (d *decoder) quad(offset int) (first, second, third, fourth int) {
	data := d.bytes(offset, offset+quadSize)
	if data == nil {
		return 0, 0, 0, 0
	}
	word := func(i int) int { return int(binary.LittleEndian.Uint32(data[i*wordSize:])) }
	return word(0), word(1), word(2), word(3)
}

// take returns elements from to to-1 of the array at offset.
func take[T element](d *decoder, offset, from, to int) []T {
	if offset == 0 || from == to {
		return nil
	}
	data := d.bytes(offset+from*sizeOf[T](), offset+to*sizeOf[T]())
	if data == nil {
		return nil
	}
	if !d.view.Lasting() {
		data = bytes.Clone(data)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), to-from)
}

func (d *decoder) list(offset int) []*vector.Vector {
	vectors := make([]*vector.Vector, d.word(offset))
	for i := range vectors {
		vectors[i] = d.vector(d.word(offset + wordSize*(1+i)))
	}
	return vectors
}

func (d *decoder) vector(offset int) *vector.Vector {
	storage, nulls, values, data := d.quad(offset)
	v := &vector.Vector{Storage: types.Storage(storage), Nulls: take[bool](d, nulls, d.from, d.to)}
	switch v.Storage {
	case types.StoreInt:
		v.Ints = take[int64](d, values, d.from, d.to)
	case types.StoreFloat:
		v.Floats = take[float64](d, values, d.from, d.to)
	case types.StoreDecimal:
		v.Decimals = take[decimal.Int128](d, values, d.from, d.to)
	case types.StoreBytes:
		if offsets := take[uint32](d, values, d.from, d.to+1); offsets != nil {
			v.Offsets = vector.FromZero(offsets)
			v.Data = take[byte](d, data, int(offsets[0]), int(offsets[len(offsets)-1]))
		}
	case types.StoreRow:
		v.Fields = d.list(values)
	case types.StoreList:
		if offsets := take[uint32](d, values, d.from, d.to+1); offsets != nil {
			entries := &decoder{view: d.view, from: int(offsets[0]), to: int(offsets[len(offsets)-1])}
			v.Offsets, v.Fields = vector.FromZero(offsets), entries.list(data)
			d.err = entries.err
		}
	}
	return v
}
