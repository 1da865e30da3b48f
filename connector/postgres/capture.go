package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/streamsql/streamsql/connector/internal/backoff"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
)

// capture reads one database for one query, through any number of connections in turn.
type capture struct {
	members []*member
	// lead is the table whose options say how to connect.
	lead *table
	host connector.Host
	// holds is nil if the query cannot resume, and so needs no permanent slot.
	holds connector.Holds

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// checkpointed is the position in the query's last durable checkpoint.
	checkpointed atomic.Uint64
	retained     atomic.Int64

	// The rest belongs to the capture's goroutine.
	segment segment
	// provenance is nil until the first connection has described the tables.
	provenance        *provenance
	encodedProvenance []byte
	// position is the end of the last transaction that has been read whole, or 0 if a snapshot is due.
	position pglogrepl.LSN
	// lastChange is the end of the last transaction that had rows for the query.
	lastChange pglogrepl.LSN
	// taken counts the messages of the open transaction that have been handed on. A new connection is sent
	// that transaction from its start again.
	taken int
	// hasRows is set once rows may have been handed on, so that a new snapshot must replace them.
	hasRows bool
}

// errNeedsSnapshot says that the log lacks some changes, so that the tables must be read again.
var errNeedsSnapshot = errors.New(
	"a partition has been truncated, attached or removed, of whose rows the log says nothing")

func (c *capture) start(offset []byte) (err error) {
	if offset != nil {
		c.position, c.provenance, err = decodeOffset(offset)
		if err != nil {
			return err
		}
		c.hasRows, c.lastChange = true, c.position
		c.checkpointed.Store(uint64(c.position))
	}
	c.running.Go(func() {
		err := c.lead.server.explain(c.run())
		// The rows before the fault go first. These fail only if the query has ended.
		if c.segment.flush(c.ctx) == nil {
			_ = c.segment.turn.send(c.ctx, event{err: err})
		}
	})
	return nil
}

// run connects again and again, until the query ends or meets a lasting fault.
func (c *capture) run() (err error) {
	defer diag.Recover(&err)
	for failures, began := 0, time.Now(); ; failures++ {
		if err := backoff.Wait(c.ctx, failures); err != nil {
			return err
		}
		connectedAt := time.Now()
		err := c.connectAndRead()
		if time.Since(connectedAt) > c.lead.server.patience {
			failures = 0
		}
		switch {
		case c.ctx.Err() != nil:
			return c.ctx.Err()
		case errors.Is(err, errNeedsSnapshot):
			c.warn("%v, so the tables are read again", err)
			c.position = 0
		case !isPassing(err), c.provenance == nil && time.Since(began) > c.lead.server.patience:
			return err
		default:
			c.warn("%v; trying again", c.lead.server.explain(err))
			if err := c.segment.pause(c.ctx, connector.ErrDisconnected); err != nil {
				return err
			}
		}
	}
}

func (c *capture) warn(format string, args ...any) {
	c.host.Warn(c.lead.Name()+format, fmt.Sprintf(format, args...))
}

// connection is one attempt's pair of sessions.
type connection struct {
	*capture
	// admin reads the catalog, and stream the snapshot and the log.
	admin, stream session
	// slot is the one that the stream reads, once that is known.
	slot string
}

func (c *capture) connectAndRead() (err error) {
	conn := &connection{capture: c}
	conn.admin, err = c.lead.server.connect(c.ctx, ordinary)
	if err != nil {
		return err
	}
	defer conn.admin.close()
	if c.holds == nil {
		c.position = 0 // the temporary slot has gone with the last connection
	}
	if err := conn.identify(); err != nil {
		return err
	}
	if err := conn.checkSlot(); err != nil {
		return err
	}
	if err := conn.describeTables(); err != nil {
		return err
	}
	conn.stream, err = c.lead.server.connect(c.ctx, replication)
	if err != nil {
		return err
	}
	defer conn.stream.close()
	if c.position == 0 {
		err = conn.snapshot()
	} else {
		err = conn.resume()
	}
	if err != nil {
		return err
	}
	return conn.follow()
}

