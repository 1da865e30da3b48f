// Package introspect describes a database as PostgreSQL would: in the tables of information_schema and pg_catalog,
// and through functions such as pg_get_indexdef.
//
// One of our databases is a schema there, and the default one is public. The tables compute their rows when they are
// read. A function is a macro, which expands to a constant, or to a subscript of a constant map.
package introspect

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/sql"
)

// The schemas that are always there.
const (
	publicSchema      = "public"
	catalogSchema     = "pg_catalog"
	informationSchema = "information_schema"
)

// Owner is the user who owns everything.
const Owner = "streamsql"

// Session is what one statement can know of its session and database.
type Session struct {
	// Catalog is the name that a client has connected to. It is empty if the session is not a client's.
	Catalog, User string
	ReadOnly      bool
	ProcessID     int64
	// Parameters has PostgreSQL's, by their proper names.
	Parameters map[string]string
	// SetParameter has the statement set one when it runs. It is nil if none can be set.
	SetParameter func(name, value string, local bool)

	// Databases has all of ours, and Current is empty for the default one.
	Databases []string
	Current   string
	Objects   []*catalog.Object
	// Table binds an object, or gives nil if that cannot be used now.
	Table    func(*catalog.Object) *schema.Table
	RowCount func(catalog.ID) (rows int64, known bool)
	// VirtualTables has the columns of the other tables that the engine computes, by their full names.
	VirtualTables map[string][]types.Field
}

// Description answers for one statement. It is safe for concurrent use.
type Description struct {
	session Session
	// relations are all the tables, views and indexes.
	relations func() []*relation
}

// New returns a description, which does its work when it is first asked.
func New(session Session) *Description {
	d := &Description{session: session}
	d.relations = sync.OnceValue(d.listRelations)
	return d
}

func (d *Description) catalogName() string { return cmp.Or(d.session.Catalog, ast.DefaultCatalog) }
func (d *Description) user() string        { return cmp.Or(d.session.User, Owner) }

func schemaOf(database string) string {
	if ast.IsDefaultDatabase(database) {
		return publicSchema
	}
	return database
}

//go:embed tables.sql
var declarations string

// systemTables has the columns of each table in tables.sql, by its full name.
var systemTables = sync.OnceValue(func() map[string][]ast.ColumnDef {
	tables := map[string][]ast.ColumnDef{}
	for script := sql.NewScript(declarations); script.More(); {
		statement, err := script.Next()
		if err != nil {
			panic(err)
		}
		create := statement.(*ast.CreateTable)
		tables[create.Name.In("")] = create.Columns
	}
	return tables
})

// Find returns the full name and the columns of a table, given its name in lower case, or else no columns. Those of
// pg_catalog need no qualifier.
func Find(name string) (full string, fields []types.Field) {
	if !strings.HasPrefix(name, "pg_") && !strings.HasPrefix(name, informationSchema) {
		return "", nil
	}
	if !strings.Contains(name, ".") {
		name = catalogSchema + "." + name
	}
	for _, column := range systemTables()[name] {
		fields = append(fields, types.Field{Name: column.Name.Name, Type: column.Type})
	}
	return name, fields
}

// row has some of a row's values by the names of their columns. Each is one that valueOf takes.
type row map[string]any

// Rows computes a table that Find has found. One that describes something that we lack, such as triggers, is empty.
func (d *Description) Rows(table string) (rows [][]types.Value) {
	list := listers[table]
	if list == nil {
		return nil
	}
	columns := systemTables()[table]
	list(d, func(given row) {
		values, used := make([]types.Value, len(columns)), 0
		for i, column := range columns {
			value, isGiven := given[column.Name.Name]
			values[i].Null = !column.NotNull
			if isGiven {
				values[i], used = valueOf(value), used+1
			}
		}
		if used < len(given) {
			panic(fmt.Sprintf("%s lacks one of the columns %v", table, slices.Sorted(maps.Keys(given))))
		}
		rows = append(rows, values)
	})
	return rows
}

// listers gives the rows of each table that has any.
var listers = map[string]func(d *Description, add func(row)){
	"information_schema.columns":                 (*Description).columns,
	"information_schema.constraint_column_usage": (*Description).constraintColumnUsage,
	"information_schema.key_column_usage":        (*Description).keyColumnUsage,
	"information_schema.schemata":                (*Description).schemata,
	"information_schema.table_constraints":       (*Description).tableConstraints,
	"information_schema.tables":                  (*Description).tables,
	"information_schema.views":                   (*Description).views,

	"pg_catalog.pg_am":          (*Description).pgAm,
	"pg_catalog.pg_attrdef":     (*Description).pgAttrdef,
	"pg_catalog.pg_attribute":   (*Description).pgAttribute,
	"pg_catalog.pg_class":       (*Description).pgClass,
	"pg_catalog.pg_collation":   (*Description).pgCollation,
	"pg_catalog.pg_constraint":  (*Description).pgConstraint,
	"pg_catalog.pg_database":    (*Description).pgDatabase,
	"pg_catalog.pg_description": (*Description).pgDescription,
	"pg_catalog.pg_index":       (*Description).pgIndex,
	"pg_catalog.pg_indexes":     (*Description).pgIndexes,
	"pg_catalog.pg_matviews":    (*Description).pgMatviews,
	"pg_catalog.pg_namespace":   (*Description).pgNamespace,
	"pg_catalog.pg_proc":        (*Description).pgProc,
	"pg_catalog.pg_roles":       (*Description).pgRoles,
	"pg_catalog.pg_settings":    (*Description).pgSettings,
	"pg_catalog.pg_tables":      (*Description).pgTables,
	"pg_catalog.pg_tablespace":  (*Description).pgTablespace,
	"pg_catalog.pg_type":        (*Description).pgType,
	"pg_catalog.pg_user":        (*Description).pgUser,
	"pg_catalog.pg_views":       (*Description).pgViews,
}

func valueOf(value any) types.Value {
	switch value := value.(type) {
	case nil:
		return types.Value{Null: true}
	case string:
		return types.Value{Bytes: value}
	case int:
		return types.Value{Int: int64(value)}
	case int64:
		return types.Value{Int: value}
	case oid:
		return types.Value{Int: int64(value)}
	case float64:
		return types.Value{Float: value}
	case bool:
		if value {
			return types.Value{Int: 1}
		}
		return types.Value{}
	case []int:
		elements := make([]types.Value, len(value))
		for i, element := range value {
			elements[i] = valueOf(element)
		}
		return types.Value{Fields: elements}
	default:
		return value.(types.Value)
	}
}

// when returns a value if a condition holds, and else NULL.
func when(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}

func choose[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
