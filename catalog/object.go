package catalog

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/sql"
)

// ID identifies an object for as long as its database lasts. Later objects have greater IDs.
type ID int64

// Object is a table, stream, view, function or database. One that is in a catalog is never changed, only replaced.
type Object struct {
	ID    ID             `json:"id"`
	Owner Owner          `json:"owner,omitempty"`
	Name  string         `json:"name"`
	Kind  ast.ObjectKind `json:"kind"`
	// Database is empty for the default one. Otherwise Name starts with it, as ast.Ident.In says.
	Database string `json:"database,omitempty"`
	// NamesIn is the database that was current when a view was made, or empty for the default one.
	NamesIn string `json:"names_in,omitempty"`
	// FilesIn is that of its schema.Table.
	FilesIn string `json:"files_in,omitempty"`
	// External is set for a connector's table or stream.
	External bool `json:"external,omitempty"`

	// SQL declared the object. If it had secrets they are blanked, and Redacted is set: only the
	// process that was given them knows them.
	SQL       string    `json:"sql"`
	Redacted  bool      `json:"redacted,omitempty"`
	Signature Signature `json:"signature"`
	// Original is the signature that a connector table had before it was first altered, or nil.
	Original Signature `json:"original,omitempty"`
	// Fields are the columns that SQL does not spell out: those of a query, or those Inferred from a file.
	Fields   []Field `json:"fields,omitempty"`
	Inferred bool    `json:"inferred,omitempty"`
	// InferredKey has the names of the key's columns, if that came with the Fields.
	InferredKey []string `json:"inferred_key,omitempty"`

	Indexes    []Index     `json:"indexes,omitempty"`
	Statistics *Statistics `json:"statistics,omitempty"`
	// Reads has the objects that a view named when it was made, and those that its plain views named.
	Reads []ID `json:"reads,omitempty"`
	// Materialized is set for a materialized view.
	Materialized *Materialization `json:"upkeep,omitempty"`

	// declaration is the statement with its secrets, if this process was given it.
	declaration ast.Statement
	derived     *derived
}

// derived is what has been worked out from an object's record, on first need.
type derived struct {
	parsed atomic.Pointer[ast.Statement]
	table  atomic.Pointer[schema.Table]
}

// Materialization is what a materialized view has beyond a plain one. Its plan is kept with its state.
type Materialization struct {
	// Settings are those of the statement that made the view, as far as they bear on a query.
	Settings map[string]string `json:"settings"`
	Key      []int             `json:"key,omitempty"`
	// Endless is set if an input changes without any statement.
	Endless bool `json:"endless,omitempty"`
	// Operators and Failure are set only in a record of storage format 1. They are the kinds of the plan's
	// nodes, and why the view had stopped.
	Operators string `json:"operators,omitempty"`
	Failure   string `json:"failure,omitempty"`
}

// Index is a secondary index. Columns are ordinals of its table.
type Index struct {
	Name    string `json:"name"`
	Columns []int  `json:"columns"`
	Unique  bool   `json:"unique,omitempty"`
}

// NewTable describes the table that a statement declares.
func NewTable(statement *ast.CreateTable, table *schema.Table) *Object {
	object := declared(statement, table.Name, statement.Name.Database, ast.TableObject)
	if table.Stream {
		object.Kind = ast.StreamObject
	}
	object.External, object.Inferred = table.Kind == schema.External, table.Inferred
	object.Signature = SignatureOf(table)
	if table.Inferred || statement.As != nil && !statement.HasPhysicalColumn() {
		object.Fields = fieldsOf(table.Layout().Fields)
	}
	if table.Inferred && statement.Key == nil {
		for _, ordinal := range table.Key {
			object.InferredKey = append(object.InferredKey, table.Columns[ordinal].Name)
		}
	}
	for _, index := range table.Indexes {
		object.Indexes = append(object.Indexes, Index(index))
	}
	object.FilesIn = table.FilesIn
	return object
}

// NewView describes the view that a statement declares. Reads and Materialized are left to the caller.
func NewView(statement *ast.CreateView, view *schema.Table) (*Object, error) {
	object := declared(statement, view.Name, statement.Name.Database, ast.ViewObject)
	if statement.Materialized {
		object.Kind = ast.MaterializedViewObject
	}
	object.Fields = fieldsOf(view.Layout().Fields)
	query, err := sql.NewScript(statement.QueryText).Next()
	if err != nil {
		return nil, err
	}
	object.Signature = Signature{strings.ToLower(string(object.Kind)) + " as " + sql.Redact(query.Origin().Normal)}
	for _, column := range statement.Columns {
		object.Signature = append(object.Signature, "column "+strings.ToLower(column.Name))
	}
	object.NamesIn, object.FilesIn = view.NamesIn, view.FilesIn
	if view.NamesIn != "" {
		object.Signature = append(object.Signature, "with names in "+strings.ToLower(view.NamesIn))
	}
	return object, nil
}

func declared(statement ast.Statement, name, database string, kind ast.ObjectKind) *Object {
	if ast.IsDefaultDatabase(database) {
		database = ""
	}
	text := statement.Origin().Text
	shown := sql.Redact(text)
	return &Object{
		Name: name, Database: database, Kind: kind, SQL: shown, Redacted: shown != text,
		declaration: statement, derived: &derived{},
	}
}

// Respelled returns the object with the text and the secrets of another declaration that means the same.
func (o *Object) Respelled(as *Object) *Object {
	respelled := o.Clone()
	respelled.SQL, respelled.Redacted, respelled.declaration = as.SQL, as.Redacted, as.declaration
	return respelled
}

// IsMaterialized reports whether the object is a materialized view.
func (o *Object) IsMaterialized() bool { return o.Materialized != nil }

