package join

import (
	"slices"
	"strings"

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
	dues := j.round.dues(j.watermark, waiting, plan.LeftSide, j.clock.now, until)
	expire := func(row rowlog.Row, side plan.Side, at vector.Position) error {
		return j.found(finding{what: foundExpired, own: row, side: side, at: at})
	}
	for group := range slices.Chunk(piece, rowlog.WarmKeys) {
		j.warm(group)
		for i := range group {
			if now := j.clock.before(group[i].at); dues.next < now {
				if err := dues.until(now, expire); err != nil {
					return err
				}
			}
			if err := j.take(&group[i], len(piece) == 1); err != nil {
				return err
			}
		}
	}
	if err := dues.until(until, expire); err != nil {
		return err
	}
	j.clock.now = until
	if err := j.drain(); err != nil {
		return err
	}
	return j.release()
}

func (j *symmetricJoin) warm(group []arrival) {
	var keys [2][rowlog.WarmKeys]rowlog.Hash
	var counts [2]int
	for i := range group {
		side := group[i].side & 1
		keys[side][counts[side]] = group[i].key
		counts[side]++
	}
	for side, s := range j.sides {
		if s.stores {
			s.log.Warm(keys[side][:counts[side]], false)
			s.log.Warm(keys[1-side][:counts[1-side]], true)
		}
	}
}

// take stores or retracts a row, and finds its candidates. With readCold, its cold ones were not recalled.
func (j *symmetricJoin) take(a *arrival, readCold bool) error {
	s := j.sides[a.side&1]
	end := finding{what: foundAll, own: a.row, at: a.at, side: a.side, kind: a.kind}
	if a.key != rowlog.NoKey {
		switch {
		case a.kept && (s.refusesDuplicates || s.onePerKey):
			other, found := s.log.SameKey(a.row, len(j.node.Keys), j.floor(a.side))
			if found && s.refusesDuplicates {
				return j.duplicateError(s, a.row)
			}
			if found && other.Expiry() >= a.row.Expiry() {
				a.row.Kill()
				return nil
			}
			s.log.Link(a.row)
		case a.kept:
			s.log.Link(a.row)
		case s.stores && a.kind.Retracts():
			twin, found := s.log.Twin(a.row, j.floor(a.side))
			if !found {
				return nil // its time to live ran out
			}
			twin.Kill()
			end.own = twin
		}
		if err := j.probe(a, readCold); err != nil {
			return err
		}
	}
	if !s.counted || a.kept && s.waits() {
		return nil
	}
	return j.found(end)
}

func (j *symmetricJoin) probe(a *arrival, readCold bool) error {
	other := j.sides[^a.side&1]
	if !other.stores {
		return nil
	}
	floor := j.floor(other.side)
	if readCold && other.log.Spilled() {
		err := other.log.EachCold(a.key, floor, func(partners []rowlog.Row) error {
			for _, partner := range partners {
				if err := j.found(a.candidate(partner)); err != nil {
					return err
				}
			}
			return j.drain()
		})
		if err != nil {
			return err
		}
	}
	for _, ref := range other.log.Partners(a.key, floor) {
		if err := j.found(a.candidate(other.log.Row(ref))); err != nil {
			return err
		}
	}
	return nil
}

func (a *arrival) candidate(partner rowlog.Row) finding {
	return finding{what: foundCandidate, own: a.row, partner: partner, at: a.at, side: a.side, kind: a.kind}
}

func (j *symmetricJoin) duplicateError(s *symmetricSide, row rowlog.Row) error {
	var key []string
	for i, column := range s.shape.columns[:len(j.node.Keys)] {
		value := s.shape.layout.Column(i, [][]byte{row.Record()}).Value(0)
		key = append(key, column.Name+" = "+text.Format(column.Of, value, j.env.Settings.TimeZone))
	}
	return diag.Errorf(j.node.Pos, "duplicate key: the join's %s input is declared unique on its key, but has a second row with %s",
		[...]string{"left", "right"}[s.side], strings.Join(key, ", ")).
		WithHint("remove the stream's PRIMARY KEY if keys repeat, or keep one row for each key with ROW_NUMBER")
}
