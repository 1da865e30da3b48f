package why

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A join matches little if it has made fewer pairs than one for every fewRows rows of its smaller side. It is not
	// judged until some side has had so many.
	fewRows = 100
	// sampleRows is how many rows of one side are compared with the other.
	sampleRows = 64
	// comparedPerRow bounds the pairs that a sample tests, for each row of the other side.
	comparedPerRow = 8
)

// Watch tells of a join that matches little. It counts the rows of each input and the pairs. While the pairs are few,
// it also compares a sample of one side with all of the other, so a join that matches pays only for the counting.
type Watch struct {
	env  Env
	node plan.Node
	// pairs counts those that matched. A join of two counts them itself, and of any other its output is counted.
	pairs atomic.Int64
	rows  []atomic.Int64
	links []*link
}

// link is two inputs of a join that are equated.
type link struct {
	watch  *Watch
	inputs [2]int
	// hops has the way from each of the two to the other.
	hops [2]*hop
	// settled is set once the sample takes no more rows.
	settled atomic.Bool

	mu sync.Mutex
	// early has the rows of each side that came before the sample was drawn.
	early [2][]*vector.Batch
	// sample is nil until it is drawn, from side. It is nil again if it has missed some of the other side's rows.
	sample *examiner
	side   int
}

// NewWatch returns the watch of a node, or nil if it is not a join on keys in which rows are meant to meet.
func NewWatch(env Env, node plan.Node) *Watch {
	switch node := node.(type) {
	case *plan.Join:
		// An index lookup does not read its table, and a threshold is a filter.
		unwatched := node.Algorithm == plan.IndexNestedLoopJoin || node.Algorithm == plan.ThresholdJoin
		if node.Kind == plan.Anti || len(node.Keys) == 0 || unwatched {
			return nil
		}
	case *plan.AsofJoin, *plan.MultiJoin:
	default:
		return nil
	}
	w := &Watch{env: env, node: node, rows: make([]atomic.Int64, len(node.Inputs()))}
	for _, h := range hopsFrom(node, 0, plan.Clauses{}) {
		for from, input := range node.Inputs() {
			if own := expr.SetOf((*input).Columns()); from != h.input && h.startsIn(own) {
				h.keepTestsOf(own.With(h.columns...))
				w.links = append(w.links, &link{
					watch: w, inputs: [2]int{from, h.input}, hops: [2]*hop{h, h.reversed(*input)},
				})
				break
			}
		}
	}
	return w
}

// startsIn reports whether the hop has keys, and some columns are enough for them.
func (h *hop) startsIn(own expr.ColumnSet) bool {
	return len(h.keys) > 0 && !slices.ContainsFunc(h.keys, func(key hopKey) bool { return !own.Covers(key.own) })
}

// keepTestsOf drops the tests that need other columns, or whose evaluation could be noticed.
func (h *hop) keepTestsOf(columns expr.ColumnSet) {
	h.tests = slices.DeleteFunc(h.tests, func(t test) bool {
		return !columns.Covers(t.condition) || !expr.Deterministic(t.condition)
	})
}

// reversed returns the hop from the partners back to the rows of a node.
func (h *hop) reversed(to plan.Node) *hop {
	back := &hop{name: plan.Label(to), columns: to.Columns(), tests: h.tests}
	for _, key := range h.keys {
		back.keys = append(back.keys, hopKey{key.theirs, key.own, key.nullsMatch})
	}
	return back
}

// Inputs returns the join's inputs, watched, and gives env the counter of pairs. The watch may be nil.
func (w *Watch) Inputs(env *flow.Env, inputs []flow.Operator) []flow.Operator {
	if w == nil {
		return inputs
	}
	if _, countsItself := w.node.(*plan.Join); countsItself {
		env.Pairs = &w.pairs
	}
	watched := make([]flow.Operator, len(inputs))
	for i, input := range inputs {
		watched[i] = observed(env, input, func(batch *vector.Batch) { w.take(i, batch) })
	}
	return watched
}

// Output returns what runs in the place of the join's operator. The watch may be nil.
func (w *Watch) Output(env *flow.Env, operator flow.Operator) flow.Operator {
	if w == nil || env.Pairs != nil {
		return operator
	}
	return observed(env, operator, func(batch *vector.Batch) { w.pairs.Add(int64(batch.Len)) })
}

// observed shows each batch of an operator to a function that is safe for concurrent use.
func observed(env *flow.Env, operator flow.Operator, see func(*vector.Batch)) flow.Operator {
	stage := func(batch *vector.Batch, emit vector.Emit) error {
		see(batch)
		return emit(batch)
	}
	inLine := flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return operator.Run(step, func(batch *vector.Batch) error { return stage(batch, emit) })
	})
	if _, spreads := operator.(flow.Spreader); !spreads {
		return inLine
	}
	return flow.Staged(env, inLine, operator, stage)
}

func (w *Watch) take(input int, batch *vector.Batch) {
	for _, l := range w.links {
		if side := slices.Index(l.inputs[:], input); side >= 0 && !l.settled.Load() {
			l.take(side, batch, w.rows[input].Load()+int64(batch.Len))
		}
	}
	w.rows[input].Add(int64(batch.Len))
}

