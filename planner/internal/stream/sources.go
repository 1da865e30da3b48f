package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
)

// Mode says which of a query's tables are read as streams.
type Mode uint8

// The modes.
const (
	Batch      Mode = iota // none
	Streams                // those declared as streams
	Everything             // all, in a query that has no stream but is asked for as one
	Continuous             // streams, and whatever a later statement can change
)

func (m Mode) streams(table *schema.Table) bool {
	return m == Everything || m != Batch && table.Stream || m == Continuous && table.Kind != schema.External
}

// ChooseSources decides how each scan of a bound query is read. It runs before any rewrite, since
// it may need columns that the query does not read.
func (p *Planner) ChooseSources(node plan.Node) (plan.Node, error) {
	return p.chooseSources(node, p.mode)
}

func (p *Planner) chooseSources(node plan.Node, mode Mode) (plan.Node, error) {
	if scan, ok := node.(*plan.Scan); ok {
		return p.source(scan, mode)
	}
	if join, ok := node.(*plan.Join); ok && (join.AsOf != nil || join.AsOfNow) {
		return p.versionedSources(join, mode)
	}
	for _, input := range node.Inputs() {
		var err error
		*input, err = p.chooseSources(*input, mode)
		if err != nil {
			return nil, err
		}
	}
	return node, nil
}

func (p *Planner) source(scan *plan.Scan, mode Mode) (plan.Node, error) {
	table := scan.Table
	if p.mode == Batch && neverEnds(scan) {
		return nil, diag.Errorf(scan.Pos, "batch mode needs inputs that end, and %s does not", table.Name).
			WithHint("run the query as a stream, after SET 'execution.runtime-mode' = 'automatic'")
	}
	scan.Streaming = mode.streams(table)
	if table.Kind != schema.External || table.AppendOnly() {
		return scan, nil
	}
	normalize := &plan.Normalize{Unary: tree.Over(scan)}
	for _, ordinal := range table.Key {
		normalize.Key = append(normalize.Key, tree.ScanColumn(scan, ordinal, p.ids))
	}
	if scan.Streaming {
		return normalize, nil
	}
	scan.Streaming = true
	return materialize(normalize), nil
}

// neverEnds reports whether node scans a source whose end cannot be waited for. A pipe's can.
func neverEnds(node plan.Node) bool {
	scan, ok := node.(*plan.Scan)
	if !ok || scan.Table.Kind != schema.External {
		return false
	}
	traits := scan.Table.Connector.Traits()
	return traits.Endless && !traits.Volatile
}

// versionedSources chooses the sources of a FOR SYSTEM_TIME join.
func (p *Planner) versionedSources(join *plan.Join, mode Mode) (_ plan.Node, err error) {
	left, right := &join.Sides[plan.LeftSide], &join.Sides[plan.RightSide]
	*left, err = p.chooseSources(*left, mode)
	if err != nil {
		return nil, err
	}
	if scan := fetchedTable(join); scan != nil {
		return fetchByKey(join, scan)
	}
	if join.AsOfNow {
		join.AsOf = nil
		plan.Walk(*right, readFirst)
		if mode == Everything {
			mode = Streams
		}
		*right, err = p.chooseSources(*right, mode)
		return join, err
	}
	*right, err = p.chooseSources(*right, Everything)
	if err != nil {
		return nil, err
	}
	join.Stores[plan.RightSide].Version = p.eventTime(*right)
	if join.Stores[plan.RightSide].Version == nil {
		return nil, diag.Errorf(join.Pos,
			"FOR SYSTEM_TIME AS OF needs the time of each version of %s, which has no event time", plan.Label(*right)).
			WithHint("declare WATERMARK FOR a time column of it, " +
				"or join its present rows with FOR SYSTEM_TIME AS OF PROCTIME()")
	}
	if mode == Batch {
		return materialize(join), nil
	}
	return join, nil
}

// readFirst lets a looked-up table's present rows come before those that look it up.
func readFirst(node plan.Node) {
	if scan, ok := node.(*plan.Scan); ok {
		scan.Rank = -1
	}
}

// eventTime returns the watermarked column of the one table under node, and makes node give it.
func (p *Planner) eventTime(node plan.Node) *expr.Column {
	switch node := node.(type) {
	case *plan.Scan:
		if node.Table.Watermark != nil {
			return tree.ScanColumn(node, node.Table.Watermark.Column, p.ids)
		}
	case *plan.Filter, *plan.Rank, *plan.Normalize:
		return p.eventTime(*node.Inputs()[0])
	case *plan.Project:
		column := p.eventTime(node.Input)
		if column == nil {
			return nil
		}
		if renamed := node.Renames()[column.ID]; len(renamed) > 0 {
			return renamed[0]
		}
		node.Exprs, node.Output = append(slices.Clip(node.Exprs), column), append(slices.Clip(node.Output), column)
		return column
	}
	return nil
}

// Mark sets Streaming on every node that has a stream below it, and reports whether node does.
func Mark(node plan.Node) bool {
	streaming := false
	for _, input := range node.Inputs() {
		streaming = Mark(*input) || streaming
	}
	switch node.(type) {
	case *plan.Scan:
	case *plan.ClockFilter:
		node.Props().Streaming = true
	case *plan.Materialize:
		node.Props().Streaming = false
	default:
		node.Props().Streaming = streaming
	}
	return node.Props().Streaming
}

func materialize(input plan.Node) plan.Node {
	p := input.Props()
	return &plan.Materialize{
		Unary: plan.Unary{Properties: plan.Properties{Pos: p.Pos, UniqueKeys: p.UniqueKeys}, Input: input},
	}
}

// scan derives the properties of a source.
func (p *Planner) scan(scan *plan.Scan) {
	table, f := scan.Table, facts{processingTime: expr.ColumnSet{}}
	if table.Kind == schema.External {
		scan.Updating, scan.Endless = !table.AppendOnly(), table.Connector.Traits().Endless
	} else if p.mode == Continuous {
		scan.Updating, scan.Endless = !table.AppendOnly(), true
	}
	timed := table.Watermark != nil && p.mode != Batch
	if timed {
		scan.Clock = plan.Clock{{Source: table}}
	} else {
		f.untimed = table.Name + " declares no watermark"
	}
	if scan.Updating {
		f.updater = "the changing table " + table.Name
	}
	for i, ordinal := range scan.Ordinals {
		switch {
		case table.Columns[ordinal].ProcessingTime:
			f.processingTime.Add(scan.Output[i])
		case !timed || ordinal != table.Watermark.Column:
		case scan.Updating:
			f.changingTimes = append(f.changingTimes, scan.Output[i].ID)
		default:
			scan.TimeColumns = append(scan.TimeColumns, scan.Output[i].ID)
		}
	}
	p.facts[scan] = f
}
