package source

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// shaper turns records' columns into the table's: it computes columns, gives metadata its declared
// type, and sets aside the rows for which that fails. It is safe for concurrent use.
type shaper struct {
	table *schema.Table
	// A record's columns are these fields, then this metadata, then the row id if withRowID is set.
	fields      []int
	metadata    []string
	withRowID   bool
	recordTypes []types.Type

	ordinals []int
	programs []*columnProgram
	// timePlace is the place of the event time among ordinals, or -1.
	timePlace int
}

func newShaper(table *schema.Table, ordinals []int, functions expr.Env) (*shaper, error) {
	s := &shaper{table: table, ordinals: ordinals, timePlace: -1}
	if table.Watermark != nil {
		s.timePlace = slices.Index(ordinals, table.Watermark.Column)
	}
	layout, values, err := s.layOutRecord()
	if err != nil {
		return nil, err
	}
	for _, ordinal := range ordinals {
		value, read := values[expr.ColumnID(ordinal)]
		if !read {
			value = expr.Rewrite(table.Columns[ordinal].Computed, func(e expr.Expr) expr.Expr {
				if column, ok := e.(*expr.Column); ok {
					return values[column.ID]
				}
				return e
			})
		}
		program, err := expr.Compile(value, layout, functions)
		if err != nil {
			return nil, err
		}
		s.programs = append(s.programs, newColumnProgram(table, ordinal, layout, program))
	}
	return s, nil
}

// layOutRecord decides what is read. It returns a record's columns and, by ordinal, the value of
// each table column that one of them holds.
func (s *shaper) layOutRecord() (layout []*expr.Column, values map[expr.ColumnID]expr.Expr, err error) {
	needed := make([]bool, len(s.table.Columns))
	for _, ordinal := range s.ordinals {
		switch {
		case ordinal == schema.RowID:
			s.withRowID = true
		case ordinal == schema.Place:
		case s.table.Columns[ordinal].Computed == nil:
			needed[ordinal] = true
		default:
			for _, column := range expr.Columns(s.table.Columns[ordinal].Computed) {
				needed[column.ID] = true
			}
		}
	}
	values = map[expr.ColumnID]expr.Expr{schema.Place: expr.Null(types.String)} // a locator fills it
	read := func(ordinal int, of types.Type) *expr.Column {
		column := &expr.Column{ID: expr.ColumnID(ordinal), Of: of}
		layout, values[column.ID] = append(layout, column), column
		s.recordTypes = append(s.recordTypes, of)
		return column
	}
	field := 0
	for ordinal, column := range s.table.Columns {
		if !column.Physical() {
			continue
		}
		if needed[ordinal] {
			s.fields = append(s.fields, field)
			read(ordinal, column.Type)
		}
		field++
	}
	for ordinal, column := range s.table.Columns {
		if !needed[ordinal] || column.Metadata == "" {
			continue
		}
		offered := s.table.Connector.Traits().Metadata
		key := offered[slices.IndexFunc(offered, func(f types.Field) bool { return f.Name == column.Metadata })]
		s.metadata = append(s.metadata, key.Name)
		values[expr.ColumnID(ordinal)], err = expr.NewCast(read(ordinal, key.Type), column.Type, false)
		if err != nil {
			return nil, nil, err
		}
	}
	if s.withRowID {
		read(schema.RowID, types.BigInt)
	}
	return layout, values, nil
}

func (s *shaper) shape(records *connector.Chunk) (*chunk, error) {
	rows, err := s.compute(records.Rows)
	if err != nil {
		records = s.setAsideFailures(records)
		rows, err = s.compute(records.Rows)
		if err != nil {
			return nil, err
		}
	}
	result := &chunk{Chunk: *records}
	result.Rows = rows
	if s.timePlace >= 0 {
		result.times = rows.Columns[s.timePlace]
	}
	return result, nil
}

func (s *shaper) compute(records *vector.Batch) (*vector.Batch, error) {
	columns := make([]*vector.Vector, len(s.programs))
	for i, program := range s.programs {
		var err error
		columns[i], err = program.Eval(records)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", s.table.Columns[s.ordinals[i]].Name, err)
		}
	}
	if s.timePlace >= 0 {
		for row, null := range columns[s.timePlace].Nulls {
			if null && !records.Kind(row).Retracts() {
				return nil, fmt.Errorf("column %s: the event time is NULL",
					s.table.Columns[s.ordinals[s.timePlace]].Name)
			}
		}
	}
	return records.WithColumns(columns), nil
}

// setAsideFailures makes unreadable records of the rows that compute refuses.
func (s *shaper) setAsideFailures(records *connector.Chunk) *connector.Chunk {
	var kept []int32
	var unreadable []connector.Unreadable
	// Halving finds a few bad rows among thousands without computing each row alone.
	var sift func(from, to int)
	sift = func(from, to int) {
		switch _, err := s.compute(records.Rows.Slice(from, to)); {
		case err == nil:
			for row := from; row < to; row++ {
				kept = append(kept, int32(row))
			}
		case to-from == 1:
			unreadable = append(unreadable, connector.Unreadable{
				Record: records.Origin.Record(from), Before: len(kept), Reason: err.Error(),
			})
		case to > from:
			sift(from, (from+to)/2)
			sift((from+to)/2, to)
		}
	}
	sift(0, records.Rows.Len)
	for _, record := range records.Unreadable {
		record.Before, _ = slices.BinarySearch(kept, int32(record.Before))
		unreadable = append(unreadable, record)
	}
	slices.SortStableFunc(unreadable, func(a, b connector.Unreadable) int {
		return cmp.Or(cmp.Compare(a.Before, b.Before), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Offset, b.Offset))
	})
	commits := make([]int, len(records.Commits))
	for i, rows := range records.Commits {
		commits[i], _ = slices.BinarySearch(kept, int32(rows))
	}
	handovers := slices.Clone(records.Handovers)
	for i, handover := range handovers {
		handovers[i].Rows, _ = slices.BinarySearch(kept, int32(handover.Rows))
	}
	return &connector.Chunk{
		Handovers:  handovers,
		Commits:    commits,
		Rows:       records.Rows.Take(kept),
		Unreadable: unreadable,
		Origin:     &siftedOrigin{Origin: records.Origin, kept: kept, before: records.Rows.Len},
	}
}

// siftedOrigin is the origin of the rows that were kept out of so many before.
type siftedOrigin struct {
	connector.Origin
	kept   []int32
	before int
}

func (o *siftedOrigin) Record(row int) connector.Record { return o.Origin.Record(int(o.kept[row])) }

func (o *siftedOrigin) Offset(rows int) []byte {
	switch rows {
	case len(o.kept):
		return o.Origin.Offset(o.before)
	case 0:
		return o.Origin.Offset(0)
	default:
		return o.Origin.Offset(int(o.kept[rows-1]) + 1)
	}
}
