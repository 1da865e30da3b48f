package why

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// Inquiry follows picked rows through a plan, by running it.
//
// One run takes them from a scan to the root, or to an aggregate. What becomes of their groups takes another run,
// because a group may have come out before the first row that is asked about went into it.
type Inquiry struct {
	Env
	Root    plan.Node
	Clauses plan.Clauses
	// Run runs a trace's plan, and has the trace conclude. It returns the watermarks that it concluded with.
	Run func(*Trace) (Watermarks, error)
	// Once says that the inputs cannot be read a second time.
	Once bool
}

// Follow returns a line for each row that is picked, in the order in which they were read. A row that several
// scans pick has one line, about the way on which it came furthest.
func (q *Inquiry) Follow(picks []plan.Pick) (lines []Line, err error) {
	type row struct {
		table *schema.Table
		place string
	}
	places := map[row][]int{}
	for _, pick := range picks {
		way, _ := routeTo(q.Root, pick.Scan)
		t := newTrace(q.Env, q.Root, q.Clauses)
		t.tagPicked(way, pick.Condition)
		fates, err := q.fates(t, way)
		if err != nil {
			return nil, err
		}
		for _, tag := range t.tags {
			fate, known := fates[tag]
			// Only equal rows of a table without a key share a tag.
			for r := (row{pick.Table(), tag}); known && len(places[r]) < int(max(t.stages[0].counts[tag], 1)); {
				places[r] = append(places[r], len(lines))
				lines = append(lines, Line{Source: sourceName(r.table), Place: tag})
			}
			for _, i := range places[row{pick.Table(), tag}] {
				if fate.beats(lines[i].Fate) {
					lines[i].Fate = fate
				}
			}
		}
		if q.Once {
			break
		}
	}
	return lines, nil
}

// fates runs a trace whose first stage is on a route, and then follows its tags' groups, if that can matter.
func (q *Inquiry) fates(t *Trace, way route) (map[string]Fate, error) {
	watermarks, err := q.Run(t)
	if err != nil {
		return nil, err
	}
	top := t.stages[len(t.stages)-1].node
	wanted := &groups{key: grouping(top), times: map[string][]int64{}, windows: map[string][]window{}}
	for _, r := range t.results {
		for _, m := range r.members {
			wanted.times[m.key] = append(wanted.times[m.key], m.time)
		}
	}
	toTop, _ := routeTo(t.Root, top)
	// The trace has added nodes to its copy of the plan, but none above the top of its path.
	way = way[:len(toTop)]
	var groupFates map[string]Fate
	matters := len(wanted.times) > 0 && q.mayLoseGroups(way, watermarks)
	if matters && !q.Once {
		next := newTrace(q.Env, q.Root, q.Clauses)
		next.tagGroups(way, wanted)
		groupFates, err = q.fates(next, way)
		if err != nil {
			return nil, err
		}
	}
	fates := map[string]Fate{}
	for tag, r := range t.results {
		fates[tag] = r.fate()
		if !matters || len(r.members) == 0 {
			continue
		}
		switch best := wanted.bestFate(r.members, groupFates); {
		case q.Once:
			story := append(r.story, "a pipe cannot be read again to follow that on")
			r.stops(operatorOf(top), Fate{Verdict: CannotTell, Detail: strings.Join(story, "; ")})
			fates[tag] = r.Fate
		case best.Verdict == "":
			waits, isWaiting := q.waiting(top, 0, rowSet{}, 0, watermarks)
			if !isWaiting {
				waits = Fate{Verdict: Filtered, Detail: "no window holds it"}
			}
			r.stops(operatorOf(top), waits)
			fates[tag] = r.Fate
		case best.Verdict != Matched && (best.gone || r.Verdict == ""):
			best.Detail, best.reach = "for its group, "+best.Detail, r.reach+1+best.reach
			fates[tag] = best
		}
	}
	return fates, nil
}

// mayLoseGroups reports whether a row that goes into the aggregate at the end of a route may yet not count.
func (q *Inquiry) mayLoseGroups(way route, watermarks Watermarks) bool {
	slots := way.slots(&q.Root)
	if windows, ok := (*slots[len(way)]).(*plan.WindowAggregate); ok {
		if w := windows.Windowing; watermarks != nil || w != nil && w.Slide > w.Size {
			return true
		}
	}
	return slices.ContainsFunc(slots[:len(way)], func(slot *plan.Node) bool { return mayLose(*slot) })
}

// groupKey says which group of an aggregate a row belongs to.
type groupKey struct {
	columns []*expr.Column
	// windowing is nil unless the aggregate assigns windows itself.
	windowing *plan.Windowing
}

// grouping returns nil for a node that is no aggregate.
func grouping(node plan.Node) *groupKey {
	switch node := node.(type) {
	case *plan.Aggregate:
		return &groupKey{columns: node.Groups}
	case *plan.WindowAggregate:
		return &groupKey{columns: node.Groups, windowing: node.Windowing}
	default:
		return nil
	}
}

// member is a row's place in an aggregate: its encoded group, and its time if that chooses its windows.
type member struct {
	key  string
	time int64
}

// encode gives the same text for an input row and the output row of its group. It is never empty.
func (g *groupKey) encode(rows rowSet, row int) string {
	return string(vector.AppendKey([]byte{'g'}, rows.Pick(plan.Indexes(rows.columns, g.columns)), row))
}

func (g *groupKey) memberOf(rows rowSet, row int) member {
	m := member{key: g.encode(rows, row)}
	if g.windowing != nil {
		m.time = rows.column(g.windowing.Time).Ints[row]
	}
	return m
}

// groups are those of an aggregate that hold some rows.
type groups struct {
	key *groupKey
	// times has the time of each of those rows, by its group.
	times map[string][]int64
	// windows has, by group, those that have been tagged.
	windows map[string][]window
}

type window struct {
	start, end int64
	tag        string
}

func (w window) holds(time int64) bool { return w.start <= time && time < w.end }

// tagOf names an output row of the aggregate, if it is one of the groups.
func (g *groups) tagOf(rows rowSet, row int) string {
	key := g.key.encode(rows, row)
	times, wanted := g.times[key]
	if !wanted {
		return ""
	}
	if g.key.windowing == nil {
		return key
	}
	w := window{start: rows.column(g.key.windowing.Start).Ints[row], end: rows.column(g.key.windowing.End).Ints[row]}
	if !slices.ContainsFunc(times, w.holds) {
		return ""
	}
	w.tag = string(vector.AppendIntKey(vector.AppendIntKey([]byte(key), w.start), w.end))
	g.windows[key] = append(g.windows[key], w)
	return w.tag
}

// bestFate returns the best among those of the groups that some rows are in. It is zero if none has come out.
func (g *groups) bestFate(members []member, fates map[string]Fate) (best Fate) {
	for _, m := range members {
		tags := []string{m.key}
		for _, w := range g.windows[m.key] {
			if w.holds(m.time) {
				tags = append(tags, w.tag)
			}
		}
		for _, tag := range tags {
			if fates[tag].beats(best) {
				best = fates[tag]
			}
		}
	}
	return best
}
