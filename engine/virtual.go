package engine

import (
	"strings"

	"github.com/streamsql/streamsql/engine/internal/introspect"
	"github.com/streamsql/streamsql/engine/internal/virtual"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// virtualTable returns the table of system, information_schema or pg_catalog that has a name, or nil. Its rows are
// computed when it is read. Only a statement can read one: a materialized view would never see it change.
func (n *names) virtualTable(name string) *schema.Table {
	if n.tx == nil {
		return nil
	}
	name = strings.ToLower(name)
	if system, found := systemTables()[name]; found {
		db, readOnly := n.db, n.introspection.options.ReadOnly
		return n.handOut(name, system.fields, func() ([][]types.Value, error) { return system.rows(db, readOnly) })
	}
	name, fields := introspect.Find(name)
	if fields == nil {
		return nil
	}
	description := n.describe()
	return n.handOut(name, fields, func() ([][]types.Value, error) { return description.Rows(name), nil })
}

// handOut returns the same table each time that a statement names it.
func (n *names) handOut(name string, fields []types.Field, rows func() ([][]types.Value, error)) *schema.Table {
	if n.virtual == nil {
		n.virtual = map[string]*schema.Table{}
	}
	if n.virtual[name] == nil {
		n.virtual[name] = virtual.Table(name, fields, rows)
	}
	return n.virtual[name]
}
