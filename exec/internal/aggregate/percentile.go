package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// percentile counts each value of a group, and so can retract by itself. As in a bag, new entries are appended, and
// are sorted in when the cell is read or has doubled.
type percentile struct {
	cells[histogram]
	fractions *expr.Literal
	// limit bounds the different values of one group.
	limit int
	// capacity is that of all the cells' entries.
	capacity int
	spare    []frequency
}

type histogram struct {
	entries []frequency
	// sorted is how many of them are in order, with each value once.
	sorted int
}

type frequency struct {
	value float64
	count int64
}

const (
	frequencyBytes = int64(unsafe.Sizeof(frequency{}))
	maxFrequencies = 1 << 25
)

// byNumberOrder has NaN last.
func byNumberOrder(a, b frequency) int { return cmp.Compare(-b.value, -a.value) }

func (p *percentile) resize(n int) {
	for _, dropped := range p.of[min(n, len(p.of)):] {
		p.capacity -= cap(dropped.entries)
	}
	p.cells.resize(n)
}

func (p *percentile) size() int64 {
	return p.cells.size() + int64(p.capacity+cap(p.spare))*frequencyBytes
}

func (p *percentile) add(group int32, values *vector.Vector, row int, weight int64) error {
	const leastUnsorted = 64
	if values.Fields != nil {
		times := values.Fields[1].Ints[row] // which is 0 for NULL
		if values.Fields[0].IsNull(row) || times <= 0 {
			return nil
		}
		values, weight = values.Fields[0], weight*times
	}
	h := &p.of[group]
	p.append(h, frequency{value: values.Floats[row], count: weight})
	if len(h.entries) > 2*h.sorted+leastUnsorted {
		p.sort(h)
	}
	if h.sorted > p.limit {
		return diag.LimitExceeded.Wrap(fmt.Errorf(
			"PERCENTILE has more than the limit of %d different values in a group; ROUND them, or raise --memory",
			p.limit))
	}
	return nil
}

func (p *percentile) append(h *histogram, entry frequency) {
	p.capacity -= cap(h.entries)
	h.entries = append(h.entries, entry)
	p.capacity += cap(h.entries)
}

// sort merges the new entries in from the back. A count below 1 is dropped, since the retraction of an expired
// value leaves one.
func (p *percentile) sort(h *histogram) {
	if h.sorted == len(h.entries) {
		return
	}
	p.spare = append(p.spare[:0], h.entries[h.sorted:]...)
	slices.SortFunc(p.spare, byNumberOrder)
	old := h.sorted
	for i, entry := range slices.Backward(p.spare) {
		place, _ := slices.BinarySearchFunc(h.entries[:old], entry, byNumberOrder)
		copy(h.entries[place+i+1:], h.entries[place:old])
		h.entries[place+i], old = entry, place
	}
	kept := h.entries[:old]
	for i := old; i < len(h.entries); i++ {
		switch entry := h.entries[i]; {
		case i+1 < len(h.entries) && byNumberOrder(entry, h.entries[i+1]) == 0:
			h.entries[i+1].count = addCounts(h.entries[i+1].count, entry.count)
		case entry.count > 0:
			kept = append(kept, entry)
		}
	}
	h.entries, h.sorted = kept, len(kept)
}

// addCounts stops at the greatest number.
func addCounts(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

func (p *percentile) save(dst []byte, group int32) []byte {
	h := &p.of[group]
	p.sort(h)
	dst = appendInts(dst, int64(len(h.entries)))
	for _, entry := range h.entries {
		dst = appendInts(dst, int64(math.Float64bits(entry.value)), entry.count)
	}
	return dst
}

func (p *percentile) merge(group int32, saved *wire.Reader) {
	h := &p.of[group]
	wasEmpty := len(h.entries) == 0
	for n := saved.Signed(); n > 0 && saved.More(); n-- {
		p.append(h, frequency{value: math.Float64frombits(uint64(saved.Signed())), count: saved.Signed()})
	}
	if wasEmpty {
		h.sorted = len(h.entries)
	}
}

func (p *percentile) appendResult(out *vector.Vector, group int32) error {
	h, wanted := &p.of[group], p.fractions.Value
	p.sort(h)
	var total int64
	for _, entry := range h.entries {
		total = addCounts(total, entry.count)
	}
	switch isArray := p.fractions.Of.Kind == types.KindArray; {
	case total == math.MaxInt64:
		return diag.OutOfRange.Wrap(errors.New("overflow: the frequencies of PERCENTILE add up to more than a BIGINT"))
	case total == 0, isArray && len(wanted.Fields) == 0:
		out.AppendNull()
	case isArray:
		for _, fraction := range wanted.Fields {
			out.Fields[0].AppendFloat(h.interpolate(fraction.Float * float64(total-1)))
		}
		out.EndList()
	default:
		out.AppendFloat(h.interpolate(wanted.Float * float64(total-1)))
	}
	return nil
}

// interpolate returns the value at a place among all the copies of the values, counted from 0.
func (h *histogram) interpolate(place float64) float64 {
	below, above := math.Floor(place), math.Ceil(place)
	i, passed := 0, h.entries[0].count
	for float64(passed) <= below && i+1 < len(h.entries) {
		i++
		passed += h.entries[i].count
	}
	if float64(passed) > above || i+1 == len(h.entries) {
		return h.entries[i].value
	}
	// The conversions keep a processor from fusing the operations, which would round otherwise.
	return float64((above-place)*h.entries[i].value) + float64((place-below)*h.entries[i+1].value)
}
