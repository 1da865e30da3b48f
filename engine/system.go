package engine

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/types"
)

// systemTables has the tables of the database `system`, by their full names.
var systemTables = sync.OnceValue(func() map[string]systemTable {
	return map[string]systemTable{
		"system.jobs":       tableOf(jobRows, jobColumns()),
		"system.sources":    tableOf(func(s Status) []SourceActivity { return s.Sources }, sourceColumns()),
		"system.partitions": tableOf(partitionRows, partitionColumns()),
		"system.operators":  tableOf(func(s Status) []report.Operator { return s.Operators }, operatorColumns()),
		"system.rejects":    tableOf(func(s Status) []run.Reject { return s.Rejects }, rejectColumns()),
	}
})

// systemTable has some rows for each Status.
type systemTable struct {
	fields []types.Field
	rowsOf func(Status) [][]types.Value
}

// rows leaves out queries and cursors for a session that may only read, since they may read files that it may not.
func (t systemTable) rows(db *DB, readOnly bool) (rows [][]types.Value, err error) {
	statuses, err := db.Statuses()
	for _, status := range statuses {
		if !readOnly || isJobOrView(status) {
			rows = append(rows, t.rowsOf(status)...)
		}
	}
	return rows, err
}

// systemColumn is a column of a table whose rows are made from values of type R.
type systemColumn[R any] struct {
	types.Field
	value func(R) types.Value
}

// tableOf returns a table whose rows start with the name and the kind of their Status.
func tableOf[R any](partsOf func(Status) []R, columns []systemColumn[R]) systemTable {
	fields := textFields("name", "kind")
	for _, column := range columns {
		fields = append(fields, column.Field)
	}
	return systemTable{fields: fields, rowsOf: func(status Status) (rows [][]types.Value) {
		for _, part := range partsOf(status) {
			row := []types.Value{{Bytes: status.Name}, {Bytes: string(status.Kind)}}
			for _, column := range columns {
				row = append(row, column.value(part))
			}
			rows = append(rows, row)
		}
		return rows
	}}
}

func columnOf[R, V any](name string, of types.Type, get func(R) V, convert func(V) types.Value) systemColumn[R] {
	return systemColumn[R]{types.Field{Name: name, Type: of}, func(row R) types.Value { return convert(get(row)) }}
}

// textColumn is NULL for the empty string.
func textColumn[R any](name string, get func(R) string) systemColumn[R] {
	return columnOf(name, types.String, get, textOrNull)
}

// none is NULL in a countColumn.
const none = -1

func countColumn[R any](name string, get func(R) int64) systemColumn[R] {
	return columnOf(name, types.BigInt, get, func(n int64) types.Value { return types.Value{Null: n == none, Int: n} })
}

func flagColumn[R any](name string, get func(R) bool) systemColumn[R] {
	return columnOf(name, types.Boolean, get, func(set bool) (value types.Value) {
		if set {
			value.Int = 1
		}
		return value
	})
}

func timeValue(at time.Time) types.Value {
	if at.IsZero() {
		return types.Value{Null: true}
	}
	return types.Value{Int: at.UnixMilli() * types.Millisecond}
}

func instantColumn[R any](name string, get func(R) time.Time) systemColumn[R] {
	return columnOf(name, types.TimestampLTZ(3), get, timeValue)
}

func watermarkColumn[R any](get func(R) time.Time) systemColumn[R] {
	return columnOf("watermark", types.Timestamp(3), get, timeValue)
}

func isJobOrView(s Status) bool { return s.Kind.IsNamedUniquely() }

func jobRows(s Status) []Status {
	if !isJobOrView(s) {
		return nil
	}
	return []Status{s}
}

func jobColumns() []systemColumn[Status] {
	total := func(count func(SourceActivity) int64) func(Status) int64 {
		return func(s Status) (sum int64) {
			for _, source := range s.Sources {
				sum += count(source)
			}
			return sum
		}
	}
	return []systemColumn[Status]{
		textColumn("status", func(s Status) string { return s.State }),
		countColumn("rows_in", total(func(s SourceActivity) int64 { return s.Rows })),
		countColumn("rows_out", func(s Status) int64 { return s.RowsOut }),
		countColumn("late_rows", total(func(s SourceActivity) int64 { return s.Late })),
		countColumn("unreadable_rows", total(func(s SourceActivity) int64 { return s.Unreadable })),
		countColumn("state_bytes", func(s Status) int64 { return s.StateBytes }),
		watermarkColumn(func(s Status) time.Time { return s.Watermark }),
		instantColumn("started_at", func(s Status) time.Time { return s.Started }),
		instantColumn("checkpointed_at", func(s Status) time.Time { return s.Checkpointed }),
		textColumn("error", func(s Status) string { return s.Error }),
		textColumn("last_error", func(s Status) string { return cmp.Or(s.LastError.Text, s.Error) }),
		textColumn("last_warning", func(s Status) string { return s.LastWarning.Text }),
	}
}

