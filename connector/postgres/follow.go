package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/connector/internal/pgtext"
	"github.com/streamsql/streamsql/internal/connector"
)

const (
	// gathering is how long a change waits for others before it is handed on.
	gathering = 2 * time.Millisecond
	// statusInterval is the time between two reports to the server, and catalogInterval that between two looks
	// at the catalog for what the log does not tell of.
	statusInterval  = time.Second
	catalogInterval = 5 * time.Second
	// quietHoldInterval is how often the hold moves on over a log that has nothing for the query.
	quietHoldInterval = 2 * time.Second
)

// follower reads the log through one connection.
type follower struct {
	*connection
	routes map[uint32][]route
	// present is where the log ended when the connection was made.
	present  pglogrepl.LSN
	caughtUp bool
	// receiving is set from a transaction's BEGIN until its COMMIT, and received counts its changes.
	receiving  bool
	received   int
	commitTime int64
	// flushDue is when the segment must be handed on, or zero if it is empty.
	flushDue, statusDue, catalogDue, quietHoldDue time.Time
}

func (c *connection) follow() error {
	system, err := pglogrepl.IdentifySystem(c.ctx, c.stream.PgConn)
	if err != nil {
		return err
	}
	publication := strings.ReplaceAll(pgtext.QuoteName(c.provenance.Publication), "'", "''")
	err = pglogrepl.StartReplication(c.ctx, c.stream.PgConn, c.slot, c.position, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
	})
	if err != nil {
		return err
	}
	// Watching the context for each message would cost more than decoding it.
	defer context.AfterFunc(c.ctx, func() { _ = c.stream.Conn().Close() })()
	f := &follower{connection: c, routes: map[uint32][]route{}, present: system.XLogPos}
	f.flushDue, f.catalogDue = time.Now(), time.Now().Add(catalogInterval)
	for {
		if err := f.doWhatIsDue(time.Now()); err != nil {
			return err
		}
		if err := f.receiveSome(); err != nil {
			return err
		}
	}
}

func (f *follower) doWhatIsDue(now time.Time) error {
	if !f.flushDue.IsZero() && !now.Before(f.flushDue) || f.segment.bytes >= pieceBytes {
		if err := f.flush(); err != nil {
			return err
		}
	}
	if !now.Before(f.catalogDue) && !f.receiving {
		f.catalogDue = now.Add(catalogInterval)
		if err := f.describeTables(); err != nil {
			return err
		}
	}
	if now.Before(f.statusDue) {
		return nil
	}
	f.statusDue = now.Add(statusInterval)
	return f.report(now)
}

func (f *follower) flush() error {
	f.flushDue = time.Time{}
	f.caughtUp = f.caughtUp || f.position >= f.present
	if f.caughtUp && !f.segment.inTransaction {
		return f.segment.pause(f.ctx, connector.ErrCaughtUp)
	}
	return f.segment.flush(f.ctx)
}

