package engine

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
)

// planWith returns the plan of a query, an INSERT, an UPDATE or a DELETE.
func (st *statement) planWith(p *planner.Planner, node ast.Statement) (*planner.Plan, error) {
	switch node := node.(type) {
	case *ast.QueryStatement:
		return p.Query(st.ctx, node)
	case *ast.Insert:
		return p.Insert(st.ctx, node)
	case *ast.Update:
		return p.Update(st.ctx, node)
	case *ast.Delete:
		return p.Delete(st.ctx, node)
	default:
		return nil, diag.Errorf(node.Origin().Pos, "only a query, INSERT, UPDATE or DELETE has a plan")
	}
}

// plan returns the plan to run for such a statement, and gives its warnings.
func (st *statement) plan(node ast.Statement) (*planner.Plan, error) {
	if st.prepared != nil && st.prepared.Statement == node {
		if planned := st.reusePlan(); planned != nil {
			st.warn(planned)
			return planned, nil
		}
	}
	return st.warned(st.planWith(st.planner(), node))
}

// reusablePlan is the plan of a prepared statement, with parameters in place of its arguments, and all that
// it was made from.
type reusablePlan struct {
	// plan is nil if the statement has to be planned for each run.
	plan     *planner.Plan
	catalog  *catalog.Catalog
	settings int64 // the version of the session's
	params   []types.Type
	objects  map[*schema.Table]*catalog.Object
	// rows is how many the stored inputs had.
	rows map[catalog.ID]int64
}

// reusePlan returns the prepared statement's plan, and has the statement's runs take its arguments. It returns
// nil if the statement must be planned with their values, which also reports any fault.
func (st *statement) reusePlan() *planner.Plan {
	p := st.prepared
	values, params := make([]types.Value, len(st.script.Args)), make([]types.Type, len(st.script.Args))
	for i, arg := range st.script.Args {
		literal, err := arg(p.wanted[i])
		if err != nil {
			return nil
		}
		values[i], params[i] = literal.Value, literal.Of
		switch wanted := p.wanted[i]; {
		case literal.Of.Kind == types.KindNull && wanted.Kind == types.KindNull:
			return nil
		case literal.Of.Kind == types.KindNull:
			params[i] = wanted
		case wanted.Kind == types.KindNull:
		case literal.Of.Kind != wanted.Kind && (!literal.Of.IsInteger() || !wanted.IsInteger()):
			return nil // a literal converts in more ways than other values do
		}
	}
	reusable := p.plan.Load()
	if reusable == nil || !st.canReuse(reusable, params) {
		reusable = st.planForReuse(params)
		p.plan.Store(reusable)
	}
	if reusable.plan != nil {
		maps.Copy(st.names.objects, reusable.objects)
		st.names.arguments = values
	}
	return reusable.plan
}

func (st *statement) canReuse(r *reusablePlan, params []types.Type) bool {
	if r.catalog != st.names.catalog || r.settings != st.settingsVersion ||
		!slices.EqualFunc(r.params, params, types.Type.Equal) {
		return false
	}
	// A join order may no longer suit tables that have grown or shrunk this many times.
	const drift, fewRows = 4, 100
	for id, then := range r.rows {
		if now, _ := st.tx.RowCount(id); max(now, then) > drift*max(min(now, then), fewRows) {
			return false
		}
	}
	return true
}

// planForReuse gives no plan to a statement that streams, or names anything outside the database, whose files
// and sizes may change unseen, or that asks about the database or its session.
func (st *statement) planForReuse(params []types.Type) *reusablePlan {
	r := &reusablePlan{catalog: st.names.catalog, settings: st.settingsVersion, params: params}
	generic := st.planner()
	generic.Generic, generic.Args = true, make([]expr.Argument, len(params))
	for i, t := range params {
		generic.Args[i] = func(types.Type) (*expr.Literal, error) { return expr.Null(t), nil }
	}
	planned, err := st.planWith(generic, st.prepared.Statement)
	if err != nil || planned.Streaming || slices.ContainsFunc(stored.TablesOf([]*planner.Plan{planned}), isExternal) ||
		st.names.introspection.description != nil {
		return r
	}
	r.plan, r.objects, r.rows = planned, maps.Clone(st.names.objects), map[catalog.ID]int64{}
	for _, id := range st.names.storedInputs(planned) {
		r.rows[id], _ = st.tx.RowCount(id)
	}
	return r
}

func isExternal(table *schema.Table) bool { return table.Kind == schema.External }
