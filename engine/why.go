package engine

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

var whyFields = textFields("source", "place", "operator", "verdict", "detail")

// mostRecomputedRows is the most stored input for which a view is computed again to answer EXPLAIN WHY.
const mostRecomputedRows = 200_000

func (st *statement) explainWhy(node *ast.ExplainWhy) (err error) {
	var lines []why.Line
	switch {
	case node.Query != nil:
		lines, err = st.whyInQuery(node)
	case node.Kind == ast.JobObject:
		lines, err = st.whyInJob(node)
	default:
		lines, err = st.whyInView(node)
	}
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		st.notifier.Noticef("no row that could be read meets %s", node.ConditionText)
	}
	rows := make([][]types.Value, len(lines))
	for i, line := range lines {
		for _, text := range [...]string{line.Source, line.Place, line.Operator, string(line.Verdict), line.Detail} {
			rows[i] = append(rows[i], textOrNull(connector.HideSecretValues(text)))
		}
	}
	return st.showRows(Header{Fields: whyFields}, rows)
}

// headerOfWhy binds what it can without running anything, which finds the types of parameters.
func (st *statement) headerOfWhy(p *planner.Planner, node *ast.ExplainWhy) (_ *Header, err error) {
	if node.Query != nil {
		_, err = p.Why(st.ctx, node.Condition, node.Query, false)
	}
	return &Header{Fields: whyFields}, err
}

func (st *statement) whyInQuery(node *ast.ExplainWhy) ([]why.Line, error) {
	inquiry, err := st.planWhy(st.planner(), node.Condition, node.Query, false)
	if err != nil {
		return nil, err
	}
	for _, table := range run.EndlessSources(inquiry.Root) {
		traits := table.Connector.Traits()
		if !traits.Files && !traits.Volatile && !strings.HasSuffix(traits.Name, "kafka") {
			return nil, diag.NotSupported.Errorf(node.Query.Origin().Pos,
				"EXPLAIN WHY reads its inputs as far as they go, and %s has no end", table.Name).
				WithHint("ask the job or the view that reads it: EXPLAIN WHY (..) FOR JOB name")
		}
	}
	return inquire(st.names, inquiry, false)
}

// planWhy plans a statement for its changelog, and with no refusal that is only a matter of policy.
func (st *statement) planWhy(
	p *planner.Planner, condition ast.Expr, query ast.Statement, continuous bool,
) (*planner.Inquiry, error) {
	lenient := *p.Settings
	lenient.Emit, lenient.UnboundedState = settings.EmitChangelog, settings.Allow
	p.Settings = &lenient
	return p.Why(st.ctx, condition, query, continuous)
}

// inquire runs a plan as often as it takes to follow the rows that it picks.
func inquire(n *names, planned *planner.Inquiry, continuous bool) ([]why.Line, error) {
	lenient, readsPipe := *n.settings, false
	lenient.LateRows = settings.Allow
	for _, table := range run.EndlessSources(planned.Root) {
		readsPipe = readsPipe || table.Connector.Traits().Volatile
	}
	inquiry := &why.Inquiry{Root: planned.Root, Clauses: planned.Clauses, Once: readsPipe, Env: why.Env{
		Context: n.ctx, Functions: expr.Env{TimeZone: lenient.TimeZone, Now: time.Now},
		MemoryLimit: n.db.host.Memory.Limit(),
	}}
	inquiry.Run = func(trace *why.Trace) (_ why.Watermarks, err error) {
		r, err := n.newRun(queryName, planned.Plan)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, r.Close()) }()
		r.Roots, r.Trace, r.Settings, r.Continuous = []plan.Node{trace.Root}, trace, &lenient, continuous
		// A pipe is waited for, and any other live input is read as far as it goes now.
		caughtUp := func() bool {
			return r.Endless() && !readsPipe && r.Pipeline.CaughtUp() && !r.Pipeline.InTransaction()
		}
		err = r.Open(n.ctx)
		for status := exec.Running; err == nil && status != exec.Done && !caughtUp(); {
			status, err = r.Step(discard)
		}
		if err != nil {
			return nil, err
		}
		return r.Pipeline.Watermarks(), trace.Conclude(r.Pipeline.Watermarks())
	}
	return inquiry.Follow(planned.Picks)
}

