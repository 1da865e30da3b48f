package changelog

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// Source gives a changelog to emit. It may be called more than once, and gives the same each time.
type Source func(emit vector.Emit) error

// Difference returns the changelog that deletes the rows of one snapshot and inserts those of another.
// Both have so many columns. Netting it leaves the rows in which they differ.
func Difference(from, to *tables.Snapshot, width int) Source {
	columns := make([]int, width)
	for i := range columns {
		columns[i] = i
	}
	return func(emit vector.Emit) error {
		err := from.Scan(columns).Each(func(rows *vector.Batch) error {
			kinds := slices.Repeat([]vector.Kind{vector.Delete}, rows.Len)
			return emit(&vector.Batch{Len: rows.Len, Columns: rows.Columns, Kinds: kinds})
		})
		if err != nil {
			return err
		}
		return to.Scan(columns).Each(emit)
	}
}

// Net gives emit the net effect of a changelog, so that no row is seen that the changelog only passes
// through. Key has the columns of a unique key, or is nil if there is none. A key whose row has been
// replaced gets an update, at the place of its first change. The work spills to scope.
func Net(scope *state.Scope, changes Source, key []int, emit vector.Emit) error {
	totals, err := scope.Map("")
	if err != nil {
		return err
	}
	defer totals.Close()
	n := &netting{totals: totals, key: key, emit: emit}
	add, release := n.addByKey, n.releaseByKey
	if key == nil {
		add, release = n.addByRow, n.releaseByRow
	}
	if err := changes(n.eachRow(add)); err != nil {
		return err
	}
	if err := changes(n.eachRow(release)); err != nil {
		return err
	}
	return n.flush()
}

// netting makes two passes. The first totals the changes under each key, and the second emits each
// total where its key first occurs.
type netting struct {
	totals *state.Map
	key    []int
	emit   vector.Emit

	keyColumns    []*vector.Vector
	out           *vector.Batch
	id, row, next []byte
}

func (n *netting) eachRow(visit func(changes *vector.Batch, row int) error) vector.Emit {
	return func(changes *vector.Batch) error {
		n.keyColumns = changes.Pick(n.key)
		if n.out == nil {
			n.out = changes.Empty(0)
		}
		for row := range changes.Len {
			if err := visit(changes, row); err != nil {
				return err
			}
			if n.out.Full() && changes.Kind(row) != vector.UpdateBefore {
				if err := n.flush(); err != nil {
					return err
				}
			}
		}
		return n.totals.Trim()
	}
}

func (n *netting) flush() error {
	full := n.out
	if full == nil || full.Len == 0 {
		return nil
	}
	n.out = full.Empty(0)
	return n.emit(full)
}

func (n *netting) put(kind vector.Kind, row []byte) {
	vector.DecodeRow(n.out.Columns, row)
	n.out.EndRow(kind)
}

// addByKey keeps two rows for a key, each of them empty if absent: the one that it had before the
// changelog, and the one that it has now.
func (n *netting) addByKey(changes *vector.Batch, row int) error {
	n.id = vector.AppendKey(n.id[:0], n.keyColumns, row)
	total, found, err := n.totals.Get(n.id)
	if err != nil {
		return err
	}
	n.row = vector.AppendRow(n.row[:0], changes.Columns, row)
	var before, after []byte
	if found {
		before = wire.NewReader(total).Bytes()
	}
	if !changes.Kind(row).Retracts() {
		after = n.row
	} else if !found {
		before = n.row
	}
	n.next = wire.AppendBytes(wire.AppendBytes(n.next[:0], before), after)
	n.totals.Put(n.id, n.next)
	return nil
}

func (n *netting) releaseByKey(_ *vector.Batch, row int) error {
	n.id = vector.AppendKey(n.id[:0], n.keyColumns, row)
	total, found, err := n.totals.Get(n.id)
	if !found {
		return err
	}
	in := wire.NewReader(total)
	before, after := in.Bytes(), in.Bytes()
	switch {
	case bytes.Equal(before, after):
	case len(before) == 0:
		n.put(vector.Insert, after)
	case len(after) == 0:
		n.put(vector.Delete, before)
	default:
		n.put(vector.UpdateBefore, before)
		n.put(vector.UpdateAfter, after)
	}
	n.totals.Delete(n.id)
	return nil
}

// copies returns how many copies of a row have been gained so far, and leaves the row in n.id.
func (n *netting) copies(changes *vector.Batch, row int) (int64, error) {
	n.id = vector.AppendRow(n.id[:0], changes.Columns, row)
	total, _, err := n.totals.Get(n.id)
	copies, _ := binary.Varint(total)
	return copies, err
}

func (n *netting) setCopies(copies int64) {
	n.next = binary.AppendVarint(n.next[:0], copies)
	n.totals.Put(n.id, n.next)
}

func sign(kind vector.Kind) int64 {
	if kind.Retracts() {
		return -1
	}
	return 1
}

func (n *netting) addByRow(changes *vector.Batch, row int) error {
	copies, err := n.copies(changes, row)
	n.setCopies(copies + sign(changes.Kind(row)))
	return err
}

// releaseByRow keeps a change that moves its row's count towards the total. An update stays one if
// both of its halves are kept.
func (n *netting) releaseByRow(changes *vector.Batch, row int) error {
	kind := changes.Kind(row)
	copies, err := n.copies(changes, row)
	if err != nil || copies*sign(kind) <= 0 {
		return err
	}
	n.setCopies(copies - sign(kind))
	last := n.out.Len - 1
	switch {
	case kind.Retracts():
		n.put(vector.Delete, n.id)
	case kind == vector.UpdateAfter && n.keptUpdateBefore(changes, row-1):
		n.out.Kinds[last] = vector.UpdateBefore
		n.put(vector.UpdateAfter, n.id)
	default:
		n.put(vector.Insert, n.id)
	}
	return nil
}

// keptUpdateBefore reports whether a row is the first half of an update, and the last that was kept.
func (n *netting) keptUpdateBefore(changes *vector.Batch, row int) bool {
	last := n.out.Len - 1
	return row >= 0 && last >= 0 && changes.Kind(row) == vector.UpdateBefore && n.out.Kind(last) == vector.Delete &&
		vector.CompareRows(changes.Columns, row, n.out.Columns, last) == 0
}
