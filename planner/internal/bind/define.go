package bind

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/registry"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// Table binds a CREATE TABLE or a CREATE STREAM.
func (b *Binder) Table(create *ast.CreateTable) (*schema.Table, error) {
	table := &schema.Table{Name: create.Name.In(b.database), Stream: create.Stream, FilesIn: b.FilesIn}
	if create.Stream {
		table.Kind = schema.StoredStream
	}
	if len(create.Options) > 0 {
		options := connectorOptions(create.Options)
		if err := b.admit(options); err != nil {
			return nil, err
		}
		if err := connect(table, options); err != nil {
			return nil, at(create.Name.Pos, err)
		}
	}
	for _, step := range []func(*schema.Table, *ast.CreateTable) error{b.defineColumns, b.defineComputed,
		b.defineDefaults, b.defineWatermark, defineKeys, definePartitions} {
		if err := step(table, create); err != nil {
			return nil, at(create.Name.Pos, err)
		}
	}
	return table, nil
}

// View binds a CREATE VIEW, and returns the view and what it reads.
func (b *Binder) View(create *ast.CreateView) (*schema.Table, []*schema.Table, error) {
	view := &schema.Table{Name: create.Name.In(b.database), Kind: schema.View, NamesIn: b.database, FilesIn: b.FilesIn}
	if create.Materialized {
		view.Kind = schema.MaterializedView
	}
	b.args, b.openViews, b.defining = nil, []*schema.Table{view}, view
	var err error
	view.Columns, err = b.queryColumns(create.Query, create.Name, create.Columns)
	if err != nil {
		return nil, nil, err
	}
	return view, b.reads, nil
}

// admit checks options that the statement itself gives. Those in a view of the catalog were checked when that
// was made.
func (b *Binder) admit(options []connector.Option) error {
	if b.Admit == nil || len(b.openViews) > 0 && b.openViews[len(b.openViews)-1] != b.defining {
		return nil
	}
	return b.Admit(options)
}

func connect(table *schema.Table, options []connector.Option) (err error) {
	table.Kind, table.Options = schema.External, options
	table.Connector, err = registry.Connect(options, table.FilesIn)
	if err != nil {
		return err
	}
	traits := table.Connector.Traits()
	table.Stream = table.Stream || traits.Endless || traits.Gives != connector.AppendOnly
	return nil
}

func (b *Binder) inferredTable(name ast.Ident, options []connector.Option) (*schema.Table, error) {
	table := &schema.Table{Name: name.Name, FilesIn: b.FilesIn}
	if len(b.openViews) > 0 {
		table.FilesIn = b.openViews[len(b.openViews)-1].FilesIn
	}
	if err := connect(table, options); err != nil {
		return nil, at(name.Pos, err)
	}
	return table, at(name.Pos, b.infer(table))
}

func (b *Binder) infer(table *schema.Table) error {
	layout, err := table.Connector.Infer(b.ctx, b.memoryLimit)
	if err != nil {
		return err
	}
	table.Inferred, table.Key = true, layout.Key
	for _, f := range layout.Fields {
		if b.format1 {
			f.Type = collectionsAsText(f.Type)
		}
		table.Columns = append(table.Columns, schema.Column{Name: f.Name, Type: f.Type})
	}
	return checkWidth(0, len(layout.Fields))
}

func isUntypedCollection(c schema.Column) bool {
	return c.Type.IsCollection() && c.Type.Holds(func(t types.Type) bool { return t.Kind == types.KindNull })
}

func collectionsAsText(t types.Type) types.Type {
	if t.IsCollection() {
		return types.String
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = collectionsAsText(f.Type)
	}
	return t
}

// queryColumns returns a query's columns as those of a table or view, under the names given, if any.
func (b *Binder) queryColumns(query *ast.Query, owner ast.Ident, names []ast.Ident) ([]schema.Column, error) {
	node, err := b.rootScope().query(query)
	if err != nil {
		return nil, err
	}
	result := namespace{fields: fieldsOf(node)}
	if err := rename(result.fields, owner, names); err != nil {
		return nil, err
	}
	columns := make([]schema.Column, len(result.fields))
	for i, f := range result.fields {
		if result.find(f.name)[0] != i {
			return nil, diag.DuplicateColumn.Errorf(itemPosition(query, i), "%s would have two columns called %q",
				owner.Name, f.name).
				WithHint("rename one of them with AS")
		}
		columns[i] = schema.Column{Name: f.name, Type: f.value.Type()}
	}
	return columns, nil
}

