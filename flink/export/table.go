package export

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// finestEventTime is the most fractional digits that Flink lets a watermarked column have.
const finestEventTime = 3

// objectOf returns what Flink knows a table as. It declares one that the script has given no name.
func (e *Exporter) objectOf(table *schema.Table, pos diag.Pos) (*object, error) {
	if known := e.catalog.of(table); known != nil {
		return known, nil
	}
	known := e.catalog.find(func(o *object) bool { return o.unnamed && sameSource(o.table, table) })
	if known != nil {
		return known, nil
	}
	stem, _, _ := strings.Cut(filepath.Base(table.Name), ".")
	o := &object{table: table, name: uniqueName(cmp.Or(stem, "file"), e.catalog.uses), temporary: true, unnamed: true}
	return o, e.declareTable(o, pos)
}

func sameSource(a, b *schema.Table) bool {
	spell := func(t *schema.Table) (options []string) {
		for _, option := range t.Options {
			options = append(options, option.Key, option.Value)
		}
		return options
	}
	sameColumn := func(x, y schema.Column) bool {
		return x.Name == y.Name && x.Type.Equal(y.Type) && expr.Same(x.Computed, y.Computed)
	}
	return a.Name == b.Name && slices.Equal(spell(a), spell(b)) && slices.EqualFunc(a.Columns, b.Columns, sameColumn)
}

// declareTable adds a table to the catalog, and tells Flink of it.
func (e *Exporter) declareTable(o *object, pos diag.Pos) error {
	d := &definition{speller: speller{Exporter: e, pos: pos}, object: o, fields: scope{}}
	d.check()
	options, header := d.options()
	if header != nil && len(o.table.PartitionBy) > 0 {
		d.refuse("%s is partitioned and has CSV headers, which Flink would read as rows", o.table.Name)
	}
	if d.fault != nil {
		return d.fault
	}
	if header != nil {
		d.readAsText(header)
	} else {
		d.listColumns()
	}
	if watermark := o.table.Watermark; watermark != nil {
		column := quoteName(o.table.Columns[watermark.Column].Name)
		d.lines = append(d.lines, "WATERMARK FOR "+column+" AS "+d.shifted(column, -roundUp(watermark.Delay)))
	}
	if d.fault != nil {
		return d.fault
	}
	e.catalog.objects = append(e.catalog.objects, o)
	e.command("CREATE %s %s (\n  %s\n)%s WITH (\n  %s\n)", o.kind("TABLE"), quoteName(o.name),
		strings.Join(d.lines, ",\n  "), d.partitionedBy(), strings.Join(options, ",\n  "))
	return nil
}

func (d *definition) partitionedBy() string {
	if len(d.table.PartitionBy) == 0 {
		return ""
	}
	names := mapped(d.table.PartitionBy, func(ordinal int) string { return quoteName(d.table.Columns[ordinal].Name) })
	return " PARTITIONED BY (" + strings.Join(names, ", ") + ")"
}

func roundUp(d time.Duration) time.Duration {
	return time.Duration(-types.FloorTo(-int64(d), int64(time.Millisecond)))
}

// definition is a CREATE TABLE while it is written.
type definition struct {
	speller
	*object
	// lines are those of the column list.
	lines []string
	// fields says how a computed column reads the others.
	fields scope
	// isHeader is true of the line that is a header, if there is one.
	isHeader string
}

func (d *definition) check() {
	for _, column := range d.table.Columns {
		if spelled := column.Name + column.Type.String(); cleanName(spelled) != spelled {
			d.refuse("Flink cannot name the column %q of %s, which has a line break", column.Name, d.table.Name)
		}
	}
	if watermark := d.table.Watermark; watermark != nil {
		if column := d.table.Columns[watermark.Column]; column.Type.Precision > finestEventTime {
			d.refuse("Flink keeps event time in milliseconds, and %s.%s is %s", d.table.Name, column.Name, column.Type).
				WithHint("declare it as TIMESTAMP(3), or put the watermark on a column computed with CAST")
		}
	}
}

