package rank

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// entry is a row among a partition's leaders.
type entry struct {
	// order is the row's sort key, and row its encoding.
	order, row []byte
	number     int64
	// was is the entry's place before the change under way, or -1.
	was int
}

// leaders keeps the rows of each partition that are numbered up to keep, as one value of a map. The value
// starts with a byte that says whether the list is full and, if it is, the sort key of its last row. Each
// row's sort key and encoding follow. Most rows of a long stream are turned away by that first key, and the
// rest cost time linear in keep.
type leaders struct {
	node *plan.Rank
	keep int64
	// laterWins says that a row comes before the earlier rows that it ties with.
	laterWins       bool
	columns         []types.Type
	partitionPlaces []int
	orderPlaces     []int
	orders          []vector.Order
	lists           *state.Map
	// If ttl is on, each list comes after a stamp.
	ttl flow.TTL
	// untrimmed counts the bytes put since lists was trimmed. A long list leaves a copy at each change.
	untrimmed int

	// The change under way: its partition and row, and the partition's list before and after.
	partition     []byte
	changed       entry
	before, after []entry
	encoded       []byte
}

func newLeaders(env *flow.Env, node *plan.Rank) (l *leaders, err error) {
	layout := node.Input.Columns()
	l = &leaders{
		node: node, keep: lastKept(node), laterWins: node.KeepsLast(), columns: plan.Types(node.Columns()),
		partitionPlaces: plan.Indexes(layout, node.Partition),
	}
	l.orderPlaces, l.orders = plan.SortPlaces(layout, node.Order)
	l.lists, err = env.Scope.Map("leaders")
	return l, err
}

// each calls visit for every row, with the partition and the row's order set and its list at hand.
func (l *leaders) each(batch *vector.Batch, visit func(row int, list []byte) error) error {
	partition, order := batch.Pick(l.partitionPlaces), batch.Pick(l.orderPlaces)
	if err := flow.Prefetch(l.lists, partition, batch.Len); err != nil {
		return err
	}
	for row := range batch.Len {
		l.partition = vector.AppendKey(l.partition[:0], partition, row)
		l.changed.order = vector.AppendOrderedKey(l.changed.order[:0], order, l.orders, row)
		list, _, err := l.lists.Get(l.partition)
		if err == nil {
			err = visit(row, list)
		}
		if err == nil && l.untrimmed > vector.BatchBytes {
			l.untrimmed, err = 0, l.lists.Trim()
		}
		if err != nil {
			return err
		}
	}
	l.untrimmed = 0
	return l.lists.Trim()
}

func (l *leaders) put() {
	l.lists.Put(l.partition, l.encoded)
	l.untrimmed += len(l.encoded)
}

// outranked reports whether the changed row comes after a full list. A tie with the last leader counts
// if ties go to the earlier row. It also counts for a retraction, which may be of either row.
func (l *leaders) outranked(list []byte, retracts bool) bool {
	if len(list) == 0 || list[0] == 0 {
		return false
	}
	last, _ := cutField(list[1:])
	order := bytes.Compare(l.changed.order, last)
	return order > 0 || order == 0 && l.node.Func == plan.RowNumber && (retracts || !l.laterWins)
}

// load sets before and after to a list's entries.
func (l *leaders) load(list []byte) {
	l.before = l.before[:0]
	if len(list) > 0 {
		_, list = cutField(list[1:])
	}
	for len(list) > 0 {
		e := entry{was: len(l.before)}
		e.order, list = cutField(list)
		e.row, list = cutField(list)
		l.before = append(l.before, e)
	}
	l.number(l.before)
	l.after = append(l.after[:0], l.before...)
}

// add puts the changed row in after, and returns the entries that no longer lead.
func (l *leaders) add() (displaced []entry) {
	place := sort.Search(len(l.after), func(i int) bool {
		order := bytes.Compare(l.after[i].order, l.changed.order)
		return order > 0 || order == 0 && l.laterWins
	})
	l.changed.was = -1
	l.after = slices.Insert(l.after, place, l.changed)
	kept := l.number(l.after)
	l.after, displaced = l.after[:kept], l.after[kept:]
	return displaced
}

// number numbers entries, and returns how many are to be kept.
func (l *leaders) number(entries []entry) (kept int) {
	counter := numbering{function: l.node.Func}
	for i := range entries {
		tied := l.node.Func != plan.RowNumber && i > 0 && bytes.Equal(entries[i].order, entries[i-1].order)
		entries[i].number = counter.next(tied)
		if entries[i].number <= l.keep {
			kept++
		}
	}
	return kept
}

// save stores after. The entries of before are of no use afterwards.
func (l *leaders) save() {
	if len(l.after) == 0 {
		l.lists.Delete(l.partition)
		return
	}
	l.encoded = l.encoded[:0]
	if l.ttl.On() {
		l.encoded = l.ttl.AppendStamp(l.encoded)
	}
	last := l.after[len(l.after)-1]
	if next := (numbering{l.node.Func, int64(len(l.after)), last.number}); next.next(false) > l.keep {
		l.encoded = appendField(append(l.encoded, 1), last.order)
	} else {
		l.encoded = appendField(append(l.encoded, 0), nil)
	}
	for _, e := range l.after {
		l.encoded = appendField(appendField(l.encoded, e.order), e.row)
	}
	l.put()
}

// renew notes a write to the partition that leaves its list as it is.
func (l *leaders) renew(list []byte) {
	if l.ttl.On() {
		l.encoded = append(l.ttl.AppendStamp(l.encoded[:0]), list...)
		l.put()
	}
}

// shown returns the entries that are not skipped.
func (l *leaders) shown(entries []entry) []entry {
	for len(entries) > 0 && entries[0].number <= l.node.Skip {
		entries = entries[1:]
	}
	return entries
}

func (l *leaders) write(out *vector.Batch, kind vector.Kind, e entry, at vector.Position) {
	columns := out.Columns[:len(l.columns)]
	if l.node.Number != nil {
		columns[len(columns)-1].AppendInt(e.number)
		columns = columns[:len(columns)-1]
	}
	vector.DecodeRow(columns, e.row)
	out.EndChange(kind, at)
}

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

func cutField(encoded []byte) (field, rest []byte) {
	length, width := binary.Uvarint(encoded)
	return encoded[width:][:length], encoded[width+int(length):]
}
