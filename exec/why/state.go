package why

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// State is what a job or a view holds between two steps.
type State struct {
	Env
	Watermarks Watermarks
	// Keeper returns a node's operator, or nil if that shows no rows.
	Keeper func(plan.Node) (flow.Keeper, error)
}

// Forgets reports whether a plan lets go of rows that had a say in its result, or reads a clock. Running it again
// may then give another answer, or take much longer than its state does.
func Forgets(root plan.Node) bool {
	frees := func(store plan.Store) bool { return store.Expiry != nil }
	return tree.Any(root, func(node plan.Node) bool {
		switch node := node.(type) {
		case *plan.ClockFilter:
			return false // it depends on what time it is, and not on when a row came
		case *plan.Join:
			if node.Algorithm == plan.TemporalJoin || slices.ContainsFunc(node.Stores[:], frees) {
				return true
			}
		case *plan.MultiJoin:
			if slices.ContainsFunc(node.Members, func(m plan.Member) bool { return frees(m.Store) }) {
				return true
			}
		}
		return node.Props().Streaming && node.Lookback().Unrepeatable != ""
	})
}

// Find returns a line for each picked row that is stored, by the lowest operator that stores any. Stored rows have
// no place in their source, so they are named by their values. If there is no such row, the one line says why.
// There is no line if the pick is of another plan.
func (s *State) Find(root plan.Node, pick plan.Pick) ([]Line, error) {
	way, reads := routeTo(root, pick.Scan)
	if !reads {
		return nil, nil
	}
	slots := way.slots(&root)
	f := &search{State: s, results: map[string]*result{}}
	f.tag = f.column("tag", types.String)
	f.start(pick)
	for i := len(way) - 1; i >= 0 && (f.rows.Batch == nil || f.rows.Len > 0); i-- {
		if err := f.visit(*slots[i], way[i]); err != nil {
			return nil, err
		}
		f.doubt(slots[:i])
	}
	if len(f.places) == 0 {
		fate := cmp.Or(f.absence, Fate{Operator: "Scan", Detail: "no operator shows the rows that it stores of " +
			sourceName(pick.Table())})
		fate.Verdict = CannotTell
		return []Line{{Source: sourceName(pick.Table()), Fate: fate}}, nil
	}
	lines := make([]Line, len(f.places))
	for i, place := range f.places {
		lines[i] = Line{Source: sourceName(pick.Table()), Place: place, Fate: f.results[strconv.Itoa(i)].fate()}
	}
	return lines, nil
}

// doubt deals with the tags that have passed an operator whose rows the state does not give. They have matched only
// if none of the nodes above can lose them.
func (f *search) doubt(above []*plan.Node) {
	next := len(above) - 1
	for next >= 0 && !mayLose(*above[next]) {
		next--
	}
	if next < 0 || f.rows.Batch == nil {
		return
	}
	followed := map[string]bool{}
	f.eachTag(func(tag string, _ int) { followed[tag] = true })
	for tag, r := range f.results {
		if r.Verdict == "" && !followed[tag] {
			r.cannotTell(*above[next])
		}
	}
}

func (r *result) cannotTell(node plan.Node) {
	story := append(r.story, "the state does not say what "+operatorOf(node)+" made of it")
	r.stops(operatorOf(node), Fate{Verdict: CannotTell, Detail: strings.Join(story, "; ")})
}

// search goes up a plan from a scan. It looks for the picked rows until an operator has some, and then takes those
// on through the operators above.
type search struct {
	*State
	columnMaker
	// condition picks the rows, in the columns of the present node. It is nil once those cannot tell them.
	condition expr.Expr
	// names are the present node's columns that come from the scan.
	names []*expr.Column
	// absence says why the lowest operator that stores rows has none of them.
	absence Fate

	// rows has no Batch until some are found. Their tag is their place in places.
	rows    rowSet
	tag     *expr.Column
	places  []string
	results map[string]*result
}

func (f *search) start(pick plan.Pick) {
	values := map[expr.ColumnID]expr.Expr{}
	for i, ordinal := range pick.Scan.Ordinals {
		values[expr.ColumnID(ordinal)] = pick.Scan.Output[i]
	}
	f.condition, f.names = pick.Condition, pick.Scan.Output
	f.rename(values)
}

