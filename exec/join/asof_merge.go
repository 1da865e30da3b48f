package join

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// asofMerge is the ASOF join of bounded inputs. They are sorted, stably, so that a left row's partner is the
// last right row that comes before it. It holds two batches of the right side, whatever the size of a key.
type asofMerge struct {
	node   *plan.AsofJoin
	inputs [2]flow.Operator
	// These are places in each input.
	keys, given [2][]int
	times       [2]int
	required    []int

	nextRight func() (*vector.Batch, error)
	// coming is the first right row that has not been passed, and passed the one before it.
	coming, passed mergeRow
}

// mergeRow is a row of a batch, or none if that is nil.
type mergeRow struct {
	batch *vector.Batch
	keys  []*vector.Vector
	row   int
}

func newAsofMerge(node *plan.AsofJoin, left, right flow.Operator) *asofMerge {
	m := &asofMerge{node: node, inputs: [2]flow.Operator{left, right}, required: asofRequired(node, plan.LeftSide)}
	for _, side := range streamSides {
		layout := node.Sides[side].Columns()
		m.keys[side] = plan.Indexes(layout, node.KeyColumns(side))
		m.given[side], m.times[side] = plan.Indexes(layout, node.Given(side)), plan.IndexOf(layout, node.Times[side].ID)
	}
	return m
}

func (m *asofMerge) Run(step *flow.Step, emit vector.Emit) error {
	next, stop := flow.Pull(m.inputs[plan.RightSide], step)
	defer stop()
	m.nextRight = next
	if err := m.readRight(); err != nil {
		return err
	}
	return m.inputs[plan.LeftSide].Run(step, func(batch *vector.Batch) error { return m.join(batch, emit) })
}

func (m *asofMerge) readRight() error {
	batch, err := m.nextRight()
	m.coming = mergeRow{batch: batch}
	if batch != nil {
		m.coming.keys = batch.Pick(m.keys[plan.RightSide])
	}
	return err
}

func (m *asofMerge) join(batch *vector.Batch, emit vector.Emit) error {
	left := mergeRow{batch: batch, keys: batch.Pick(m.keys[plan.LeftSide])}
	rightTypes := plan.Types(m.node.Given(plan.RightSide))
	partners, rows := vector.NewBatch(rightTypes, batch.Len), make([]int32, 0, batch.Len)
	for ; left.row < batch.Len; left.row++ {
		paired, err := m.seek(left)
		if err != nil {
			return err
		}
		if paired || m.node.Kind == plan.Left {
			rows = append(rows, int32(left.row))
			for i, place := range m.given[plan.RightSide] {
				if paired {
					partners.Columns[i].AppendRange(m.passed.batch.Columns[place], m.passed.row, m.passed.row+1)
				} else {
					partners.Columns[i].AppendNull()
				}
			}
			partners.EndRow(vector.Insert)
		}
		if len(rows) == 0 || left.row < batch.Len-1 && !partners.Full() {
			continue
		}
		result := batch.WithColumns(batch.Pick(m.given[plan.LeftSide])).Take(rows)
		if err := emit(result.WithColumns(append(result.Columns, partners.Columns...))); err != nil {
			return err
		}
		partners, rows = vector.NewBatch(rightTypes, 0), rows[:0]
	}
	return nil
}

// seek passes the right rows that come before a left one, and reports whether the last of them is its partner.
func (m *asofMerge) seek(left mergeRow) (bool, error) {
	if hasNull(left.batch, m.required, left.row) {
		return false, nil
	}
	times := left.batch.Columns[m.times[plan.LeftSide]]
	for m.coming.batch != nil {
		order := vector.CompareRows(m.coming.keys, m.coming.row, left.keys, left.row)
		if order == 0 {
			order = vector.Compare(m.coming.batch.Columns[m.times[plan.RightSide]], m.coming.row, times, left.row)
			if m.node.Forward {
				order = -order
			}
		}
		if order > 0 || order == 0 && m.node.Strict {
			break
		}
		m.passed = m.coming
		m.coming.row++
		if m.coming.row == m.coming.batch.Len {
			if err := m.readRight(); err != nil {
				return false, err
			}
		}
	}
	if m.passed.batch == nil || vector.CompareRows(m.passed.keys, m.passed.row, left.keys, left.row) != 0 {
		return false, nil
	}
	partnerTimes := m.passed.batch.Columns[m.times[plan.RightSide]]
	return m.node.Within == 0 || isWithin(m.node, times.Ints[left.row], partnerTimes.Ints[m.passed.row]), nil
}
