package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// matchTerms binds the expressions of DEFINE and MEASURES.
//
// Each variable is a table whose columns stand in for the input's. An expression is bound over those, and each
// stand-in is then replaced by a term of the node.
type matchTerms struct {
	*scope
	node       *plan.Match
	references map[expr.ColumnID]reference
	// aggregates binds the aggregates of the whole clause, so that equal ones are computed once.
	aggregates *grouping
	// defined is the variable whose condition is being bound, or else inMeasures.
	defined int
}

const inMeasures = -2

// reference is a column of the input, in the rows of a variable or of plan.AllVariables.
type reference struct {
	variable int
	column   *expr.Column
}

var navigations = map[string]plan.TermKind{"FIRST": plan.FirstTerm, "LAST": plan.LastTerm}

// isMatchCall reports whether a call reads a match, not a row.
func isMatchCall(call *ast.Call) bool {
	return isAggregate(call) || call.Over == nil && slices.Contains([]string{
		"FIRST", "LAST", "MATCH_ROWTIME", "MATCH_PROCTIME", "PREV", "NEXT", "CLASSIFIER", "MATCH_NUMBER",
	}, call.Name)
}

func (b *Binder) newMatchTerms(node *plan.Match, input *relation) *matchTerms {
	m := &matchTerms{node: node, references: map[expr.ColumnID]reference{}}
	tables := &relation{namespace: namespace{fields: input.fields}}
	for _, f := range input.fields {
		column := f.value.(*expr.Column)
		m.references[column.ID] = reference{plan.AllVariables, column}
	}
	for i, variable := range node.Pattern {
		table := &source{name: variable.Name}
		for _, f := range input.fields {
			standIn := b.ids.Column(f.name, f.value.Type())
			standIn.Table, m.references[standIn.ID] = variable.Name, reference{i, f.value.(*expr.Column)}
			table.fields = append(table.fields, field{name: f.name, value: standIn})
		}
		tables.sources = append(tables.sources, table)
	}
	m.scope = b.rootScope().enter(tables)
	m.aggregates = &grouping{
		node: &plan.Aggregate{}, below: b.newHost(oneRow(node.Pos)), input: m.in("an aggregate of a match"),
	}
	m.computed = map[ast.Expr]*expr.Column{}
	return m
}

