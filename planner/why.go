package planner

import (
	"context"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/planner/internal/bind"
	"github.com/streamsql/streamsql/planner/internal/physical"
)

// Inquiry is the plan of a statement that EXPLAIN WHY asks about, and the rows to follow through it.
type Inquiry struct {
	*Plan
	Picks   []plan.Pick
	Clauses plan.Clauses
}

// Why plans a query, or the rows of an INSERT, so that every scan gives all of its rows. A continuous query is
// planned as that of a materialized view.
func (p *Planner) Why(
	ctx context.Context, condition ast.Expr, statement ast.Statement, continuous bool,
) (inquiry *Inquiry, err error) {
	b, options := p.binder(ctx), physical.Options{Continuous: continuous, WholeScans: true}
	var bound *bind.Statement
	switch statement := statement.(type) {
	case *ast.QueryStatement:
		bound, err = b.Query(statement.Query)
		options.EmitChanges = statement.EmitChanges
	case *ast.Insert:
		bound, err = b.Insert(statement)
		options.EmitChanges = statement.EmitChanges
	default:
		err = diag.NotSupported.Errorf(statement.Origin().Pos, "EXPLAIN WHY takes a query or an INSERT")
	}
	if err != nil {
		return nil, err
	}
	picks, err := b.Pick(bound.Root, condition)
	if err != nil {
		return nil, err
	}
	inquiry = &Inquiry{Clauses: plan.ClausesOf(bound.Root, expr.Env{TimeZone: p.Settings.TimeZone})}
	for i, pick := range picks {
		pick.Scan.Picked = i + 1
	}
	inquiry.Plan, err = p.optimize(bound, options)
	if err != nil {
		return nil, err
	}
	plan.Walk(inquiry.Root, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok && scan.Picked > 0 {
			inquiry.Picks = append(inquiry.Picks, plan.Pick{Scan: scan, Condition: picks[scan.Picked-1].Condition})
		}
	})
	if len(inquiry.Picks) == 0 {
		return nil, diag.NotSupported.Errorf(condition.Position(),
			"the query does not read %s, but only fetches its rows by key", picks[0].Table().Name).
			WithHint("ask about the rows that look it up")
	}
	return inquiry, nil
}

// Pick binds the condition of EXPLAIN WHY to the scans of a job's or a view's plans.
func (p *Planner) Pick(ctx context.Context, condition ast.Expr, roots []plan.Node) ([]plan.Pick, error) {
	return p.binder(ctx).PickInPlans(roots, condition)
}