func (st *statement) whyInJob(node *ast.ExplainWhy) (lines []why.Line, err error) {
	p := st.planner()
	err = st.db.jobs.Inspect(st.ctx, node.Name, &st.settings, func(j job.Inspection) (err error) {
		if j.State != nil {
			lines, err = st.whyInState(p, node, j.State, j.Roots, j.Statements)
			return err
		}
		for _, statement := range j.Statements {
			lines = append(lines, why.Line{Fate: cannotTell(node, why.Fate{Detail: j.Stateless}, statement)})
		}
		return nil
	})
	return lines, err
}

// whyInState answers from the state of some plans, which those statements gave.
func (st *statement) whyInState(
	p *planner.Planner, node *ast.ExplainWhy, state *why.State, roots []plan.Node, statements []string,
) (lines []why.Line, err error) {
	picks, err := p.Pick(st.ctx, node.Condition, roots)
	if err != nil {
		return nil, err
	}
	for i, root := range roots {
		var found []why.Line
		for _, pick := range picks {
			more, err := state.Find(root, pick)
			if err != nil {
				return nil, err
			}
			found = append(found, more...)
		}
		// A scan that stores none of the rows is not worth a line if another does.
		if isAbsent := func(l why.Line) bool { return l.Place == "" }; len(found) > 1 {
			first := found[0]
			found = slices.DeleteFunc(found, isAbsent)
			if len(found) == 0 {
				found = append(found, first)
			}
		}
		for k, line := range found {
			if line.Verdict == why.CannotTell {
				found[k].Fate = cannotTell(node, line.Fate, statements[i])
			}
		}
		lines = append(lines, found...)
	}
	return lines, nil
}

// cannotTell adds to a fate the statement that asks the same of the inputs.
func cannotTell(node *ast.ExplainWhy, fate why.Fate, statement string) why.Fate {
	fate.Verdict = why.CannotTell
	fate.Detail += "; to ask the inputs, run: EXPLAIN WHY (" + node.ConditionText + ") " + statement
	return fate
}

func (st *statement) whyInView(node *ast.ExplainWhy) (lines []why.Line, err error) {
	object, err := st.names.object(node.Name)
	if err != nil {
		return nil, err
	}
	if object.Materialized == nil {
		return nil, diag.WrongObjectType.Errorf(node.Name.Pos,
			"%s is not a materialized view, so it has no state", object).
			WithHint("write EXPLAIN WHY (%s) SELECT * FROM %s", node.ConditionText, object.Name)
	}
	declaration, err := declarationOf[*ast.CreateView](object)
	if err != nil {
		return nil, err
	}
	if !object.Materialized.Endless && st.hasLittleInput(object) {
		lines, answered, err := st.whyByRecomputing(node, object, declaration)
		if answered || err != nil {
			return lines, err
		}
	}
	p, statements := st.planner(), []string{sql.Redact(declaration.QueryText)}
	err = st.tx.Inspect(st.ctx, object, func(root plan.Node, state *why.State) (err error) {
		lines, err = st.whyInState(p, node, state, []plan.Node{root}, statements)
		return err
	})
	return lines, err
}

// hasLittleInput reports whether a view reads only stored rows, and few enough to read them again.
func (st *statement) hasLittleInput(view *catalog.Object) bool {
	var rows int64
	for _, id := range view.Reads {
		if object := st.names.catalog.Get(id); object != nil && object.External {
			return false
		}
		count, _ := st.tx.RowCount(id)
		rows += count
	}
	return rows <= mostRecomputedRows
}

// whyByRecomputing follows rows through a copy of a view that forgets nothing. That tells of the rows which the view
// does not store too.
func (st *statement) whyByRecomputing(
	node *ast.ExplainWhy, view *catalog.Object, declaration *ast.CreateView,
) (lines []why.Line, answered bool, err error) {
	own, err := st.db.settingsOf(view)
	if err != nil {
		return nil, false, err
	}
	names := st.db.newNames(st.ctx, st.names.catalog, view.Owner, own)
	names.tx, names.notifier = st.tx, st.notifier
	p := names.planner()
	p.Args = st.script.Args
	inquiry, err := st.planWhy(p, node.Condition, &ast.QueryStatement{Query: declaration.Query}, true)
	if err != nil || why.Forgets(inquiry.Root) {
		return nil, false, err
	}
	lines, err = inquire(names, inquiry, true)
	return lines, true, err
}
