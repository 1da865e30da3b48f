package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// result is what a trace has found out about a tag.
type result struct {
	// Fate has no verdict yet if the tag has passed every stage with a partner in each join.
	Fate
	// story says what the stages that it passed did with it.
	story []string
	// members are the places of its rows in the groups of the aggregate that ends the path.
	members []member
}

// passes adds a stage that has let the tag through, and has something to say of it.
func (r *result) passes(operator, story string) {
	r.story = append(r.story, story)
	if r.Verdict == "" {
		r.Operator = operator
	}
}

// padded notes the first join that gave the tag without a partner.
func (r *result) padded(operator string, cause Fate) {
	if r.Verdict == "" {
		r.Operator, r.Verdict, r.Detail = operator, cause.Verdict, cause.Detail+"; the outer join pads it with NULLs"
	}
}

func (r *result) stops(operator string, cause Fate) {
	r.Operator, r.Verdict, r.Detail, r.gone = operator, cause.Verdict, cause.Detail, true
}

// fate completes the result of a tag that is followed no further.
func (r *result) fate() Fate {
	fate := r.Fate
	if fate.Verdict == "" {
		fate.Verdict, fate.Detail = Matched, cmp.Or(strings.Join(r.story, "; "), "it passes every filter")
	}
	return fate
}

// Conclude works out the fate of every tag. Call it after the last step, while the pipeline is still open.
// watermarks is nil if every input has ended.
func (t *Trace) Conclude(watermarks Watermarks) error {
	t.results = map[string]*result{}
	// last has the highest stage that has each tag. It may be missing lower down, if its row was deleted later.
	last := map[string]int{}
	for _, tag := range t.tags {
		if fate, rejected := t.rejected[tag]; rejected {
			t.results[tag] = &result{Fate: fate}
		}
		for i, s := range t.stages {
			if s.counts[tag] > 0 {
				last[tag], t.results[tag] = i, &result{Fate: Fate{Operator: t.stages[0].operator, reach: i}}
			}
		}
	}
	for i := 1; i < len(t.stages); i++ {
		j := judge{Trace: t, stage: t.stages[i], below: t.stages[i-1], watermarks: watermarks, lost: map[string]bool{}}
		for tag, highest := range last {
			if highest >= i-1 {
				j.lost[tag] = highest < i
			}
		}
		if err := j.run(); err != nil {
			return err
		}
	}
	return nil
}

// judge says what one stage did with the tags that reached it.
type judge struct {
	*Trace
	stage, below *stage
	watermarks   Watermarks
	// lost has the tags that reached the stage and have not been dealt with, and whether it failed to give each.
	lost map[string]bool
	// rows are the stage's tagged input rows, but for those that it left out as late.
	rows rowSet
}

func (j *judge) run() error {
	if j.below.rows == nil {
		return nil // the stage loses no row
	}
	j.leaveOutLate()
	if j.stage.opaque {
		j.stopLost(func(int) Fate {
			return Fate{Verdict: CannotTell, Detail: "it reaches this operator, through which rows are not followed"}
		})
		return nil
	}
	if by := grouping(j.stage.node); by != nil {
		j.group(by)
		return nil
	}
	if j.stage.hops != nil {
		return j.join()
	}
	switch node := j.stage.node.(type) {
	case *plan.Filter:
		_, stopped, err := j.env.filter(j.rows, j.below.tag, node.Condition, j.clauses)
		j.stopLost(func(row int) Fate {
			// A condition that is not deterministic may be true the second time.
			return cmp.Or(stopped[j.tagAt(row)],
				Fate{Verdict: Filtered, Detail: expr.String(node.Condition) + " was not true"})
		})
		return err
	case *plan.TableFunction:
		j.tableFunction(node)
		return nil
	default:
		j.stopLost(j.whyNotKept)
		return nil
	}
}

func (j *judge) tagAt(row int) string { return string(j.rows.column(j.below.tag).Bytes(row)) }

// stop gives a tag its fate at this stage.
func (j *judge) stop(tag string, cause Fate) {
	j.results[tag].stops(j.stage.operator, cause)
	delete(j.lost, tag)
}

// stopLost gives each tag that is lost the fate of its first row.
func (j *judge) stopLost(fateOf func(row int) Fate) {
	for row := range j.rows.Len {
		if tag := j.tagAt(row); j.lost[tag] {
			j.stop(tag, fateOf(row))
		}
	}
	for tag, lost := range j.lost {
		if lost {
			j.stop(tag, Fate{Verdict: Filtered, Detail: "it does not pass " + j.stage.node.Describe().Title})
		}
	}
}

// leaveOutLate sets rows, and stops the tags that have none of them.
func (j *judge) leaveOutLate() {
	all, lateAt := j.below.rows.decode()
	j.rows = all
	kept, taken := []int32{}, map[string]bool{}
	for row, at := range lateAt {
		if !j.stage.leftOut[at] {
			kept, taken[j.tagAt(row)] = append(kept, int32(row)), true
		}
	}
	for row, at := range lateAt {
		if tag := j.tagAt(row); !taken[tag] && j.lost[tag] {
			j.stop(tag, Fate{Verdict: Late, Detail: j.lateness[at]})
		}
	}
	j.rows = all.take(kept...)
}

func (j *judge) group(by *groupKey) {
	for row := range j.rows.Len {
		r := j.results[j.tagAt(row)]
		if len(r.members) == 0 {
			r.passes(j.stage.operator, "it counts in "+cmp.Or(
				clause("the group ", j.env.spellValues(j.rows, row, by.columns)), "the aggregate"))
		}
		r.members = append(r.members, by.memberOf(j.rows, row))
	}
}