// counts returns the rows of the link's smaller and larger side.
func (l *link) counts() (smaller, larger int64) {
	a, b := l.watch.rows[l.inputs[0]].Load(), l.watch.rows[l.inputs[1]].Load()
	join, ok := l.watch.node.(*plan.Join)
	if ok && slices.ContainsFunc(join.Keys, func(key plan.JoinKey) bool { return key.Filter != 0 }) {
		// The scans have dropped the other side's rows that have no partner, so those have not been counted.
		built := l.watch.rows[join.Build].Load()
		return built, built
	}
	return min(a, b), max(a, b)
}

// take is given a batch of one side, with which that side has so many rows.
func (l *link) take(side int, batch *vector.Batch, rows int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	smaller, _ := l.counts()
	switch pairs := l.watch.pairs.Load(); {
	case l.settled.Load():
	case pairs > 0 && pairs*fewRows >= 2*smaller:
		l.giveUp()
	case l.sample == nil:
		l.early[side] = append(l.early[side], batch)
		// The early rows are outside the memory account, so wide ones are not waited for.
		if rows >= fewRows || batch.Size()*fewRows > vector.BatchBytes*int64(batch.Len) {
			l.draw(side)
		}
	case side != l.side:
		l.compare(batch, rows)
	}
}

func (l *link) giveUp() {
	l.sample, l.early = nil, [2][]*vector.Batch{}
	l.settled.Store(true)
}

// draw takes the sample from the early rows of one side.
func (l *link) draw(side int) {
	early, sample := l.early, emptyRows(l.hops[1-side].columns)
	for _, batch := range early[side] {
		for row := 0; row < batch.Len && sample.Len < sampleRows; row += max(batch.Len/sampleRows, 1) {
			if !batch.Kind(row).Retracts() {
				sample.AppendRange(&vector.Batch{Len: batch.Len, Columns: batch.Columns}, row, row+1)
			}
		}
	}
	x, err := l.watch.env.newExaminer(l.hops[side], sample)
	if err != nil {
		l.giveUp()
		return
	}
	l.sample, l.side, l.early = x, side, [2][]*vector.Batch{}
	for _, batch := range early[1-side] {
		if l.sample != nil {
			l.compare(batch, fewRows)
		}
	}
}

func (l *link) compare(partners *vector.Batch, rows int64) {
	// An error is the end of the query's context, which its operators report.
	if l.sample.add(partners, nil) != nil || l.sample.compared > comparedPerRow*rows+sampleRows<<14 {
		l.giveUp()
	} else if l.commonest() == paired {
		l.settled.Store(true)
	}
}

// commonest returns the closeness that most of the sample has.
func (l *link) commonest() closeness {
	var counts [paired + 1]int
	for _, f := range l.sample.findings {
		counts[f.closeness]++
	}
	return closeness(slices.Index(counts[:], slices.Max(counts[:])))
}

// Notice says that the join matches little, and most likely why. It is empty if the join matches enough.
func (w *Watch) Notice() (notice string) {
	for _, l := range w.links {
		l.mu.Lock()
		text, hasCause := l.notice()
		l.mu.Unlock()
		if hasCause {
			return text
		}
		if len(w.links) == 1 {
			notice = text
		}
	}
	return notice
}

func (l *link) notice() (text string, hasCause bool) {
	smaller, larger := l.counts()
	pairs := l.watch.pairs.Load()
	// Where the sample has partners, the pairs are waiting for the watermark, or another link is at fault.
	if larger < fewRows || pairs*fewRows >= smaller || l.sample != nil && l.commonest() == paired {
		return "", false
	}
	text = fmt.Sprintf("the join of %s and %s matched %s of %s", l.hops[1].name, l.hops[0].name, humanize.Comma(pairs),
		spellCount(smaller, "row"))
	if l.sample != nil {
		text += ": " + l.cause()
	}
	return text + " (EXPLAIN WHY tells of single rows)", l.sample != nil
}

// cause spells the commonest verdict of the sample.
func (l *link) cause() string {
	x, commonest := l.sample, l.commonest()
	row := slices.IndexFunc(x.findings, func(f finding) bool { return f.closeness == commonest })
	switch f := x.findings[row]; commonest {
	case nullKey:
		return expr.String(f.failed) + " is mostly NULL"
	case noKey:
		return "the keys do not meet; for one, " + x.spellNoKey(row)
	case otherKey:
		return "the keys differ in case, spaces or leading zeros, as in " +
			x.env.spellValues(f.pair, 0, expr.Columns(f.failed))
	case outOfBound:
		return x.spellDistance()
	default:
		return "the keys meet, but the rest of the condition fails; for one, " + x.env.spellFailure(f.failed, f.pair, 0)
	}
}

// spellDistance tells how far apart the pairs that are out of bounds usually are.
func (x *examiner) spellDistance() string {
	const zoneStep, zoneSlack, furthestZone = 15 * time.Minute, 3 * time.Minute, 26 * time.Hour
	var distances []time.Duration
	for _, f := range x.findings {
		if f.closeness == outOfBound && f.bound != nil {
			distances = append(distances, micros(f.apart).Abs())
		}
	}
	if len(distances) == 0 {
		return "the keys meet, but outside the bound"
	}
	slices.Sort(distances)
	median := distances[len(distances)/2]
	zone := median.Round(zoneStep)
	if zone > zoneStep && zone <= furthestZone && (median-zone).Abs() <= zoneSlack {
		return "the keys meet, but about " + spellSeconds(zone) + " apart: is one side in another time zone?"
	}
	if median >= 10*time.Second {
		median = median.Round(time.Second)
	}
	return "the keys meet, but about " + spellSeconds(median) + " apart, which is outside the time bound"
}
