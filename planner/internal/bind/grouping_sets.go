package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// Several grouping sets become one aggregation. Each row is repeated with the number of each set, and that number
// is a group key. A key is NULL in the sets that lack it.

const maxGroupingSets = 4096

// groupingSet is the keys of one grouping, as written.
type groupingSet []ast.Expr

// groupingSets returns the sets that a list of GROUP BY entries stands for: each combination of one set from each.
func groupingSets(entries []ast.Expr) ([]groupingSet, error) {
	sets := []groupingSet{nil}
	for _, entry := range entries {
		own, err := setsOf(entry)
		if err != nil {
			return nil, err
		}
		sets, err = combined(entry.Position(), sets, own)
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func combined(pos diag.Pos, left, right []groupingSet) (sets []groupingSet, err error) {
	if len(left)*len(right) > maxGroupingSets {
		return nil, tooManySets(pos)
	}
	for _, l := range left {
		if err := checkWidth(pos, len(l)); err != nil {
			return nil, err
		}
		for _, r := range right {
			sets = append(sets, slices.Concat(l, r))
		}
	}
	return sets, nil
}

func tooManySets(pos diag.Pos) error {
	return diag.LimitExceeded.Errorf(pos, "there are more grouping sets than the limit of %d", maxGroupingSets)
}

func setsOf(entry ast.Expr) ([]groupingSet, error) {
	call, ok := entry.(*ast.Call)
	if !ok || !slices.Contains([]string{ast.Row, ast.Rollup, ast.Cube, ast.GroupingSets}, call.Name) {
		return []groupingSet{{entry}}, nil
	}
	if call.Name == ast.Row {
		return []groupingSet{call.Args}, nil
	}
	var sets []groupingSet
	if call.Name != ast.GroupingSets {
		sets = []groupingSet{nil}
	}
	for _, arg := range call.Args {
		own, err := setsOf(arg)
		switch {
		case err != nil:
		case call.Name == ast.GroupingSets:
			sets = append(sets, own...)
		case len(own) > 1:
			err = diag.Errorf(arg.Position(), "%s takes keys, or lists of them in parentheses", call.Name).
				WithHint("put several groupings in GROUPING SETS")
		case call.Name == ast.Rollup:
			sets = slices.Insert(sets, 0, slices.Concat(sets[0], own[0]))
		default:
			sets, err = combined(call.Pos, sets, []groupingSet{own[0], nil})
		}
		if err != nil {
			return nil, err
		}
		if len(sets) > maxGroupingSets {
			return nil, tooManySets(call.Pos)
		}
	}
	return sets, nil
}

// addKeys groups by the entries of GROUP BY. It records in computed the column of each key that is not plain.
func (g *grouping) addKeys(s *scope, entries []ast.Expr, items []item, computed map[ast.Expr]*expr.Column) error {
	written, err := groupingSets(entries)
	if err != nil {
		return err
	}
	window, err := takeGroupWindow(written)
	if err != nil {
		return err
	}
	columns := map[ast.Expr]*expr.Column{}
	for _, set := range written {
		members := columnSet{}
		for _, key := range set {
			if columns[key] == nil {
				var meant ast.Expr
				meant, columns[key], err = g.addKey(s, key, items)
				if err != nil {
					return err
				}
				if meant != nil {
					computed[meant] = columns[key]
				}
			}
			members[columns[key].ID] = true
		}
		g.sets = append(g.sets, members)
	}
	g.keyColumns = slices.Clone(g.node.Groups)
	if window != nil {
		if err := g.addWindow(s, window); err != nil {
			return err
		}
	}
	if len(g.sets) == 1 {
		return nil
	}
	g.repeatForEachSet()
	for written, column := range computed {
		computed[written] = g.masked(column)
	}
	return s.expand(entries[0].Position(), len(g.sets)*len(g.keyColumns))
}

func (g *grouping) repeatForEachSet() {
	numbers := &expr.Literal{Of: types.Array(types.Int)}
	for number := range g.sets {
		numbers.Value.Fields = append(numbers.Value.Fields, types.Value{Int: int64(number)})
	}
	g.setNumber = g.below.ids.Column("grouping set", types.Int)
	g.below.node = &plan.TableFunction{
		Unary: above(g.below.node, g.node.Pos), Name: expr.Unnest, Args: []expr.Expr{numbers},
		Kept: g.below.node.Columns(), Results: []*expr.Column{g.setNumber},
	}
	g.node.Input, g.masks = g.below.node, map[expr.ColumnID]*expr.Column{}
	for i, key := range g.keyColumns {
		having := []expr.Expr{g.setNumber}
		for number, set := range g.sets {
			if set[key.ID] {
				having = append(having, expr.Int(int64(number)))
			}
		}
		if len(having) <= len(g.sets) {
			args := []expr.Expr{test(expr.In, having...), key, expr.Null(key.Of)}
			mask := g.compute(&expr.Call{Name: expr.Case, Args: args, Of: key.Of})
			mask.Name, g.masks[key.ID], g.node.Groups[i] = key.Name, mask, mask
		}
	}
	g.node.Groups = append(g.node.Groups, g.setNumber)
}

// masked returns the group column that stands for a key. Any other column stands for itself.
func (g *grouping) masked(key *expr.Column) *expr.Column {
	if mask := g.masks[key.ID]; mask != nil {
		return mask
	}
	return key
}

var groupingFuncs = []string{"GROUPING", "GROUPING_ID", "GROUP_ID"}

// groupingCall binds GROUPING or GROUPING_ID, which have a bit for each argument that the row's set lacks, or
// GROUP_ID, which counts the equal sets before it.
func (s *scope) groupingCall(call *ast.Call) (expr.Expr, error) {
	const mostBits = 63
	g := s.grouping
	switch {
	case g == nil:
		return nil, diag.GroupingError.Errorf(call.Pos, "%s is allowed only after GROUP BY", call.Name).
			WithHint("use it in the select list, HAVING or ORDER BY of a query that groups")
	case call.Name == "GROUP_ID" && len(call.Args) > 0:
		return nil, diag.Errorf(call.Pos, "GROUP_ID takes no arguments")
	case call.Name == "GROUP_ID":
		return g.bySet(g.equalSetsBefore()), nil
	case len(call.Args) == 0 || len(call.Args) > mostBits:
		return nil, diag.Errorf(call.Pos, "%s takes from 1 to %d group keys", call.Name, mostBits)
	}
	bits := make([]int64, len(g.sets))
	for _, arg := range call.Args {
		value, err := s.bind(arg)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(g.keyColumns, func(key *expr.Column) bool { return expr.Same(g.masked(key), value) })
		if i < 0 {
			return nil, diag.GroupingError.Errorf(arg.Position(), "an argument of %s must be a group key", call.Name)
		}
		for number, set := range g.sets {
			bits[number] <<= 1
			if !set[g.keyColumns[i].ID] {
				bits[number]++
			}
		}
	}
	return g.bySet(bits), nil
}

func (g *grouping) equalSetsBefore() []int64 {
	counts, seen := make([]int64, len(g.sets)), map[string]int64{}
	for number, set := range g.sets {
		members := make([]byte, len(g.keyColumns))
		for i, key := range g.keyColumns {
			if set[key.ID] {
				members[i] = 1
			}
		}
		counts[number] = seen[string(members)]
		seen[string(members)]++
	}
	return counts
}

// bySet returns an expression that has one of the values for each set.
func (g *grouping) bySet(values []int64) expr.Expr {
	var args []expr.Expr
	for number, value := range values {
		if value != 0 {
			args = append(args, test(expr.Equal, g.setNumber, expr.Int(int64(number))), expr.BigInt(value))
		}
	}
	if len(args) == 0 {
		return expr.BigInt(0)
	}
	return &expr.Call{Name: expr.Case, Args: append(args, expr.BigInt(0)), Of: types.BigInt}
}
