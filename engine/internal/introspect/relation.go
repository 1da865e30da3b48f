package introspect

import (
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/sql"
)

type oid = pgtypes.OID

// The OIDs that are fixed, with the values that they have in PostgreSQL.
const (
	ownerOID         oid = 10
	readerOID        oid = 12
	databaseOID      oid = 5
	heapOID          oid = 2
	btreeOID         oid = 403
	defaultCollation oid = 100
	tablespaceOID    oid = 1663
	catalogSchemaOID oid = 11
	publicSchemaOID  oid = 2200
)

// An object's OID follows from its ID. Whatever has no ID is numbered by a hash of its name, so that it too keeps its
// OID from one statement to the next.
const (
	firstSystemOID oid = 10_000
	firstObjectOID oid = 16_384
	firstHashedOID oid = 1 << 30
)

// OIDOf returns that of an object's row in pg_class.
func OIDOf(object *catalog.Object) pgtypes.OID { return firstObjectOID + oid(object.ID) }

// hashedOIDs has those that have been given out.
type hashedOIDs map[oid]bool

func (taken hashedOIDs) next(name string) oid {
	hash := oid(crc32.ChecksumIEEE([]byte(strings.ToLower(name))))
	for taken[firstHashedOID+hash%firstHashedOID] {
		hash++
	}
	taken[firstHashedOID+hash%firstHashedOID] = true
	return firstHashedOID + hash%firstHashedOID
}

// namespaces returns the OID of each schema.
func (d *Description) namespaces() map[string]oid {
	oids := map[string]oid{publicSchema: publicSchemaOID, catalogSchema: catalogSchemaOID}
	names := []string{informationSchema}
	for _, table := range slices.Sorted(maps.Keys(d.session.VirtualTables)) {
		if qualifier, _, ok := strings.Cut(table, "."); ok {
			names = append(names, qualifier)
		}
	}
	taken := hashedOIDs{}
	for _, name := range append(names, d.session.Databases...) {
		if oids[schemaOf(name)] == 0 {
			oids[name] = taken.next(name)
		}
	}
	return oids
}

// The kinds of relation, as relkind has them. A stream, and whatever has a connector, is a table too.
const (
	tableKind            = "r"
	viewKind             = "v"
	materializedViewKind = "m"
	indexKind            = "i"
)

// relation is a row of pg_class.
type relation struct {
	oid, namespace     oid
	schema, name, kind string
	columns            []column
	// object is nil for an index, and for a table that describes the database.
	object    *catalog.Object
	temporary bool
	// query is that of a view.
	query, comment string
	// indexes are those of a table or a view, and index is set for one of them.
	indexes []*relation
	index   *index
}

type column struct {
	types.Field
	notNull bool
	// formula is the default, or what the column is computed as.
	formula  string
	computed bool
	comment  string
}

type index struct {
	table *relation
	// numbers are those of the table's columns, from 1.
	numbers []int
	unique  bool
	// constraint is PRIMARY KEY or UNIQUE, if the index stands for one.
	constraint string
	enforced   bool
}

const primaryKey, uniqueKey = "PRIMARY KEY", "UNIQUE"

func (d *Description) listRelations() (all []*relation) {
	builtIn := maps.Clone(d.session.VirtualTables)
	if builtIn == nil {
		builtIn = map[string][]types.Field{}
	}
	for name := range systemTables() {
		_, builtIn[name] = Find(name)
	}
	for i, name := range slices.Sorted(maps.Keys(builtIn)) {
		all = append(all, systemRelation(firstSystemOID+oid(i), name, builtIn[name]))
	}
	taken := hashedOIDs{}
	for _, object := range d.session.Objects {
		r := d.relationOf(object)
		for _, x := range r.indexes {
			x.oid = taken.next(object.Name + "." + x.name)
		}
		all = append(append(all, r), r.indexes...)
	}
	namespaces := map[string]oid{}
	for name, number := range d.namespaces() {
		namespaces[strings.ToLower(name)] = number
	}
	for _, r := range all {
		r.namespace = namespaces[strings.ToLower(r.schema)]
	}
	return all
}

