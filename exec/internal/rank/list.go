package rank

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// A list of several rows becomes long at so many rows or bytes.
const (
	longRows  = 64
	longBytes = 16 << 10
)

// The flags in the first byte of a list's value.
const (
	isFull = 1 << iota
	isLong
)

// entry is a row's sort key and its encoding.
type entry struct{ order, row []byte }

// list is one partition's leaders, in order.
//
// It is stored as one value: a byte of flags, the sort key of its last row if it is full or long, and the rest.
// The rest of a short list is the sort key and encoding of each row. A long list has its rows in a sorted map, so
// that a change takes logarithmic time and the rows can spill, and the rest is their count and the last one's number.
// Storage format 1 has short lists of any length, which become long at their next change.
type list struct {
	function  plan.RankFunc
	partition []byte

	rows, lastNumber int64
	lastOrder        []byte

	long    bool
	entries []entry     // of a short list
	store   *rankedRows // of the long lists
}

// place is where an entry is: its index in a short list, or its key for a long one.
type place struct {
	index int
	key   []byte
}

func (p place) compare(other place) int {
	if p.key == nil {
		return cmp.Compare(p.index, other.index)
	}
	return bytes.Compare(p.key, other.key)
}

// fullBelow returns the sort key of the last row of a stored list, if that list is full.
func fullBelow(stored []byte) (lastOrder []byte, full bool) {
	if len(stored) == 0 || stored[0]&isFull == 0 {
		return nil, false
	}
	return wire.NewReader(stored[1:]).Bytes(), true
}

// load reads a stored value, which is empty for a new partition. A short list goes on using the value's bytes.
func (l *list) load(partition, stored []byte) error {
	l.partition, l.entries, l.lastOrder = partition, l.entries[:0], nil
	l.rows, l.lastNumber, l.long = 0, 0, len(stored) > 0 && stored[0]&isLong != 0
	if len(stored) == 0 {
		return nil
	}
	var in wire.Reader
	in.Reset(stored[1:])
	l.lastOrder = in.Bytes()
	if l.long {
		l.rows, l.lastNumber = in.Int(), in.Int()
		return in.Err()
	}
	counter := numbering{function: l.function}
	for in.More() {
		e := entry{order: in.Bytes(), row: in.Bytes()}
		counter.next(l.function != plan.RowNumber && counter.rows > 0 && bytes.Equal(e.order, l.lastOrder))
		l.entries, l.lastOrder = append(l.entries, e), e.order
	}
	l.rows, l.lastNumber = counter.rows, counter.number
	return in.Err()
}

// setOnly leaves a short list with one entry.
func (l *list) setOnly(e entry) {
	l.entries, l.lastOrder, l.rows, l.lastNumber = append(l.entries[:0], e), e.order, 1, 1
}

// appendValue appends the value of a list that is not empty.
func (l *list) appendValue(dst []byte, keep int64) []byte {
	l.lengthenIfDue()
	var flags byte
	if l.numberAfterLast() > keep {
		flags |= isFull
	}
	if l.long {
		dst = wire.AppendBytes(append(dst, flags|isLong), l.lastOrder)
		return wire.AppendInt(wire.AppendInt(dst, l.rows), l.lastNumber)
	}
	if flags&isFull != 0 {
		dst = wire.AppendBytes(append(dst, flags), l.lastOrder)
	} else {
		dst = wire.AppendBytes(append(dst, flags), "")
	}
	for _, e := range l.entries {
		dst = wire.AppendBytes(wire.AppendBytes(dst, e.order), e.row)
	}
	return dst
}

func (l *list) lengthenIfDue() {
	size := 0
	for _, e := range l.entries {
		size += len(e.order) + len(e.row)
	}
	if len(l.entries) < longRows && (size < longBytes || len(l.entries) == 1) {
		return
	}
	for _, e := range l.entries {
		l.store.addLast(l.partition, e)
	}
	clear(l.entries)
	l.long, l.entries = true, l.entries[:0]
}

// numberAfterLast returns the number of a row that comes after all the others, and ties with none.
func (l *list) numberAfterLast() int64 {
	counter := numbering{l.function, l.rows, l.lastNumber}
	return counter.next(false)
}

// ties counts the rows that have a sort key, up to most.
func (l *list) ties(order []byte, most int64) (count int64, err error) {
	if l.long {
		err = l.store.ranked.Ascend(state.Range{Prefix: slices.Concat(l.partition, order)}, func(_, _ []byte) bool {
			count++
			return count < most
		})
	}
	for _, e := range l.entries {
		if bytes.Equal(e.order, order) {
			count++
		}
	}
	return min(count, most), err
}

// shift returns how much a row of the list adds to the numbers of those after it.
func (l *list) shift(order []byte) (int64, error) {
	if l.function != plan.DenseRank {
		return 1, nil
	}
	ties, err := l.ties(order, 2)
	return 2 - ties, err
}