func (c *connection) identify() error {
	database, err := c.lead.server.checkSetup(c.ctx, c.admin)
	switch {
	case err != nil:
		return err
	case c.provenance == nil:
		c.provenance = &provenance{
			Database: database, Slot: c.lead.slot, Publication: cmp.Or(c.lead.publication, publicationOf(c.lead.slot)),
			Tables: map[string]storedTable{},
		}
	case c.provenance.Database != database:
		return lasting("it is not the database that was read before; connect to that one, or %s", startAgain)
	}
	return nil
}

// describeTables reads the catalog, and makes sure that the log still has all that happens to the tables.
func (c *connection) describeTables() (err error) {
	var rowsMoved bool
	for _, m := range c.members {
		moved, err := c.describeTable(m)
		if err != nil {
			return err
		}
		rowsMoved = rowsMoved || moved
	}
	c.encodedProvenance, err = json.Marshal(c.provenance)
	if err != nil || c.position == 0 {
		return err
	}
	if rowsMoved {
		return errNeedsSnapshot
	}
	missing, _, err := unpublished(c.ctx, c.admin, c.provenance.Publication, c.descriptions())
	if len(missing) > 0 && err == nil {
		return lasting("%s is no longer in the publication %s, so its changes are not in the log; %s",
			missing[0].Name, c.provenance.Publication, startAgain)
	}
	return err
}

func (c *connection) describeTable(m *member) (rowsMoved bool, err error) {
	m.description, err = describe(c.ctx, c.admin, m.table)
	if err != nil {
		return false, err
	}
	m.columns, err = m.description.wanted(m.request, c.lead.server.user)
	if err != nil {
		return false, err
	}
	was, known := c.provenance.Tables[m.request.Table]
	switch {
	case known:
		rowsMoved, err = was.compare(m.description, m.columns)
	case c.position != 0:
		err = lasting("%s was not read before; %s", m.description.Name, startAgain)
	}
	c.provenance.Tables[m.request.Table] = newStoredTable(m.description, m.columns)
	return rowsMoved, err
}

func (c *capture) descriptions() (tables []*description) {
	for _, m := range c.members {
		if !slices.ContainsFunc(tables, func(d *description) bool { return d.OID == m.description.OID }) {
			tables = append(tables, m.description)
		}
	}
	return tables
}

// checkSlot makes sure that the permanent slot has the log after the capture's position, if it has one.
func (c *connection) checkSlot() error {
	if c.position == 0 {
		return nil
	}
	// The hold is ahead of the checkpoint if the tables have been quiet since.
	held, _ := c.holds.Positions(c.anchor())
	c.position = max(c.position, pglogrepl.LSN(held))
	state, err := inspectSlot(c.ctx, c.admin, c.provenance.Slot)
	if err != nil {
		return err
	}
	return state.checkHas(c.provenance.Slot, c.position)
}

// resume takes the permanent slot, or a copy of it if another query is reading it.
func (c *connection) resume() error {
	c.slot = c.provenance.Slot
	state, err := inspectSlot(c.ctx, c.admin, c.slot)
	if err != nil || !state.active {
		return err
	}
	c.slot = temporaryName(c.slot)
	// Slot names need no quoting, and a replication session takes no parameters.
	return c.stream.run(c.ctx,
		fmt.Sprintf("SELECT pg_copy_logical_replication_slot('%s', '%s', true)", c.provenance.Slot, c.slot))
}

func (c *capture) anchor() string { return anchorOf(c.provenance.Database, c.provenance.Slot) }

// hold records that the query needs nothing of the log before a position.
func (c *capture) hold(position pglogrepl.LSN) error {
	hold := connector.Hold{Anchor: c.anchor(), Position: uint64(position)}
	for _, m := range c.members {
		hold.Tables = append(hold.Tables, m.request.Table)
	}
	if err := c.holds.Set(hold, c.lead); err != nil {
		return lasting("could not record the position in the log: %v", err)
	}
	return nil
}

// commit ends the open transaction, or with none open only moves the position on.
func (c *capture) commit(end pglogrepl.LSN) {
	if c.segment.inTransaction {
		c.lastChange = end
	}
	c.position, c.taken = end, 0
	c.segment.commit(end, c.encodedProvenance)
}
