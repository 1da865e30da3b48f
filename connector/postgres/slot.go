package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/streamsql/streamsql/connector/internal/backoff"
	"github.com/streamsql/streamsql/connector/internal/pgtext"
)

// A job or a view that can resume keeps the log with a permanent slot, which all such queries share. It
// reads through that slot if it is free, and otherwise through a temporary copy. Any other query has only a
// temporary slot, so that it leaves nothing behind even if it is killed.

const plugin = "pgoutput"

// temporaryName returns a slot name that nothing else has.
func temporaryName(slot string) string {
	const longestPrefix = 48
	return slot[:min(len(slot), longestPrefix)] + "_" + strings.ToLower(rand.Text()[:10])
}

// publicationOf names the publication that is made for a slot. PostgreSQL would cut a longer name.
func publicationOf(slot string) string {
	name := "streamsql_" + slot
	return name[:min(len(name), 63)]
}

// anchorOf names a permanent slot among those of all servers.
func anchorOf(database, slot string) string { return "replication slot " + slot + " of " + database }

type slotState struct {
	exists, active, lost bool
	// usable is set if the slot belongs to this database and this plugin.
	usable    bool
	confirmed pglogrepl.LSN
}

func inspectSlot(ctx context.Context, admin session, slot string) (slotState, error) {
	rows, err := admin.query(ctx, `
		SELECT active, restart_lsn IS NULL AND NOT active OR to_jsonb(s)->>'wal_status' = 'lost',
		       database = current_database() AND plugin = $2 AND NOT temporary, coalesce(confirmed_flush_lsn, '0/0')
		FROM pg_replication_slots s WHERE slot_name = $1`, slot, plugin)
	if err != nil || len(rows) == 0 {
		return slotState{}, err
	}
	state := slotState{exists: true, active: rows[0][0] == "t", lost: rows[0][1] == "t", usable: rows[0][2] == "t"}
	state.confirmed, err = pglogrepl.ParseLSN(rows[0][3])
	return state, err
}

// checkHas makes sure that a permanent slot still has the log after a position.
func (s slotState) checkHas(slot string, position pglogrepl.LSN) error {
	switch {
	case !s.exists || !s.usable:
		return lasting("the replication slot %s is gone, and with it the changes since the last checkpoint; %s",
			slot, startAgain)
	case s.lost:
		return lasting("the replication slot %s has lost changes, because it fell more than "+
			"max_slot_wal_keep_size behind; %s", slot, startAgain)
	case s.confirmed > position:
		return lasting("the replication slot %s has moved past the last checkpoint, so it was made anew or another "+
			"program reads it; give each program a 'slot.name' of its own, and %s", slot, startAgain)
	}
	return nil
}

// retainedBytes returns how much of the log a slot keeps the server from discarding.
func retainedBytes(ctx context.Context, admin session, slot string) (bytes int64, err error) {
	rows, err := admin.query(ctx, `
		SELECT coalesce(max(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END
		                    - restart_lsn), 0)
		FROM pg_replication_slots WHERE slot_name = $1`, slot)
	if err == nil {
		_, err = fmt.Sscan(rows[0][0], &bytes)
	}
	return bytes, err
}

// advanceSlot moves a slot on, unless it is being read; its reader then does that.
func advanceSlot(ctx context.Context, admin session, slot string, to pglogrepl.LSN) error {
	_, err := admin.query(ctx, `
		SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots
		WHERE slot_name = $1 AND NOT active AND confirmed_flush_lsn < $2`, slot, to.String())
	if hasState(err, objectInUse) {
		return nil
	}
	return err
}

// Release drops the slot that an anchor names, and the publication that was made for it.
func (t *table) Release(ctx context.Context, anchor string) error {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	var slot, database string
	if _, err := fmt.Sscanf(anchor, anchorOf("%s", "%s"), &slot, &database); err != nil {
		return err
	}
	if err := t.server.dropSlot(ctx, database, slot); err != nil {
		return fmt.Errorf("%w; to stop it keeping its log, run there SELECT pg_drop_replication_slot('%s')",
			t.server.explain(err), slot)
	}
	return nil
}

func (s server) dropSlot(ctx context.Context, database, slot string) error {
	admin, err := s.connect(ctx, ordinary)
	if err != nil {
		return err
	}
	defer admin.close()
	found, err := s.checkSetup(ctx, admin)
	if err != nil {
		return err
	}
	if found != database {
		return lasting("it is not the database that has the slot")
	}
	// The server takes a moment to notice that the slot's reader has gone.
	for failures, began := 1, time.Now(); ; failures++ {
		_, err = admin.query(ctx, `SELECT pg_drop_replication_slot($1)`, slot)
		if !hasState(err, objectInUse) || time.Since(began) > lookupPatience/2 || backoff.Wait(ctx, failures) != nil {
			break
		}
	}
	if err != nil && !hasState(err, undefinedObject) {
		return err
	}
	// A query with a temporary slot may be reading through the publication, and an administrator may own it.
	readers, err := admin.query(ctx,
		`SELECT 1 FROM pg_replication_slots WHERE temporary AND starts_with(slot_name, left($1, 48) || '_')`, slot)
	if err == nil && len(readers) == 0 {
		err = admin.run(ctx, "DROP PUBLICATION IF EXISTS "+pgtext.QuoteName(publicationOf(slot)))
	}
	if hasState(err, insufficientPrivilege) {
		return nil
	}
	return err
}