func sourceColumns() []systemColumn[SourceActivity] {
	type source = SourceActivity
	return []systemColumn[source]{
		textColumn("source", func(s source) string { return s.Table }),
		countColumn("rows_read", func(s source) int64 { return s.Rows }),
		countColumn("late_rows", func(s source) int64 { return s.Late }),
		countColumn("unreadable_rows", func(s source) int64 { return s.Unreadable }),
		countColumn("lag", source.Lag),
		textColumn("lag_unit", func(s source) string { return s.Unit }),
		countColumn("retained_bytes", func(s source) int64 { return s.RetainedBytes }),
		watermarkColumn(func(s source) time.Time { return s.Watermark }),
		flagColumn("holds_watermark", func(s source) bool { return s.HoldsWatermark }),
		countColumn("partition_count", func(s source) int64 { return int64(s.Partitions) }),
		textColumn("slowest_partition", func(s source) string { return s.Slowest }),
	}
}

type partitionRow struct {
	report.Partition
	source string
}

func partitionRows(s Status) (rows []partitionRow) {
	for _, source := range s.Sources {
		for _, partition := range source.PartitionList {
			rows = append(rows, partitionRow{partition, source.Table})
		}
	}
	return rows
}

func partitionColumns() []systemColumn[partitionRow] {
	return []systemColumn[partitionRow]{
		textColumn("source", func(p partitionRow) string { return p.source }),
		textColumn("partition_name", func(p partitionRow) string { return p.Name }),
		textColumn("status", func(p partitionRow) string { return string(p.Status) }),
		countColumn("records_read", func(p partitionRow) int64 { return p.Records }),
		watermarkColumn(func(p partitionRow) time.Time { return p.Watermark }),
	}
}

func operatorColumns() []systemColumn[report.Operator] {
	type operator = report.Operator
	return []systemColumn[operator]{
		countColumn("id", func(o operator) int64 { return int64(o.ID) }),
		countColumn("parent_id", func(o operator) int64 { return int64(cmp.Or(o.Parent, none)) }),
		textColumn("operator", func(o operator) string { return o.Title }),
		countColumn("rows_in", func(o operator) int64 { return o.RowsIn }),
		countColumn("rows_out", func(o operator) int64 { return o.RowsOut }),
		countColumn("late_rows", func(o operator) int64 { return o.LateRows }),
		countColumn("state_rows", func(o operator) int64 { return o.StateRows }),
		countColumn("state_bytes", func(o operator) int64 { return o.StateBytes }),
		countColumn("spilled_bytes", func(o operator) int64 { return o.SpilledBytes }),
		textColumn("freed_by", func(o operator) string { return strings.ReplaceAll(o.Freeing, "\n", ". ") }),
		textColumn("hot_keys", spellHotKeys),
		columnOf("seconds", types.Double, func(o operator) float64 { return o.Time.Round(time.Microsecond).Seconds() },
			func(seconds float64) types.Value { return types.Value{Float: seconds} }),
	}
}

func spellHotKeys(o report.Operator) string {
	keys := make([]string, len(o.HotKeys))
	for i, hot := range o.HotKeys {
		keys[i] = fmt.Sprintf("%s (%.0f%%)", hot.Key, 100*hot.Share)
	}
	return strings.Join(keys, "; ")
}

func rejectColumns() []systemColumn[run.Reject] {
	return []systemColumn[run.Reject]{
		instantColumn("rejected_at", func(r run.Reject) time.Time { return r.At }),
		textColumn("source", func(r run.Reject) string { return r.Source }),
		textColumn("partition_name", func(r run.Reject) string { return r.Partition }),
		countColumn("line", func(r run.Reject) int64 { return cmp.Or(r.Line, none) }),
		countColumn("partition_offset", func(r run.Reject) int64 {
			if r.Line > 0 {
				return none
			}
			return r.Offset
		}),
		flagColumn("late", func(r run.Reject) bool { return r.Late }),
		textColumn("reason", func(r run.Reject) string { return r.Reason }),
		textColumn("text", func(r run.Reject) string { return r.Text }),
	}
}