// rename puts the condition in the columns of the next node.
func (f *search) rename(values map[expr.ColumnID]expr.Expr) {
	for _, column := range expr.Columns(f.condition) {
		if values[column.ID] == nil {
			f.lack(column)
			return
		}
	}
	if f.condition != nil {
		f.condition = expr.Substitute(f.condition, values)
	}
}

func (f *search) lack(column *expr.Column) {
	f.condition = nil
	f.absence = cmp.Or(f.absence, Fate{Operator: "Scan", Detail: expr.String(column) + " is not stored, since " +
		"nothing needs it later"})
}

func (f *search) visit(node plan.Node, input int) error {
	if f.rows.Batch != nil {
		return f.advance(node, input, nil)
	}
	stored, err := f.findIn(node, input)
	if err != nil {
		return err
	}
	if stored != nil {
		return f.advance(node, input, stored)
	}
	from := (*node.Inputs()[input]).Columns()
	values := passedOn(node, from)
	f.rename(values)
	var names []*expr.Column
	for _, name := range f.names {
		names = append(names, expr.Columns(values[name.ID])...)
	}
	f.names = names
	return nil
}

// passedOn maps the columns of an input to what holds them in a node's output.
func passedOn(node plan.Node, from []*expr.Column) map[expr.ColumnID]expr.Expr {
	values := map[expr.ColumnID]expr.Expr{}
	switch node := node.(type) {
	case *plan.Project:
		for i, e := range node.Exprs {
			// The planner widens an integer that is joined to a wider one.
			if cast, ok := e.(*expr.Call); ok && cast.Name == expr.Cast && cast.Of.IsInteger() {
				if column, ok := cast.Args[0].(*expr.Column); ok && column.Of.IsInteger() {
					values[column.ID], _ = expr.NewCast(node.Output[i], column.Of, true) // integers always convert
				}
			}
		}
		for id, columns := range node.Renames() {
			values[id] = columns[0]
		}
	case *plan.Union:
		for i, column := range from {
			values[column.ID] = node.Output[i]
		}
	default:
		for _, column := range expr.SetOf(node.Columns()).Among(from) {
			values[column.ID] = column
		}
	}
	return values
}

// kept returns what a node stores of an input, if it shows that.
func (f *search) kept(node plan.Node, input int) (rows flow.Kept, ok bool, err error) {
	w, holds := waitAt(node, input)
	if _, ranks := node.(*plan.Rank); !holds && !ranks || !node.Props().Streaming {
		return rows, false, nil
	}
	keeper, err := f.Keeper(node)
	if keeper == nil || err != nil {
		return rows, false, err
	}
	watermark, _ := f.Watermarks.of(w.clock)
	rows, ok = keeper.Kept(input, watermark)
	return rows, ok, nil
}

// storedRow is what an operator knows of a row besides its values.
type storedRow struct {
	expiry     int64
	hadPartner bool
}

// findIn makes the picked rows that a node stores the search's rows. It returns nil if there are none.
func (f *search) findIn(node plan.Node, input int) (map[string]storedRow, error) {
	kept, ok, err := f.kept(node, input)
	if !ok || f.condition == nil {
		return nil, err
	}
	columns := expr.Columns(expr.FromColumns(kept.Columns)...)
	for _, column := range expr.Columns(f.condition) {
		if plan.IndexOf(columns, column.ID) < 0 {
			f.lack(column)
			return nil, nil
		}
	}
	found, err := f.selectFrom(kept, columns)
	if err != nil || found.Len == 0 {
		f.absence = cmp.Or(f.absence, Fate{Operator: operatorOf(node), Detail: "no such row is stored: " +
			"it has been freed or replaced, was left out before this operator, or has not come"})
		return nil, err
	}
	stored, tags := map[string]storedRow{}, vector.New(types.String, found.Len)
	expiries, matched := found.Columns[len(columns)], found.Columns[len(columns)+1]
	for row := range found.Len {
		tag := strconv.Itoa(row)
		tags.AppendBytes([]byte(tag))
		stored[tag] = storedRow{expiries.Ints[row], matched.Ints[row] > 0}
		f.results[tag] = &result{Fate: Fate{Operator: operatorOf(node)}}
		f.places = append(f.places, f.placeOf(rowSet{columns, found}, row))
	}
	f.rows = rowSet{append(columns, f.tag), found.WithColumns(append(found.Columns[:len(columns):len(columns)], tags))}
	return stored, nil
}

