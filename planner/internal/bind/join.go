package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

var joinKinds = map[ast.JoinKind]plan.JoinKind{
	ast.Inner: plan.Inner, ast.Cross: plan.Inner, ast.Left: plan.Left, ast.Right: plan.Right, ast.Full: plan.Full,
	ast.Semi: plan.Semi, ast.Anti: plan.Anti,
}

// joiner binds one join of a FROM clause.
type joiner struct {
	*scope  // sees both sides
	written *ast.Join
	node    *plan.Join
	sides   [2]*relation
	// equated holds the pairs of expressions that ON or USING requires to be equal.
	equated [][]expr.Expr
}

func (s *scope) join(written *ast.Join, before *relation, joins *[]joinedSources) (*relation, error) {
	written = withCallsOnTheSpine(written)
	left, err := s.relation(written.Left, before, joins)
	if err != nil {
		return nil, err
	}
	beforeRight := left
	if before != nil && hasLateral(written.Right) {
		beforeRight, err = combine(before, left)
		if err != nil {
			return nil, err
		}
	}
	right, err := s.relation(written.Right, beforeRight, joins)
	if err != nil {
		return nil, err
	}
	both, err := combine(left, right)
	if err != nil {
		return nil, err
	}
	j := &joiner{scope: s.enter(both), written: written, sides: [2]*relation{left, right}}
	j.node = joined(joinKinds[written.Kind], left.node, right.node)
	j.node.Pos, both.node = written.Pos, j.node
	if !written.Nearest {
		*joins = append(*joins, joinedSources{join: j.node, sources: both.sources})
	}
	err = j.bindJoin()
	if j.node.Kind.LeftOnly() {
		return &relation{namespace: namespace{fields: left.fields}, node: both.node, sources: left.sources}, err
	}
	return both, err
}

// hasLateral reports whether a part of a FROM clause is a LATERAL subquery or a table function, or a join that has one.
func hasLateral(written ast.Relation) bool {
	if join, ok := written.(*ast.Join); ok {
		return hasLateral(join.Right) || hasLateral(join.Left)
	}
	_, isCall := written.(*ast.TableCall)
	derived, ok := written.(*ast.Derived)
	return isCall || ok && derived.Lateral
}

func combine(left, right *relation) (*relation, error) {
	for _, table := range right.sources {
		if table.name != "" && slices.ContainsFunc(left.sources, table.clashesWith) {
			return nil, diag.Errorf(table.pos, "FROM has two tables called %q", table.name).
				WithHint("give each its own alias, as in %[1]s AS a JOIN %[1]s AS b", cmp.Or(table.table, "t"))
		}
	}
	return &relation{
		namespace: namespace{fields: slices.Concat(left.fields, right.fields)},
		sources:   slices.Concat(left.sources, right.sources),
	}, nil
}

func (j *joiner) bindJoin() error {
	if err := j.using(); err != nil {
		return err
	}
	postponed, err := j.on()
	if err != nil {
		return err
	}
	if j.written.Nearest {
		j.from.node, err = j.asofJoin()
		return err
	}
	if err := j.within(); err != nil {
		return err
	}
	if err := j.asOf(); err != nil {
		return err
	}
	var rows plan.Node = j.node
	if applied := j.applied(); applied != nil {
		rows = applied
	} else if hasLateral(j.written.Right) || hasSubquery(j.written.On) {
		if err := j.separateSides(); err != nil {
			return err
		}
	}
	j.from.node, err = j.filterBySubqueries("ON", rows, postponed)
	return err
}

func (j *joiner) require(conditions ...expr.Expr) {
	j.node.Condition = expr.Conjoin(append([]expr.Expr{j.node.Condition}, conditions...)...)
}

// on binds the ON clause. An inner join leaves the conjuncts with subqueries for a filter above it.
// An outer join cannot, so each subquery is joined to the side that it reads, or, if it reads both,
// to the side that is padded.
func (j *joiner) on() (postponed []ast.Expr, err error) {
	plain := conjuncts(j.written.On)
	if j.node.Kind == plan.Inner && !j.written.Nearest {
		plain, postponed = splitSubqueries(plain)
	}
	kept := j.keptSide()
	hosts := []*host{j.newHost(j.node.Sides[kept]), j.newHost(j.node.Sides[kept.Other()])}
	conditions, err := each(plain, j.in("ON", hosts...).condition)
	if err != nil {
		return nil, err
	}
	j.node.Sides[kept], j.node.Sides[kept.Other()] = hosts[0].node, hosts[1].node
	j.require(conditions...)
	for _, condition := range conditions {
		if call, ok := condition.(*expr.Call); ok && isEquality(call) {
			j.equated = append(j.equated, call.Args)
		}
	}
	return postponed, nil
}

func isEquality(call *expr.Call) bool {
	return call.Name == expr.Equal || call.Name == expr.NotDistinct
}

