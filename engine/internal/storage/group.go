package storage

import (
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/tables"
)

// group is the transactions that are committed together, as one epoch.
type group struct {
	members  []*request
	refusals []refusal

	catalog *catalog.Catalog
	written map[catalog.ID]bool
	// changes has the changelog of the written tables that a view or a subscription follows.
	changes *changelog.Set
	// due has the views that need a turn even if none of their inputs has changed.
	due map[*view]bool
	// record is the group's writes, for the log. It is incomplete if checkpoint is set.
	record *vector.Batch
	// checkpoint is set if the group is to be made durable by a checkpoint.
	checkpoint bool
	// fault is an error that a turn met after it had made changes that it cannot undo. It fails the group.
	fault error
}

type refusal struct {
	*request
	err error
}

func (s *Store) newGroup() *group {
	return &group{
		catalog: s.current.Load().catalog, written: map[catalog.ID]bool{}, changes: changelog.NewSet(s.scratch),
		due: map[*view]bool{}, record: newEntries(),
	}
}

func (g *group) empty() bool { return len(g.written) == 0 && len(g.due) == 0 && !g.checkpoint }

func (g *group) close() { g.changes.Close() }

// warn gives warnings to the sessions of the group's statements, or else to fallback.
func (g *group) warn(fallback *notify.Notifier, warnings []string) {
	if len(warnings) == 0 {
		return
	}
	var notifiers []*notify.Notifier
	for _, member := range g.members {
		if member.notifier != nil && !slices.Contains(notifiers, member.notifier) {
			notifiers = append(notifiers, member.notifier)
		}
	}
	if notifiers == nil {
		notifiers = append(notifiers, fallback)
	}
	for _, notifier := range notifiers {
		for _, warning := range warnings {
			notifier.Warnf("%s", warning)
		}
	}
}

// turn is one request's sole access to the tables. What it writes joins its group only if it succeeds.
type turn struct {
	store      *Store
	group      *group
	savepoints map[catalog.ID]*tables.Savepoint
	changes    *changelog.Set
	record     *vector.Batch
	// tooLarge is set once the writes have outgrown a record of the log.
	tooLarge bool
}

func (s *Store) takeTurn(g *group, apply func(*turn) error) (err error) {
	t := &turn{
		store: s, group: g, savepoints: map[catalog.ID]*tables.Savepoint{}, changes: changelog.NewSet(s.scratch),
		record: newEntries(),
	}
	defer func() {
		if err != nil {
			t.undo()
		} else {
			t.keep()
		}
	}()
	defer diag.Recover(&err)
	return apply(t)
}

func (t *turn) undo() {
	for _, savepoint := range t.savepoints {
		savepoint.Rollback()
	}
	t.changes.Close()
}

func (t *turn) keep() {
	g := t.group
	for id, savepoint := range t.savepoints {
		savepoint.Release()
		g.written[id] = true
		table := t.store.tables[id]
		table.dirty, table.writtenAt = true, t.store.current.Load().epoch+1
	}
	g.changes.Add(t.changes.All()...)
	g.record.AppendRange(t.record, 0, t.record.Len)
	g.checkpoint = g.checkpoint || t.tooLarge || entriesSize(g.record) > maxRecordBytes
}

// rowsOf returns a table's rows, for reading.
func (t *turn) rowsOf(id catalog.ID) (*tables.Table, error) {
	table := t.store.tables[id]
	if err := table.open(); err != nil {
		return nil, err
	}
	return table.rows, nil
}

// writable returns a table's rows, whose changes will be undone if the turn fails.
func (t *turn) writable(id catalog.ID) (*tables.Table, error) {
	rows, err := t.rowsOf(id)
	if err != nil || t.savepoints[id] != nil {
		return rows, err
	}
	savepoint, err := rows.Savepoint()
	if err != nil {
		return nil, err
	}
	t.savepoints[id] = savepoint
	return rows, nil
}

func (t *turn) write(w write) error {
	rows, err := t.writable(w.table)
	if err != nil {
		return err
	}
	for row := 0; row < w.entryCount() && !t.tooLarge; row++ {
		w.appendEntry(t.record, row)
		t.tooLarge = entriesSize(t.record) > maxRecordBytes
	}
	var changes vector.Emit
	if t.store.followed(w.table) {
		changes = func(batch *vector.Batch) error { return t.changes.Append(w.table, batch) }
	}
	return naming(t.group.catalog.Get(w.table), w.apply(rows, changes))
}
