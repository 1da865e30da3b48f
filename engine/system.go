package engine

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/types"
)

// systemTable returns the table of the database `system` that has a name, such as "system.jobs". A session that
// may only read is not shown queries and cursors, since those of others may read files that it may not.
func systemTable(name string, readOnly bool) (table VirtualTable, found bool) {
	shown := func(s Status) bool { return !readOnly || isJobOrView(s) }
	switch name {
	case "system.jobs":
		return tableOf(isJobOrView, func(s Status) []Status { return []Status{s} }, jobColumns()), true
	case "system.sources":
		return tableOf(shown, func(s Status) []SourceActivity { return s.Sources }, sourceColumns()), true
	case "system.partitions":
		return tableOf(shown, partitionRows, partitionColumns()), true
	case "system.operators":
		return tableOf(shown, func(s Status) []report.Operator { return s.Operators }, operatorColumns()), true
	case "system.rejects":
		return tableOf(shown, func(s Status) []run.Reject { return s.Rejects }, rejectColumns()), true
	default:
		return VirtualTable{}, false
	}
}

// systemColumn is a column of a table whose rows are made from values of type R.
type systemColumn[R any] struct {
	types.Field
	value func(R) types.Value
}

// tableOf returns a table with some rows for each Status that is shown. Each starts with its name and kind.
func tableOf[R any](shown func(Status) bool, rowsOf func(Status) []R, columns []systemColumn[R]) VirtualTable {
	fields := textFields("name", "kind")
	for _, column := range columns {
		fields = append(fields, column.Field)
	}
	return VirtualTable{Fields: fields, Rows: func(inspector Inspector) (rows [][]types.Value, err error) {
		statuses, err := inspector.DB.Statuses()
		for _, status := range statuses {
			if !shown(status) {
				continue
			}
			for _, of := range rowsOf(status) {
				row := []types.Value{{Bytes: status.Name}, {Bytes: string(status.Kind)}}
				for _, column := range columns {
					row = append(row, column.value(of))
				}
				rows = append(rows, row)
			}
		}
		return rows, err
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
