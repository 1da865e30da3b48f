package aggregate

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// These accumulators give all of a group's values as one, so they hold them all.

// maxGatheredBytes bounds the encoded values of one group.
const maxGatheredBytes = 16 << 20

func tooManyValues(function plan.AggregateFunc) error {
	return diag.LimitExceeded.Wrap(
		fmt.Errorf("%s would be larger than the limit of %d MiB", function, maxGatheredBytes>>20))
}

// array is ARRAY_AGG by arrival. A cell has the elements as vector.AppendRow encodes them.
type array struct{ byteCells }

func (a *array) add(group int32, values *vector.Vector, row int, _ int64) error {
	a.set(group, vector.AppendRow(a.of[group], []*vector.Vector{values}, row))
	if len(a.of[group]) > maxGatheredBytes {
		return tooManyValues(plan.ArrayAgg)
	}
	return nil
}

func (a *array) appendResult(out *vector.Vector, group int32) error {
	cell := a.of[group]
	if len(cell) == 0 {
		out.AppendNull()
		return nil
	}
	for len(cell) > 0 {
		cell = vector.DecodeRow(out.Fields, cell)
	}
	out.EndList()
	return nil
}

func (a *array) merge(group int32, saved *wire.Reader) {
	a.set(group, append(a.of[group], readBytes(saved)...))
}

// bag counts each value of a group, and so can retract by itself. It is COLLECT, and a call that is Sorted.
//
// A cell is a list of entries: a value as vector.AppendKey encodes it, and a count. New entries are appended.
// They are sorted in when the cell is read or has doubled, so adding costs a logarithm, and a cell is never
// much larger than its distinct values.
type bag struct {
	byteCells
	// compacted has how many bytes of each cell are in order, with each value once.
	compacted cells[int32]
	call      plan.AggregateCall
	// Scratch space.
	key     []byte
	entries []bagEntry
	spare   []byte
}

type bagEntry struct {
	value []byte
	count int64
}

func (b *bag) resize(n int) {
	b.byteCells.resize(n)
	b.compacted.resize(n)
}

func (b *bag) size() int64 { return b.byteCells.size() + b.compacted.size() }

func (b *bag) add(group int32, values *vector.Vector, row int, weight int64) error {
	const leastUnsorted = 256
	b.key = vector.AppendKey(b.key[:0], []*vector.Vector{values}, row)
	b.set(group, appendInts(appendBytes(b.of[group], b.key), weight))
	if len(b.of[group]) > 2*int(b.compacted.of[group])+leastUnsorted {
		b.compact(group)
	}
	if b.compacted.of[group] > maxGatheredBytes {
		return tooManyValues(b.call.Func)
	}
	return nil
}

// compact puts a cell in order. A count below 1 is dropped, since the retraction of an expired value leaves one.
func (b *bag) compact(group int32) {
	cell := b.of[group]
	if len(cell) == int(b.compacted.of[group]) {
		return
	}
	b.spare, b.entries = append(b.spare[:0], cell...), b.entries[:0]
	for d := wire.NewReader(b.spare); d.More(); {
		b.entries = append(b.entries, bagEntry{value: readBytes(d), count: d.Signed()})
	}
	slices.SortFunc(b.entries, func(x, y bagEntry) int { return bytes.Compare(x.value, y.value) })
	cell = cell[:0]
	for i, entry := range b.entries {
		if i+1 < len(b.entries) && bytes.Equal(entry.value, b.entries[i+1].value) {
			b.entries[i+1].count += entry.count
		} else if entry.count > 0 {
			cell = appendInts(appendBytes(cell, entry.value), entry.count)
		}
	}
	b.set(group, cell)
	b.compacted.of[group] = int32(len(cell))
}

func (b *bag) save(dst []byte, group int32) []byte {
	b.compact(group)
	return b.byteCells.save(dst, group)
}

func (b *bag) merge(group int32, saved *wire.Reader) {
	wasEmpty := len(b.of[group]) == 0
	b.set(group, append(b.of[group], readBytes(saved)...))
	if wasEmpty {
		b.compacted.of[group] = int32(len(b.of[group]))
	}
}

func (b *bag) appendResult(out *vector.Vector, group int32) error {
	b.compact(group)
	cell := wire.NewReader(b.of[group])
	switch {
	case len(b.of[group]) > maxGatheredBytes:
		return tooManyValues(b.call.Func)
	case !b.call.Sorted:
		for cell.More() {
			vector.DecodeKey(out.Fields[:1], readBytes(cell))
			out.Fields[1].AppendInt(cell.Signed())
		}
		out.EndList()
	case !cell.More():
		out.AppendNull()
	default:
		return b.appendSorted(out, cell)
	}
	return nil
}

// appendSorted gives the values of a cell whose entries are pairs of a sort key and a value.
func (b *bag) appendSorted(out *vector.Vector, cell *wire.Reader) error {
	pairs, size := vector.New(b.call.Arg.Of, 0), int64(0)
	var rows []int32
	for cell.More() {
		vector.DecodeKey([]*vector.Vector{pairs}, readBytes(cell))
		row, count := pairs.Len()-1, cell.Signed()
		size += count * int64(pairs.Fields[1].RangeBytes(row, row+1)+len(b.call.Separator))
		if size > maxGatheredBytes {
			return tooManyValues(b.call.Func)
		}
		for range count {
			rows = append(rows, int32(row))
		}
	}
	if b.call.Func != plan.ListAgg {
		out.Fields[0].AppendRows(pairs.Fields[1], rows)
		out.EndList()
		return nil
	}
	for i, row := range rows {
		if i > 0 {
			out.Data = append(out.Data, b.call.Separator...)
		}
		out.Data = append(out.Data, pairs.Fields[1].Bytes(int(row))...)
	}
	out.EndBytes()
	return nil
}
