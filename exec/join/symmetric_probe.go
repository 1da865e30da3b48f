package join

import (
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// prober takes some of a round's rows on one goroutine, and gives their output.
type prober struct {
	*symmetricJoin
	// clock is at the row that is being taken, and at is the position or number that its output gets.
	clock  flow.Follower
	at     vector.Position
	search rowlog.Search

	// An inner join has no findings, and leaves the testing of its candidates to the output.
	findings   []finding
	candidates streamCandidates
	output     *streamOutput

	// Scratch space.
	chosen   [2][]int32
	arrivals []arrival
}

// prober returns the i-th, which it makes if need be.
func (j *symmetricJoin) prober(i int) *prober {
	for len(j.probers) <= i {
		var untested *streamCandidates
		if j.node.Kind == plan.Inner {
			untested = j.candidates
		}
		p := &prober{symmetricJoin: j, candidates: *j.candidates, output: newStreamOutput(j.env, j.pairs, untested)}
		j.probers = append(j.probers, p)
	}
	return j.probers[i]
}

// list returns, in dst's memory, the rows of a range of the round that must be taken, in order.
func (p *prober) list(dst []arrival, from, to [2]int) []arrival {
	for _, side := range streamSides {
		p.chosen[side] = p.choose(p.chosen[side], side, from[side], to[side])
	}
	return p.round.merge(dst, p.first, p.chosen)
}

// run takes rows and emits all their output. Unless numbers is nil, that has a flow.Number in place of each
// row's position. With readCold, the rows' cold partners were not recalled.
func (p *prober) run(arrivals []arrival, numbers []int32, readCold bool, emit vector.Emit) error {
	if len(arrivals) == 0 {
		return nil
	}
	defer p.output.begin(emit)()
	p.clock = p.watermark.FollowFrom(arrivals[0].at)
	for i := range arrivals {
		if i%rowlog.GroupRows == 0 {
			p.warm(arrivals[i:min(i+rowlog.GroupRows, len(arrivals))])
		}
		a := &arrivals[i]
		p.at = a.at
		if numbers != nil {
			p.at = flow.Number(int(numbers[i]), a.at)
		}
		p.output.causes++
		var err error
		if a.expired {
			err = p.found(foundExpired, a, p.turns.expired[a.ref], rowlog.Row{})
		} else {
			p.clock.Before(a.at)
			err = p.take(a, readCold)
		}
		if err != nil {
			return err
		}
	}
	return p.drain()
}

func (j *symmetricJoin) warm(arrivals []arrival) {
	var heads [2][rowlog.GroupRows]rowlog.Ref
	var counts [2]int
	var buffer [rowlog.GroupRows]rowlog.Row
	expired := buffer[:0]
	for i := range arrivals {
		if arrivals[i].expired {
			expired = append(expired, j.turns.expired[arrivals[i].ref])
		}
		other := ^arrivals[i].side & 1
		heads[other][counts[other]] = arrivals[i].head
		counts[other]++
	}
	for side, s := range j.sides {
		s.log.Warm(heads[side][:counts[side]])
	}
	rowlog.Warm(expired)
}

// take checks or retracts a row, and finds its candidates. With readCold, its cold ones were not recalled.
func (p *prober) take(a *arrival, readCold bool) error {
	s := p.sides[a.side&1]
	row := s.log.Row(a.ref)
	stored := row
	if a.key != rowlog.NoKey {
		switch {
		case a.kept && (s.refusesDuplicates || s.onePerKey):
			other, found := s.log.SameKey(row, len(p.node.Keys), p.floor(a.side, p.clock.Now))
			if found && s.refusesDuplicates {
				return p.duplicateError(s, row)
			}
			if found && other.Expiry() >= row.Expiry() {
				row.Kill()
				return nil
			}
		case s.stores && a.kind.Retracts():
			var found bool
			stored, found = s.log.Twin(row, p.floor(a.side, p.clock.Now))
			if !found {
				return nil // its time to live ran out
			}
			stored.Kill()
		}
		if err := p.probe(a, row, readCold); err != nil {
			return err
		}
	}
	if !s.counted || a.kept && s.waits() {
		return nil
	}
	return p.found(foundAll, a, stored, rowlog.Row{})
}

// partnerExpiries returns the range of the expiries that a row's partners can have.
func (j *symmetricJoin) partnerExpiries(side plan.Side, row rowlog.Row) (earliest, latest int64) {
	own, theirs := j.node.Stores[side&1].Reach, j.node.Stores[^side&1].Reach
	if own == nil || theirs == nil {
		return flow.BeforeTime, flow.AfterTime
	}
	expiry := row.Expiry()
	return flow.Shift(expiry, -own.Microseconds()), flow.Shift(expiry, theirs.Microseconds())
}

func (p *prober) probe(a *arrival, row rowlog.Row, readCold bool) error {
	other := p.sides[^a.side&1]
	if !other.stores {
		return nil
	}
	search := &p.search
	search.Key, search.Floor = a.key, p.floor(other.side, p.clock.Now)
	search.Earliest, search.Latest = p.partnerExpiries(a.side, row)
	search.Spans, search.Limit = search.Spans[:0], 0
	if p.ranges != nil && search.Passed > leastWaste {
		p.ranges.waste.Add(int64(search.Passed))
		search.Passed = 0
	}
	if p.searchesRanges() {
		search.Spans = p.appendSpans(search.Spans, a)
	}
	if p.sides[a.side&1].settles {
		search.Limit = firstCandidates
	}
	if readCold && other.log.Spilled() {
		err := other.log.EachCold(search, func(partners []rowlog.Row) error {
			for _, partner := range partners {
				if err := p.propose(a, row, partner); err != nil {
					return err
				}
			}
			return p.drain()
		})
		if err != nil {
			return err
		}
	}
	for {
		for _, ref := range other.log.Partners(search, a.head) {
			if err := p.propose(a, row, other.log.Row(ref)); err != nil {
				return err
			}
		}
		if !search.Cut {
			return nil
		}
		// One partner is enough. Testing a candidate again does no harm, since the row counts to 1 only.
		if err := p.resolve(); err != nil || row.Matches() > 0 {
			return err
		}
		search.Limit *= firstCandidates
	}
}

// firstCandidates is how many are tested for a row that settles, before so many times more are sought.
const firstCandidates = 8

// propose hands a candidate to the next stage.
func (p *prober) propose(a *arrival, row, partner rowlog.Row) error {
	if p.node.Kind == plan.Inner {
		if p.notesMatches {
			p.output.noteIfMatched(row, partner)
		}
		p.output.add(a.kind, p.at, a.side, row.Record(), partner.Record())
		return p.output.err
	}
	return p.found(foundCandidate, a, row, partner)
}

func (j *symmetricJoin) duplicateError(s *symmetricSide, row rowlog.Row) error {
	input := [...]string{"left", "right"}[s.side] + " input"
	return duplicateKeyError(j.env, j.node.Pos, input, s.shape, len(j.node.Keys), row)
}

// duplicateKeyError refuses a row whose first so many columns repeat a unique key.
func duplicateKeyError(env *flow.Env, pos diag.Pos, input string, shape *streamShape, keys int, row rowlog.Row) error {
	var key []string
	for i, column := range shape.columns[:keys] {
		value := shape.layout.Column(i, [][]byte{row.Record()}).Value(0)
		key = append(key, column.Name+" = "+text.Format(column.Of, value, env.Settings.TimeZone))
	}
	return diag.Errorf(pos,
		"duplicate key: the join's %s is declared unique on its key, but has a second row with %s",
		input, strings.Join(key, ", ")).
		WithHint("remove the stream's PRIMARY KEY if keys repeat, or keep one row for each key with ROW_NUMBER")
}
