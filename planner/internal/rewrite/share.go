package rewrite

import (
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// use is a place in a plan whose subplan may be worth computing once for all that are like it.
type use struct {
	slot *plan.Node
	node plan.Node
	outline
}

// outline is the same for subplans that differ only in the IDs and names of their columns.
type outline struct {
	hash  uint64
	nodes int
	// costly is set if there is a join or a grouping in it, and volatile if it may not give the same rows twice.
	costly, volatile bool
}

// share computes once each costly subplan that occurs several times, as a CTE or a view does. It follows the
// moving of filters: uses that filter the rows differently at their source stay apart, and each reads less. It
// precedes pruning: uses may read different columns.
func share(root plan.Node, estimator plan.Estimator) plan.Node {
	f := &useFinder{seed: maphash.MakeSeed(), alike: map[outline][]*use{}}
	f.visit(&root, nil)
	slices.SortStableFunc(f.uses, func(a, b *use) int { return b.nodes - a.nodes })
	done := map[plan.Node]bool{}
	var definitions []*plan.With
	for _, first := range f.uses {
		if done[first.node] || len(f.alike[first.outline]) < 2 {
			continue
		}
		form := canonical(first.node)
		uses := slices.DeleteFunc(slices.Clone(f.alike[first.outline]), func(u *use) bool {
			return done[u.node] || u != first && !reflect.DeepEqual(canonical(u.node), form)
		})
		for _, u := range uses {
			done[u.node] = true
		}
		// A result that is larger than what it is made from is better made again, or joined in another order.
		if len(uses) < 2 || estimator.Rows(first.node) > leafRows(first.node, estimator) {
			continue
		}
		with := &plan.With{Number: len(definitions) + 1, Definition: first.node}
		definitions = append(definitions, with)
		for _, u := range uses {
			*u.slot = &plan.Reuse{
				Leaf:   plan.Leaf{Properties: plan.Properties{Pos: u.node.Props().Pos}, Output: u.node.Columns()},
				Number: with.Number, Sources: first.node.Columns(), Name: plan.Label(u.node),
				Rows: estimator.Rows(u.node),
			}
			if u != first {
				plan.Walk(u.node, func(dropped plan.Node) { done[dropped] = true })
			}
		}
	}
	// A later definition is smaller, and earlier ones may use it.
	for _, with := range definitions {
		with.Pos, with.Input, root = root.Props().Pos, root, with
	}
	return root
}

type useFinder struct {
	seed  maphash.Seed
	uses  []*use
	alike map[outline][]*use
}

func (f *useFinder) visit(slot *plan.Node, parent plan.Node) outline {
	node := *slot
	if _, isChangelog := node.(*plan.Materialize); isChangelog {
		return outline{nodes: 1, volatile: true}
	}
	o := outline{nodes: 1}
	var hash maphash.Hash
	hash.SetSeed(f.seed)
	hash.WriteString(plan.KindOf(node))
	for _, input := range node.Inputs() {
		below := f.visit(input, node)
		maphash.WriteComparable(&hash, below.hash)
		o.nodes, o.costly, o.volatile = o.nodes+below.nodes, o.costly || below.costly, o.volatile || below.volatile
	}
	for _, e := range plan.Expressions(node) {
		o.volatile = o.volatile || !expr.Deterministic(e)
		expr.Walk(e, func(part expr.Expr) bool {
			if expr.IsLiteral(part) {
				hash.WriteString(expr.String(part))
			}
			return true
		})
	}
	_, underJoin := parent.(*plan.Join)
	inRun := false
	switch node := node.(type) {
	case *plan.Scan:
		maphash.WriteComparable(&hash, node.Table)
		o.volatile = slices.ContainsFunc(node.Ordinals, func(ordinal int) bool {
			return ordinal >= 0 && !expr.Deterministic(node.Table.Columns[ordinal].Computed)
		})
	case *plan.Previous:
		o.volatile = true
	case *plan.Join:
		o.costly, inRun = true, underJoin // Part of a run of joins is left for reordering.
	case *plan.Aggregate, *plan.Rank, *plan.WindowAggregate:
		o.costly = true
	}
	o.hash = hash.Sum64()
	if o.costly && !o.volatile && !inRun {
		u := &use{slot: slot, node: node, outline: o}
		f.uses, f.alike[o] = append(f.uses, u), append(f.alike[o], u)
	}
	return o
}

// canonical returns a copy of a subplan with nameless columns, numbered as they are met, and nothing of its
// place in the query's text.
func canonical(root plan.Node) plan.Node {
	numbered := map[expr.ColumnID]*expr.Column{}
	column := func(c *expr.Column) *expr.Column {
		if numbered[c.ID] == nil {
			numbered[c.ID] = &expr.Column{ID: expr.ColumnID(len(numbered)), Of: c.Of}
		}
		return numbered[c.ID]
	}
	mapping := plan.Mapping{Column: column, Expr: func(e expr.Expr) expr.Expr {
		return expr.Rewrite(e, func(part expr.Expr) expr.Expr {
			if c, ok := part.(*expr.Column); ok {
				return column(c)
			}
			return part
		})
	}}
	var copyOf func(plan.Node) plan.Node
	copyOf = func(node plan.Node) plan.Node {
		node = node.Copy(mapping)
		*node.Props() = plan.Properties{}
		if scan, ok := node.(*plan.Scan); ok {
			scan.Alias, scan.Rank = "", 0
		}
		for _, input := range node.Inputs() {
			*input = copyOf(*input)
		}
		return node
	}
	return copyOf(root)
}

func leafRows(root plan.Node, estimator plan.Estimator) (rows float64) {
	plan.Walk(root, func(node plan.Node) {
		if len(node.Inputs()) == 0 {
			rows += estimator.Rows(node)
		}
	})
	return rows
}

// SimplifyBounded is Simplify for a query that has no stream. It also narrows the inputs of a join by what its
// alternatives imply, and computes repeated subplans once.
func SimplifyBounded(root plan.Node, env expr.Env, estimator plan.Estimator) plan.Node {
	root = tree.Transform(root, func(node plan.Node) plan.Node { return fold(node, env) })
	root = tree.Transform(pushFilters(root, nil), narrowByAlternatives)
	return Prune(share(tree.Transform(root, pushLimit), estimator))
}

// narrowByAlternatives filters the sides of a join on (a1 AND b1) OR (a2 AND b2) by a1 OR a2, and by b1 OR b2.
func narrowByAlternatives(node plan.Node) plan.Node {
	join, ok := node.(*plan.Join)
	if !ok || join.AsOf != nil {
		return node
	}
	sides := join.SideColumns()
	for _, condition := range expr.Conjuncts(join.Condition) {
		or, ok := condition.(*expr.Call)
		if !ok || or.Name != expr.Or {
			continue
		}
		for _, side := range plan.BothSides {
			own := make([]expr.Expr, len(or.Args))
			for i, branch := range or.Args {
				own[i] = expr.Conjoin(slices.DeleteFunc(expr.Conjuncts(branch), func(e expr.Expr) bool {
					return !sides[side].Owns(e) || !movable(e)
				})...)
			}
			if !join.Kind.Preserves(side) && !slices.Contains(own, nil) {
				implied := factor(&expr.Call{Name: expr.Or, Args: own, Of: or.Of})
				join.Sides[side] = pushFilters(join.Sides[side], expr.Conjuncts(implied))
			}
		}
	}
	return join
}
