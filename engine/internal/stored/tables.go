package stored

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
)

// Mismatch says that a stored plan does not fit the tables or the statements at hand.
type Mismatch struct {
	// Difference has a line for each thing that differs, as catalog.Signature.Difference gives them.
	Difference string
}

func (m *Mismatch) Error() string { return "its stored plan does not fit:" + m.Difference }

// describe returns what is stored of a table: all that decides its rows, and no address or secret.
func describe(table *schema.Table) *schema.Table {
	described := *table
	described.Name, described.Options = connector.HideURLSecrets(table.Name), catalog.FixedOptions(table.Options)
	described.Connector, described.Indexes = nil, nil
	return &described
}

// TablesOf returns the tables that statements scan or write, each once.
func TablesOf(statements []*planner.Plan) (tables []*schema.Table) {
	add := func(table *schema.Table) {
		if table != nil && !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
	}
	for _, one := range statements {
		add(one.Target)
		plan.Walk(one.Root, func(node plan.Node) {
			if scan, ok := node.(*plan.Scan); ok {
				add(scan.Table)
			}
			if function, ok := node.(*plan.TableFunction); ok && function.Lookup != nil {
				add(function.Lookup.Table)
			}
		})
	}
	return tables
}

// SameName reports whether two tables have one name. Either may be a stored description.
func SameName(a, b *schema.Table) bool {
	return strings.EqualFold(connector.HideURLSecrets(a.Name), connector.HideURLSecrets(b.Name))
}

// sameTable finds the table that is as described. State is never read under other types, so that
// includes the columns that were inferred from a file.
func sameTable(was *schema.Table, tables []*schema.Table) (*schema.Table, error) {
	difference := "\n  it read " + was.Name
	for _, table := range tables {
		if !SameName(table, was) {
			continue
		}
		difference = catalog.SignatureOf(was).Under(was.Name).Difference(catalog.SignatureOf(table).Under(was.Name))
		if difference == "" {
			return table, nil
		}
	}
	return nil, &Mismatch{difference}
}

// HasTypes reports whether the columns of a node have the types of a table's records.
func HasTypes(node plan.Node, table *schema.Table) bool {
	return slices.EqualFunc(plan.Types(node.Columns()), types.Of(table.Layout().Fields), types.Type.Equal)
}