// receiveSome waits for a message until something else is due, and takes those that came with it too.
func (f *follower) receiveSome() error {
	deadline := f.statusDue
	if !f.flushDue.IsZero() {
		deadline = f.flushDue
	}
	if err := f.stream.Conn().SetReadDeadline(deadline); err != nil {
		return err
	}
	frontend := f.stream.Frontend()
	for more := true; more; more = frontend.ReadBufferLen() > 0 && f.segment.bytes < pieceBytes {
		message, err := frontend.Receive()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		switch message := message.(type) {
		case *pgproto3.CopyData:
			err = f.take(message.Data)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = io.ErrUnexpectedEOF // the server is shutting down
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) take(data []byte) error {
	if f.flushDue.IsZero() {
		f.flushDue = time.Now().Add(gathering)
	}
	if data[0] == pglogrepl.XLogDataByteID {
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		return f.takeRecord(record)
	}
	keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
	if err != nil {
		return err
	}
	// The server has sent every transaction that ends before the position in a keepalive.
	if !f.receiving && !f.segment.inTransaction && keepalive.ServerWALEnd > f.position {
		f.commit(keepalive.ServerWALEnd)
	}
	if keepalive.ReplyRequested {
		return f.sendStatus(0, false)
	}
	return nil
}

func (f *follower) takeRecord(record pglogrepl.XLogData) error {
	message := record.WALData
	switch pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		// These are decoded by the workers. Each starts with the ID of its relation.
		routes := f.routes[binary.BigEndian.Uint32(message[1:])]
		if len(routes) == 0 || !f.isNew() {
			return nil
		}
		for _, r := range routes {
			f.segment.add(r.member, change{message, r.places, record.WALStart, f.commitTime})
		}
		return routes[0].member.checkSize(message)
	}
	parsed, err := pglogrepl.Parse(message)
	switch parsed := parsed.(type) {
	case *pglogrepl.BeginMessage:
		f.receiving, f.received, f.commitTime = true, 0, parsed.CommitTime.UnixMicro()
	case *pglogrepl.CommitMessage:
		f.receiving = false
		f.commit(parsed.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		_, known := f.routes[parsed.RelationID]
		f.routes[parsed.RelationID], err = f.routesOf(parsed, !known)
	case *pglogrepl.TruncateMessage:
		return f.takeTruncate(parsed, record.WALStart)
	}
	return err
}

func (f *follower) takeTruncate(message *pglogrepl.TruncateMessage, position pglogrepl.LSN) error {
	emptied, err := f.truncated(message)
	if len(emptied) > 0 && f.isNew() {
		for _, m := range emptied {
			f.segment.add(m, change{position: position, commitTime: f.commitTime})
		}
	}
	return err
}

// isNew counts a change, and reports whether no earlier connection has handed it on.
func (f *follower) isNew() bool {
	f.received++
	if f.received <= f.taken {
		return false
	}
	f.taken = f.received
	return true
}

// report lets the server discard the log that is no longer needed, and finds out how much it keeps.
func (f *follower) report(now time.Time) error {
	// A temporary slot is never read again, so it need keep nothing.
	keeper, confirmed := f.slot, f.position
	if f.holds != nil {
		oldest, err := f.moveHold(now)
		if err != nil {
			return err
		}
		keeper = f.provenance.Slot
		if f.slot == keeper {
			confirmed = oldest
		} else if err := advanceSlot(f.ctx, f.admin, keeper, oldest); err != nil {
			return err
		}
	}
	// A server that shuts down waits until the position last confirmed is the end of its log, unless the last
	// report confirmed none. The answer to the second report brings the position up to date.
	if err := errors.Join(f.sendStatus(confirmed, false), f.sendStatus(0, true)); err != nil {
		return err
	}
	retained, err := retainedBytes(f.ctx, f.admin, keeper)
	f.retained.Store(retained)
	return err
}

// moveHold brings the query's hold up to its checkpoint, and returns the oldest hold on the slot. If the
// checkpoint has every change so far, the query can resume from the present position as well.
func (f *follower) moveHold(now time.Time) (pglogrepl.LSN, error) {
	needed := pglogrepl.LSN(f.checkpointed.Load())
	if needed >= f.lastChange && !now.Before(f.quietHoldDue) {
		needed, f.quietHoldDue = f.position, now.Add(quietHoldInterval)
	}
	if held, _ := f.holds.Positions(f.anchor()); uint64(needed) > held {
		if err := f.hold(needed); err != nil {
			return 0, err
		}
	}
	_, oldest := f.holds.Positions(f.anchor())
	return pglogrepl.LSN(oldest), nil
}

// sendStatus tells the server how far the log has been received, and how far it is confirmed. The library's
// own function would take 0 to mean that all of it is.
func (f *follower) sendStatus(confirmed pglogrepl.LSN, wantsAnswer bool) error {
	var applied, clock uint64
	data := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, field := range []uint64{uint64(f.position), uint64(confirmed), applied, clock} {
		data = binary.BigEndian.AppendUint64(data, field)
	}
	data = append(data, 0)
	if wantsAnswer {
		data[len(data)-1] = 1
	}
	f.stream.Frontend().Send(&pgproto3.CopyData{Data: data})
	return f.stream.Frontend().Flush()
}
