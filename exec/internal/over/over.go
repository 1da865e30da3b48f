// Package over computes window functions: the calls with an OVER clause.
//
// One evaluator takes a partition's rows in order, and gives each row's results once its frames are complete. A
// row enters and leaves each frame once, so a frame's length costs nothing. The strategies differ only in how they
// put rows in order: a sort below, the watermark, arrival, or a sorted map that is read again around each change.
package over

import (
	"bytes"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// New returns the operator for the node's strategy.
func New(env *flow.Env, node *plan.Over, input flow.Operator) (flow.Operator, error) {
	layout := node.Input.Columns()
	keyed := flow.Keyed{Input: plan.Types(layout), Key: plan.Indexes(layout, node.Partition)}
	keyed.Locate = map[string]func(key, value []byte) []byte{expiriesName: flow.After(flow.TimerIDAt)}
	open := openUpdating
	switch node.Strategy {
	case plan.OverSorted:
		return newSorted(env, node, input)
	case plan.OverByEventTime:
		open = openByEventTime
		input = keyed.Sequence(env, input, len(node.Columns()), waitsForTies(node))
	case plan.OverByArrival:
		open = openByArrival
	}
	keyed.Open = func(env *flow.Env, input flow.Operator) (flow.Operator, error) { return open(env, node, input) }
	return flow.Shard(env, keyed, input)
}

// giveReady adds to out the rows of a partition whose results are known. Their payloads must be the input's rows.
// endRow is called when a row's columns and results have been appended.
func (e *evaluator) giveReady(p *partition, out *flow.Output, endRow func() error) error {
	for {
		row, ok, err := e.next(p, out.Columns[e.width:])
		if !ok {
			return err
		}
		vector.DecodeRow(out.Columns[:e.width], row)
		if err := endRow(); err != nil {
			return err
		}
	}
}

// newSorted returns the operator for bounded rows that come in order. It has one partition at a time.
func newSorted(env *flow.Env, node *plan.Over, input flow.Operator) (flow.Operator, error) {
	e, err := newEvaluator(env, node)
	if err != nil {
		return nil, err
	}
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		out, rows, p := flow.NewOutput(plan.Types(node.Columns()), emit), newEncoder(node), &partition{}
		endRow := func() error {
			out.EndRow(vector.Insert)
			return out.FlushIfFull()
		}
		finish := func() error {
			p.ended = true
			if err := e.giveReady(p, out, endRow); err != nil {
				return err
			}
			e.closeAll()
			return e.dropStored(p.key)
		}
		e.start(p, nil)
		var present []byte
		err := input.Run(step, func(batch *vector.Batch) error {
			rows.bind(batch)
			for row := range batch.Len {
				if key := rows.partitionKey(row); !bytes.Equal(key, present) {
					if err := finish(); err != nil {
						return err
					}
					present = append(present[:0], key...)
					e.start(p, nil)
				}
				e.add(p, rows.entry(row))
				if err := e.giveReady(p, out, endRow); err != nil {
					return err
				}
			}
			e.held.Set(e.size())
			return e.trim()
		})
		if err == nil {
			err = finish()
		}
		if err != nil {
			return err
		}
		return out.Flush()
	}), nil
}

// byArrival takes each row as it comes, and gives it at once.
type byArrival struct {
	*partitions
	input flow.Operator
	rows  *encoder
	// clock is the processing time, which must not go back.
	clock *int64
}

func openByArrival(env *flow.Env, node *plan.Over, input flow.Operator) (flow.Operator, error) {
	all, err := openPartitions(env, node)
	clock := flow.Counter(env.Scope, "clock")
	return &byArrival{partitions: all, input: input, rows: newEncoder(node), clock: clock}, err
}

func (a *byArrival) Run(step *flow.Step, emit vector.Emit) error {
	a.ttl.Begin(step)
	*a.clock = max(*a.clock, step.Now.UnixMicro())
	out := flow.NewOutput(a.output, emit)
	err := a.input.Run(step, func(batch *vector.Batch) error {
		a.rows.bind(batch)
		for row := range batch.Len {
			p, err := a.find(a.rows.partitionKey(row))
			if err != nil {
				return err
			}
			arrived := a.rows.entry(row)
			arrived.point = pointOf(*a.clock)
			a.add(p, arrived)
			p.sealed, p.lastTime = p.last, *a.clock
			err = a.giveReady(p, out, func() error {
				out.EndChange(vector.Insert, batch.Positions[row])
				return out.FlushIfFull()
			})
			if err == nil {
				err = a.release(p)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		return err
	}
	return a.endStep(step, *a.clock)
}
