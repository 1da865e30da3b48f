package join

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// finding is what the probing of an outer, semi or anti join says about a row.
type finding struct {
	own, partner rowlog.Row
	at           vector.Position
	what         findingKind
	side         plan.Side
	kind         vector.Kind
	// firedEarly says that the partner's time to be padded early has passed.
	firedEarly bool
}

// maxFindings is few enough that the candidates' records stay in the cache until they are emitted.
const maxFindings = 512

type findingKind uint8

const (
	// foundCandidate: the partner's key has the same hash.
	foundCandidate findingKind = iota
	// foundAll: the row has no more candidates. For a retraction, own is the row that was stored.
	foundAll
	// foundExpired: no partner can come any more.
	foundExpired
)

func (p *prober) found(what findingKind, a *arrival, own, partner rowlog.Row) error {
	n := len(p.findings)
	p.findings = slices.Grow(p.findings, 1)[:n+1]
	f := &p.findings[n]
	f.own, f.partner, f.at, f.what, f.side, f.kind = own, partner, p.at, what, a.side, a.kind
	early := p.round.early[^a.side&1]
	f.firedEarly = early > 0 && what == foundCandidate && flow.Shift(partner.Expiry(), -early) < p.clock.Now
	if len(p.findings) < maxFindings {
		return nil
	}
	return p.resolve()
}

// drain emits all that has been found, after which no row of a log is in use.
func (p *prober) drain() error {
	if err := p.resolve(); err != nil {
		return err
	}
	return p.output.flush()
}

// resolve tests the candidates, and acts on the findings in order.
func (p *prober) resolve() error {
	for rest := p.findings; len(rest) > 0; {
		n := 0
		for ; n < len(rest) && !p.candidates.full(); n++ {
			if f := &rest[n]; f.what == foundCandidate {
				p.candidates.add(f.side, f.own.Record(), f.partner.Record())
			}
		}
		matched, err := p.candidates.test()
		if err != nil {
			return err
		}
		p.act(rest[:n], matched)
		p.candidates.reset()
		rest = rest[n:]
	}
	clear(p.findings)
	p.findings = p.findings[:0]
	return cmp.Or(p.output.err, p.env.Context.Err())
}

func (p *prober) act(findings []finding, matched []bool) {
	records, next := &p.candidates.records, 0
	for i := range findings {
		switch f := &findings[i]; {
		case f.what != foundCandidate:
			p.finish(f)
			continue
		case matched[next]:
			p.match(f, records[f.side][next], records[f.side.Other()][next])
		}
		next++
	}
}

// match counts a pair of an outer, semi or anti join, and gives what that changes, with Flink's row kinds.
func (p *prober) match(f *finding, own, partner []byte) {
	s, other := p.sides[f.side], p.sides[f.side.Other()]
	s.count(f.own, false)
	retracts := f.kind.Retracts()
	// changed says that the partner has gained its first match or lost its last.
	changed := other.count(f.partner, retracts)
	repads := changed && other.preserved && !other.timed
	if repads && !retracts {
		p.output.addAlone(vector.Delete, f.at, other.side, partner)
	}
	switch {
	case p.node.Kind == plan.Anti:
	case p.node.Kind == plan.Semi:
		if changed {
			p.output.addAlone(f.kind, f.at, other.side, partner)
		}
	case changed && f.firedEarly:
		p.output.addAlone(vector.UpdateBefore, f.at, other.side, partner)
		p.output.add(vector.UpdateAfter, f.at, f.side, own, partner)
	case retracts && !s.preserved:
		p.output.add(f.kind, f.at, f.side, own, partner)
	default:
		p.output.add(streamPadKind(f.kind), f.at, f.side, own, partner)
	}
	if repads && retracts {
		p.output.addAlone(vector.Insert, f.at, other.side, partner)
	}
}

// count gives a row one partner more or less, and reports whether that was its first or its last.
// Where partners stay, it counts to 1 only, which spares rewriting the marks of stored rows.
func (s *symmetricSide) count(row rowlog.Row, lost bool) bool {
	if !s.counted {
		return false
	}
	n := row.Matches()
	switch {
	case lost:
		row.SetMatches(max(n-1, 0))
		return n == 1
	case n == 0 || s.partnersRetract:
		row.SetMatches(n + 1)
	}
	if s.settles && !row.Dead() {
		row.Kill()
	}
	return n == 0
}

// finish gives a row by itself, if it should come out now that its partners are known.
func (p *prober) finish(f *finding) {
	if (f.own.Matches() > 0) != (p.node.Kind == plan.Semi) {
		return
	}
	kind := f.kind
	if p.node.Kind != plan.Semi && p.node.Kind != plan.Anti {
		kind = streamPadKind(kind)
	}
	p.output.addAlone(kind, f.at, f.side, f.own.Record())
}
