package engine

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state"
)

// redrawGap is the least time between two drawings of a live table.
const redrawGap = 250 * time.Millisecond

// showApplied shows an endless changelog as the table that it has made so far: when it ends or is
// interrupted, and in a Live script whenever it has changed.
func (st *statement) showApplied(r *run.Run, planned *planner.Plan) error {
	rows, err := r.Scope.SortedMap("")
	if err != nil {
		return err
	}
	table := &appliedTable{rows: rows, types: types.Of(planned.Columns), stale: true}
	header := Header{Fields: planned.Columns}
	var nextDrawing time.Time
	for {
		status, err := r.Step(table.apply)
		if err != nil && st.ctx.Err() == nil {
			return err
		}
		last := err != nil || status == exec.Done
		if table.stale && (last || st.script.Live && time.Now().After(nextDrawing)) {
			began, out := time.Now(), st.newResult(header)
			drawing := out.end(table.each(out.write))
			if drawing != nil {
				return errors.Join(err, drawing)
			}
			// A large table is drawn less often, to leave most of the time to the query.
			nextDrawing = time.Now().Add(max(redrawGap, 4*time.Since(began)))
			header.Replaces, table.stale = true, false
		}
		if last {
			return err
		}
	}
}

// appliedTable is a changelog's live rows, in the order of their values, which keeps a redrawn table
// steady. An entry's value is a count of copies and then the row.
type appliedTable struct {
	rows  *state.SortedMap
	types []types.Type
	stale bool
}

func (t *appliedTable) apply(changes *vector.Batch) error {
	orders := make([]vector.Order, len(t.types))
	var key, value []byte
	for row := range changes.Len {
		key = vector.AppendOrderedKey(key[:0], changes.Columns, orders, row)
		old, _, err := t.rows.Get(key)
		if err != nil {
			return err
		}
		copies, _ := binary.Varint(old)
		if changes.Kind(row).Retracts() {
			copies--
		} else {
			copies++
		}
		if copies <= 0 {
			t.rows.Delete(key)
			continue
		}
		value = vector.AppendRow(binary.AppendVarint(value[:0], copies), changes.Columns, row)
		t.rows.Put(key, value)
	}
	t.stale = true
	return t.rows.Trim()
}

func (t *appliedTable) each(emit vector.Emit) error {
	batch := vector.NewBatch(t.types, 0)
	var emitting error
	err := t.rows.Ascend(state.Range{}, func(_, value []byte) bool {
		for copies, width := binary.Varint(value); copies > 0 && emitting == nil; copies-- {
			vector.DecodeRow(batch.Columns, value[width:])
			batch.EndRow(vector.Insert)
			if batch.Full() {
				emitting, batch = emit(batch), batch.Empty(0)
			}
		}
		return emitting == nil
	})
	err = errors.Join(err, emitting)
	if err != nil || batch.Len == 0 {
		return err
	}
	return emit(batch)
}