func (d *definition) listColumns() {
	for ordinal, column := range d.table.Columns {
		d.fields[expr.ColumnID(ordinal)] = term{sql: quoteName(column.Name), plain: true}
	}
	for _, column := range d.table.Columns {
		if column.Computed != nil {
			d.lines = append(d.lines, quoteName(column.Name)+" AS "+d.spell(column.Computed, d.fields))
		} else {
			d.lines = append(d.lines, declared(column))
		}
	}
	if d.keyed {
		key := mapped(d.table.Key, func(ordinal int) string { return quoteName(d.table.Columns[ordinal].Name) })
		d.lines = append(d.lines, "PRIMARY KEY ("+strings.Join(key, ", ")+") NOT ENFORCED")
	}
}

// declared spells a column that is not computed.
func declared(column schema.Column) string {
	line := quoteName(column.Name) + " " + column.Type.String()
	if column.NotNull {
		line += " NOT NULL"
	}
	if column.Metadata != "" {
		line += " METADATA FROM " + quoteText(column.Metadata)
	}
	if column.Virtual {
		line += " VIRTUAL"
	}
	return line
}

// readAsText lists the columns of CSV files that have a header, which Flink takes for a row. Every field
// is read as text, and each column is computed from its field in a way that the header cannot fail.
func (d *definition) readAsText(header *format.Tabulation) {
	taken := nameSet{}
	for _, column := range d.table.Columns {
		taken.claim(column.Name)
	}
	var cells, tests []string
	for _, name := range header.Header {
		cell := quoteName(taken.claim(name + "_text"))
		d.lines = append(d.lines, cell+" STRING")
		if header.Padded {
			cell = "TRIM(" + cell + ")"
		}
		cells = append(cells, cell)
		if name != "" {
			tests = append(tests, cell+" = "+quoteText(name))
		}
	}
	for ordinal, column := range d.table.Columns {
		value := term{sql: quoteName(column.Name)}
		if column.Physical() {
			place := header.Places[d.table.FieldIndex(ordinal)]
			value.sql = cells[place]
			if column.Type.Kind != types.KindString {
				// No row can hold the column's name in a field that is not text, so this one test finds the header.
				name := quoteText(header.Header[place])
				tests = []string{value.sql + " = " + name}
				value.sql = fmt.Sprintf("CAST(NULLIF(%s, %s) AS %s)", value.sql, name, column.Type)
			}
			if kind := column.Type.Kind; column.Type.IsNested() || kind == types.KindBytes {
				d.refuse("Flink cannot read %s.%s, a %s, from CSV that has a header", d.table.Name, column.Name, kind).
					WithHint("remove the header")
			}
		}
		d.fields[expr.ColumnID(ordinal)] = value
	}
	d.isHeader = strings.Join(tests, " AND ")
	for ordinal, column := range d.table.Columns {
		d.lines = append(d.lines, d.fromText(ordinal, column))
	}
	d.headerColumn, d.keyed = taken.claim("is_header"), false
	d.lines = append(d.lines, quoteName(d.headerColumn)+" AS ("+d.isHeader+") IS TRUE")
}

func (d *definition) fromText(ordinal int, column schema.Column) string {
	if column.Metadata != "" {
		return declared(column)
	}
	value, inHeader := d.fields[expr.ColumnID(ordinal)].sql, ""
	if column.Computed != nil {
		value = d.spell(column.Computed, d.fields)
		if !column.ProcessingTime {
			inHeader = "NULL"
		}
	}
	if d.table.Watermark != nil && d.table.Watermark.Column == ordinal {
		// An event time cannot be NULL, so the header gets one that is before all others.
		inHeader = "CAST(TIMESTAMP '1000-01-01 00:00:00' AS " + column.Type.String() + ")"
	}
	if inHeader != "" {
		value = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", d.isHeader, inHeader, value)
	}
	return quoteName(column.Name) + " AS " + value
}
