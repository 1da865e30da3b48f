package bind

import (
	"errors"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// Pick binds the condition of EXPLAIN WHY to the scans that it is about, in a plan that this binder has just bound.
// It may name any one table, view or subquery, at any depth.
func (b *Binder) Pick(root plan.Node, condition ast.Expr) ([]plan.Pick, error) {
	return b.pick(b.sources, []plan.Node{root}, condition)
}

// PickInPlans is Pick for plans that have been optimized. The condition can then name only their tables, but any
// column of those, whether it is read or not.
func (b *Binder) PickInPlans(roots []plan.Node, condition ast.Expr) ([]plan.Pick, error) {
	var wholes []plan.Node
	var sources []*source
	pruned := map[*plan.Scan]*plan.Scan{}
	for _, root := range roots {
		plan.Walk(root, func(node plan.Node) {
			if scan, ok := node.(*plan.Scan); ok {
				whole := b.scan(scan.Table, ast.Ident{Name: scan.Alias})
				wholes, pruned[whole] = append(wholes, whole), scan
				sources = append(sources,
					&source{namespace: namespace{fields: fieldsOf(whole)}, name: scan.Alias, table: scan.Table.Name})
			}
		})
	}
	picks, err := b.pick(sources, wholes, condition)
	for i := range picks {
		picks[i].Scan = pruned[picks[i].Scan]
	}
	return picks, err
}

const pickClause = "EXPLAIN WHY"

// pick tries the condition on each source by itself: under its alias and, failing that, under its table's name.
func (b *Binder) pick(sources []*source, roots []plan.Node, condition ast.Expr) ([]plan.Pick, error) {
	renamed := make([]*source, len(sources))
	for i, s := range sources {
		renamed[i] = &source{namespace: s.namespace, name: s.table, table: s.table}
	}
	computed := false
	for _, candidates := range [...][]*source{sources, renamed} {
		var picks []plan.Pick
		var chosen *source
		// A source comes after those that it is made of, and the outermost has the first say.
		for _, s := range slices.Backward(candidates) {
			value, err := b.rootScope().enter(&relation{namespace: s.namespace, sources: []*source{s}}).
				in(pickClause).condition(condition)
			if err != nil {
				continue
			}
			found := picksOf(roots, s, value)
			computed = computed || len(found) == 0
			found = slices.DeleteFunc(found, func(p plan.Pick) bool {
				return slices.ContainsFunc(picks, func(other plan.Pick) bool { return other.Scan == p.Scan })
			})
			switch {
			case len(found) == 0:
			case chosen == nil || strings.EqualFold(s.name, chosen.name):
				chosen, picks = s, append(picks, found...)
			default:
				return nil, diag.AmbiguousColumn.Errorf(condition.Position(),
					"EXPLAIN WHY follows the rows of one source, and this may be about %s or %s",
					found[0].Scan.Alias, picks[0].Scan.Alias).
					WithHint("put the name of one before a column, as in %s.%s", picks[0].Scan.Alias,
						picks[0].Table().Columns[0].Name)
			}
		}
		if len(picks) > 0 {
			slices.SortFunc(picks, func(a, b plan.Pick) int { return a.Scan.Rank - b.Scan.Rank })
			return picks, nil
		}
	}
	return nil, b.pickFault(sources, condition, computed)
}

// pickFault says why no source fits a condition.
func (b *Binder) pickFault(sources []*source, condition ast.Expr, computed bool) error {
	all := &relation{}
	for _, s := range sources {
		if s.name != "" && all.source(s.name) == nil {
			all.sources, all.fields = append(all.sources, s), append(all.fields, s.fields...)
		}
	}
	_, err := b.rootScope().enter(all).in(pickClause).condition(condition)
	if fault, ok := errors.AsType[*diag.Error](err); ok && !computed && fault.State != diag.AmbiguousColumn {
		return err
	}
	return diag.Errorf(condition.Position(), "EXPLAIN WHY follows the rows of one source, "+
		"so its condition must read the columns of one table or stream").
		WithHint("it cannot read an aggregate, a window, or two sides of a join")
}

// picksOf returns the scans that a condition over one source comes down to.
func picksOf(roots []plan.Node, s *source, condition expr.Expr) (picks []plan.Pick) {
	// A condition that reads no column goes where the source's first column does.
	witness := expr.Columns(condition)
	if len(witness) == 0 && len(s.fields) > 0 {
		witness = expr.Columns(s.fields[0].value)
	}
	var descend func(node plan.Node, condition expr.Expr, witness []*expr.Column)
	descend = func(node plan.Node, condition expr.Expr, witness []*expr.Column) {
		if scan, ok := node.(*plan.Scan); ok && expr.SetOf(scan.Output).HasAll(expr.IDs(witness)) {
			picks = append(picks, plan.Pick{Scan: scan, Condition: byOrdinals(condition, scan)})
		}
		for _, input := range node.Inputs() {
			definitions := definitionsIn(node, *input)
			var below []expr.Expr
			for _, column := range witness {
				below = append(below, expr.Substitute(column, definitions))
			}
			if columns := expr.Columns(below...); len(columns) > 0 {
				descend(*input, expr.Substitute(condition, definitions), columns)
			}
		}
	}
	for _, root := range roots {
		descend(root, condition, witness)
	}
	return picks
}

// definitionsIn maps the columns that a node computes row by row to their values over one of its inputs.
func definitionsIn(node, input plan.Node) map[expr.ColumnID]expr.Expr {
	definitions := map[expr.ColumnID]expr.Expr{}
	switch node := node.(type) {
	case *plan.Project:
		return node.Definitions()
	case *plan.Union:
		for i, column := range input.Columns() {
			definitions[node.Output[i].ID] = column
		}
	}
	return definitions
}

func byOrdinals(condition expr.Expr, scan *plan.Scan) expr.Expr {
	columns := map[expr.ColumnID]expr.Expr{}
	for i, column := range scan.Output {
		columns[column.ID] = &expr.Column{
			ID: expr.ColumnID(scan.Ordinals[i]), Name: column.Name, Table: column.Table, Of: column.Of,
		}
	}
	return expr.Substitute(condition, columns)
}
