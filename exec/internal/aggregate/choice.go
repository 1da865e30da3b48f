package aggregate

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// choice is an accumulator that keeps one of the values: MIN, MAX, FIRST_VALUE or LAST_VALUE.
type choice interface {
	accumulator
	// forget empties a group if this is the value that it keeps, and reports whether the group is empty.
	forget(group int32, values *vector.Vector, row int) bool
}

func newChoice(c plan.AggregateCall) choice {
	if c.Arg.Of.Storage() == types.StoreInt {
		return &intChoice{function: c.Func}
	}
	return &keyChoice{function: c.Func}
}

// prefers reports whether a function replaces its value by a later one. Order compares the later one with it.
func prefers(function plan.AggregateFunc, order int) bool {
	return function == plan.Min && order < 0 || function == plan.Max && order > 0 || function == plan.LastValue
}

type intChoice struct {
	cells[chosenInt]
	function plan.AggregateFunc
}

type chosenInt struct {
	value   int64
	present bool
}

func (c *intChoice) offer(group int32, value int64) {
	if kept := &c.of[group]; !kept.present || prefers(c.function, cmp.Compare(value, kept.value)) {
		*kept = chosenInt{value: value, present: true}
	}
}

func (c *intChoice) add(group int32, values *vector.Vector, row int, _ int64) error {
	c.offer(group, values.Ints[row])
	return nil
}

func (c *intChoice) forget(group int32, values *vector.Vector, row int) bool {
	kept := &c.of[group]
	kept.present = kept.present && kept.value != values.Ints[row]
	return !kept.present
}

func (c *intChoice) restart(group int32) { c.of[group] = chosenInt{} }

func (c *intChoice) appendResult(out *vector.Vector, group int32) error {
	if kept := c.of[group]; kept.present {
		out.AppendInt(kept.value)
	} else {
		out.AppendNull()
	}
	return nil
}

func (c *intChoice) save(dst []byte, group int32) []byte {
	if kept := c.of[group]; kept.present {
		return appendInts(dst, 1, kept.value)
	}
	return appendInts(dst, 0)
}

func (c *intChoice) merge(group int32, saved *wire.Reader) {
	if saved.Signed() == 1 {
		c.offer(group, saved.Signed())
	}
}

// byteCells is a string of bytes for each group, which is empty until the group has a value.
type byteCells struct {
	cells[[]byte]
	bytes int64
}

func (c *byteCells) resize(n int) {
	for _, dropped := range c.of[min(n, len(c.of)):] {
		c.bytes -= int64(cap(dropped))
	}
	c.cells.resize(n)
}

func (c *byteCells) set(group int32, value []byte) {
	c.bytes += int64(cap(value) - cap(c.of[group]))
	c.of[group] = value
}

func (c *byteCells) restart(group int32)                 { c.of[group] = c.of[group][:0] }
func (c *byteCells) size() int64                         { return c.cells.size() + c.bytes }
func (c *byteCells) save(dst []byte, group int32) []byte { return appendBytes(dst, c.of[group]) }

// keyChoice keeps a value of any type, encoded as a key.
type keyChoice struct {
	byteCells
	function plan.AggregateFunc
	key      []byte
}

func (c *keyChoice) offer(group int32, key []byte) {
	if kept := c.of[group]; len(kept) == 0 || len(key) > 0 && prefers(c.function, bytes.Compare(key, kept)) {
		c.set(group, append(kept[:0], key...))
	}
}

func (c *keyChoice) add(group int32, values *vector.Vector, row int, _ int64) error {
	c.key = vector.AppendKey(c.key[:0], []*vector.Vector{values}, row)
	c.offer(group, c.key)
	return nil
}

func (c *keyChoice) forget(group int32, values *vector.Vector, row int) bool {
	c.key = vector.AppendKey(c.key[:0], []*vector.Vector{values}, row)
	if bytes.Equal(c.key, c.of[group]) {
		c.of[group] = c.of[group][:0]
	}
	return len(c.of[group]) == 0
}

func (c *keyChoice) appendResult(out *vector.Vector, group int32) error {
	if kept := c.of[group]; len(kept) > 0 {
		vector.DecodeKey([]*vector.Vector{out}, kept)
	} else {
		out.AppendNull()
	}
	return nil
}

func (c *keyChoice) merge(group int32, saved *wire.Reader) { c.offer(group, readBytes(saved)) }

// LISTAGG makes a text of at most so many bytes, and of one part in so many of the memory limit, as a record may be.
const (
	maxListBytes = 16 << 20
	listShare    = 8
)

// limitLists fits the calls of LISTAGG and PERCENTILE to a memory limit, and returns all the calls.
func (cs calls) limitLists(memoryLimit int64) calls {
	for _, c := range cs {
		if l, ok := c.accumulator.(*list); ok {
			l.limit = int(min(max(memoryLimit/listShare, vector.BatchBytes), maxListBytes))
		}
		if p, ok := c.accumulator.(*percentile); ok {
			p.limit = int(min(max(memoryLimit/listShare, vector.BatchBytes)/frequencyBytes, maxFrequencies))
		}
	}
	return cs
}

// list is LISTAGG. A cell has one byte before its text, so that an empty text is not an empty cell.
type list struct {
	byteCells
	separator string
	limit     int
}

func (l *list) extend(group int32, text []byte) {
	cell := l.of[group]
	if len(cell) == 0 {
		cell = append(cell, 0)
	} else {
		cell = append(cell, l.separator...)
	}
	l.set(group, append(cell, text...))
}

func (l *list) add(group int32, values *vector.Vector, row int, _ int64) error {
	l.extend(group, values.Bytes(row))
	return l.checkLength(group)
}

func (l *list) checkLength(group int32) error {
	switch {
	case len(l.of[group]) <= 1+l.limit:
		return nil
	case l.limit < maxListBytes:
		return diag.LimitExceeded.Wrap(fmt.Errorf(
			"LISTAGG would be longer than the limit of %d MiB, an eighth of --memory", l.limit>>20))
	default:
		return diag.LimitExceeded.Wrap(fmt.Errorf("LISTAGG would be longer than the limit of %d MiB", l.limit>>20))
	}
}

func (l *list) appendResult(out *vector.Vector, group int32) error {
	if cell := l.of[group]; len(cell) > 0 {
		out.AppendBytes(cell[1:])
	} else {
		out.AppendNull()
	}
	return nil
}

func (l *list) merge(group int32, saved *wire.Reader) {
	if cell := readBytes(saved); len(cell) > 0 {
		l.extend(group, cell[1:])
	}
}