// SameShape reports whether two versions of a view have the same columns and key, so that what reads
// one can go on with the other. The versions of a table always have.
func (o *Object) SameShape(other *Object) bool {
	if !o.IsMaterialized() || !other.IsMaterialized() {
		return true
	}
	return reflect.DeepEqual(o.Fields, other.Fields) && slices.Equal(o.Materialized.Key, other.Materialized.Key)
}

// Stored reports whether the database holds the object's rows.
func (o *Object) Stored() bool {
	return !o.External && o.Kind != ast.ViewObject && !o.IsDatabase() && !o.IsFunction()
}

// ScopeName names the scope of a stored object's rows.
func (o *Object) ScopeName() string { return o.key() }

func (o *Object) key() string { return objectPrefix + strconv.FormatInt(int64(o.ID), 10) }

// String gives the kind and the name, for a message.
func (o *Object) String() string {
	if o.IsDatabase() {
		return "database " + o.Database
	}
	return strings.ToLower(string(o.Kind)) + " " + o.Name
}

// ErrSecretNotStored is why a Redacted object cannot be used until it has been declared again.
var ErrSecretNotStored = errors.New("it was declared with a secret, and secrets are not stored")

// Declaration returns the statement that declared the object, which must not be changed.
func (o *Object) Declaration() (ast.Statement, error) {
	if o.declaration != nil {
		return o.declaration, nil
	}
	if o.Redacted {
		return nil, diag.WrongObjectState.Wrap(
			fmt.Errorf("%w; declare it again as before (SHOW CREATE TABLE %s shows how)", ErrSecretNotStored, o.Name))
	}
	if parsed := o.derived.parsed.Load(); parsed != nil {
		return *parsed, nil
	}
	parsed, err := sql.NewScript(o.SQL).Next()
	if err == nil {
		o.derived.parsed.Store(&parsed)
	}
	return parsed, err
}

// Table returns the table that the object declares, always the same one. Bind makes it, the first time.
func (o *Object) Table(bind func() (*schema.Table, error)) (*schema.Table, error) {
	if o.derived.table.Load() == nil {
		table, err := bind()
		if err != nil {
			return nil, err
		}
		o.derived.table.CompareAndSwap(nil, table)
	}
	return o.derived.table.Load(), nil
}

// Spelled returns a table's declaration with the recorded Fields in place of whatever they came
// from, so that binding it reads no file and runs no query.
func (o *Object) Spelled(declaration *ast.CreateTable) *ast.CreateTable {
	spelled := *declaration
	spelled.Name, spelled.As, spelled.Columns = o.Ident(), nil, nil
	spelled.Name.Pos = declaration.Name.Pos
	for _, field := range typesOf(o.Fields) {
		spelled.Columns = append(spelled.Columns, ast.ColumnDef{Name: ast.Ident{Name: field.Name}, Type: field.Type})
	}
	spelled.Columns = append(spelled.Columns, declaration.Columns...)
	if spelled.Key == nil && len(o.InferredKey) > 0 {
		spelled.Key = &ast.PrimaryKey{}
		for _, name := range o.InferredKey {
			spelled.Key.Columns = append(spelled.Key.Columns, ast.Ident{Name: name})
		}
	}
	return &spelled
}

// Complete adds to a table, just bound from Spelled, what its declaration does not say.
func (o *Object) Complete(table *schema.Table) {
	table.Inferred, table.Indexes = o.Inferred, nil
	for _, index := range o.Indexes {
		table.Indexes = append(table.Indexes, schema.Index(index))
	}
}

// View returns a view as a table.
func (o *Object) View() *schema.Table {
	table := &schema.Table{Name: o.Name, Kind: schema.View, NamesIn: o.NamesIn, FilesIn: o.FilesIn}
	if o.Materialized != nil {
		table.Kind, table.Key = schema.MaterializedView, o.Materialized.Key
	}
	for _, field := range typesOf(o.Fields) {
		table.Columns = append(table.Columns, schema.Column{Name: field.Name, Type: field.Type})
	}
	o.Complete(table)
	return table
}

// Clone returns a copy whose own fields and Indexes may be changed.
func (o *Object) Clone() *Object {
	clone := *o
	clone.Indexes, clone.derived = slices.Clone(o.Indexes), &derived{}
	return &clone
}

// Field is a column as it is stored.
type Field struct {
	Name      string   `json:"name"`
	Kind      kindName `json:"type"`
	Precision int      `json:"precision,omitempty"`
	Scale     int      `json:"scale,omitempty"`
	Fields    []Field  `json:"fields,omitempty"`
}

func fieldsOf(fields []types.Field) (stored []Field) {
	for _, field := range fields {
		t := field.Type
		stored = append(stored, Field{field.Name, kindName(t.Kind), t.Precision, t.Scale, fieldsOf(t.Fields)})
	}
	return stored
}

func typesOf(stored []Field) (fields []types.Field) {
	for _, f := range stored {
		t := types.Type{Kind: types.Kind(f.Kind), Precision: f.Precision, Scale: f.Scale, Fields: typesOf(f.Fields)}
		fields = append(fields, types.Field{Name: f.Name, Type: t})
	}
	return fields
}

// kindName stores a kind by its name, since its number may change.
type kindName types.Kind

func (k kindName) MarshalText() ([]byte, error) { return []byte(types.Kind(k).String()), nil }

func (k *kindName) UnmarshalText(name []byte) error {
	for kind := types.KindNull; kind < types.Kinds; kind++ {
		if kind.String() == string(name) {
			*k = kindName(kind)
			return nil
		}
	}
	return fmt.Errorf("unknown type %s", name)
}
