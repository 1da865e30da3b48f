package rank

import (
	"bytes"
	"cmp"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// leaders keeps the rows of each partition that are numbered up to keep, as a list. Most rows of a long stream
// are turned away by the start of their list's value.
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
	// untrimmed counts the bytes put since lists was trimmed. A list leaves a copy behind when its size changes.
	untrimmed int

	// The change under way: its partition and row, and the partition's list.
	partition []byte
	changed   entry
	list      list
	encoded   []byte
}

func newLeaders(env *flow.Env, node *plan.Rank) (l *leaders, err error) {
	layout := node.Input.Columns()
	l = &leaders{
		node: node, keep: lastKept(node), laterWins: node.KeepsLast(), columns: plan.Types(node.Columns()),
		partitionPlaces: plan.Indexes(layout, node.Partition),
	}
	l.orderPlaces, l.orders = plan.SortPlaces(layout, node.Order)
	l.lists, err = env.Scope.Map("leaders")
	if err != nil {
		return nil, err
	}
	l.list.function = node.Func
	l.list.store, err = newRankedRows(env, "long lists", "long list turns", node.Input.Props().Updating)
	return l, err
}

// each calls visit for every row, with the partition and the row's order set and its list at hand.
func (l *leaders) each(batch *vector.Batch, visit func(row int, list []byte) error) error {
	partition, order := batch.Pick(l.partitionPlaces), batch.Pick(l.orderPlaces)
	err := flow.EachPrefetched(l.lists, partition, batch.Len, func(row int) error {
		l.partition = vector.AppendKey(l.partition[:0], partition, row)
		l.changed.order = vector.AppendOrderedKey(l.changed.order[:0], order, l.orders, row)
		list, _, err := l.lists.Get(l.partition)
		if err == nil {
			err = visit(row, list)
		}
		if err == nil && l.untrimmed+l.list.store.untrimmed > vector.BatchBytes {
			err = l.trim()
		}
		return err
	})
	return cmp.Or(err, l.trim())
}

func (l *leaders) trim() error {
	l.untrimmed = 0
	return cmp.Or(l.lists.Trim(), l.list.store.trim())
}

func (l *leaders) put() {
	l.lists.Put(l.partition, l.encoded)
	l.untrimmed += len(l.encoded)
}

// outranked reports whether the changed row comes after a full list. A tie with the last leader counts
// if ties go to the earlier row. It also counts for a retraction, which may be of either row.
func (l *leaders) outranked(list []byte, retracts bool) bool {
	last, full := fullBelow(list)
	if !full {
		return false
	}
	order := bytes.Compare(l.changed.order, last)
	return order > 0 || order == 0 && l.node.Func == plan.RowNumber && (retracts || !l.laterWins)
}

// cut takes the rows that no longer lead out of the list, the last first, and puts them in reserves unless that is nil.
func (l *leaders) cut(reserves *rankedRows) error {
	for l.list.lastNumber > l.keep {
		e, at, err := l.list.last()
		if err == nil && reserves != nil {
			reserves.addFirst(l.partition, e)
			err = reserves.trimIfDue()
		}
		if err == nil {
			err = l.list.delete(e, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// save stores the list, which is of no use afterwards.
func (l *leaders) save() {
	if l.list.rows == 0 {
		l.lists.Delete(l.partition)
		return
	}
	l.encoded = l.encoded[:0]
	if l.ttl.On() {
		l.encoded = l.ttl.AppendStamp(l.encoded)
	}
	l.encoded = l.list.appendValue(l.encoded, l.keep)
	l.put()
}

// renew notes a write to the partition that leaves its list as it is.
func (l *leaders) renew(list []byte) {
	if l.ttl.On() {
		l.encoded = append(l.ttl.AppendStamp(l.encoded[:0]), list...)
		l.put()
	}
}

func (l *leaders) write(out *vector.Batch, kind vector.Kind, row []byte, number int64, at vector.Position) {
	columns := out.Columns[:len(l.columns)]
	if l.node.Number != nil {
		columns[len(columns)-1].AppendInt(number)
		columns = columns[:len(columns)-1]
	}
	vector.DecodeRow(columns, row)
	out.EndChange(kind, at)
}
