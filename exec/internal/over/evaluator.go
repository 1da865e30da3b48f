package over

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/aggregate"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/tape"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// evaluator computes a node's calls for the rows of partitions, which must be added in order.
//
// A partition has two tapes. One has the rows that wait for their results. The other has the calls' arguments, and
// two readers for each frame: rows enter the frame at its head, and leave at its tail. Both only move forward.
type evaluator struct {
	ctx   context.Context
	held  *memory.Reservation
	pages *tape.Pages
	// width is the number of the input's columns.
	width    int
	measures bool
	ahead    plan.Extent
	frames   []frame
	calls    []call
	// readers is how many each partition has on its tape of arguments.
	readers int
	// groups is how many partitions have been started since closeAll.
	groups int32

	// arguments has the one row that was decoded last.
	arguments *vector.Batch
	scratch   []byte
	// untrimmed counts the bytes of the records that were added or read since the stores were trimmed.
	untrimmed int
}

// frame is one that some aggregates share. head and tail are the numbers of its readers.
type frame struct {
	plan.Frame
	head, tail int
	aggregates *aggregate.Running
}

// call is a window function. An aggregate is at some place among those of its frame. A shift has a reader, and its
// argument is at some place. CUME_DIST has a frame that ends at the row's last peer.
type call struct {
	kind                 plan.OverFunc
	n                    int64
	frame, reader, place int
}

// The names of a partition's tapes.
const (
	waitingTape   = 'w'
	argumentsTape = 'a'
)

func newEvaluator(env *flow.Env, node *plan.Over) (_ *evaluator, err error) {
	layout := argumentsOf(node)
	e := &evaluator{
		ctx: env.Context, held: env.Reserve(), width: len(node.Input.Columns()), measures: node.Measures(),
		arguments: vector.NewBatch(plan.Types(layout), 1),
	}
	_, e.ahead = node.Extents()
	lists := map[int][]plan.AggregateCall{}
	for _, planned := range node.Calls {
		c := call{kind: planned.Kind, n: planned.N}
		switch c.kind {
		case plan.OverAggregate:
			c.frame = e.frameFor(planned.Frame)
			c.place, lists[c.frame] = len(lists[c.frame]), append(lists[c.frame], planned.AggregateCall)
		case plan.OverCumeDist:
			c.frame = e.frameFor(plan.Frame{Range: true, Start: plan.FrameBound{Unbounded: true}})
		case plan.OverShift:
			c.reader, c.place = e.newReader(), plan.IndexOf(layout, planned.Arg.ID)
		}
		e.calls = append(e.calls, c)
	}
	// Stores without a name are left out of checkpoints.
	name := func(name string) string {
		if node.Strategy == plan.OverSorted {
			return ""
		}
		return name
	}
	for i := range e.frames {
		f := &e.frames[i]
		f.aggregates, err = aggregate.NewRunning(
			env.Scope, name(fmt.Sprint("values ", i)), lists[i], layout, !f.Start.Unbounded)
		if err != nil {
			return nil, err
		}
		f.aggregates.Bind(e.arguments)
	}
	e.pages, err = tape.OpenPages(env.Scope, name("pages"))
	return e, err
}

func (e *evaluator) newReader() int {
	e.readers++
	return e.readers - 1
}

func (e *evaluator) frameFor(bounds plan.Frame) int {
	if i := slices.IndexFunc(e.frames, func(f frame) bool { return f.Frame == bounds }); i >= 0 {
		return i
	}
	f := frame{Frame: bounds, head: e.newReader()}
	if !bounds.Start.Unbounded {
		f.tail = e.newReader()
	}
	e.frames = append(e.frames, f)
	return len(e.frames) - 1
}

// add takes a partition's next row.
func (e *evaluator) add(p *partition, row entry) {
	switch {
	case e.measures:
		p.last = row.point
	case p.count == 0 || !bytes.Equal(row.order, p.lastOrder):
		p.last, p.lastOrder = pointOf(p.count), append(p.lastOrder[:0], row.order...)
	}
	p.count++
	e.scratch = p.last.append(e.scratch[:0])
	e.pages.Push(p.key, waitingTape, &p.waiting, e.scratch, row.payload)
	if e.readers > 0 {
		e.pages.Push(p.key, argumentsTape, &p.arguments, e.scratch, row.arguments)
	}
	e.untrimmed += recordOverhead + len(row.payload) + len(row.arguments)
}

// recordOverhead is about what a record can add to the stores, besides its own bytes.
const recordOverhead = 64

// next appends to results those of the partition's first waiting row, if its frames are complete. It returns the
// row's payload, which is valid until the partition is next used.
func (e *evaluator) next(p *partition, results []*vector.Vector) (payload []byte, ok bool, err error) {
	index := p.front.Index
	if index == p.count || !p.ended && (e.ahead.Whole || index+e.ahead.Rows >= p.count) {
		return nil, false, e.tidy(p)
	}
	record, after, err := e.pages.Peek(p.key, waitingTape, &p.waiting, &p.front)
	if err != nil {
		return nil, false, err
	}
	at, payload := cutPoint(record)
	if e.ahead.Range && !p.ended {
		if end := at.plus(e.ahead.Distance); p.last.compare(end) <= 0 && p.sealed.compare(end) < 0 {
			return nil, false, e.tidy(p)
		}
	}
	if index == 0 || at != p.ranked {
		p.ranked, p.rank, p.denseRank = at, index+1, p.denseRank+1
	}
	for i := range e.frames {
		if err := e.slide(p, &e.frames[i], index, at); err != nil {
			return nil, false, err
		}
	}
	for i := range e.calls {
		if err := e.appendResult(results[i], p, &e.calls[i], index); err != nil {
			return nil, false, err
		}
	}
	p.front.Index, p.front.Offset = index+1, after
	return payload, true, nil
}

