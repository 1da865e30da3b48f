package postgres

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/streamsql/streamsql/connector/internal/pgtext"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// snapshot reads every table as of the position at which a new slot begins. It is all one transaction, so
// no checkpoint holds a part of it.
func (c *connection) snapshot() error {
	if err := publish(c.ctx, c.admin, c.provenance.Publication, c.descriptions()); err != nil {
		return err
	}
	start, err := c.createSlot()
	if err != nil {
		return err
	}
	replaces := c.hasRows
	c.hasRows = true
	for _, m := range c.members {
		if replaces && m.skipSnapshot {
			return lasting("some changes to %s cannot be read any more, and it is declared without a snapshot; %s",
				m.description.Name, startAgain)
		}
		if replaces {
			c.segment.add(m, change{})
		}
		m.rowsExpected.Store(m.rowsRead.Load() + m.description.estimatedRows())
	}
	for _, m := range c.members {
		if err := c.copyRows(m); err != nil {
			return err
		}
	}
	if err := c.stream.run(c.ctx, "COMMIT"); err != nil {
		return err
	}
	c.commit(start)
	c.lastChange = start
	return nil
}

// createSlot begins a transaction on the stream that sees the tables as of a new slot's start.
func (c *connection) createSlot() (start pglogrepl.LSN, err error) {
	permanent, err := c.needsPermanentSlot()
	if err != nil {
		return 0, err
	}
	c.slot = c.provenance.Slot
	if !permanent {
		c.slot = temporaryName(c.slot)
	}
	if err := c.stream.run(c.ctx, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"); err != nil {
		return 0, err
	}
	created, err := pglogrepl.CreateReplicationSlot(c.ctx, c.stream.PgConn, c.slot, plugin,
		pglogrepl.CreateReplicationSlotOptions{Temporary: !permanent, SnapshotAction: "USE_SNAPSHOT"})
	if hasState(err, duplicateObject) {
		return 0, fmt.Errorf("another query has just created the slot %s", c.slot)
	}
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(created.ConsistentPoint)
}

// needsPermanentSlot reports whether the query can resume and there is no slot yet to keep the log for it.
// The hold comes first, so that a slot is never left behind unrecorded, nor moved past the snapshot.
func (c *connection) needsPermanentSlot() (bool, error) {
	if c.holds == nil {
		return false, nil
	}
	slot := c.provenance.Slot
	if c.checkpointed.Load() == 0 {
		if err := c.hold(0); err != nil {
			return false, err
		}
	}
	state, err := inspectSlot(c.ctx, c.admin, slot)
	switch {
	case err != nil:
		return false, err
	case state.exists && !state.usable:
		return false, lasting("the replication slot %s belongs to another database or plugin; "+
			"choose another 'slot.name'", slot)
	case state.lost:
		_, err = c.admin.query(c.ctx, `SELECT pg_drop_replication_slot($1)`, slot)
	}
	return !state.exists || state.lost, err
}

// pieceBytes is the size at which a piece is handed on.
const pieceBytes = 256 << 10

func (c *connection) copyRows(m *member) error {
	if m.skipSnapshot {
		return nil
	}
	names := make([]string, len(m.columns))
	for i, column := range m.columns {
		names[i] = pgtext.QuoteName(column.Name)
	}
	out := &copyWriter{connection: c, member: m}
	_, err := c.stream.CopyTo(c.ctx, out,
		fmt.Sprintf("COPY (SELECT %s FROM %s) TO STDOUT", strings.Join(names, ", "), m.description.scanned()))
	if err == nil {
		err = out.flush()
	}
	m.rowsExpected.Store(0)
	return err
}

// copyWriter cuts the output of COPY into pieces. Each write is one row.
type copyWriter struct {
	*connection
	member     *member
	lines      []byte
	rows, done int
}

func (w *copyWriter) Write(line []byte) (int, error) {
	if err := w.member.checkSize(line); err != nil {
		return 0, err
	}
	if w.lines == nil {
		w.lines = make([]byte, 0, pieceBytes+pieceBytes/8)
	}
	w.lines, w.rows = append(w.lines, line...), w.rows+1
	if len(w.lines) < pieceBytes {
		return len(line), nil
	}
	return len(line), w.flush()
}

func (w *copyWriter) flush() error {
	if w.rows == 0 {
		return nil
	}
	piece := &copyPiece{member: w.member, columns: w.member.columns, lines: w.lines, rows: w.rows, before: w.done}
	w.member.rowsRead.Add(int64(w.rows))
	w.lines, w.rows, w.done = nil, 0, w.done+w.rows
	return w.segment.addPiece(w.ctx, w.member, piece.decode)
}

// copyPiece is some rows of a snapshot, in the text format of COPY.
type copyPiece struct {
	member  *member
	columns []column
	lines   []byte
	// rows is how many lines there are, and before how many the snapshot had earlier.
	rows, before int
}

func (p *copyPiece) decode() (*connector.Chunk, error) {
	d := newDecoder(p.member, p.columns, p.rows)
	var unescaped []byte
	for line := range bytes.Lines(p.lines) {
		line = line[:len(line)-1]
		plain := bytes.IndexByte(line, '\\') < 0
		for i := range p.columns {
			value := line
			if end := bytes.IndexByte(line, '\t'); end >= 0 {
				value, line = line[:end], line[end+1:]
			}
			if !plain && string(value) == `\N` {
				d.rows.Columns[i].AppendNull()
				continue
			}
			if !plain {
				unescaped = appendUnescaped(unescaped[:0], value)
				value = unescaped
			}
			if err := d.appendValue(i, value); err != nil {
				return nil, err
			}
		}
		d.endRow(vector.Insert, 0)
	}
	return &connector.Chunk{Rows: d.rows, Origin: p}, nil
}

// appendUnescaped undoes the escapes that COPY TO writes, none of which is numeric.
func appendUnescaped(dst, value []byte) []byte {
	for i := 0; i < len(value); i++ {
		c := value[i]
		if c == '\\' && i+1 < len(value) {
			i++
			c = value[i]
			if at := strings.IndexByte("bfnrtv", c); at >= 0 {
				c = "\b\f\n\r\t\v"[at]
			}
		}
		dst = append(dst, c)
	}
	return dst
}

func (p *copyPiece) Record(row int) connector.Record {
	return connector.Record{Line: int64(p.before + row + 1)}
}

// Offset is nil, because no transaction ends within a snapshot.
func (*copyPiece) Offset(int) []byte { return nil }

func (*copyPiece) Release() {}
