package bind

import (
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// matchRecognize binds a MATCH_RECOGNIZE, as a Match with a projection of the measures above it.
func (s *scope) matchRecognize(written *ast.Match) (*relation, error) {
	input, err := s.relation(written.Input, nil, nil)
	if err != nil {
		return nil, err
	}
	s.sources = append(s.sources, input.sources...)
	node := &plan.Match{Unary: above(input.node, written.Pos)}
	fields, err := s.rootScope().enter(input).in("MATCH_RECOGNIZE").matchKeys(node, written)
	if err == nil {
		node.Pattern, err = pattern(written.Pattern)
	}
	if err == nil {
		err = afterMatch(node, written)
	}
	if err == nil && written.Within != nil {
		err = s.matchWithin(node, written.Within)
	}
	if err == nil {
		err = s.expand(written.Pos, nodeSize+len(node.Pattern)*len(input.fields))
	}
	if err != nil {
		return nil, err
	}
	terms := s.newMatchTerms(node, input)
	if err := terms.define(written.Define); err != nil {
		return nil, err
	}
	given := namespace{fields: fields}
	for _, item := range written.Measures {
		if given.find(item.Alias.Name) != nil {
			return nil, diag.DuplicateColumn.Errorf(item.Alias.Pos, "MATCH_RECOGNIZE already gives a column %q",
				item.Alias.Name).WithHint("it gives the columns of PARTITION BY, and then the measures")
		}
		value, err := terms.measure(item.Expr)
		if err != nil {
			return nil, err
		}
		given.fields = append(given.fields, field{name: item.Alias.Name, value: value})
	}
	if len(given.fields) == 0 {
		return nil, diag.Errorf(written.Pos, "this MATCH_RECOGNIZE gives no column").WithHint("add MEASURES")
	}
	node.Arguments = terms.arguments()
	project := s.project(node, written.Pos, given.fields)
	return aliased(project, fieldsOf(project), ast.Ident{Pos: written.Pos}, written.Alias)
}

// matchKeys binds PARTITION BY and ORDER BY, and returns the fields of the first.
func (s *scope) matchKeys(node *plan.Match, written *ast.Match) (fields []field, err error) {
	for _, key := range written.PartitionBy {
		value, err := s.bind(key)
		if err != nil {
			return nil, err
		}
		column, isColumn := value.(*expr.Column)
		name, isName := key.(*ast.Name)
		if !isColumn || !isName {
			return nil, diag.Errorf(key.Position(), "MATCH_RECOGNIZE is partitioned by columns").
				WithHint("compute this one in a subquery")
		}
		found, _ := s.lookUp(name.Parts) // bind has found it
		fields = append(fields, field{name: found.name, value: column})
		node.Partition = merged(node.Partition, []*expr.Column{column})
	}
	below := s.newHost(node.Input)
	for _, key := range written.OrderBy {
		value, err := s.bind(key.Expr)
		if err != nil {
			return nil, err
		}
		node.Order = append(node.Order, sortKey(below.compute(value), key))
	}
	node.Input = below.node
	node.ByProcessingTime = !node.Order[0].Descending && s.timeKindOf(node.Order[0].Column) == plan.ProcessingTime
	return fields, nil
}

func pattern(written []ast.PatternVariable) (variables []plan.PatternVariable, err error) {
	// open is the greedy variable, if any, after which no variable must take a row.
	var open *ast.Ident
	for _, v := range written {
		if _, err := findVariable(variables, v.Name); err == nil {
			return nil, diag.NotSupported.Errorf(v.Name.Pos, "the pattern has %s twice", v.Name.Name).
				WithHint("give one of them another name, and define both")
		}
		variable := plan.PatternVariable{Name: v.Name.Name, Min: v.Min, Max: v.Max, Condition: expr.Bool(true)}
		if v.Max == ast.Unlimited {
			variable.Max = plan.AnyNumber
		}
		if v.Reluctant && v.Min == 0 && v.Max == 1 {
			return nil, diag.NotSupported.Errorf(v.Name.Pos, "an optional variable cannot be reluctant").
				WithHint("write %s?, which is left out where that lets the match end sooner", v.Name.Name)
		}
		variable.Greedy = !v.Reluctant && variable.Max > max(variable.Min, 1)
		if variable.Greedy {
			open = &v.Name
		} else if variable.Min > 0 {
			open = nil
		}
		variables = append(variables, variable)
	}
	if !slices.ContainsFunc(variables, func(v plan.PatternVariable) bool { return v.Min > 0 }) {
		return nil, diag.NotSupported.Errorf(written[0].Name.Pos, "the pattern can match no rows at all").
			WithHint("make at least one variable take a row")
	}
	if open != nil {
		return nil, diag.NotSupported.Errorf(open.Pos, "a pattern cannot end with the greedy variable %s", open.Name).
			WithHint("add a variable for the first row that does not fit it, or make it reluctant with ?")
	}
	return variables, nil
}

func findVariable(variables []plan.PatternVariable, name ast.Ident) (int, error) {
	var names []string
	for i, variable := range variables {
		if strings.EqualFold(variable.Name, name.Name) {
			return i, nil
		}
		names = append(names, variable.Name)
	}
	return 0, diag.UndefinedObject.Errorf(name.Pos, "the pattern has no variable %q", name.Name).
		WithHint("its variables are %s", list(names)).Suggest(name.Name, names)
}

var skips = map[ast.Skip]plan.MatchSkip{
	ast.SkipToNextRow: plan.SkipToNextRow, ast.SkipPastLastRow: plan.SkipPastLastRow,
	ast.SkipToFirst: plan.SkipToFirst, ast.SkipToLast: plan.SkipToLast,
}

func afterMatch(node *plan.Match, written *ast.Match) (err error) {
	node.Skip = skips[written.Skip]
	if written.SkipTo.Name == "" {
		return nil
	}
	node.SkipTo, err = findVariable(node.Pattern, written.SkipTo)
	if err == nil && node.SkipTo == 0 && (node.Skip == plan.SkipToFirst || node.Pattern[0].Max == 1) {
		return diag.Errorf(written.SkipTo.Pos, "this skips to the first row of the match, so it would never end").
			WithHint("write AFTER MATCH SKIP TO NEXT ROW")
	}
	return err
}

func (b *Binder) matchWithin(node *plan.Match, written ast.Expr) (err error) {
	node.Within, err = b.fixedLength("WITHIN", written)
	switch {
	case err != nil:
		return err
	case node.Within <= 0 || node.Within%time.Millisecond != 0:
		return diag.Errorf(written.Position(), "WITHIN needs a positive whole number of milliseconds")
	default:
		return requireTimeOrder(node, written.Position(), "WITHIN")
	}
}

func requireTimeOrder(node *plan.Match, pos diag.Pos, what string) error {
	if first := node.Order[0]; first.Descending || !first.Column.Of.IsTimestamp() {
		return diag.Errorf(pos, "%s needs an ORDER BY that starts with a TIMESTAMP, ascending", what)
	}
	return nil
}