// whyNotKept is the fate of a row that a node with one input has not given.
func (j *judge) whyNotKept(row int) Fate {
	if waits, ok := j.env.waiting(j.stage.node, 0, j.rows, row, j.watermarks); ok {
		return waits
	}
	switch node := j.stage.node.(type) {
	case *plan.Rank:
		values := j.env.spellValues(j.rows, row, slices.Concat(node.Partition, plan.SortColumns(node.Order)))
		what := "other rows rank before it"
		if node.Skip > 0 {
			what = "its rank is not among those that are kept"
		}
		return Fate{Verdict: Filtered, Detail: what + " in " + node.Describe().Title + clause("; it has ", values)}
	case *plan.ClockFilter:
		return Fate{Verdict: Filtered, Detail: "at present " + j.env.spellFailure(node.Condition, j.rows, row)}
	case *plan.Window:
		return Fate{Verdict: Filtered, Detail: "no window holds " +
			j.env.spellValues(j.rows, row, []*expr.Column{node.Time})}
	case *plan.Limit, *plan.Sort:
		return Fate{Verdict: Filtered, Detail: "it is not among the rows that LIMIT and OFFSET keep"}
	default:
		return Fate{Verdict: Filtered, Detail: "it does not pass " + node.Describe().Title}
	}
}

func (j *judge) tableFunction(node *plan.TableFunction) {
	values := func(row int) string { return j.env.spellValues(j.rows, row, expr.Columns(node.Args...)) }
	if node.Lookup == nil {
		j.stopLost(func(row int) Fate {
			detail := expr.String(node.Call()) + " gives no row" + clause(" for ", values(row))
			return Fate{Verdict: NoPartner, Detail: detail}
		})
		return
	}
	table := node.Lookup.Table.Name
	unfound := func(row int) Fate {
		for _, column := range expr.Columns(node.Args...) {
			if j.rows.column(column).IsNull(row) {
				return Fate{Verdict: NullKey, Detail: expr.String(column) + " is NULL, which equals nothing"}
			}
		}
		return Fate{Verdict: NoPartner, Detail: table + " had no partner for " + values(row)}
	}
	j.stopLost(unfound)
	for row := range j.rows.Len {
		if tag := j.tagAt(row); j.isPadded(tag) {
			j.results[tag].padded(j.stage.operator, unfound(row))
		}
	}
	j.passJoin(table)
}

// isPadded reports whether the stage gave a tag, and never with a partner in one of its optional inputs.
func (j *judge) isPadded(tag string) bool {
	return j.stage.counts[tag] > 0 && slices.Contains(j.stage.pairs[tag], 0)
}

// passJoin tells of the partners of the tags that have not been stopped.
func (j *judge) passJoin(partners string) {
	for tag := range j.lost {
		count := j.stage.counts[tag]
		if pairs := j.stage.pairs[tag]; len(pairs) > 0 {
			count = slices.Min(pairs)
		}
		story := spellCount(count, "partner") + " in " + partners
		if rows := j.below.counts[tag]; rows > 1 {
			story += fmt.Sprintf(" for its %d rows", rows)
		}
		j.results[tag].passes(j.stage.operator, story)
	}
}

func (j *judge) join() error {
	s := j.stage
	var unpaired []int32
	for row := range j.rows.Len {
		if tag := j.tagAt(row); j.lost[tag] || j.isPadded(tag) {
			unpaired = append(unpaired, int32(row))
		}
	}
	j.rows = j.rows.take(unpaired...)
	outcomes, _, err := j.env.walk(j.rows, j.below.tag, s.hops, false)
	if err != nil {
		return err
	}
	kind := plan.Inner
	if join, ok := s.node.(*plan.Join); ok {
		kind = join.Kind
	}
	for row := range j.rows.Len {
		tag := j.tagAt(row)
		if o := outcomes[tag]; o != nil {
			j.settle(tag, row, kind, o)
			delete(outcomes, tag)
		}
	}
	if !kind.LeftOnly() {
		j.passJoin(namesOf(s.hops))
		return nil
	}
	story := "it has a partner in "
	if kind == plan.Anti {
		story = "as the query asks, it has no partner in "
	}
	for tag := range j.lost {
		j.results[tag].passes(s.operator, story+namesOf(s.hops))
	}
	return nil
}

// settle deals with a tag that a join has lost or padded. row is one of its rows.
func (j *judge) settle(tag string, row int, kind plan.JoinKind, o *outcome) {
	s := j.stage
	cause, partners := cmp.Or(o.stop, o.pad), spellCount(o.partners, "partner")+" in "+namesOf(s.hops)
	waits, isWaiting := j.env.waiting(s.node, s.input, j.rows, row, j.watermarks)
	switch hasPartner := cause.Verdict == ""; {
	case hasPartner && s.tag == nil:
		// The join gives no row of this side, only the left rows that these decide on.
		j.results[tag].passes(s.operator, partners)
		delete(j.lost, tag)
		return
	case hasPartner && kind == plan.Anti:
		j.stop(tag, Fate{Verdict: Filtered, Detail: "it has " + partners + ", and the query asks for rows with none"})
		return
	case isWaiting && cause.Verdict != NullKey:
		waits.Detail += clause("; so far ", cause.Detail)
		cause = waits
	case hasPartner:
		cause = s.hops[0].excuse
		cause.Detail = "its key is in " + namesOf(s.hops) + ", but " + cause.Detail
	}
	if j.lost[tag] {
		j.stop(tag, cause)
	} else {
		j.results[tag].padded(s.operator, cause)
	}
}

func namesOf(hops []*hop) string {
	names := make([]string, len(hops))
	for i, h := range hops {
		names[i] = h.name
	}
	return strings.Join(names, "+")
}