func (f *search) selectFrom(kept flow.Kept, columns []*expr.Column) (*vector.Batch, error) {
	found := vector.NewBatch(append(plan.Types(columns), types.BigInt, types.BigInt), 0)
	picks, err := expr.Compile(f.condition, columns, f.Functions)
	if err != nil {
		return found, err
	}
	return found, kept.Each(columns, func(rows *vector.Batch) error {
		picked, err := picks.Select(rows)
		if err != nil {
			return err
		}
		found.AppendRows(rows, picked)
		return cmp.Or(f.checkRoom(found.Size()+int64(4*entryBytes*found.Len)), f.Context.Err())
	})
}

// placeOf names a stored row by the first of its own columns, which are the operator's key.
func (f *search) placeOf(rows rowSet, row int) string {
	const mostShown = 2
	own := expr.SetOf(f.names).Among(rows.columns)
	shown := slices.Concat(own[:min(len(own), mostShown)], expr.Columns(f.condition))
	return f.spellPlace(rows, row, expr.Columns(expr.FromColumns(shown)...))
}

func (f *search) tagAt(row int) string { return string(f.rows.column(f.tag).Bytes(row)) }

// eachTag visits the first row of each tag.
func (f *search) eachTag(visit func(tag string, row int)) {
	seen := map[string]bool{}
	for row := range f.rows.Len {
		if tag := f.tagAt(row); !seen[tag] {
			seen[tag] = true
			visit(tag, row)
		}
	}
}

// advance takes the rows through a node. stored is nil unless they were found in it.
func (f *search) advance(node plan.Node, input int, stored map[string]storedRow) (err error) {
	if hops := hopsFrom(node, input, plan.Clauses{}); hops != nil {
		return f.join(node, input, hops, stored)
	}
	switch node := node.(type) {
	case *plan.Filter:
		var stopped map[string]Fate
		f.rows, stopped, err = f.filter(f.rows, f.tag, node.Condition, plan.Clauses{})
		for tag, fate := range stopped {
			f.results[tag].stops(operatorOf(node), fate)
		}
		return err
	case *plan.Project:
		return f.project(node.Exprs, node.Output)
	case *plan.Union:
		return f.project(expr.FromColumns(node.Branches[input].Columns()), node.Output)
	case *plan.Rank:
		if stored == nil || node.Number != nil {
			f.end(node, input, nil)
		}
		f.eachTag(func(tag string, _ int) {
			f.results[tag].passes(operatorOf(node), "it is the row that its partition keeps")
		})
		return nil
	case *plan.DropLate, *plan.Upsert, *plan.MiniBatch, *plan.ToStream:
		return nil
	default:
		f.end(node, input, stored)
		return nil
	}
}

func (f *search) project(values []expr.Expr, output []*expr.Column) error {
	projected := &vector.Batch{Len: f.rows.Len}
	for _, value := range append(slices.Clone(values), f.tag) {
		column, err := f.eval(value, f.rows)
		if err != nil {
			return err
		}
		projected.Columns = append(projected.Columns, column)
	}
	f.rows = rowSet{append(slices.Clone(output), f.tag), projected}
	return nil
}

// holds returns the fate of a row that a node still holds, and whether it does.
func (f *search) holds(node plan.Node, input, row int, stored map[string]storedRow) (Fate, bool) {
	if stored == nil {
		return f.waiting(node, input, f.rows, row, f.Watermarks)
	}
	if !f.Watermarks.mayChange(node, input) {
		return Fate{}, false
	}
	w, _ := waitAt(node, input)
	expiry := stored[f.tagAt(row)].expiry
	if expiry == flow.AfterTime {
		return Fate{Verdict: Waiting, Detail: w.what}, true
	}
	watermark, holder := f.Watermarks.of(w.clock)
	return f.waitingUntil(w.what, expiry, watermark, holder), true
}

