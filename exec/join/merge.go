package join

import (
	"slices"
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// merger joins two sorted inputs. A probe row's candidates are the build rows from its lower bound
// (its keys, then the band's low end) to its upper bound. Lower bounds never fall, so a build batch
// is kept only until they have passed it. That window may spill, so a run of equal keys may be of any length.
type merger struct {
	*boundedJoin
	nextBuild func() (*vector.Batch, error)
	window    *markedSpool
	// lower and upper are the places of a probe row's bounds. They are compared with the first so
	// many of sortedBy, the build side's.
	lower, upper, sortedBy []int
}

func (j *boundedJoin) sortMerge(build, probe rowSource) error {
	next, stop := flow.Pull(flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error { return build(emit) }), nil)
	defer stop()
	band := j.node.Band
	if band == nil {
		band = &plan.Band{}
	}
	m := &merger{
		boundedJoin: j, nextBuild: next, window: j.newMarkedSpool(),
		lower: j.keysThen(j.probeSide, band.Low), upper: j.keysThen(j.probeSide, band.High),
		sortedBy: j.keysThen(j.buildSide, band.Column),
	}
	defer m.window.close()
	if err := probe(m.mergeBatch); err != nil || !m.node.Kind.Preserves(m.buildSide) && m.givesPairs {
		return err
	}
	if err := m.window.each(func(block markedRows) error { return m.finish(block, m.emit) }); err != nil {
		return err
	}
	for {
		batch, err := next()
		if batch == nil || err != nil {
			return err
		}
		if err := m.finish(m.marked(m.buildSide, batch), m.emit); err != nil {
			return err
		}
	}
}

func (j *boundedJoin) keysThen(side plan.Side, column *expr.Column) []int {
	if column == nil {
		return j.keyPlaces[side]
	}
	return append(slices.Clone(j.keyPlaces[side]), plan.IndexOf(j.node.Sides[side].Columns(), column.ID))
}

func (m *merger) mergeBatch(batch *vector.Batch) error {
	probe := m.marked(m.probeSide, batch)
	for at, more := 0, true; more; {
		block, err := m.blockAt(at)
		if err != nil {
			return err
		}
		if block.Batch == nil {
			break
		}
		var found candidates
		var passed bool
		found, passed, more = m.findSorted(probe, block.Batch)
		if err := m.pair(probe, block, found, m.emit); err != nil {
			return err
		}
		if !passed {
			at++
			continue
		}
		m.window.dropFirst()
		if err := m.finish(block, m.emit); err != nil {
			return err
		}
	}
	return m.finish(probe, m.emit)
}

// blockAt returns a batch of the window, which it extends if need be, or none after the last.
func (m *merger) blockAt(at int) (markedRows, error) {
	if at < len(m.window.marks) {
		return m.window.at(at)
	}
	batch, err := m.nextBuild()
	if batch == nil || err != nil {
		return markedRows{}, err
	}
	block := m.marked(m.buildSide, batch)
	return block, m.window.append(block)
}

// findSorted also reports whether no later probe batch can need the block, and whether this one
// may have partners after it.
func (m *merger) findSorted(probe markedRows, block *vector.Batch) (found candidates, passed, more bool) {
	lower, upper, sortedBy := probe.Pick(m.lower), probe.Pick(m.upper), block.Pick(m.sortedBy)
	found.spans = make([]span, probe.Len)
	from := 0
	for row := range probe.Len {
		from = gallop(from, block.Len, func(i int) bool { return vector.CompareRows(lower, row, sortedBy, i) <= 0 })
		if from == block.Len {
			return found, true, true
		}
		if m.needsNoPartner(probe, lower, upper, row) {
			continue
		}
		to := gallop(from, block.Len, func(i int) bool { return vector.CompareRows(upper, row, sortedBy, i) < 0 })
		found.spans[row], more = span{int32(from), int32(to)}, more || to == block.Len
	}
	return found, false, more
}

func (m *merger) needsNoPartner(probe markedRows, lower, upper []*vector.Vector, row int) bool {
	keys := len(m.node.Keys)
	return m.neverMatches(lower[:keys], row) ||
		len(lower) > keys && lower[keys].IsNull(row) || len(upper) > keys && upper[keys].IsNull(row) ||
		!m.givesPairs && probe.matched != nil && probe.matched.has(int32(row))
}

// gallop returns the first number from from to end-1 for which reached is true, or end. It takes
// time logarithmic in the distance gone.
func gallop(from, end int, reached func(int) bool) int {
	length := 1
	for from+length <= end && !reached(from+length-1) {
		from, length = from+length, 2*length
	}
	return from + sort.Search(min(length-1, end-from), func(i int) bool { return reached(from + i) })
}
