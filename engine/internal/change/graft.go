package change

import (
	"slices"

	"github.com/streamsql/streamsql/engine/internal/identity"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
)

// grafter puts subplans of the old plan into the new one. A subplan is taken whole, since the layout of
// a node's state follows from the node, and a projection over it gives the columns that the new plan expects.
// The IDs of the two plans' columns may collide, which does no harm, as only that projection sees both.
type grafter struct {
	oldIDs, newIDs *identity.Identities
	// donors has the old nodes that have state, by the rows that they give.
	donors map[identity.Hash][]plan.Node
	kept   map[plan.Node]bool
}

func newGrafter(
	oldIDs *identity.Identities, oldRoots []plan.Node, newIDs *identity.Identities, kept map[plan.Node]bool,
) *grafter {
	g := &grafter{oldIDs: oldIDs, newIDs: newIDs, donors: map[identity.Hash][]plan.Node{}, kept: kept}
	walk(oldRoots, func(node plan.Node) {
		if hasState(node) {
			rows := oldIDs.Of(node).Rows
			g.donors[rows] = append(g.donors[rows], node)
		}
	})
	return g
}

// graftUnder replaces the highest nodes that the old plan has too.
func (g *grafter) graftUnder(slot *plan.Node) {
	node := *slot
	if g.kept[node] || !node.Props().Streaming {
		return
	}
	if hasState(node) {
		for _, donor := range g.donors[g.newIDs.Of(node).Rows] {
			if sources, fits := g.columnsFor(node, donor); fits {
				g.keep(donor, node)
				*slot = project(donor, sources, node)
				return
			}
		}
	}
	for _, input := range node.Inputs() {
		g.graftUnder(input)
	}
}

// columnsFor returns the donor's column for each of the node's, if the donor can take the node's place.
// Other columns would show in a changelog, as updates that change nothing.
func (g *grafter) columnsFor(node, donor plan.Node) (sources []*expr.Column, fits bool) {
	wanted, offered := g.newIDs.Of(node), g.oldIDs.Of(donor)
	taken := tree.Any(donor, func(part plan.Node) bool { return g.kept[part] })
	if taken || node.Props().Updating && wanted.Width != offered.Width {
		return nil, false
	}
	columns := donor.Columns()
	switch join := donor.(type) {
	case *plan.Join:
		columns = slices.Concat(columns, storedForMatching(join))
	case *plan.MultiJoin: // It stores all the columns of its inputs.
		for _, member := range join.Members {
			columns = slices.Concat(columns, member.Input.Columns())
		}
	}
	hashes := offered.Of(columns)
	for _, hash := range wanted.Of(node.Columns()) {
		at := slices.Index(hashes, hash)
		if at < 0 {
			return nil, false
		}
		sources = append(sources, columns[at])
	}
	return sources, true
}

// storedForMatching returns the columns that a join stores whether or not it gives them, and could give.
func storedForMatching(join *plan.Join) []*expr.Column {
	if join.Algorithm != plan.SymmetricHashJoin {
		return nil
	}
	columns := expr.Columns(join.Conditions()...)
	if join.Kind.LeftOnly() {
		return join.SideColumns()[plan.LeftSide].Among(columns)
	}
	return columns
}

// keep records that a donor takes a node's place. Its scans take their turn in the new query.
func (g *grafter) keep(donor, node plan.Node) {
	ranks := map[*schema.Table]int{}
	for _, scan := range plan.StreamScans(node) {
		rank, seen := ranks[scan.Table]
		if !seen || scan.Rank < rank {
			ranks[scan.Table] = scan.Rank
		}
	}
	for _, scan := range plan.StreamScans(donor) {
		scan.Rank = ranks[scan.Table]
	}
	plan.Walk(donor, func(part plan.Node) { g.kept[part] = true })
}

// project gives some columns of a donor as those of the node that it replaces.
func project(donor plan.Node, sources []*expr.Column, node plan.Node) plan.Node {
	for _, column := range sources {
		if plan.IndexOf(donor.Columns(), column.ID) >= 0 {
			continue
		}
		switch join := donor.(type) {
		case *plan.Join:
			join.Output = append(slices.Clip(join.Columns()), column)
		case *plan.MultiJoin:
			join.Output = append(slices.Clip(join.Output), column)
		}
	}
	return &plan.Project{
		Unary: plan.Unary{Properties: *node.Props(), Input: donor},
		Exprs: expr.FromColumns(sources), Output: node.Columns(),
	}
}
