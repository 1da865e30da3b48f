package over

import (
	"bytes"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// updating keeps every row in order, with the results that it last gave. After a change it evaluates again the rows
// whose frames may have had the changed one, and updates those whose results differ.
//
// Two things keep that from reading a whole partition. The evaluator stays at the partition's end, so a row that
// goes last is only added. And where frames start at the first row, snapshots of it are kept along the way.
type updating struct {
	*partitions
	input  flow.Operator
	rows   *encoder
	behind plan.Extent
	// sorted maps a row's partition, sort key and number to its results and its entry.
	sorted *state.SortedMap
	// snapshots has, under the keys of a few rows, the evaluator's state once it had taken them.
	snapshots *state.SortedMap
	numbers   *int64

	// These are for the change under way. changed is the key of its row.
	out     *flow.Output
	changed []byte
	kind    vector.Kind
	at      vector.Position

	results          []*vector.Vector
	encoded, scratch []byte
	// rewritten counts the bytes that were put in sorted since it was trimmed.
	rewritten int
}

const (
	numberBytes     = 8
	rowsPerSnapshot = 32
)

func openUpdating(env *flow.Env, node *plan.Over, input flow.Operator) (_ flow.Operator, err error) {
	u := &updating{
		input: input, rows: newEncoder(node), numbers: flow.Counter(env.Scope, "arrivals"),
		results: vector.NewBatch(plan.Types(node.Results()), 1).Columns,
	}
	u.behind, _ = node.Extents()
	u.partitions, err = openPartitions(env, node)
	if err != nil {
		return nil, err
	}
	u.sorted, err = env.Scope.SortedMap("rows")
	if err != nil {
		return nil, err
	}
	u.snapshots, err = env.Scope.SortedMap("snapshots")
	return u, err
}

func (u *updating) Run(step *flow.Step, emit vector.Emit) error {
	u.out = flow.NewOutput(u.output, emit)
	err := u.input.Run(step, func(batch *vector.Batch) error {
		u.rows.bind(batch)
		for row := range batch.Len {
			u.kind, u.at = batch.Kind(row), batch.Positions[row]
			if err := u.apply(row); err != nil {
				return err
			}
		}
		return u.trimRows()
	})
	if err == nil {
		err = u.out.Flush()
	}
	if err != nil {
		return err
	}
	return u.endStep(step, flow.BeforeTime)
}

func (u *updating) trimRows() error { return errors.Join(u.sorted.Trim(), u.snapshots.Trim()) }

func (u *updating) apply(row int) error {
	p, err := u.find(u.rows.partitionKey(row))
	if err != nil {
		return err
	}
	u.changed = u.rows.appendOrder(append(u.changed[:0], p.key...), 0, row)
	if u.kind.Retracts() {
		err = u.remove(p, u.rows.entry(row))
	} else {
		err = u.insert(p, u.rows.entry(row))
	}
	if err != nil {
		return err
	}
	return u.release(p)
}

// remove takes out the latest copy of a row. There is none if a time to live below has let it expire.
func (u *updating) remove(p *partition, row entry) error {
	var key, results []byte
	err := u.sorted.Descend(state.Range{Prefix: u.changed}, func(candidate, value []byte) bool {
		given, stored := cutBytes(value)
		if bytes.Equal(decodeEntry(stored).payload, row.payload) {
			key, results = bytes.Clone(candidate), bytes.Clone(given)
		}
		return key == nil
	})
	if key == nil {
		return err
	}
	u.changed = key
	u.sorted.Delete(key)
	if err := u.give(u.kind, row.payload, results); err != nil {
		return err
	}
	return u.reevaluate(p, row.point)
}

func (u *updating) insert(p *partition, row entry) error {
	last, _, err := u.sorted.Last(state.Range{Prefix: p.key})
	if err != nil {
		return err
	}
	goesLast := last == nil
	if last != nil && p.count > 0 {
		order := bytes.Compare(withoutNumber(last), u.changed)
		goesLast = order < 0 || order == 0 && !u.ahead.Range
	}
	*u.numbers++
	u.changed = vector.AppendIntKey(u.changed, *u.numbers)
	u.scratch = row.append(wire.AppendBytes(u.scratch[:0], ""))
	u.sorted.Put(u.changed, u.scratch)
	if !goesLast || u.ahead.PassesPeers() {
		return u.reevaluate(p, row.point)
	}
	if _, err := u.take(p, u.changed, row, span{}); err != nil {
		return err
	}
	p.sealed = p.last
	_, err = u.settle(p, span{})
	return err
}

func withoutNumber(key []byte) []byte { return key[:len(key)-numberBytes] }

// span is the keys of the first and the last row whose results a change may affect. Nil sets no bound.
type span struct{ first, last []byte }

// reevaluate updates the rows around the changed one, which has a point. It leaves p empty unless that can take a
// row which goes last.
func (u *updating) reevaluate(p *partition, at point) error {
	affected, from, err := u.rewind(p, at)
	if err != nil {
		return err
	}
	done := false
	for cursor := flow.NewCursor(u.sorted, state.Range{Prefix: p.key, From: from}); !done; {
		found, err := cursor.Next()
		if err != nil {
			return err
		}
		if !found {
			break
		}
		_, stored := cutBytes(cursor.Value)
		done, err = u.take(p, cursor.Key, decodeEntry(stored), affected)
		if err != nil {
			return err
		}
	}
	if !done {
		p.sealed, p.ended = p.last, u.ahead.PassesPeers()
		done, err = u.settle(p, affected)
	}
	// After a removal, a row that goes last may need rows from further back than those that were read.
	if err != nil || !done && !p.ended && (u.behind.Whole || !u.kind.Retracts()) {
		return err
	}
	return u.restart(p, nil)
}

// rewind takes p back to before the changed row. It returns the affected rows, and the key from which to go on.
func (u *updating) rewind(p *partition, at point) (affected span, from []byte, err error) {
	if u.behind.Whole {
		if err := flow.Drain(u.snapshots, state.Range{Prefix: p.key, From: u.changed}, nil); err != nil {
			return span{}, nil, err
		}
		key, saved, err := u.snapshots.Last(state.Range{Prefix: p.key})
		if err != nil {
			return span{}, nil, err
		}
		if key != nil {
			from = append(slices.Clone(key), 0)
		}
		return span{}, from, u.restart(p, saved)
	}
	affected.last, _, err = u.reach(p, u.changed, at, u.behind, false)
	if err != nil {
		return span{}, nil, err
	}
	affected.first, at, err = u.reach(p, u.changed, at, u.ahead, true)
	if err != nil {
		return span{}, nil, err
	}
	from, _, err = u.reach(p, affected.first, at, u.behind, true)
	if err != nil {
		return span{}, nil, err
	}
	return affected, from, u.restart(p, nil)
}

// reach returns the key and point of the furthest row within an extent of a row, on one side of it.
func (u *updating) reach(p *partition, key []byte, at point, extent plan.Extent, back bool) ([]byte, point, error) {
	scan, within, distance, side := u.sorted.Ascend, state.Range{Prefix: p.key}, extent.Distance, 1
	if back {
		scan, within.To, side = u.sorted.Descend, key, -1
		distance.Offset, distance.Float = -distance.Offset, -distance.Float
	} else {
		within.From = append(slices.Clone(key), 0)
	}
	furthest, edge, rows := bytes.Clone(key), at.plus(distance), int64(0)
	err := scan(within, func(candidate, value []byte) bool {
		_, stored := cutBytes(value)
		there, _ := cutPoint(stored)
		near := bytes.Equal(withoutNumber(candidate), withoutNumber(key)) || u.measures && side*there.compare(edge) <= 0
		rows++
		if !extent.Whole && rows > extent.Rows && (!extent.Range || !near) {
			return false
		}
		furthest, at = append(furthest[:0], candidate...), there
		return true
	})
	return furthest, at, err
}

// take gives the evaluator a row, with its key for a payload. It reports whether every affected row is up to date.
func (u *updating) take(p *partition, key []byte, row entry, affected span) (done bool, err error) {
	row.payload = key
	u.add(p, row)
	done, err = u.settle(p, affected)
	if err == nil && u.behind.Whole && !u.ahead.Whole && p.count%rowsPerSnapshot == 0 && u.savesAll(p) {
		u.scratch = u.save(u.scratch[:0], p)
		u.snapshots.Put(key, u.scratch)
	}
	return done, err
}

// settle updates the rows that are ready, and reports whether it came to one past those that are affected.
func (u *updating) settle(p *partition, affected span) (done bool, err error) {
	for {
		for _, column := range u.results {
			column.Truncate(0)
		}
		key, ok, err := u.next(p, u.results)
		switch {
		case !ok:
			return false, err
		case affected.last != nil && bytes.Compare(key, affected.last) > 0:
			return true, nil
		case bytes.Compare(key, affected.first) < 0:
			continue
		}
		if err := u.update(key); err != nil {
			return false, err
		}
	}
}

// update gives a row with its new results, unless they are its old ones. The row that is new has none.
func (u *updating) update(key []byte) error {
	value, _, err := u.sorted.Get(key)
	if err != nil {
		return err
	}
	given, stored := cutBytes(value)
	u.encoded = vector.AppendRow(u.encoded[:0], u.results, 0)
	if bytes.Equal(given, u.encoded) {
		return nil
	}
	row, kind := decodeEntry(stored).payload, u.kind
	if len(given) > 0 {
		kind = vector.UpdateAfter
		if err := u.give(vector.UpdateBefore, row, given); err != nil {
			return err
		}
	}
	if err := u.give(kind, row, u.encoded); err != nil {
		return err
	}
	u.scratch = append(wire.AppendBytes(u.scratch[:0], u.encoded), stored...)
	u.sorted.Put(key, u.scratch)
	u.rewritten += len(u.scratch) + len(key)
	if u.rewritten < vector.BatchBytes/4 {
		return nil
	}
	u.rewritten = 0
	return u.trimRows()
}

func (u *updating) give(kind vector.Kind, row, results []byte) error {
	vector.DecodeRow(u.out.Columns[:u.width], row)
	vector.DecodeRow(u.out.Columns[u.width:], results)
	u.out.EndChange(kind, u.at)
	return u.out.FlushIfFull()
}
