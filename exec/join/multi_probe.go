package join

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/state/rowlog"
)

const (
	// probeRows is how many rows a probe tests, or hands on, at once: few enough that they stay in the cache.
	probeRows = 1024
	// coldRowsPerSearch is how many cold rows can be passed in the time of one search in memory.
	coldRowsPerSearch = 16
	// recordBytes is the size of a reference to a record.
	recordBytes = 24
)

// probeStep is a plan.Probe, compiled.
type probeStep struct {
	plan.Probe
	member *multiMember
	// joined are the members that the partial rows have before this probe.
	joined []int
	// key computes, from keyColumns, what to search for.
	keyColumns unpacker
	key        []*expr.Program
	// condition starts with the keys, so a collision of hashes cannot make the rest of it fail.
	condition, filter *rowTest
	// coldBatch is the most rows whose cold partners are expected to fit in memory together. Tasks may change it,
	// because only one runs at a time once state has spilled.
	coldBatch int
}

func (m *multiMember) compilePaths() (err error) {
	m.probes, err = m.compilePath(m.Probes)
	if err != nil {
		return err
	}
	m.padding, err = m.compilePath(m.Padding)
	return err
}

func (m *multiMember) compilePath(path []plan.Probe) (steps []*probeStep, err error) {
	j, joined := m.join, []int{m.place}
	for _, probe := range path {
		s := &probeStep{Probe: probe, member: j.members[probe.Member], joined: slices.Clip(joined)}
		s.coldBatch = math.MaxInt32
		var values []expr.Expr
		for _, key := range probe.Keys {
			values = append(values, key.Value)
		}
		s.keyColumns = j.unpacker(expr.Columns(values...))
		s.key, err = compileAll(j.env, values, expr.Columns(values...))
		if err != nil {
			return nil, err
		}
		s.condition, err = j.compileTest(expr.Conjoin(j.node.Conditions(probe)...))
		if err != nil {
			return nil, err
		}
		s.filter, err = j.compileTest(probe.Filter)
		if err != nil {
			return nil, err
		}
		if probe.Kind != plan.RepadProbe {
			joined = append(s.joined, probe.Member)
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// multiProber runs one probe for one task. It takes a batch of partial rows in stages, so that cache misses overlap:
// hash the keys, find the heads of their chains, gather candidates, test those, and extend the rows that pass.
type multiProber struct {
	*probeStep
	task *multiTask
	next func(*partialRows) error

	// in is the batch that is being probed, with the hash of each row's key and its head among the hot rows.
	in     *partialRows
	hot    rowlog.Finder
	hasher keyHasher
	hashes []rowlog.Hash
	heads  []rowlog.Ref
	// unpadded counts the rows of in that have had a partner or been padded, in an outer probe. In a repad
	// probe, matched says which rows have a partner.
	unpadded int
	matched  []bool

	// Candidate i is partners[i] for the row of in at parents[i].
	parents    []int32
	partners   [][]byte
	candidates partialRows
	refs       []rowlog.Ref

	// out is what has not been handed on, and pinned is the size of the cold rows that it may refer to.
	out    partialRows
	pinned int64
}

func newMultiProber(t *multiTask, step *probeStep, next func(*partialRows) error) *multiProber {
	members := len(t.join.members)
	return &multiProber{
		probeStep: step, task: t, next: next, candidates: newPartialRows(members), out: newPartialRows(members),
	}
}

// probe takes a batch of partial rows. What it makes of them may wait for handOn.
func (p *multiProber) probe(in *partialRows) (err error) {
	p.in, p.unpadded = in, 0
	p.hashes, err = p.hasher.hash(p.hashes[:0], p.key, p.Keys, p.keyColumns.unpack(in.records, in.len()))
	if err != nil {
		return err
	}
	p.hot = p.member.log.Hot(p.Index, p.member.pieceFloor)
	p.heads = p.hot.Heads(p.heads[:0], p.hashes)
	p.task.searched += in.len()
	if p.Kind == plan.RepadProbe {
		err = p.repad()
	} else {
		err = p.search()
	}
	p.task.hidden += p.hot.Hidden
	if err != nil || p.Kind != plan.OuterProbe {
		return err
	}
	return p.padUntil(in.len())
}

// search tests every candidate of every row, oldest first.
func (p *multiProber) search() error {
	if p.member.log.Spilled() {
		return p.searchCold()
	}
	return p.gather(0, p.in.len(), nil, math.MaxInt)
}

// searchCold is search over a log that has spilled. It takes as many rows at a time as leave room for their cold
// partners. Those of a single row are read a part at a time, so a key need not fit in memory.
func (p *multiProber) searchCold() error {
	log := p.member.log
	for from := 0; from < p.in.len(); {
		to := from + min(p.in.len()-from, p.coldBatch)
		search := log.Cold(p.Index, p.hashes[from:to], p.member.pieceFloor)
		for first := true; first || !search.Done(); first = false {
			cold, bytes, err := search.Next(p.task.probeBytes)
			if err != nil {
				return err
			}
			if !search.Done() && to-from > 1 {
				p.coldBatch, to = (to-from)/2, from
				break
			}
			if bytes <= p.task.probeBytes/2 && to-from == p.coldBatch {
				p.coldBatch *= 2
			}
			if err := p.gatherCold(from, to, &cold, bytes, search.Done()); err != nil {
				return err
			}
		}
		p.task.searched += log.ColdRows() / coldRowsPerSearch
		from = to
	}
	return nil
}

// gatherCold takes so many bytes of the cold candidates of some rows, and after the last of them the hot ones.
func (p *multiProber) gatherCold(from, to int, cold *rowlog.Finder, bytes int64, last bool) error {
	mostHot := 0
	if last {
		mostHot = math.MaxInt
	}
	if err := p.gather(from, to, cold, mostHot); err != nil {
		return err
	}
	p.pinned += bytes
	if p.pinned <= p.task.probeBytes/2 {
		return nil
	}
	return p.handOn()
}

// gather tests the candidates of some rows: those that cold has, unless it is nil, and then up to so many of the
// newest hot ones.
func (p *multiProber) gather(from, to int, cold *rowlog.Finder, mostHot int) error {
	m, changes := p.member, p.task.changes
	var coldHeads []rowlog.Ref
	if cold != nil {
		coldHeads = cold.Heads(nil, p.hashes[from:to])
	}
	arrived, _ := slices.BinarySearch(m.turns, changes[p.in.origins[from].change].turn)
	for row := from; row < to; row++ {
		if p.heads[row] == 0 && cold == nil {
			continue
		}
		c := &changes[p.in.origins[row].change]
		view := rowlog.View{Below: rowlog.AllRows, Turn: c.turn, Floor: m.floor(c.watermark)}
		if cold != nil {
			if err := p.propose(row, cold, cold.Find(p.refs[:0], coldHeads[row-from], view, math.MaxInt)); err != nil {
				return err
			}
		}
		for arrived < len(m.turns) && m.turns[arrived] < c.turn {
			arrived++
		}
		if arrived < len(m.turns) {
			view.Below = m.refs[arrived]
		}
		if err := p.propose(row, &p.hot, p.hot.Find(p.refs[:0], p.heads[row], view, mostHot)); err != nil {
			return err
		}
	}
	return p.test()
}

// propose adds a row's candidates, which are given newest first.
func (p *multiProber) propose(row int, finder *rowlog.Finder, refs []rowlog.Ref) error {
	p.refs = refs
	for i := len(refs) - 1; i >= 0; i-- {
		p.parents, p.partners = append(p.parents, int32(row)), append(p.partners, finder.Record(refs[i]))
		if len(p.parents) < probeRows {
			continue
		}
		if err := p.test(); err != nil {
			return err
		}
	}
	return nil
}

// test keeps the candidates that meet the condition, and acts on them.
func (p *multiProber) test() error {
	defer func() {
		clear(p.partners)
		p.parents, p.partners = p.parents[:0], p.partners[:0]
	}()
	p.task.searched += len(p.parents)
	if p.condition != nil && len(p.parents) > 0 {
		records := p.candidates.records
		for _, member := range p.condition.members {
			if member == p.Member {
				records[member] = append(records[member], p.partners...)
			} else {
				records[member] = appendAt(records[member], p.in.records[member], p.parents)
			}
		}
		passed, err := p.condition.passing(records, len(p.parents))
		p.candidates.reset()
		if err != nil {
			return err
		}
		p.parents, p.partners = keepAt(p.parents, passed), keepAt(p.partners, passed)
	}
	if err := p.task.join.env.Context.Err(); err != nil {
		return err
	}
	return p.accept()
}

// accept acts on the candidates, all of which are partners.
func (p *multiProber) accept() error {
	switch p.Kind {
	case plan.RepadProbe:
		for _, row := range p.parents {
			p.matched[row], p.hashes[row], p.heads[row] = true, rowlog.NoKey, 0
		}
		return nil
	case plan.OuterProbe:
		for i, row := range p.parents {
			if err := p.padUntil(int(row)); err != nil {
				return err
			}
			p.unpadded = int(row) + 1
			p.extend(int(row), p.in.origins[row], p.partners[i])
		}
	case plan.InnerProbe:
		p.out.origins = appendAt(p.out.origins, p.in.origins, p.parents)
		for _, member := range p.joined {
			p.out.records[member] = appendAt(p.out.records[member], p.in.records[member], p.parents)
		}
		p.out.records[p.Member] = append(p.out.records[p.Member], p.partners...)
	}
	return p.handOnIfFull()
}

// extend adds a row of in to out, with a record of the probed member.
func (p *multiProber) extend(row int, o origin, partner []byte) {
	p.out.origins = append(p.out.origins, o)
	for _, member := range p.joined {
		if member != p.Member {
			p.out.records[member] = append(p.out.records[member], p.in.records[member][row])
		}
	}
	p.out.records[p.Member] = append(p.out.records[p.Member], partner)
}

// padUntil pads the rows before a given one that have had no partner.
func (p *multiProber) padUntil(end int) error {
	for ; p.unpadded < end; p.unpadded++ {
		o := p.in.origins[p.unpadded]
		o.padded = true
		p.extend(p.unpadded, o, p.member.shape.null)
		if err := p.handOnIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// repad passes every row on. One that has no other partner also takes back its padded form first, or if it is
// being retracted, gives that afterwards.
func (p *multiProber) repad() error {
	p.matched = append(p.matched[:0], make([]bool, p.in.len())...)
	// The newest candidate is nearly always a partner, and then the others need not be read.
	if err := p.gather(0, p.in.len(), nil, 1); err != nil {
		return err
	}
	if err := p.search(); err != nil {
		return err
	}
	for row, o := range p.in.origins {
		padded, retracts := o, p.task.changes[o.change].kind.Retracts()
		padded.opposite = true
		if !p.matched[row] && !retracts {
			p.extend(row, padded, p.member.shape.null)
		}
		p.extend(row, o, p.in.records[p.Member][row])
		if !p.matched[row] && retracts {
			p.extend(row, padded, p.member.shape.null)
		}
		if err := p.handOnIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// handOnIfFull waits for more rows once state has spilled, since the next probe may cost a pass over cold rows.
func (p *multiProber) handOnIfFull() error {
	rowBytes := int64(recordBytes * (len(p.joined) + 2))
	if rows := p.out.len(); rows < probeRows || int64(rows)*rowBytes < p.task.probeBytes {
		return nil
	}
	return p.handOn()
}

// handOn gives the next probe the rows so far that pass the filter.
func (p *multiProber) handOn() error {
	defer p.out.reset()
	p.pinned = 0
	if p.filter != nil && p.out.len() > 0 {
		passed, err := p.filter.passing(p.out.records, p.out.len())
		if err != nil {
			return err
		}
		p.out.keep(passed)
	}
	if p.out.len() == 0 {
		return nil
	}
	return p.next(&p.out)
}