func (j *joiner) keptSide() plan.Side {
	if j.node.Kind == plan.Right {
		return plan.RightSide
	}
	return plan.LeftSide
}

// separateSides rewrites a side that reads the other's columns, through LATERAL or a subquery in ON.
func (j *joiner) separateSides() error {
	kept := j.keptSide()
	h, other := j.newHost(j.node.Sides[kept]), j.node.Sides[kept.Other()]
	if j.node.Kind == plan.Full && h.isReadBy(other) || j.newHost(other).isReadBy(h.node) {
		return diag.Errorf(j.written.Pos, "a %s JOIN cannot have this subquery, which depends on both its sides",
			strings.ToUpper(j.node.Kind.String())).
			WithHint("use an inner or LEFT JOIN")
	}
	other, conditions := h.decorrelate(other, nil)
	j.node.Sides[kept.Other()] = other
	j.require(conditions...)
	return j.expand(j.written.Pos, 0)
}

// using equates the columns of USING or NATURAL, and puts one field for each pair before the others.
func (j *joiner) using() error {
	names := j.written.Using
	if j.written.Natural {
		for _, f := range j.sides[plan.LeftSide].fields {
			if j.sides[plan.RightSide].find(f.name) != nil {
				names = append(names, ast.Ident{Pos: j.written.Pos, Name: f.name})
			}
		}
	}
	var fields []field
	var conditions []expr.Expr
	merged := map[string]bool{}
	for _, name := range names {
		f, equality, err := j.merge(name)
		if err != nil {
			return at(name.Pos, err)
		}
		if merged[strings.ToLower(name.Name)] {
			return diag.Errorf(name.Pos, "USING names %q twice", name.Name)
		}
		merged[strings.ToLower(name.Name)] = true
		fields, conditions = append(fields, f), append(conditions, equality)
	}
	j.require(conditions...)
	j.from.fields = append(fields, slices.DeleteFunc(j.from.fields, func(f field) bool {
		return len(merged) > 0 && merged[strings.ToLower(f.name)]
	})...)
	return nil
}

func (j *joiner) merge(name ast.Ident) (merged field, equality expr.Expr, err error) {
	var pair [2]field
	for side := range plan.Side(2) {
		word := sideName(side)
		places := j.sides[side].find(name.Name)
		switch {
		case len(places) == 0:
			return field{}, nil, noSuchColumn("the "+word+" side of the join", name, j.sides[side].names())
		case len(places) > 1:
			return field{}, nil,
				diag.Errorf(name.Pos, "the %s side of the join has two columns called %q", word, name.Name).
					WithHint("say which with an ON clause")
		}
		pair[side] = j.sides[side].fields[places[0]]
		if pair[side].merges == nil {
			pair[side].merges = []expr.Expr{pair[side].value}
		}
	}
	left, right := pair[plan.LeftSide], pair[plan.RightSide]
	equality, err = j.newCall(expr.Equal, left.value, right.value)
	if err != nil {
		return field{}, nil, err
	}
	merged = field{name: left.name, merges: slices.Concat(left.merges, right.merges)}
	j.equated = append(j.equated, merged.merges)
	merged.value, err = j.newCall(expr.Coalesce, left.value, right.value)
	if err == nil && j.node.Kind != plan.Full {
		merged.value, err = expr.Coerce(pair[j.keptSide()].value, merged.value.Type())
	}
	return merged, equality, err
}

// asOf binds FOR SYSTEM_TIME AS OF.
func (j *joiner) asOf() error {
	written := j.written.AsOf
	if written == nil {
		return nil
	}
	if j.node.Kind != plan.Inner && j.node.Kind != plan.Left {
		return diag.Errorf(j.written.Pos, "FOR SYSTEM_TIME AS OF cannot be used in a %s JOIN",
			strings.ToUpper(j.node.Kind.String())).
			WithHint("use JOIN or LEFT JOIN")
	}
	value, err := j.rootScope().enter(j.from).in("FOR SYSTEM_TIME AS OF").bind(written)
	if err != nil {
		return err
	}
	kind := j.timeKindOf(value)
	if kind == plan.ProcessingTime && setOf(j.node.Sides[plan.RightSide].Columns()).isReadBy(value) {
		// The present is the same on both sides.
		value, err = j.newCall("PROCTIME")
		if err != nil {
			return err
		}
	}
	if kind == plan.NotTime || setOf(j.node.Sides[plan.RightSide].Columns()).isReadBy(value) {
		return diag.Errorf(written.Position(),
			"FOR SYSTEM_TIME AS OF needs the event time or the processing time of the left side").
			WithHint("name the left side's column that has a WATERMARK, or one declared AS PROCTIME()")
	}
	left := j.newHost(j.node.Sides[plan.LeftSide])
	j.node.AsOf, j.node.AsOfNow = left.compute(value), kind == plan.ProcessingTime
	j.node.Sides[plan.LeftSide] = left.node
	return nil
}
