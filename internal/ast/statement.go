package ast

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// Statement is a pointer to one of the structs that embed Source.
type Statement interface {
	Origin() *Source
}

// Source is where a statement came from.
type Source struct {
	Pos diag.Pos
	// Text runs from the first token to the last, without the semicolon. It may hold secrets.
	Text string
	// Normal is the same for two statements that differ only in spacing, comments, and the case and
	// quoting of words. It may hold secrets.
	Normal string
	Params int // how many `?` it has, or the greatest n of its `$n`
	// Notices tell where the statement is taken otherwise than it is written.
	Notices []string
}

// Origin implements Statement.
func (s *Source) Origin() *Source { return s }

// QueryStatement is a query whose result is shown.
type QueryStatement struct {
	Source
	Query       *Query
	EmitChanges bool
}

// CreateTable is CREATE TABLE or CREATE STREAM.
type CreateTable struct {
	Source
	Name        Ident
	Stream      bool
	Temporary   bool
	IfNotExists bool
	OrReplace   bool
	Columns     []ColumnDef // empty if they are left to a file or to As
	Key         *PrimaryKey // also when written on a column
	Unique      [][]Ident   // UNIQUE constraints, also those written on a column
	Watermark   *Watermark
	Comment     string
	PartitionBy []Ident
	Options     []Option   // empty without WITH; no key occurs twice
	Like        *TableLike // to be merged in before the table is bound
	As          *Query
}

// HasPhysicalColumn reports whether a column is declared that is neither computed nor metadata.
func (c *CreateTable) HasPhysicalColumn() bool {
	return slices.ContainsFunc(c.Columns, func(def ColumnDef) bool { return def.Computed == nil && def.Metadata == "" })
}

// TableLike is LIKE Table, with what its EXCLUDING clauses leave out.
type TableLike struct {
	Table Ident

	NoConstraints, NoGenerated, NoMetadata, NoOptions, NoPartitions, NoWatermarks bool
}

// ColumnDef declares a physical column, unless Computed or Metadata is set.
type ColumnDef struct {
	Name     Ident
	Type     types.Type // unset for a computed column
	NotNull  bool
	Computed Expr
	Default  Expr   // or nil
	Formula  string // Computed or Default, as written
	Metadata string // the key after FROM, else the column's name
	Virtual  bool
	Comment  string
}

// PrimaryKey is PRIMARY KEY (columns) [NOT ENFORCED].
type PrimaryKey struct {
	Pos      diag.Pos
	Name     string // after CONSTRAINT
	Columns  []Ident
	Enforced bool
}

// IsCalled reports whether there is a key, and it has that name: its own, or the one that PostgreSQL or Flink
// would give it.
func (k *PrimaryKey) IsCalled(name, table string) bool {
	if k == nil {
		return false
	}
	byColumns := "PK"
	for _, column := range k.Columns {
		byColumns += "_" + column.Name
	}
	return strings.EqualFold(name, k.Name) || strings.EqualFold(name, table+"_pkey") ||
		strings.EqualFold(name, byColumns)
}

// Watermark is WATERMARK FOR Column AS Expr.
type Watermark struct {
	Column  Ident
	Expr    Expr
	Formula string // Expr as written
}

// CreateView is CREATE VIEW or CREATE MATERIALIZED VIEW.
type CreateView struct {
	Source
	Name         Ident
	Materialized bool
	Temporary    bool
	IfNotExists  bool
	OrReplace    bool
	Columns      []Ident // nil if none were listed
	Comment      string
	Query        *Query
	QueryText    string
}

// CreateIndex is CREATE [UNIQUE] INDEX. ASC and DESC after a column are accepted and dropped.
type CreateIndex struct {
	Source
	Name        Ident
	Table       Ident
	Columns     []Ident
	Unique      bool
	IfNotExists bool
}

// ObjectKind is a kind of named thing, spelled as in SQL.
type ObjectKind string

// The things that can be dropped or listed.
const (
	TableObject            ObjectKind = "TABLE"
	StreamObject           ObjectKind = "STREAM"
	ViewObject             ObjectKind = "VIEW"
	MaterializedViewObject ObjectKind = "MATERIALIZED VIEW"
	IndexObject            ObjectKind = "INDEX"
	JobObject              ObjectKind = "JOB"
	FunctionObject         ObjectKind = "FUNCTION"
	DatabaseObject         ObjectKind = "DATABASE"
	CatalogObject          ObjectKind = "CATALOG"
	ModuleObject           ObjectKind = "MODULE"
)