// slide moves a frame to the row with some index and point.
func (e *evaluator) slide(p *partition, f *frame, index int64, at point) error {
	// Rows enter up to the end, and leave up to but not including the start.
	head, end := &p.readers[f.head], limit{rows: p.count}
	switch {
	case f.End.Unbounded:
	case f.Range:
		end.ranged, end.point, end.inclusive = true, at.plus(f.End), true
	default:
		end.rows = min(end.rows, index+f.End.Offset+1)
	}
	if err := e.advance(p, f, head, end, 1); err != nil || f.Start.Unbounded {
		return err
	}
	start := limit{rows: head.Index}
	if f.Range {
		start.ranged, start.point = true, at.plus(f.Start)
	} else {
		start.rows = min(start.rows, index+f.Start.Offset)
	}
	return e.advance(p, f, &p.readers[f.tail], start, -1)
}

// limit is where a reader stops: after so many rows or, if it is ranged, at a point.
type limit struct {
	rows              int64
	ranged, inclusive bool
	point             point
}

// advance moves one of a frame's readers, and gives the rows that it passes a weight in the frame's aggregates.
func (e *evaluator) advance(p *partition, f *frame, r *tape.Reader, to limit, weight int64) error {
	for r.Index < to.rows {
		record, after, err := e.pages.Peek(p.key, argumentsTape, &p.arguments, r)
		if err != nil {
			return err
		}
		at, arguments := cutPoint(record)
		if to.ranged {
			if order := at.compare(to.point); order > 0 || order == 0 && !to.inclusive {
				return nil
			}
		}
		e.decode(arguments)
		r.Index, r.Offset = r.Index+1, after
		if err := f.aggregates.Change(p.group, weight); err != nil {
			return err
		}
		e.untrimmed += recordOverhead + len(arguments)
		if err := e.trimIfDue(); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluator) decode(arguments []byte) {
	for _, column := range e.arguments.Columns {
		column.Truncate(0)
	}
	vector.DecodeRow(e.arguments.Columns, arguments)
}

func (e *evaluator) appendResult(out *vector.Vector, p *partition, c *call, index int64) error {
	switch c.kind {
	case plan.OverAggregate:
		return e.frames[c.frame].aggregates.AppendResult(out, c.place, p.group)
	case plan.OverShift:
		return e.appendShifted(out, p, c, index+c.n)
	case plan.OverRowNumber:
		out.AppendInt(index + 1)
	case plan.OverRank:
		out.AppendInt(p.rank)
	case plan.OverDenseRank:
		out.AppendInt(p.denseRank)
	case plan.OverPercentRank:
		out.AppendFloat(float64(p.rank-1) / float64(max(p.count-1, 1)))
	case plan.OverCumeDist:
		out.AppendFloat(float64(p.readers[e.frames[c.frame].head].Index) / float64(p.count))
	case plan.OverNtile:
		out.AppendInt(tile(index, p.count, c.n))
	}
	return nil
}

// tile returns the part, from 1, that holds a row. The first parts have one more row than the others.
func tile(index, rows, parts int64) int64 {
	size, longer := rows/parts, rows%parts
	if index < longer*(size+1) {
		return index/(size+1) + 1
	}
	return (index-longer)/size + 1
}

func (e *evaluator) appendShifted(out *vector.Vector, p *partition, c *call, wanted int64) error {
	if wanted < 0 || wanted >= p.count {
		out.AppendNull()
		return nil
	}
	var record []byte
	for r := &p.readers[c.reader]; r.Index <= wanted; r.Index++ {
		var err error
		record, r.Offset, err = e.pages.Peek(p.key, argumentsTape, &p.arguments, r)
		if err != nil {
			return err
		}
	}
	_, arguments := cutPoint(record)
	e.decode(arguments)
	out.AppendRange(e.arguments.Columns[c.place], 0, 1)
	return nil
}

// tidy frees the records that every reader has passed.
func (e *evaluator) tidy(p *partition) error {
	if err := e.pages.Free(p.key, waitingTape, &p.waiting, p.front.Offset); err != nil || e.readers == 0 {
		return errors.Join(err, e.trimIfDue())
	}
	passed := int64(math.MaxInt64)
	for i := range p.readers {
		passed = min(passed, p.readers[i].Offset)
	}
	if err := e.pages.Free(p.key, argumentsTape, &p.arguments, passed); err != nil {
		return err
	}
	return e.trimIfDue()
}

func (e *evaluator) trimIfDue() error {
	if e.untrimmed < vector.BatchBytes/4 {
		return nil
	}
	return e.trim()
}

func (e *evaluator) trim() error {
	e.untrimmed = 0
	for _, f := range e.frames {
		if err := f.aggregates.Trim(); err != nil {
			return err
		}
	}
	return errors.Join(e.pages.Trim(), e.ctx.Err())
}

// size returns the bytes that the aggregates of the started partitions take.
func (e *evaluator) size() (bytes int64) {
	for _, f := range e.frames {
		bytes += f.aggregates.Size()
	}
	return bytes
}
