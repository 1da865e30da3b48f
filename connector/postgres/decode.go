package postgres

import (
	"fmt"
	"slices"
	"sort"

	"github.com/jackc/pglogrepl"

	"github.com/streamsql/streamsql/connector/internal/pgtext"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// decoder builds one piece's rows.
type decoder struct {
	member  *member
	columns []column
	parsers []text.Parser
	rows    *vector.Batch
}

func newDecoder(m *member, columns []column, rows int) *decoder {
	d := &decoder{member: m, columns: columns}
	var columnTypes []types.Type
	for i, field := range m.request.Wanted {
		of := m.request.Fields[field].Type
		columnTypes = append(columnTypes, of)
		d.parsers = append(d.parsers, pgtext.NewParser(columns[i].Base, of, m.request.TimeZone))
	}
	for _, key := range m.request.Metadata {
		at := slices.IndexFunc(metadata, func(f types.Field) bool { return f.Name == key })
		columnTypes = append(columnTypes, metadata[at].Type)
	}
	d.rows = vector.NewBatch(columnTypes, rows)
	return d
}

func (d *decoder) appendValue(i int, value []byte) error {
	if d.parsers[i](d.rows.Columns[i], value) {
		return nil
	}
	declared := d.member.request.Fields[d.member.request.Wanted[i]].Type
	return fmt.Errorf("column %s of %s, which is %s, holds a value that %s cannot: %s; declare it with another type, "+
		"such as STRING", d.columns[i].Name, d.member, d.columns[i].TypeName, declared, text.Excerpt(value))
}

// endRow adds the metadata. A row of a snapshot has the commit time 0, as in Flink.
func (d *decoder) endRow(kind vector.Kind, commitTime int64) {
	for i, key := range d.member.request.Metadata {
		switch column := d.rows.Columns[len(d.columns)+i]; key {
		case databaseKey:
			column.AppendBytes([]byte(d.member.server.database))
		case schemaKey:
			column.AppendBytes([]byte(d.member.schema))
		case tableKey:
			column.AppendBytes([]byte(d.member.name))
		case commitTimeKey:
			column.AppendInt(types.FloorTo(commitTime, types.Millisecond))
		}
	}
	d.rows.EndRow(kind)
}

func (m *member) checkSize(record []byte) error {
	if limit := m.request.MemoryLimit / 8; int64(len(record)) > limit {
		return lasting("a row of %s takes %d bytes, which is more than an eighth of --memory", m, len(record))
	}
	return nil
}

// change is one message of pgoutput that changes a table. One without a message empties the table.
type change struct {
	message []byte
	// places has, for each column that is read, its place in the message's tuples.
	places     []int
	position   pglogrepl.LSN
	commitTime int64
}

// commit ends a transaction after so many changes of a piece.
type commit struct {
	changes    int
	end        pglogrepl.LSN
	provenance []byte
}

// logPiece is one table's part of a segment. Its commits and handovers count changes, of which an update
// may give two rows.
type logPiece struct {
	member    *member
	columns   []column
	messages  []byte
	changes   []change
	commits   []commit
	handovers []connector.Handover
	// rowsBefore has the number of rows that come before each change, and then the number of all.
	rowsBefore []int
}

func (p *logPiece) decode() (*connector.Chunk, error) {
	d := newDecoder(p.member, p.columns, len(p.changes))
	p.rowsBefore = make([]int, len(p.changes)+1)
	for i, c := range p.changes {
		if err := d.appendChange(c); err != nil {
			return nil, err
		}
		p.rowsBefore[i+1] = d.rows.Len
	}
	chunk := &connector.Chunk{Rows: d.rows, Origin: p}
	for _, c := range p.commits {
		chunk.Commits = append(chunk.Commits, p.rowsBefore[c.changes])
	}
	for _, h := range p.handovers {
		chunk.Handovers = append(chunk.Handovers, connector.Handover{Rows: p.rowsBefore[h.Rows], To: h.To})
	}
	return chunk, nil
}

func (d *decoder) appendChange(c change) error {
	if len(c.message) == 0 {
		for _, column := range d.rows.Columns[:len(d.columns)] {
			column.AppendNull()
		}
		d.endRow(vector.Truncate, c.commitTime)
		return nil
	}
	message, err := pglogrepl.Parse(c.message)
	switch message := message.(type) {
	case *pglogrepl.InsertMessage:
		return d.appendTuple(c, vector.Insert, message.Tuple, nil)
	case *pglogrepl.DeleteMessage:
		return d.appendTuple(c, vector.Delete, message.OldTuple, nil)
	case *pglogrepl.UpdateMessage:
		// The old tuple is left out if the identity is a key that has not changed.
		if message.OldTuple != nil {
			if err := d.appendTuple(c, vector.UpdateBefore, message.OldTuple, nil); err != nil {
				return err
			}
		}
		return d.appendTuple(c, vector.UpdateAfter, message.NewTuple, message.OldTuple)
	default:
		return err
	}
}

// appendTuple adds a row. A long value that an update has not changed is taken from the old tuple if that
// has it, and is otherwise left to the engine.
func (d *decoder) appendTuple(c change, kind vector.Kind, tuple, old *pglogrepl.TupleData) error {
	for i, place := range c.places {
		value := tuple.Columns[place]
		if value.DataType == pglogrepl.TupleDataTypeToast && old != nil &&
			old.Columns[place].DataType == pglogrepl.TupleDataTypeText {
			value = old.Columns[place]
		}
		switch column := d.rows.Columns[i]; value.DataType {
		case pglogrepl.TupleDataTypeNull:
			column.AppendNull()
		case pglogrepl.TupleDataTypeToast:
			connector.AppendUnchanged(column)
		default:
			if err := d.appendValue(i, value.Data); err != nil {
				return err
			}
		}
	}
	d.endRow(kind, c.commitTime)
	return nil
}

func (p *logPiece) Record(row int) connector.Record {
	return connector.Record{Offset: int64(p.changes[sort.SearchInts(p.rowsBefore, row+1)-1].position)}
}

// Offset returns that of the last commit within so many rows, or nil if there is none.
func (p *logPiece) Offset(rows int) []byte {
	later := sort.Search(len(p.commits), func(i int) bool { return p.rowsBefore[p.commits[i].changes] > rows })
	if later == 0 {
		return nil
	}
	return encodeOffset(p.commits[later-1].end, p.commits[later-1].provenance)
}

func (*logPiece) Release() {}
