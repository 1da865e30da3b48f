package engine

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// showRows shows a result that is at hand.
func (st *statement) showRows(header Header, rows [][]types.Value) error {
	st.release()
	out, batch := st.newResult(header), vector.NewBatch(types.Of(header.Fields), len(rows))
	for _, row := range rows {
		batch.AppendValues(vector.Insert, row)
	}
	if batch.Len == 0 {
		return out.end(nil)
	}
	return out.end(out.write(batch))
}

func textFields(names ...string) (fields []types.Field) {
	for _, name := range names {
		fields = append(fields, types.Field{Name: name, Type: types.String})
	}
	return fields
}

// textOrNull is NULL for the empty string.
func textOrNull(text string) types.Value { return types.Value{Null: text == "", Bytes: text} }

func (st *statement) showText(name, text string) error {
	var rows [][]types.Value
	for line := range strings.SplitSeq(text, "\n") {
		rows = append(rows, []types.Value{{Bytes: strings.TrimSuffix(line, "\r")}})
	}
	return st.showRows(Header{Fields: textFields(name), Text: true}, rows)
}

func (st *statement) showSettings() error {
	values := st.settings.Values()
	var rows [][]types.Value
	for _, key := range slices.Sorted(maps.Keys(values)) {
		rows = append(rows, []types.Value{{Bytes: key}, {Bytes: values[key]}})
	}
	return st.showRows(Header{Fields: textFields("key", "value")}, rows)
}

func (st *statement) show(node *ast.Show) error {
	matches := likeMatcher(node.Like)
	wanted := func(name string) bool { return matches(name) != node.Unlike }
	if node.Kind == ast.JobObject {
		return st.showJobs(wanted)
	}
	if node.Kind == ast.ModuleObject {
		return st.showModules(node.Full)
	}
	database, err := st.names.database(cmp.Or(node.From, ast.Ident{Name: st.settings.Database}))
	if err != nil && node.Kind != ast.DatabaseObject {
		return err
	}
	var all []string
	switch node.Kind {
	case ast.DatabaseObject:
		all = st.names.catalog.Databases()
	case ast.CatalogObject:
		all = []string{ast.DefaultCatalog}
	}
	if node.Kind == ast.FunctionObject {
		all = st.names.functionNames(node.OnlyUsers)
	}
	for _, object := range st.names.catalog.Visible(st.session.owner) {
		if !strings.EqualFold(object.Database, database) {
			continue
		}
		// As in Flink, the tables are everything that a FROM clause can name.
		if node.Kind == ast.TableObject || node.Kind == object.Kind ||
			node.Kind == ast.ViewObject && isView(object.Kind) {
			all = append(all, object.LocalName())
		}
	}
	var rows [][]types.Value
	for _, name := range all {
		if wanted(name) {
			rows = append(rows, []types.Value{{Bytes: name}})
		}
	}
	return st.showRows(Header{Fields: textFields(strings.ToLower(string(node.Kind)) + " name")}, rows)
}

func (st *statement) showModules(full bool) error {
	fields, row := textFields("module name"), []types.Value{{Bytes: ast.CoreModule}}
	if full {
		fields = append(fields, types.Field{Name: "used", Type: types.Boolean})
		row = append(row, types.Value{Int: 1})
	}
	return st.showRows(Header{Fields: fields}, [][]types.Value{row})
}

// likeMatcher matches names against a LIKE pattern, ignoring case. The empty pattern matches all.
func likeMatcher(pattern string) func(name string) bool {
	wildcards := strings.NewReplacer("%", ".*", "_", ".")
	compiled, err := regexp.Compile("(?is)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
	return func(name string) bool { return pattern == "" || err == nil && compiled.MatchString(name) }
}

func (st *statement) showCreate(node *ast.ShowCreate) error {
	find := st.names.object
	if node.Function {
		find = st.names.definedFunction
	}
	object, err := find(node.Name)
	if err != nil {
		return err
	}
	return st.showText("statement", object.SQL)
}

func (st *statement) describe(node *ast.Describe) error {
	table, err := st.described(node)
	if err != nil {
		return err
	}
	matches := likeMatcher(node.Like)
	var rows [][]types.Value
	for i, column := range table.Columns {
		if matches(column.Name) == node.Unlike {
			continue
		}
		nullable, key, watermark := types.Value{Int: 1}, "", ""
		if slices.Contains(table.Key, i) {
			key = "PRI"
		}
		if column.NotNull || key != "" && table.Kind != schema.MaterializedView {
			nullable.Int = 0
		}
		if w := table.Watermark; w != nil && w.Column == i {
			watermark = column.Name
			if w.Delay > 0 {
				watermark = fmt.Sprintf("%s - %s", column.Name, run.IntervalAtLeast(w.Delay))
			}
		}
		rows = append(rows, []types.Value{
			{Bytes: column.Name}, {Bytes: column.Type.String()}, nullable, textOrNull(key),
			textOrNull(catalog.Extras(column)), textOrNull(watermark),
		})
	}
	fields := textFields("name", "type", "null", "key", "extras", "watermark")
	fields[2].Type = types.Boolean
	return st.showRows(Header{Fields: fields}, rows)
}

func (st *statement) described(node *ast.Describe) (*schema.Table, error) {
	if node.Query == nil {
		return st.names.lookUp(node.Table)
	}
	p := st.planner()
	p.BindOnly = true
	planned, err := p.Query(st.ctx, &ast.QueryStatement{Query: node.Query})
	if err != nil {
		return nil, err
	}
	table := &schema.Table{}
	for _, field := range planned.Columns {
		table.Columns = append(table.Columns, schema.Column{Name: field.Name, Type: field.Type})
	}
	return table, nil
}