// insert adds a row after those that it ties with or, if first is set, before them. It returns its shift.
func (l *list) insert(e entry, first bool) (at place, shift int64, err error) {
	switch {
	case !l.long:
		at.index = sort.Search(len(l.entries), func(i int) bool {
			order := bytes.Compare(l.entries[i].order, e.order)
			return order > 0 || order == 0 && first
		})
		l.entries = slices.Insert(l.entries, at.index, e)
	case first:
		at.key = l.store.addFirst(l.partition, e)
	default:
		at.key = l.store.addLast(l.partition, e)
	}
	shift, err = l.shift(e.order)
	switch order := bytes.Compare(e.order, l.lastOrder); {
	case order > 0 || l.rows == 0:
		l.lastNumber, l.lastOrder = l.numberAfterLast(), e.order
	case order < 0 || l.function == plan.RowNumber:
		l.lastNumber += shift
	}
	l.rows++
	return at, shift, err
}

// find returns the place of the last copy of a row.
func (l *list) find(e entry) (at place, found bool, err error) {
	if l.long {
		at.key, err = l.store.find(l.partition, e)
		return at, at.key != nil, err
	}
	for at.index = len(l.entries) - 1; at.index >= 0; at.index-- {
		if bytes.Equal(l.entries[at.index].row, e.row) {
			return at, true, nil
		}
	}
	return at, false, nil
}

// last returns the last row of a list that is not empty. It stays valid when the list changes.
func (l *list) last() (e entry, at place, err error) {
	if !l.long {
		return l.entries[len(l.entries)-1], place{index: len(l.entries) - 1}, nil
	}
	key, row, err := l.store.ranked.Last(l.within())
	if key == nil {
		return e, at, cmp.Or(err, wire.ErrMalformed)
	}
	at.key = bytes.Clone(key)
	return entryOf(l.partition, at.key, bytes.Clone(row)), at, nil
}

// within is the range of a long list's keys. It ends at the last row, so that no search meets the deleted ones after.
func (l *list) within() state.Range {
	end := vector.AppendIntKey(slices.Concat(l.partition, l.lastOrder), math.MaxInt64)
	return state.Range{Prefix: l.partition, To: end}
}

// delete takes out the row at a place.
func (l *list) delete(e entry, at place) error {
	shift, err := l.shift(e.order)
	if err != nil {
		return err
	}
	if l.long {
		l.store.delete(at.key, e.row)
	} else {
		l.entries = slices.Delete(l.entries, at.index, at.index+1)
	}
	l.rows--
	if l.rows == 0 || !bytes.Equal(e.order, l.lastOrder) {
		l.lastNumber = min(l.lastNumber-shift, l.rows)
		return nil
	}
	last, _, err := l.last()
	l.lastOrder = last.order
	switch {
	case err != nil:
	case l.function != plan.SparseRank:
		l.lastNumber -= shift
	case !bytes.Equal(e.order, last.order):
		var ties int64
		ties, err = l.ties(last.order, l.rows)
		l.lastNumber = l.rows - ties + 1
	}
	return cmp.Or(err, l.store.trimIfDue())
}

// suffix is the rows of a list from a place on. The first of them does not tie with the row before it.
type suffix struct {
	from place
	// before has numbered the rows before the place.
	before numbering
}

func (l *list) whole() suffix { return suffix{before: numbering{function: l.function}} }

// suffixFrom returns the shortest suffix that has the row at a place, or else every row whose number is at least
// floor. It takes time in proportion to that suffix.
func (l *list) suffixFrom(target place, floor int64) (s suffix, hasTarget bool, err error) {
	s.before = numbering{l.function, l.rows, l.lastNumber}
	if l.lastNumber < floor {
		return s, false, nil
	}
	var order, key []byte
	take := func(e entry, at place) bool {
		if l.function == plan.RowNumber || s.before.rows == l.rows || !bytes.Equal(e.order, order) {
			if next := s.before; hasTarget || next.next(false) <= floor {
				return false
			}
			s.before.number--
		}
		s.before.rows--
		s.from, order, hasTarget = at, e.order, hasTarget || at.compare(target) == 0
		return true
	}
	if !l.long {
		for i := len(l.entries) - 1; i >= 0 && take(l.entries[i], place{index: i}); {
			i--
		}
		return s, hasTarget, nil
	}
	err = l.store.ranked.Descend(l.within(), func(stored, _ []byte) bool {
		if !take(entryOf(l.partition, stored, nil), place{key: stored}) {
			return false
		}
		key = append(key[:0], stored...)
		s.from.key, order = key, entryOf(l.partition, key, nil).order
		return true
	})
	return s, hasTarget, err
}

// each visits the rows of a suffix in order, with their numbers. A row is valid only during its visit.
func (l *list) each(s suffix, visit func(e entry, at place, number int64) error) (failure error) {
	counter := s.before
	if counter.rows == l.rows {
		return nil
	}
	var previous []byte
	if !l.long {
		for i := s.from.index; i < len(l.entries) && failure == nil; i++ {
			e := l.entries[i]
			tied := l.function != plan.RowNumber && i > s.from.index && bytes.Equal(e.order, l.entries[i-1].order)
			failure = visit(e, place{index: i}, counter.next(tied))
		}
		return failure
	}
	within := l.within()
	within.From = s.from.key
	err := l.store.ranked.Ascend(within, func(key, row []byte) bool {
		e := entryOf(l.partition, key, row)
		tied := counter.rows > s.before.rows && bytes.Equal(e.order, previous)
		previous = append(previous[:0], e.order...)
		failure = visit(e, place{key: key}, counter.next(tied))
		return failure == nil
	})
	return cmp.Or(failure, err)
}
