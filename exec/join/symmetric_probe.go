package join

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// runPiece takes rows whose cold partners have been recalled, and gives the padded rows that are
// due below until, each in its turn.
func (j *symmetricJoin) runPiece(piece []arrival, until int64) error {
	waiting := [2]bool{j.sides[plan.LeftSide].waits(), j.sides[plan.RightSide].waits()}
	dues := j.round.dues(j.watermark, waiting, plan.LeftSide, j.clock.Now, until)
	expire := func(row rowlog.Row, side plan.Side, at vector.Position) error {
		return j.found(foundExpired, &arrival{side: side, at: at}, row, rowlog.Row{})
	}
	for arrivals := range slices.Chunk(piece, rowlog.GroupRows) {
		j.warm(arrivals)
		for i := range arrivals {
			a := &arrivals[i]
			if now := j.clock.Before(a.at); dues.next < now {
				if err := dues.until(now, expire); err != nil {
					return err
				}
			}
			if err := j.take(a, len(piece) == 1); err != nil {
				return err
			}
		}
	}
	if err := dues.until(until, expire); err != nil {
		return err
	}
	j.clock.Now = until
	if err := j.drain(); err != nil {
		return err
	}
	return j.release()
}

func (j *symmetricJoin) warm(arrivals []arrival) {
	var heads [2][rowlog.GroupRows]rowlog.Ref
	var counts [2]int
	for i := range arrivals {
		other := ^arrivals[i].side & 1
		heads[other][counts[other]] = arrivals[i].head
		counts[other]++
	}
	for side, s := range j.sides {
		s.log.Warm(heads[side][:counts[side]])
	}
}

// take checks or retracts a row, and finds its candidates. With readCold, its cold ones were not recalled.
func (j *symmetricJoin) take(a *arrival, readCold bool) error {
	s := j.sides[a.side&1]
	row := s.log.Row(a.ref)
	stored := row
	if a.key != rowlog.NoKey {
		switch {
		case a.kept && (s.refusesDuplicates || s.onePerKey):
			other, found := s.log.SameKey(row, len(j.node.Keys), j.floor(a.side))
			if found && s.refusesDuplicates {
				return j.duplicateError(s, row)
			}
			if found && other.Expiry() >= row.Expiry() {
				row.Kill()
				return nil
			}
		case s.stores && a.kind.Retracts():
			var found bool
			stored, found = s.log.Twin(row, j.floor(a.side))
			if !found {
				return nil // its time to live ran out
			}
			stored.Kill()
		}
		if err := j.probe(a, row, readCold); err != nil {
			return err
		}
	}
	if !s.counted || a.kept && s.waits() {
		return nil
	}
	return j.found(foundAll, a, stored, rowlog.Row{})
}

// search says what a row's partners are like.
func (j *symmetricJoin) search(a *arrival, row rowlog.Row) rowlog.Search {
	other := ^a.side & 1
	search := rowlog.Search{Key: a.key, Floor: j.floor(other), Earliest: flow.BeforeTime, Latest: flow.AfterTime}
	if own, theirs := j.node.Stores[a.side&1].Reach, j.node.Stores[other].Reach; own != nil && theirs != nil {
		search.Earliest = flow.Shift(row.Expiry(), -own.Microseconds())
		search.Latest = flow.Shift(row.Expiry(), theirs.Microseconds())
	}
	return search
}

func (j *symmetricJoin) probe(a *arrival, row rowlog.Row, readCold bool) error {
	other := j.sides[^a.side&1]
	if !other.stores {
		return nil
	}
	search := j.search(a, row)
	if readCold && other.log.Spilled() {
		err := other.log.EachCold(&search, func(partners []rowlog.Row) error {
			for _, partner := range partners {
				if err := j.propose(a, row, partner); err != nil {
					return err
				}
			}
			return j.drain()
		})
		if err != nil {
			return err
		}
	}
	for _, ref := range other.log.Partners(&search, a.head) {
		if err := j.propose(a, row, other.log.Row(ref)); err != nil {
			return err
		}
	}
	return nil
}

// propose hands a candidate to the next stage.
func (j *symmetricJoin) propose(a *arrival, row, partner rowlog.Row) error {
	if j.node.Kind == plan.Inner {
		j.output.add(a.kind, a.at, a.side, row.Record(), partner.Record())
		return j.output.err
	}
	return j.found(foundCandidate, a, row, partner)
}

func (j *symmetricJoin) duplicateError(s *symmetricSide, row rowlog.Row) error {
	var key []string
	for i, column := range s.shape.columns[:len(j.node.Keys)] {
		value := s.shape.layout.Column(i, [][]byte{row.Record()}).Value(0)
		key = append(key, column.Name+" = "+text.Format(column.Of, value, j.env.Settings.TimeZone))
	}
	return diag.Errorf(j.node.Pos,
		"duplicate key: the join's %s input is declared unique on its key, but has a second row with %s",
		[...]string{"left", "right"}[s.side], strings.Join(key, ", ")).
		WithHint("remove the stream's PRIMARY KEY if keys repeat, or keep one row for each key with ROW_NUMBER")
}
