package stream

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

const afterWindow = "after a window closes, only window_time is an event time"

// anyWindow plans a window, whose rows are append-only whether or not its input's are. Rows that change wait
// until their window closes. A session has no end yet, so each of its rows waits until its own time has passed.
func (p *Planner) anyWindow(window *plan.Window) (plan.Node, error) {
	switch {
	case !window.Updating:
		return window, p.window(window)
	case !slices.Contains(p.factsOf(window.Input).changingTimes, window.Time.ID):
		return nil, diag.Errorf(window.Pos, "%s needs an append-only input, but %s updates its rows", window.Kind,
			p.factsOf(window.Input).updater).
			WithHint("apply the window before that step, give a join a time bound with WITHIN INTERVAL, "+
				"or GROUP BY FLOOR(%s TO MINUTE) for a result that updates", window.Time.Name)
	case window.Kind == plan.Session:
		input := window.Input
		end := tree.Compute(&input, timebound.Shift(window.Time, timebound.Tick), p.ids)
		settled := settle(input, end)
		settled.TimeColumns, p.facts[settled] = []expr.ColumnID{window.Time.ID}, facts{punctual: true}
		window.Input = settled
		inherit(window)
		return window, p.window(window)
	}
	p.assign(window)
	window.UniqueKeys = plan.UniqueKeys(window)
	settled := settle(window, window.End)
	p.givesAtClose(settled, window)
	window.TimeColumns = nil
	return settled, nil
}

// settle gives the rows of a changing input that are left when the watermark reaches their end.
func settle(input plan.Node, end *expr.Column) *plan.AwaitWindow {
	settled := &plan.AwaitWindow{Unary: tree.Over(input), End: end}
	settled.Updating, settled.UniqueKeys = false, nil
	return settled
}

func (p *Planner) window(window *plan.Window) error {
	if window.ByProcessingTime && !isTime(window.Input, window.Time) {
		window.Input = p.readClock(window.Input, window.Time)
		inherit(window)
	}
	if !isTime(window.Input, window.Time) {
		return p.notEventTime(window.Pos, window.Kind.String(), window.Input, window.Time)
	}
	p.assign(window)
	return nil
}

// assign derives the properties of rows that have been given their windows.
func (p *Planner) assign(window *plan.Window) {
	f := p.factsOf(window.Input)
	f.closes, f.atClose, f.spread = closingTimes(&window.Windowing), false, f.spread+window.Size
	if window.Kind == plan.Session {
		window.TimeColumns = nil
		f.atClose, f.punctual, f.untimed, f.spread = true, true, afterWindow, 0
	}
	window.TimeColumns = append(slices.Clip(window.TimeColumns), window.LastInstant.ID)
	window.Clock = window.OutputClock(window.Clock)
	p.facts[window] = f
}

// readClock returns an input that goes by a processing time, in place of any event time.
func (p *Planner) readClock(input plan.Node, column *expr.Column) plan.Node {
	read := &plan.ReadClock{Unary: tree.Over(input), Time: column}
	read.Clock, read.TimeColumns, read.UniqueKeys = plan.WallClock(), []expr.ColumnID{column.ID}, nil
	p.facts[read] = facts{
		punctual: true, processingTime: p.factsOf(input).processingTime,
		untimed: "a window or a pattern below goes by processing time",
	}
	return read
}

// notEventTime refuses an operator that needs a column of input to be an event time.
func (p *Planner) notEventTime(pos diag.Pos, operator string, input plan.Node, column *expr.Column) error {
	f := p.factsOf(input)
	cause := cmp.Or(f.untimed, "it is not the column that has the WATERMARK")
	fix := "use the watermarked column as it is, give each join below a time bound with WITHIN INTERVAL, " +
		"or SET 'execution.runtime-mode' = 'batch'"
	if f.processingTime[column.ID] {
		cause = "it is processing time"
	}
	if len(input.Props().Clock) == 0 || f.processingTime[column.ID] {
		fix = "declare one on the table, such as WATERMARK FOR ts AS ts - INTERVAL '5' SECOND"
	}
	return diag.Errorf(pos, "%s needs an event time, and %s is not one: %s", operator, column.Name, cause).
		WithHint("%s", fix)
}

// closingTimes returns the columns that tell when a row's window closes. See facts.closes.
func closingTimes(w *plan.Windowing) map[expr.ColumnID]time.Duration {
	closes := map[expr.ColumnID]time.Duration{w.End.ID: 0, w.LastInstant.ID: time.Millisecond}
	if w.Kind == plan.Tumble || w.Kind == plan.Hop {
		closes[w.Start.ID] = w.Size
	}
	return closes
}

// windowEnd returns a column of *input that holds the end of the window which one of the columns
// names, or nil if none names a window. It computes that column if it must.
func (p *Planner) windowEnd(input *plan.Node, columns []*expr.Column) *expr.Column {
	closes := p.factsOf(*input).closes
	var nearest *expr.Column
	for _, column := range columns {
		if after, ok := closes[column.ID]; ok && (nearest == nil || after < closes[nearest.ID]) {
			nearest = column
		}
	}
	if nearest == nil {
		return nil
	}
	return tree.Compute(input, timebound.Shift(nearest, closes[nearest.ID]), p.ids)
}

