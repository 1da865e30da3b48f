package run

import (
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

// EndlessSources returns the tables under root whose rows come without any statement.
func EndlessSources(root plan.Node) (tables []*schema.Table) {
	plan.Walk(root, func(node plan.Node) {
		scan, ok := node.(*plan.Scan)
		if ok && scan.Table.Kind == schema.External && scan.Table.Connector.Traits().Endless {
			tables = append(tables, scan.Table)
		}
	})
	return tables
}

// netsStoredTables reports whether the run gives changes by key, and follows a stored table or view.
func (r *Run) netsStoredTables() bool {
	var nets, follows bool
	for _, root := range r.Roots {
		plan.Walk(root, func(node plan.Node) {
			switch node := node.(type) {
			case *plan.Upsert:
				nets = true
			case *plan.Scan:
				kind := node.Table.Kind
				follows = follows || node.Streaming && (kind == schema.StoredTable || kind == schema.MaterializedView)
			}
		})
	}
	return nets && follows
}
