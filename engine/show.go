package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
)

// showRows gives up the lock, and shows a result that is at hand.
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
	wanted := likeMatcher(node.Like)
	if node.Kind == ast.JobObject {
		return st.showJobs(wanted)
	}
	var all []string
	if node.Kind == ast.FunctionObject {
		all = planner.Functions()
	}
	for _, object := range st.db.catalog.Visible(st.session.owner) {
		// As in Flink, the tables are everything that a FROM clause can name.
		if node.Kind == ast.TableObject || node.Kind == object.Kind || node.Kind == ast.ViewObject && isView(object.Kind) {
			all = append(all, object.Name)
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

// likeMatcher matches names against a LIKE pattern, ignoring case. The empty pattern matches all.
func likeMatcher(pattern string) func(name string) bool {
	wildcards := strings.NewReplacer("%", ".*", "_", ".")
	compiled, err := regexp.Compile("(?is)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
	return func(name string) bool { return pattern == "" || err == nil && compiled.MatchString(name) }
}

var jobFields = append(textFields("name", "status"),
	types.Field{Name: "rows_written", Type: types.BigInt}, types.Field{Name: "state_bytes", Type: types.BigInt},
	types.Field{Name: "watermark", Type: types.Timestamp(3)}, types.Field{Name: "checkpoint_age", Type: types.String},
)

// showJobs describes each job as of its last checkpoint.
func (st *statement) showJobs(wanted func(string) bool) error {
	jobs, err := catalog.Jobs(st.db.store)
	if err != nil {
		return err
	}
	st.db.mu.Lock()
	running := maps.Clone(st.db.runningJobs)
	st.db.mu.Unlock()
	var rows [][]types.Value
	for _, record := range jobs {
		if !wanted(record.Name) {
			continue
		}
		status, age, watermark := "stopped", "", types.Value{Null: true}
		if running[record.ScopeName()] {
			status = "running"
		} else if record.Stage == catalog.Finished {
			status = "finished"
		}
		if st.db.durable() {
			age = max(time.Since(record.Checkpointed), 0).Round(time.Second).String()
		}
		if !record.Watermark.IsZero() {
			watermark = types.Value{Int: record.Watermark.UnixMilli() * types.Millisecond}
		}
		rows = append(rows, []types.Value{
			{Bytes: record.Name}, {Bytes: status}, {Int: record.RowsWritten}, {Int: st.db.store.StoredBytes(record.ScopeName())},
			watermark, textOrNull(age),
		})
	}
	return st.showRows(Header{Fields: jobFields}, rows)
}

func (st *statement) showCreate(node *ast.ShowCreate) error {
	object, err := st.names.object(node.Name)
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
	rows := make([][]types.Value, len(table.Columns))
	for i, column := range table.Columns {
		nullable, key, watermark := types.Value{Int: 1}, "", ""
		if slices.Contains(table.Key, i) {
			key = "PRI"
		}
		if column.NotNull || key != "" && table.Kind != schema.MaterializedView {
			nullable.Int = 0
		}
		if w := table.Watermark; w != nil && w.Column == i {
			if watermark = column.Name; w.Delay > 0 {
				watermark = fmt.Sprintf("%s - %s", column.Name, intervalAtLeast(w.Delay))
			}
		}
		rows[i] = []types.Value{
			{Bytes: column.Name}, {Bytes: column.Type.String()}, nullable, textOrNull(key), textOrNull(catalog.Extras(column)), textOrNull(watermark),
		}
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