// windowTimes returns the time columns of input that stay so when its rows wait for their window.
func (p *Planner) windowTimes(input plan.Node) []expr.ColumnID {
	closes := p.factsOf(input).closes
	return slices.DeleteFunc(slices.Clone(input.Props().TimeColumns), func(id expr.ColumnID) bool {
		_, isWindow := closes[id]
		return !isWindow
	})
}

// givesAtClose records that node gives its input's windows as they close.
func (p *Planner) givesAtClose(node, input plan.Node) {
	node.Props().TimeColumns = p.windowTimes(input)
	p.facts[node] = facts{closes: p.factsOf(input).closes, atClose: true, punctual: true, untimed: afterWindow}
}

func (p *Planner) aggregate(aggregate *plan.Aggregate) plan.Node {
	if !aggregate.Input.Props().Updating {
		if windowed := p.windowAggregate(aggregate); windowed != nil {
			return windowed
		}
	}
	switch {
	case len(aggregate.Groups) == 0:
		p.updates(aggregate, "the Aggregate over all rows")
	case len(aggregate.Calls) > 0:
		p.updates(aggregate, "the Aggregate (GROUP BY without a window)")
	default: // DISTINCT gives a row as it first comes, and takes back only what its input does
	}
	return aggregate
}

// windowAggregate returns an aggregate that waits for each window to close, or nil if the groups
// name no window.
func (p *Planner) windowAggregate(aggregate *plan.Aggregate) plan.Node {
	windowed := &plan.WindowAggregate{Unary: aggregate.Unary, Groups: aggregate.Groups, Calls: aggregate.Calls}
	if assignWindows(windowed) {
		windowed.TimeColumns = []expr.ColumnID{windowed.Windowing.LastInstant.ID}
		p.facts[windowed] = facts{
			closes: closingTimes(windowed.Windowing), atClose: true, punctual: true, untimed: afterWindow,
		}
		return windowed
	}
	windowed.End = p.windowEnd(&windowed.Input, windowed.Groups)
	if windowed.End == nil {
		return nil
	}
	if !slices.Contains(windowed.Groups, windowed.End) {
		windowed.Groups = append(slices.Clip(windowed.Groups), windowed.End)
	}
	p.givesAtClose(windowed, windowed.Input)
	return windowed
}

// assignWindows lets the aggregate take over from the Window below it, so that a row is not copied
// for each of its windows. It reports whether that was possible.
func assignWindows(aggregate *plan.WindowAggregate) bool {
	project, isProject := aggregate.Input.(*plan.Project)
	if !isProject {
		columns := aggregate.Input.Columns()
		project = &plan.Project{Unary: tree.Over(aggregate.Input), Exprs: expr.FromColumns(columns), Output: columns}
	}
	window, ok := project.Input.(*plan.Window)
	if !ok {
		return false
	}
	windowing, below, ok := hoistWindow(project, window)
	if !ok {
		return false
	}
	bounds := expr.SetOf(windowing.Bounds())
	groups := slices.DeleteFunc(slices.Clone(aggregate.Groups), func(c *expr.Column) bool { return bounds[c.ID] })
	if !groupsByWindow(windowing, aggregate.Groups) ||
		slices.ContainsFunc(aggregate.Calls, func(call plan.AggregateCall) bool {
			return call.Arg != nil && bounds[call.Arg.ID]
		}) {
		return false
	}
	aggregate.Input, aggregate.Windowing, aggregate.Groups = below, windowing, groups
	return true
}

// groupsByWindow reports whether the groups keep windows apart.
func groupsByWindow(w *plan.Windowing, groups []*expr.Column) bool {
	has := expr.SetOf(groups)
	return has.HasAll(expr.IDs(w.Partition)) &&
		(has[w.End.ID] || has[w.LastInstant.ID] || has[w.Start.ID] && w.Kind != plan.Cumulate)
}

// hoistWindow returns a windowing, and a projection to put below it, that together give what
// project gives over window. It fails if the projection computes with the window's columns.
func hoistWindow(project *plan.Project, window *plan.Window) (*plan.Windowing, *plan.Project, bool) {
	w, bounds, renames := window.Windowing, expr.SetOf(window.Bounds()), project.Renames()
	below := &plan.Project{Unary: tree.Over(window.Input)}
	below.UniqueKeys = nil
	for i, e := range project.Exprs {
		if !bounds.Touches(e) {
			below.Exprs, below.Output = append(below.Exprs, e), append(below.Output, project.Output[i])
		} else if column, ok := e.(*expr.Column); !ok || len(renames[column.ID]) > 1 {
			return nil, nil, false
		}
	}
	renamed := func(column *expr.Column) *expr.Column {
		if names := renames[column.ID]; len(names) > 0 {
			return names[0]
		}
		if !bounds[column.ID] {
			below.Exprs, below.Output = append(below.Exprs, column), append(below.Output, column)
		}
		return column
	}
	w.Time, w.Start, w.End, w.LastInstant = renamed(w.Time), renamed(w.Start), renamed(w.End), renamed(w.LastInstant)
	w.Partition = slices.Clone(w.Partition)
	for i, column := range w.Partition {
		w.Partition[i] = renamed(column)
	}
	below.TimeColumns = []expr.ColumnID{w.Time.ID}
	return &w, below, true
}