// defineColumns adds the columns that come from a query or a connector, and then the declared ones.
func (b *Binder) defineColumns(table *schema.Table, create *ast.CreateTable) (err error) {
	switch {
	case create.HasPhysicalColumn():
	case create.As != nil:
		table.Columns, err = b.queryColumns(create.As, create.Name, nil)
		if i := slices.IndexFunc(table.Columns, isUntypedCollection); i >= 0 {
			err = diag.Errorf(itemPosition(create.As, i), "column %q is %s, which needs a type in place of NULL",
				table.Columns[i].Name, table.Columns[i].Type).WithHint("give it one, as in CAST(ARRAY[] AS ARRAY<INT>)")
		}
		if i := slices.IndexFunc(table.Columns,
			func(c schema.Column) bool { return c.Type.Kind == types.KindNull }); i >= 0 {
			err = diag.Errorf(itemPosition(create.As, i), "column %q is always NULL, so it has no type",
				table.Columns[i].Name).
				WithHint("give it one, as in CAST(NULL AS STRING)")
		}
	case table.Kind == schema.External:
		err = b.infer(table)
		addPartitionColumns(table, create)
	default:
		err = diag.Errorf(0, "%s has no column to store", table.Name).
			WithHint("list its columns, or add AS SELECT ..., or WITH ('path' = 'file.csv')")
	}
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, column := range table.Columns {
		taken[strings.ToLower(column.Name)] = true
	}
	for _, def := range create.Columns {
		if taken[strings.ToLower(def.Name.Name)] {
			return diag.DuplicateColumn.Errorf(def.Name.Pos, "%s has two columns called %q", table.Name, def.Name.Name).
				WithHint("rename one of them; names ignore case")
		}
		taken[strings.ToLower(def.Name.Name)] = true
		if err := checkMetadata(table, def); err != nil {
			return err
		}
		table.Columns = append(table.Columns, schema.Column{
			Name: def.Name.Name, Type: def.Type, NotNull: def.NotNull, Metadata: def.Metadata, Virtual: def.Virtual,
		})
	}
	return checkWidth(0, len(table.Columns))
}

func checkMetadata(table *schema.Table, def ast.ColumnDef) error {
	if def.Metadata == "" {
		return nil
	}
	if table.Kind != schema.External || len(table.Connector.Traits().Metadata) == 0 {
		return diag.Errorf(def.Name.Pos, "%s has no metadata to read", table.Name).
			WithHint("make %s a plain column", def.Name.Name)
	}
	var keys []string
	for _, offered := range table.Connector.Traits().Metadata {
		if offered.Name == def.Metadata {
			_, err := expr.NewCast(&expr.Column{Of: offered.Type}, def.Type, false)
			return at(def.Name.Pos, err)
		}
		keys = append(keys, offered.Name)
	}
	return diag.Errorf(def.Name.Pos, "the %s connector has no metadata '%s'", table.Connector.Traits().Name,
		def.Metadata).
		WithHint("write METADATA FROM with one of '%s'", strings.Join(keys, "', '")).Suggest(def.Metadata, keys)
}

func metadataType(table *schema.Table, key string) types.Type {
	offered := table.Connector.Traits().Metadata
	return offered[slices.IndexFunc(offered, func(f types.Field) bool { return f.Name == key })].Type
}

// defineComputed binds the computed columns. Each may read the plain ones, and the computed ones before it.
func (b *Binder) defineComputed(table *schema.Table, create *ast.CreateTable) error {
	b.args = nil
	first, row := len(table.Columns)-len(create.Columns), &relation{}
	for ordinal, column := range table.Columns {
		if ordinal < first || create.Columns[ordinal-first].Computed == nil {
			row.fields = append(row.fields, field{name: column.Name,
				value: &expr.Column{ID: expr.ColumnID(ordinal), Name: column.Name, Of: column.Type}})
		}
	}
	for i, def := range create.Columns {
		if def.Computed == nil {
			continue
		}
		value, err := b.rootScope().enter(row).in("a computed column").bind(def.Computed)
		if err != nil {
			return err
		}
		if err := b.repeat(def.Name.Pos, value, 1); err != nil {
			return err
		}
		column := &table.Columns[first+i]
		column.Computed, column.Type, column.ProcessingTime = value, value.Type(), isProcessingTime(value)
		row.fields = append(row.fields, field{name: column.Name, value: value})
	}
	return nil
}