// end stops the search at a node whose state does not say what it has done with the rows.
func (f *search) end(node plan.Node, input int, stored map[string]storedRow) {
	f.eachTag(func(tag string, row int) {
		r := f.results[tag]
		waits, isWaiting := f.holds(node, input, row, stored)
		switch {
		case isWaiting && stored != nil:
			r.stops(operatorOf(node), waits)
		case grouping(node) != nil:
			r.story = append(r.story, "it goes on to "+operatorOf(node))
		default:
			r.cannotTell(node)
		}
	})
	f.rows = f.rows.take()
}

func (f *search) join(node plan.Node, input int, hops []*hop, stored map[string]storedRow) error {
	_, takesNearest := node.(*plan.AsofJoin)
	if takesNearest && input == int(plan.RightSide) {
		f.end(node, input, nil)
		return nil
	}
	for _, h := range hops {
		kept, ok, err := f.kept(node, h.input)
		if err != nil {
			return err
		}
		if !ok {
			f.endBeforePartners(node, input, h, stored)
			return nil
		}
		// A padded row waits with the others, so every hop is taken as one that needs a partner.
		h.columns, h.nets, h.optional = expr.Columns(expr.FromColumns(kept.Columns)...), false, false
		h.partners = func(emit vector.Emit) error {
			return kept.Each(h.columns, func(rows *vector.Batch) error {
				return emit(rows.WithColumns(rows.Columns[:len(h.columns)]))
			})
		}
	}
	outcomes, joined, err := f.walk(f.rows, f.tag, hops, !takesNearest)
	if err != nil {
		return err
	}
	kind := plan.Inner
	if join, ok := node.(*plan.Join); ok {
		kind = join.Kind
	}
	f.eachTag(func(tag string, row int) {
		r, o, operator := f.results[tag], outcomes[tag], operatorOf(node)
		partners := spellCount(o.partners, "stored partner") + " in " + namesOf(hops)
		if takesNearest {
			partners = "a partner in " + namesOf(hops)
		}
		waits, isWaiting := f.holds(node, input, row, stored)
		switch {
		case o.stop.Verdict == "" && kind == plan.Anti && input == int(plan.LeftSide):
			r.stops(operator, Fate{Verdict: Filtered, Detail: "it has " + partners + ", and the query asks for none"})
		case o.stop.Verdict == "":
			r.passes(operator, partners)
		case o.stop.Verdict == NullKey:
			r.stops(operator, o.stop)
		case stored[tag].hadPartner && kind != plan.Anti:
			r.passes(operator, "it had a partner in "+namesOf(hops)+", which has been freed")
		case kind == plan.Anti && input == int(plan.LeftSide) && !f.freesPartners(node, hops):
			r.passes(operator, "as the query asks, it has no partner in "+namesOf(hops)+" so far")
		case isWaiting:
			waits.Detail += "; among the stored rows, " + o.stop.Detail
			if f.freesPartners(node, hops) && (kind == plan.Inner || !kind.GivesAlone(plan.Side(input))) {
				waits.Detail += "; a partner that has been freed may not show"
			}
			r.stops(operator, waits)
		case f.freesPartners(node, hops):
			detail := "its partners in " + namesOf(hops) + " may have been freed"
			r.stops(operator, Fate{Verdict: CannotTell, Detail: detail})
		default:
			r.stops(operator, o.stop)
		}
	})
	f.rows = joined
	if takesNearest || kind == plan.Anti || kind == plan.Semi && input == int(plan.RightSide) {
		f.rows = joined.take()
	}
	return nil
}

func (*search) freesPartners(node plan.Node, hops []*hop) bool {
	return slices.ContainsFunc(hops, func(h *hop) bool {
		w, _ := waitAt(node, h.input)
		return w.until != nil || h.excuse == freedByTTL
	})
}

// endBeforePartners stops the search at a join that does not show the partners of a hop.
func (f *search) endBeforePartners(node plan.Node, input int, h *hop, stored map[string]storedRow) {
	join, ok := node.(*plan.Join)
	if !ok || join.Algorithm == plan.TemporalJoin {
		f.end(node, input, stored)
		return
	}
	f.eachTag(func(tag string, _ int) {
		if r := f.results[tag]; stored[tag].hadPartner {
			r.passes(operatorOf(node), "it has had a partner in "+h.name)
		} else {
			r.stops(operatorOf(node), Fate{Verdict: CannotTell, Detail: "the rows of " + h.name + " are not stored"})
		}
	})
	f.rows = f.rows.take()
}
