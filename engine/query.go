package engine

import (
	"errors"
	"strings"

	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
)

// queryName is the activity of a statement that has no name of its own.
const queryName = "query"

func (st *statement) query(node *ast.QueryStatement) (err error) {
	planned, err := st.plan(node)
	if err != nil {
		return err
	}
	if err := st.names.introspection.carryOutEffects(); err != nil {
		return err
	}
	r, err := st.names.newRun(queryName, planned)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	st.release()
	out := st.newResult(Header{
		Fields: planned.Columns, Origins: st.names.origins(planned), Changelog: planned.Streaming, Endless: r.Endless(),
	})
	if !planned.Streaming && !planned.Redraw {
		answered, err := r.LookUp(out.write)
		if answered {
			return out.end(err)
		}
	}
	if err := r.Open(st.ctx); err != nil {
		return err
	}
	if planned.Redraw {
		return st.showApplied(r, planned)
	}
	for {
		status, err := r.Step(out.write)
		if err == nil && (status == exec.Quiet || out.header.Endless) {
			err = out.flush()
		}
		if err != nil || status == exec.Done {
			return out.end(err)
		}
	}
}

// result passes one result to the script's Output. It begins as late as it can, so that a query that
// fails at once shows nothing but its error.
type result struct {
	output    Output
	header    Header
	begun     bool
	unflushed bool
}

func (st *statement) newResult(header Header) *result {
	header.TimeZone = st.settings.TimeZone
	if st.script.Output == nil {
		return &result{output: noOutput{}}
	}
	return &result{output: st.script.Output, header: header}
}

func (r *result) begin() error {
	if r.begun {
		return nil
	}
	err := r.output.Begin(r.header)
	r.begun, r.unflushed = err == nil, true
	return err
}

func (r *result) write(rows *vector.Batch) error {
	if err := r.begin(); err != nil {
		return err
	}
	r.unflushed = true
	return r.output.Write(rows)
}

func (r *result) flush() error {
	if err := r.begin(); err != nil || !r.unflushed {
		return err
	}
	r.unflushed = false
	return r.output.Flush()
}

// end finishes the result of a statement that ended with err, and returns the first error.
func (r *result) end(err error) error {
	if err == nil {
		err = r.begin()
	}
	if r.begun {
		if ending := r.output.End(); err == nil {
			err = ending
		}
	}
	return err
}

type noOutput struct{}

func (noOutput) Begin(Header) error        { return nil }
func (noOutput) Write(*vector.Batch) error { return nil }
func (noOutput) Flush() error              { return nil }
func (noOutput) End() error                { return nil }

func discard(*vector.Batch) error { return nil }

func (st *statement) explain(node *ast.Explain) error {
	p := st.planner()
	p.Explain = true
	plans, err := st.planAll(p, node.Statement)
	if err != nil {
		return err
	}
	var actuals map[plan.Node]*plan.Actuals
	if node.Analyze {
		actuals, err = st.measure(plans)
		if actuals == nil {
			return err
		}
	}
	var text []string
	for _, planned := range plans {
		text = append(text, strings.TrimRight(planner.Explain(planned.Root, actuals), "\n"))
	}
	if !node.Analyze {
		change, err := st.explainChange(node.Statement, plans)
		if err != nil {
			return err
		}
		if change != "" {
			text = append(text, change)
		}
	}
	return errors.Join(err, st.showText("plan", strings.Join(text, "\n\n")))
}

// planAll returns the plan of a statement, or of each one in a statement set.
func (st *statement) planAll(p *planner.Planner, node ast.Statement) ([]*planner.Plan, error) {
	nodes := []ast.Statement{node}
	if set, ok := node.(*ast.StatementSet); ok {
		nodes = nil
		for _, one := range set.Inserts {
			nodes = append(nodes, one)
		}
	}
	plans := make([]*planner.Plan, len(nodes))
	for i, one := range nodes {
		planned, err := st.warned(st.planWith(p, one))
		if err != nil {
			return nil, err
		}
		plans[i] = planned
	}
	return plans, nil
}

// measure runs plans and drops their rows. An endless one is measured until it is interrupted.
func (st *statement) measure(plans []*planner.Plan) (actuals map[plan.Node]*plan.Actuals, err error) {
	r, err := st.names.newRun(queryName, plans...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	st.release()
	if err := r.Open(st.ctx); err != nil {
		return nil, err
	}
	if target := plans[0].Target; target != nil {
		st.notifier.Noticef("EXPLAIN ANALYZE runs the query but leaves %s as it is", target.Name)
	}
	emits := make([]vector.Emit, len(plans))
	for i := range emits {
		emits[i] = discard
	}
	for status := exec.Running; err == nil && status != exec.Done; {
		status, err = r.Step(emits...)
	}
	if err != nil && (!r.Endless() || st.ctx.Err() == nil) {
		return nil, err
	}
	return r.Pipeline.Actuals(), err
}
