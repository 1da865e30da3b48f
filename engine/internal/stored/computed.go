package stored

import (
	"context"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/planner"
)

// BindTable binds a declaration of a table that is in the catalog already. If storage format 1 gave its computed
// columns other types, it keeps those, because the state of jobs and views holds their values.
func BindTable(
	ctx context.Context, p *planner.Planner, declaration *ast.CreateTable, object *catalog.Object,
) (*schema.Table, error) {
	table, err := p.Table(ctx, declaration)
	if err != nil || hasColumnsOf(table, object) {
		return table, err
	}
	earlier, format1 := *p, *p.Settings
	format1.Format1, earlier.Settings = true, &format1
	if was, err := earlier.Table(ctx, declaration); err == nil && hasColumnsOf(was, object) {
		return was, nil
	}
	return table, nil
}

// hasColumnsOf reports whether the computed columns of a table are those in an object's signature.
func hasColumnsOf(table *schema.Table, object *catalog.Object) bool {
	if !slices.ContainsFunc(table.Columns, func(c schema.Column) bool { return c.Computed != nil }) {
		return true
	}
	return !slices.ContainsFunc(catalog.SignatureOf(table), func(line string) bool {
		return strings.HasPrefix(line, "column ") && !slices.Contains(object.Signature, line)
	})
}
