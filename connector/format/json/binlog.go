package json

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/javaregex"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Canal and Maxwell tell of MySQL's binary log in much the same way. An event has a "type", the row as "data",
// and for an update the values that changed as "old".

// binlogDialect is what differs between the two.
type binlogDialect struct {
	name string
	// inArrays is set if "data" and "old" list the rows of one statement.
	inArrays bool
	// kinds has the types of event that give rows, and ignored those that change none.
	kinds   map[string]vector.Kind
	ignored []string
	// An event that is written is opening, the row, and one of the two endings.
	opening, insertEnding, deleteEnding string
	metadata                            []binlogMetadata
}

type binlogMetadata struct {
	key, member string
	t           types.Type
	// unit is that of a time, which is a count since 1970.
	unit int64
}

// binlogFormat is either dialect with its options.
type binlogFormat struct {
	common
	binlogDialect
	// database and table, unless nil, pick the events to read.
	database, table *javaregex.Regexp
}

// NewCanal returns the format of Canal's change events. Its options start with prefix.
func NewCanal(options *connector.Options, prefix string) format.Format {
	return &binlogFormat{
		common:   readCommon(options, prefix),
		database: readWholePattern(options, prefix+"database.include"),
		table:    readWholePattern(options, prefix+"table.include"),
		binlogDialect: binlogDialect{
			name: "canal-json", inArrays: true,
			kinds: map[string]vector.Kind{
				"INSERT": vector.Insert, "UPDATE": vector.UpdateAfter, "DELETE": vector.Delete,
			},
			ignored: []string{"CREATE", "ALTER", "CINDEX", "DINDEX", "QUERY", "TIDB_WATERMARK"},
			opening: `{"data":[`, insertEnding: `],"type":"INSERT"}`, deleteEnding: `],"type":"DELETE"}`,
			metadata: []binlogMetadata{
				{"database", "database", types.String, 0},
				{"table", "table", types.String, 0},
				{"sql-type", "sqlType", types.Map(types.String, types.Int), 0},
				{"pk-names", "pkNames", types.Array(types.String), 0},
				{"ingestion-timestamp", "ts", types.TimestampLTZ(3), types.Millisecond},
				{"event-timestamp", "es", types.TimestampLTZ(3), types.Millisecond},
			},
		},
	}
}

// NewMaxwell returns the format of Maxwell's change events. Its options start with prefix.
func NewMaxwell(options *connector.Options, prefix string) format.Format {
	return &binlogFormat{common: readCommon(options, prefix), binlogDialect: binlogDialect{
		name: "maxwell-json",
		kinds: map[string]vector.Kind{
			"insert": vector.Insert, "bootstrap-insert": vector.Insert, "update": vector.UpdateAfter,
			"delete": vector.Delete,
		},
		ignored: []string{
			"bootstrap-start", "bootstrap-complete", "database-create", "database-alter", "table-create", "table-alter",
		},
		opening: `{"data":`, insertEnding: `,"type":"insert"}`, deleteEnding: `,"type":"delete"}`,
		metadata: []binlogMetadata{
			{"database", "database", types.String, 0},
			{"table", "table", types.String, 0},
			{"primary-key-columns", "primary_key_columns", types.Array(types.String), 0},
			{"ingestion-timestamp", "ts", types.TimestampLTZ(3), types.Second},
		},
	}}
}

func readWholePattern(options *connector.Options, key string) *javaregex.Regexp {
	pattern, given := options.Lookup(key)
	if !given {
		return nil
	}
	compiled, err := javaregex.Compile(`\A(?:` + pattern + `)\z`)
	if err != nil {
		options.Fail(key, "'%s' is not a regular expression: %v", key, err)
	}
	return compiled
}

func (f *binlogFormat) Traits() connector.Traits {
	traits := connector.Traits{
		Name: f.name, Gives: connector.Retractions, Takes: connector.Retractions, SkipUnreadable: f.skipUnreadable,
	}
	for _, m := range f.metadata {
		traits.Metadata = append(traits.Metadata, types.Field{Name: m.key, Type: m.t})
	}
	return traits
}

func (f *binlogFormat) Begin(head []byte, whole bool, request format.Request) (*format.Stream, error) {
	framed, err := frame(head, whole)
	return framed.begin(f.Decoder(request)), err
}

func (f *binlogFormat) Survey(head []byte, whole bool) (*format.Stream, error) {
	return survey(head, whole, func(data []byte, records []format.Span) []format.Span {
		return f.findChanges(data, records, &format.Block{}).images
	})
}

func (f *binlogFormat) Decoder(request format.Request) format.Decoder {
	d := &binlogDecoder{format: f, rows: f.rowObject(request), wanted: len(request.Wanted)}
	var members []types.Field
	for _, key := range request.Metadata {
		m := f.metadata[slices.IndexFunc(f.metadata, func(m binlogMetadata) bool { return m.key == key })]
		if m.unit != 0 {
			m.t = types.BigInt
		}
		d.metadata = append(d.metadata, m)
		members = append(members, types.Field{Name: m.member, Type: m.t})
	}
	d.origin = newObject(members, "", readRules{})
	return d
}

func (f *binlogFormat) Encoder(fields []types.Field, zone *time.Location) format.Encoder {
	return binlogEncoder{f.rowEncoder(fields, zone), &f.binlogDialect}
}

// binlogEncoder writes an update as a delete and an insert, as Flink does.
type binlogEncoder struct {
	*encoder
	dialect *binlogDialect
}