func systemRelation(number oid, name string, fields []types.Field) *relation {
	r := &relation{oid: number, schema: catalogSchema, name: name}
	if qualifier, local, ok := strings.Cut(name, "."); ok {
		r.schema, r.name = qualifier, local
	}
	r.kind = choose(r.schema == catalogSchema, tableKind, viewKind)
	for _, field := range fields {
		r.columns = append(r.columns, column{Field: field})
	}
	return r
}

var relationKinds = map[ast.ObjectKind]string{
	ast.TableObject: tableKind, ast.StreamObject: tableKind, ast.ViewObject: viewKind,
	ast.MaterializedViewObject: materializedViewKind,
}

func (d *Description) relationOf(object *catalog.Object) *relation {
	r := &relation{
		oid: OIDOf(object), schema: schemaOf(object.Database), name: object.LocalName(),
		kind: relationKinds[object.Kind], object: object, temporary: object.Owner != catalog.Shared,
	}
	table := d.session.Table(object)
	if table == nil {
		return r
	}
	for _, c := range table.Columns {
		r.columns = append(r.columns,
			column{Field: types.Field{Name: c.Name, Type: c.Type}, notNull: c.NotNull, computed: c.Computed != nil})
	}
	switch declaration, _ := object.Declaration(); declaration := declaration.(type) { // a view's may hold a secret
	case *ast.CreateView:
		r.query, r.comment = sql.Redact(declaration.QueryText)+";", declaration.Comment
	case *ast.CreateTable:
		r.comment = declaration.Comment
		for _, written := range declaration.Columns {
			if ordinal, ok := table.Ordinal(written.Name.Name); ok {
				r.columns[ordinal].formula, r.columns[ordinal].comment = sql.Redact(written.Formula), written.Comment
			}
		}
	}
	if r.kind == tableKind && len(table.Key) > 0 {
		r.addIndex(r.name+"_pkey", table.Key, index{unique: true, constraint: primaryKey, enforced: table.KeyEnforced})
	}
	for _, x := range table.Indexes {
		isConstraint := x.Unique && strings.HasPrefix(x.Name, table.Name+"_unique_")
		r.addIndex(strings.TrimPrefix(x.Name, object.Database+"."), x.Columns,
			index{unique: x.Unique, constraint: choose(isConstraint, uniqueKey, ""), enforced: true})
	}
	return r
}

func (r *relation) addIndex(name string, ordinals []int, x index) {
	x.table = r
	added := &relation{schema: r.schema, name: name, kind: indexKind, temporary: r.temporary, index: &x}
	for _, ordinal := range ordinals {
		x.numbers = append(x.numbers, ordinal+1)
		added.columns = append(added.columns, column{Field: r.columns[ordinal].Field})
	}
	r.indexes = append(r.indexes, added)
}

// ofKind returns the relations of one kind.
func (d *Description) ofKind(kind string) []*relation {
	return slices.DeleteFunc(slices.Clone(d.relations()), func(r *relation) bool { return r.kind != kind })
}

// constraints returns the indexes that stand for one. Each constraint has the OID of its index.
func (d *Description) constraints() []*relation {
	return slices.DeleteFunc(d.ofKind(indexKind), func(r *relation) bool { return r.index.constraint == "" })
}

// isVisible reports whether a relation can be named without its schema.
func (d *Description) isVisible(r *relation) bool {
	return r.schema == catalogSchema || strings.EqualFold(r.schema, schemaOf(d.session.Current))
}

// shortestName is the text of a regclass.
func (d *Description) shortestName(r *relation) string {
	return choose(d.isVisible(r), pgtypes.QuoteName(r.name), r.qualifiedName())
}

func (r *relation) qualifiedName() string {
	return pgtypes.QuoteName(r.schema) + "." + pgtypes.QuoteName(r.name)
}

func (r *relation) isStored() bool { return r.object != nil && r.object.Stored() }

func (r *relation) isWritable() bool { return r.object != nil && r.kind == tableKind }

// columnList spells the columns of an index.
func (r *relation) columnList() string {
	names := make([]string, len(r.columns))
	for i, c := range r.columns {
		names[i] = pgtypes.QuoteName(c.Name)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// indexDefinition spells an index as PostgreSQL does, since clients take that text apart.
func (r *relation) indexDefinition(table string) string {
	return "CREATE " + choose(r.index.unique, "UNIQUE ", "") + "INDEX " + pgtypes.QuoteName(r.name) + " ON " + table +
		" USING btree " + r.columnList()
}