func (m *matchTerms) define(definitions []ast.Definition) (err error) {
	seen := map[int]bool{}
	for _, definition := range definitions {
		m.defined, err = findVariable(m.node.Pattern, definition.Variable)
		if err != nil {
			return err
		}
		if seen[m.defined] {
			return diag.Errorf(definition.Variable.Pos, "%s is defined twice", definition.Variable.Name)
		}
		seen[m.defined] = true
		m.node.Pattern[m.defined].Condition, err = m.overTerms(definition.Condition, m.in("DEFINE").condition)
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *matchTerms) measure(written ast.Expr) (expr.Expr, error) {
	m.defined = inMeasures
	value, err := m.overTerms(written, m.in("MEASURES").bind)
	if err != nil {
		return nil, err
	}
	read := setOf(expr.Columns(value))
	for i, term := range m.node.Terms {
		m.node.Terms[i].Measured = term.Measured || read[term.Output.ID]
	}
	return value, nil
}

// overTerms binds an expression. A column outside any navigation or aggregate is that of its variable's last row.
func (m *matchTerms) overTerms(written ast.Expr, bind func(ast.Expr) (expr.Expr, error)) (expr.Expr, error) {
	values := substitution{}
	for _, call := range findCalls([]ast.Expr{written}, isMatchCall) {
		value, err := m.matchCall(call)
		if err != nil {
			return nil, at(call.Pos, err)
		}
		m.computed[call] = m.ids.Column(call.Name, value.Type())
		values[m.computed[call].ID] = value
	}
	value, err := bind(written)
	if err != nil {
		return nil, err
	}
	return values.apply(m.navigated(value, plan.LastTerm, 0)), checkWidth(written.Position(), len(m.node.Terms))
}

func (m *matchTerms) matchCall(call *ast.Call) (expr.Expr, error) {
	switch call.Name {
	case "PREV", "NEXT", "CLASSIFIER", "MATCH_NUMBER":
		return nil, diag.NotSupported.Errorf(call.Pos, "%s is not supported", call.Name).
			WithHint("LAST(A.x, 1) reads the row before A's last; LAG and LEAD in a subquery read any neighbour")
	case "MATCH_ROWTIME", "MATCH_PROCTIME":
		return m.matchTime(call)
	}
	variable, err := m.variableOf(call)
	if err != nil {
		return nil, err
	}
	if isAggregate(call) {
		return m.aggregateTerm(call, variable)
	}
	return m.navigation(call)
}

// variableOf returns the one variable whose rows a navigation or an aggregate reads.
func (m *matchTerms) variableOf(call *ast.Call) (int, error) {
	inner := findCalls([]ast.Expr{call}, func(other *ast.Call) bool { return other != call && isMatchCall(other) })
	if len(inner) > 0 {
		return 0, diag.Errorf(inner[0].Pos, "%s is not allowed inside %s", inner[0].Name, call.Name)
	}
	var variables []int
	ast.Walk(call, func(part ast.Expr) bool {
		if name, ok := part.(*ast.Name); ok {
			found, _ := m.lookUp(name.Parts) // a fault is reported when the name is bound
			for _, column := range expr.Columns(found.value) {
				variables = append(variables, m.references[column.ID].variable)
			}
		}
		return true
	})
	switch variables = slices.Compact(variables); len(variables) {
	case 0:
		return plan.AllVariables, nil
	case 1:
		return variables[0], nil
	default:
		return 0, diag.Errorf(call.Pos, "%s must read the rows of one variable", call.Name).
			WithHint("put the same variable before each of its columns, or none before any")
	}
}

func (m *matchTerms) navigation(call *ast.Call) (expr.Expr, error) {
	const greatestOffset = 10_000
	if len(call.Args) == 0 || len(call.Args) > 2 || call.Distinct || call.Filter != nil || call.OrderBy != nil ||
		call.IgnoreNulls {
		return nil, diag.Errorf(call.Pos, "%s takes a value, and perhaps an offset", call.Name)
	}
	offset := expr.Int(0)
	value, err := m.in(call.Name).bind(call.Args[0])
	if err == nil && len(call.Args) == 2 {
		offset, err = m.constant("an offset", call.Args[1])
	}
	if err != nil {
		return nil, err
	}
	if n := offset.Value.Int; !offset.Of.IsInteger() || offset.Value.Null || n < 0 || n > greatestOffset {
		return nil, diag.Errorf(call.Args[1].Position(), "an offset is a whole number from 0 to %d", greatestOffset)
	}
	return m.navigated(value, navigations[call.Name], int(offset.Value.Int)), nil
}

// navigated makes an expression read its columns from one row of their variables. If there is no such row, the
// expression is computed over NULLs.
func (m *matchTerms) navigated(value expr.Expr, kind plan.TermKind, offset int) expr.Expr {
	return m.replacing(value, func(standIn *expr.Column, read reference) expr.Expr {
		term := plan.MatchTerm{Kind: kind, Variable: read.variable, Offset: offset}
		if kind == plan.LastTerm && offset == 0 && m.defined != inMeasures && term.Sees(m.defined) {
			return read.column // the row that is being tried
		}
		for _, known := range m.node.Terms {
			if known.Kind == kind && known.Variable == read.variable && known.Offset == offset &&
				known.Arg == read.column {
				return known.Output
			}
		}
		term.Arg, term.Output = read.column, m.ids.Column(termName(term, standIn, read), standIn.Of)
		m.node.Terms = append(m.node.Terms, term)
		return term.Output
	})
}

func termName(term plan.MatchTerm, standIn *expr.Column, read reference) string {
	name, function := standIn.Name, "LAST"
	if read.variable != plan.AllVariables {
		name = expr.String(standIn)
	}
	if term.Kind == plan.FirstTerm {
		function = "FIRST"
	}
	if term.Offset > 0 {
		return fmt.Sprintf("%s(%s, %d)", function, name, term.Offset)
	}
	return function + "(" + name + ")"
}

func (m *matchTerms) replacing(value expr.Expr, replace func(*expr.Column, reference) expr.Expr) expr.Expr {
	return expr.Rewrite(value, func(part expr.Expr) expr.Expr {
		if column, ok := part.(*expr.Column); ok && m.references[column.ID].column != nil {
			return replace(column, m.references[column.ID])
		}
		return part
	})
}

func (m *matchTerms) aggregateTerm(call *ast.Call, variable int) (expr.Expr, error) {
	if hasSubquery(call) {
		return nil, diag.Errorf(call.Pos, "a subquery is not allowed in an aggregate of a match")
	}
	known := len(m.aggregates.node.Calls)
	value, err := m.aggregates.addCall(call)
	if err != nil {
		return nil, err
	}
	for _, added := range m.aggregates.node.Calls[known:] {
		if added.Distinct {
			return nil, diag.NotSupported.Errorf(call.Pos, "an aggregate of a match cannot be DISTINCT").
				WithHint("apply ARRAY_DISTINCT to ARRAY_AGG(..)")
		}
		m.qualify(added, variable)
		term := plan.MatchTerm{Kind: plan.AggregateTerm, Variable: variable, AggregateCall: added}
		m.node.Terms = append(m.node.Terms, term)
	}
	return value, nil
}

// qualify puts the variable in the name of an aggregate of a plain column, for EXPLAIN.
func (m *matchTerms) qualify(call plan.AggregateCall, variable int) {
	if variable == plan.AllVariables || call.Arg == nil {
		return
	}
	if prefix := m.node.Pattern[variable].Name + "."; !strings.Contains(call.Output.Name, prefix) {
		call.Output.Name = strings.Replace(call.Output.Name, "(", "("+prefix, 1)
	}
}

// arguments returns what the aggregates read, as values of an input row.
func (m *matchTerms) arguments() (arguments []plan.MatchArgument) {
	for _, computed := range m.aggregates.below.computed {
		value := m.replacing(computed.value, func(_ *expr.Column, read reference) expr.Expr { return read.column })
		arguments = append(arguments, plan.MatchArgument{Value: value, Column: computed.column})
	}
	return arguments
}

func (m *matchTerms) matchTime(call *ast.Call) (expr.Expr, error) {
	if m.defined != inMeasures {
		return nil, diag.Errorf(call.Pos, "%s belongs in MEASURES", call.Name)
	}
	args, err := m.in(call.Name).bindAll(call.Args)
	if err != nil {
		return nil, err
	}
	time := m.node.Order[0].Column
	switch {
	case call.Name == "MATCH_PROCTIME" && len(args) > 0:
		return nil, diag.Errorf(call.Pos, "MATCH_PROCTIME takes no argument")
	case call.Name == "MATCH_PROCTIME":
		return m.newCall("PROCTIME")
	case len(args) > 1 || len(args) == 1 && !m.refersTo(args[0], time):
		return nil, diag.Errorf(call.Pos, "MATCH_ROWTIME takes the first column of ORDER BY, or nothing")
	case m.node.RowTime == nil:
		m.node.RowTime = m.columnFor("MATCH_ROWTIME()", time)
		m.node.RowTime.Of.Precision = max(time.Of.Precision, 3) // WITHIN may add milliseconds
	}
	return m.node.RowTime, requireTimeOrder(m.node, call.Pos, call.Name)
}

func (m *matchTerms) refersTo(value expr.Expr, column *expr.Column) bool {
	standIn, ok := value.(*expr.Column)
	return ok && m.references[standIn.ID].column == column
}