// Drop removes a table, stream, view, index, job or database.
type Drop struct {
	Source
	Kind      ObjectKind
	Name      Ident
	IfExists  bool
	Temporary bool
	Cascade   bool
}

// Insert is INSERT INTO or INSERT OVERWRITE. With VALUES, the query's Body is a *Values.
type Insert struct {
	Source
	Table       Ident
	Alias       Ident
	Hints       []Hint
	Columns     []Ident // nil if none were listed
	Partition   []Assignment
	Overwrite   bool
	Query       *Query // nil for DEFAULT VALUES
	EmitChanges bool
	Conflict    OnConflict
}

// Update changes rows of a stored table.
type Update struct {
	Source
	Table *Table
	Set   []Assignment
	Where Expr // or nil
}

// Assignment is one entry of an UPDATE's SET.
type Assignment struct {
	Column Ident
	Value  Expr
}

// Delete removes rows of a stored table. TRUNCATE TABLE is a Delete without a Where.
type Delete struct {
	Source
	Table *Table
	Where Expr // or nil
}

// StatementSet is EXECUTE STATEMENT SET BEGIN .. END, or BEGIN STATEMENT SET; .. END.
type StatementSet struct {
	Source
	Inserts []*Insert // at least one
}

// Begin is BEGIN or START TRANSACTION.
type Begin struct {
	Source
	ReadOnly bool
}

// Commit ends a transaction and keeps its changes.
type Commit struct{ Source }

// Rollback ends a transaction and undoes its changes.
type Rollback struct{ Source }

// Declare is DECLARE Name CURSOR FOR Query.
type Declare struct {
	Source
	Name  Ident
	Query *Query
	// Subscribe is set for CURSOR FOR SUBSCRIBE TO.
	Subscribe bool
}

// Subscribe is SUBSCRIBE TO (Query). With a name in its place, the query selects all of that.
type Subscribe struct {
	Source
	Query *Query
}

// Fetch is FETCH ALL FROM Name, or FETCH Count FROM Name.
type Fetch struct {
	Source
	Name  Ident
	Count int64 // 0 for ALL
	// Timeout, unless nil, says how long to wait for a first row.
	Timeout *Option
}

// Close ends a cursor, or all of them.
type Close struct {
	Source
	Name Ident
	All  bool
}

// Explain wraps a *QueryStatement, an *Insert, an *Update, a *Delete or a *StatementSet.
type Explain struct {
	Source
	Analyze   bool
	Statement Statement
}

// ExplainWhy asks what became of the rows that Condition picks: in Query, or if that is nil, in a job or a view.
type ExplainWhy struct {
	Source
	Condition     Expr
	ConditionText string
	// Query is a *QueryStatement or an *Insert.
	Query Statement
	// Kind is JobObject or ViewObject.
	Kind ObjectKind
	Name Ident
}

// ControlJob is STOP JOB or START JOB.
type ControlJob struct {
	Source
	Name Ident
	Stop bool
}

// Backup is BACKUP TO 'Folder'.
type Backup struct {
	Source
	Folder    string
	FolderPos diag.Pos
}

// Analyze is ANALYZE TABLE.
type Analyze struct {
	Source
	Table Ident
}

// Set is SET 'key' = 'value'. A bare SET, which lists the settings, has no Option.
type Set struct {
	Source
	Option *Option
	Local  bool // SET LOCAL, which lasts until the end of the transaction
}

// Reset is RESET 'key'. A bare RESET, which resets every setting, has a zero Key.
type Reset struct {
	Source
	Key Ident
}

// Show lists the tables, streams, views, jobs or functions.
type Show struct {
	Source
	OnlyUsers bool // SHOW USER FUNCTIONS
	Full      bool // SHOW FULL MODULES
	Kind      ObjectKind
	Like      string // a LIKE pattern for the names; empty for all
	// Unlike is set for NOT LIKE. From is the database to list, in place of the current one.
	Unlike bool
	From   Ident
}

// ShowCreate is SHOW CREATE TABLE, STREAM, VIEW, MATERIALIZED VIEW or FUNCTION.
type ShowCreate struct {
	Source
	Function bool
	Name     Ident
}

// Describe lists the columns of either a Table or a Query. DESCRIBE 'file' is SELECT * FROM 'file'.
type Describe struct {
	Source
	Table Ident
	Query *Query
	// Like and Unlike choose the columns for SHOW COLUMNS, as they choose the names for Show.
	Like   string
	Unlike bool
}