func (b *Binder) defineWatermark(table *schema.Table, create *ast.CreateTable) error {
	if create.Watermark == nil {
		return nil
	}
	name := create.Watermark.Column
	places, err := ordinals(table, []ast.Ident{name})
	if err != nil {
		return err
	}
	switch column := table.Columns[places[0]]; {
	case column.ProcessingTime:
		return diag.Errorf(name.Pos, "%s is a processing time, which has no watermark", name.Name).
			WithHint("name a time that the rows hold")
	case !column.Type.IsTimestamp():
		conversion := "CAST(" + name.Name + " AS TIMESTAMP(3))"
		if column.Type.IsNumeric() {
			conversion = "TO_TIMESTAMP_LTZ(" + name.Name + ", 3)"
		}
		return diag.DatatypeMismatch.Errorf(name.Pos, "a watermark needs a TIMESTAMP, but %s is %s", name.Name,
			column.Type).
			WithHint("add a computed column, such as event_time AS %s, and put the watermark on that", conversion)
	}
	delay, err := b.watermarkDelay(create.Watermark)
	table.Watermark = &schema.Watermark{Column: places[0], Delay: delay}
	table.Stream = table.Stream || table.Kind == schema.External
	return err
}

func (b *Binder) watermarkDelay(watermark *ast.Watermark) (delay time.Duration, err error) {
	base := watermark.Expr
	if call, ok := base.(*ast.Call); ok && call.Name == ast.SourceWatermark && len(call.Args) == 0 {
		return 0, nil
	}
	if call, ok := base.(*ast.Call); ok && call.Name == ast.Subtract {
		base = call.Args[0]
		delay, err = b.fixedLength("a watermark's delay", call.Args[1])
		if err != nil {
			return 0, err
		}
	}
	name, ok := base.(*ast.Name)
	if !ok || len(name.Parts) > 1 || !strings.EqualFold(name.Parts[0].Name, watermark.Column.Name) || delay < 0 {
		return 0, diag.Errorf(watermark.Expr.Position(), "a watermark must be its column, less a delay").
			WithHint("write WATERMARK FOR %[1]s AS %[1]s - INTERVAL '5' SECOND", watermark.Column.Name)
	}
	return delay, nil
}

func defineKeys(table *schema.Table, create *ast.CreateTable) (err error) {
	if create.Key != nil {
		table.Key, err = keyColumns(table, create.Key.Columns)
		if err != nil {
			return err
		}
		table.KeyName = create.Key.Name
		table.KeyEnforced = create.Key.Enforced && table.Kind != schema.External
	}
	for _, ordinal := range table.Key {
		table.Columns[ordinal].NotNull = true
	}
	if len(table.Key) == 0 && table.Kind == schema.External {
		if traits := table.Connector.Traits(); traits.Gives == connector.Upserts || traits.Takes == connector.Upserts {
			return diag.Errorf(0, "the %s connector needs a primary key", traits.Name).
				WithHint("add PRIMARY KEY (column) NOT ENFORCED")
		}
	}
	for i, names := range create.Unique {
		if table.Kind != schema.StoredTable {
			return diag.Errorf(names[0].Pos, "UNIQUE can be enforced only on a stored table").
				WithHint("declare PRIMARY KEY (...) NOT ENFORCED")
		}
		columns, err := keyColumns(table, names)
		if err != nil {
			return err
		}
		table.Indexes = append(table.Indexes,
			schema.Index{Name: fmt.Sprintf("%s_unique_%d", table.Name, i+1), Columns: columns, Unique: true})
	}
	return nil
}

func keyColumns(table *schema.Table, names []ast.Ident) ([]int, error) {
	places, err := ordinals(table, names)
	for i, ordinal := range places {
		if !table.Columns[ordinal].Physical() {
			return nil, diag.Errorf(names[i].Pos, "a key cannot hold %q, which is a computed or METADATA column",
				names[i].Name).
				WithHint("use the columns that the records hold")
		}
	}
	return places, err
}
