package engine

import (
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/virtual"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// VirtualTable is a table that describes the database, such as those of pg_catalog. Its rows are computed
// whenever a query reads it. An object of the catalog with the same name hides it.
type VirtualTable struct {
	Fields []types.Field
	// Rows may be called from any goroutine. Each row has a value for each field.
	Rows func(Inspector) ([][]types.Value, error)
}

// Inspector shows a virtual table the database as the statement that reads it does.
type Inspector struct {
	DB       *DB
	Settings settings.Settings

	catalog *catalog.Catalog
	owner   catalog.Owner
}

// Relation is a table, stream or view.
type Relation struct {
	*catalog.Object
	// Table has its columns, keys and indexes. It is nil if the object cannot be used now. Its Options may
	// hold secrets, which must not be shown.
	Table *schema.Table
}

// Relations returns what the statement's session can name, in order of name.
func (i Inspector) Relations() (relations []Relation) {
	n := i.DB.newNames(i.DB.ctx, i.catalog, i.owner, &i.Settings)
	for _, object := range i.catalog.Visible(i.owner) {
		table, _ := n.bind(object) // a statement that names the object gets the error
		relations = append(relations, Relation{Object: object, Table: table})
	}
	return relations
}

// virtualTable returns the virtual table of a name, or nil. Only a statement can read one: a materialized
// view would never see it change.
func (n *names) virtualTable(name string) *schema.Table {
	name = strings.ToLower(name)
	defined, found := n.db.options.VirtualTables[name]
	if !found {
		defined, found = systemTable(name, n.readOnly)
	}
	if !found || n.tx == nil {
		return n.describingTable(name)
	}
	if n.virtual[name] == nil {
		inspector := Inspector{DB: n.db, Settings: *n.settings, catalog: n.catalog, owner: n.owner}
		if n.virtual == nil {
			n.virtual = map[string]*schema.Table{}
		}
		n.virtual[name] = virtual.Table(name, defined.Fields, func() ([][]types.Value, error) {
			return defined.Rows(inspector)
		})
	}
	return n.virtual[name]
}