func (e binlogEncoder) AppendRow(dst []byte, rows *vector.Batch, row int) []byte {
	dst = e.encoder.AppendRow(append(dst, e.dialect.opening...), rows, row)
	if rows.Kind(row).Retracts() {
		return append(dst, e.dialect.deleteEnding...)
	}
	return append(dst, e.dialect.insertEnding...)
}

// The members of an event, in the order of findChanges's columns.
const (
	typeMember = iota
	dataMember
	oldMember
	databaseMember
	tableMember
)

// findChanges lists in block the record of each row. The image of a -U has only the values that changed.
func (f *binlogFormat) findChanges(data []byte, records []format.Span, block *format.Block) changes {
	var c changes
	members := []types.Field{{Name: "type"}, {Name: "data"}, {Name: "old"}, {Name: "database"}, {Name: "table"}}
	finder := newObject(members, "", readRules{}).newFinder(1)
	defer finder.release()
	for _, record := range records {
		if trimmed := bytes.TrimSpace(record.Of(data)); len(trimmed) == 0 || string(trimmed) == "null" {
			continue
		}
		cells, err := finder.find(data, record, 0)
		if err == nil {
			err = f.addEvent(&c, data, cells)
		}
		if err != nil {
			block.Refuse(record, err.Error())
		}
		for len(block.Spans) < len(c.images) {
			block.Spans = append(block.Spans, record)
		}
	}
	return c
}

func (f *binlogFormat) addEvent(c *changes, data []byte, cells []format.Span) error {
	if cells[typeMember].End == 0 {
		return fmt.Errorf(`this is not a %s event: it has no "type"; for plain rows, set the format to 'json'`, f.name)
	}
	inDatabase, databaseErr := includes(f.database, data, cells[databaseMember])
	inTable, tableErr := includes(f.table, data, cells[tableMember])
	if !inDatabase || !inTable {
		return errors.Join(databaseErr, tableErr)
	}
	name := withoutQuotes(data, cells[typeMember]).Of(data)
	kind, givesRows := f.kinds[string(name)]
	rows, old := f.rowsOf(data, cells[dataMember]), f.rowsOf(data, cells[oldMember])
	switch {
	case !givesRows && slices.Contains(f.ignored, text.View(name)):
		return nil
	case !givesRows:
		return fmt.Errorf("an event of type %s cannot be applied", text.Excerpt(name))
	case rows == nil || slices.Contains(rows, format.Span{}):
		return errors.New(`the change has no row as its "data"`)
	case kind == vector.UpdateAfter && (len(old) != len(rows) || slices.Contains(old, format.Span{})):
		return errors.New(`the update has no "old" values for its row`)
	}
	for i, row := range rows {
		if kind == vector.UpdateAfter {
			c.kinds, c.images = append(c.kinds, vector.UpdateBefore), append(c.images, old[i])
		}
		c.kinds, c.images = append(c.kinds, kind), append(c.images, row)
	}
	return nil
}

func includes(pattern *javaregex.Regexp, data []byte, name format.Span) (bool, error) {
	if pattern == nil || name.End == 0 {
		return pattern == nil, nil
	}
	return pattern.Match(unescaped(withoutQuotes(data, name).Of(data)))
}

// rowsOf returns the rows in "data" or "old", or nil if that is not laid out as the dialect has it.
func (f *binlogFormat) rowsOf(data []byte, value format.Span) []format.Span {
	switch {
	case value.End > 0 && f.inArrays && data[value.Start] == '[':
		return appendElements([]format.Span{}, data, value)
	case value.End > 0 && !f.inArrays && data[value.Start] == '{':
		return []format.Span{value}
	default:
		return nil
	}
}

type binlogDecoder struct {
	format *binlogFormat
	rows   *object
	wanted int
	// origin reads the members of an event that hold the metadata.
	origin   *object
	metadata []binlogMetadata
}

func (d *binlogDecoder) DecodeRecords(data []byte, records []format.Span, block *format.Block) {
	c := d.format.findChanges(data, records, block)
	block.RefuseBadText(data)
	f := d.rows.findAll(data, c.images, "", block)
	defer f.release()
	for row, kind := range c.kinds {
		for i, cell := range f.row(row) {
			if kind == vector.UpdateBefore && cell.End == 0 {
				f.row(row)[i] = f.row(row + 1)[i]
			}
		}
	}
	columns := f.vectors(data, nil, block)[:d.wanted]
	if len(d.metadata) > 0 {
		columns = append(columns, d.readMetadata(data, block)...)
	}
	block.Finish(&vector.Batch{Len: len(c.images), Columns: columns, Kinds: c.kinds})
}

// readMetadata reads each event once, however many rows it has.
func (d *binlogDecoder) readMetadata(data []byte, block *format.Block) []*vector.Vector {
	var events format.Block
	eventOf := make([]int32, len(block.Spans))
	for row, record := range block.Spans {
		if row == 0 || record != block.Spans[row-1] {
			events.Spans = append(events.Spans, record)
		}
		eventOf[row] = int32(len(events.Spans) - 1)
	}
	columns := d.origin.read(data, events.Spans, &events)
	for i, m := range d.metadata {
		if m.unit != 0 {
			countsToTimes(columns[i], m.member, m.unit, &events)
		}
		columns[i] = columns[i].Take(eventOf)
	}
	block.Faults = append(block.Faults, events.Faults...)
	return columns
}
