package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/vector"
)

// recover takes up the last checkpoint, whose catalog is given, replays the log, and starts the views.
func (s *Store) recover(objects *catalog.Catalog) (err error) {
	s.tables, s.views = map[catalog.ID]*content{}, map[catalog.ID]*view{}
	s.log, err = openLog(s.Host.Store)
	if err != nil {
		return fmt.Errorf("opening the change log: %w", err)
	}
	epoch := s.log.epoch()
	if current := s.current.Load(); current != nil {
		epoch = current.epoch
	}
	recovered := newSnapshot(epoch+1, objects)
	defer func() {
		if err != nil {
			recovered.release()
		}
	}()
	if err := s.loadCheckpoint(recovered); err != nil {
		return err
	}
	s.arrangeViews(objects)
	s.current.CompareAndSwap(nil, newSnapshot(epoch, objects))
	err = s.log.records.Each(func(record *vector.Batch) (err error) {
		recovered, err = s.redo(recovered, record)
		return err
	})
	if err != nil {
		return fmt.Errorf("replaying the change log: %w", err)
	}
	for _, table := range s.tables {
		table.writtenAt = recovered.epoch
	}
	s.publish(recovered)
	for _, v := range s.views {
		v.start()
	}
	return nil
}

// loadCheckpoint enters each stored object in a snapshot, without reading its rows.
func (s *Store) loadCheckpoint(into *Snapshot) error {
	records, err := s.Host.Store.Meta(viewPrefix)
	if err != nil {
		return err
	}
	for object := range into.catalog.All() {
		switch {
		case object.Materialized != nil:
			v, err := s.loadView(into.catalog, object, records[viewKey(object.ID)])
			if err != nil {
				return err
			}
			s.views[object.ID] = v
			into.set(object.ID, entry{rows: v.content.checkpointed, view: v, health: v.health})
		case object.Stored():
			s.tables[object.ID] = s.savedContent(into.catalog, object, 0)
			into.set(object.ID, entry{rows: s.tables[object.ID].checkpointed})
		}
	}
	return nil
}

func (s *Store) loadView(objects *catalog.Catalog, object *catalog.Object, encoded []byte) (*view, error) {
	// Storage format 1 kept a view's failure in the catalog.
	record := savedView{Stale: object.Materialized.Failure != "", Failure: object.Materialized.Failure}
	if encoded != nil {
		record = savedView{}
		if err := json.Unmarshal(encoded, &record); err != nil {
			return nil, diag.DataCorrupted.Errorf(0, "the record of %s is unreadable: %v", object, err)
		}
	}
	s.generations.reserve(record.Generation)
	v := s.newView(object, s.savedContent(objects, object, record.Generation))
	v.record, v.stale, v.clocked, v.indexed = record, record.Stale, record.Clocked, object
	if record.Failure != "" {
		v.failure, v.outdated = errors.New(record.Failure), true
	}
	if !v.live {
		return v, nil
	}
	if err := v.openBacklog(objects); err != nil {
		return nil, err
	}
	v.behind = true
	if v.failure == nil && len(v.backlog.parts()) > 0 {
		v.failure, v.outdated = errNotReady, true
	}
	return v, nil
}

// redo applies a record of the log on top of a snapshot, and returns the snapshot that follows. It gives
// no warnings, since the statements have had them.
func (s *Store) redo(previous *Snapshot, record *vector.Batch) (*Snapshot, error) {
	g := s.newGroup()
	defer g.close()
	err := s.takeTurn(g, func(t *turn) error { return s.replay(g.catalog, record, t.write) })
	if err != nil {
		return previous, err
	}
	r := s.newRound(s.ctx, g, previous)
	defer previous.release()
	s.unsaved = true
	return r.next, r.runAnd(func(*round) error { return nil })
}

// reload goes back to what is durable, after a group has failed with tables and views already changed.
// If even that fails, reads go on from the last snapshot and writes are refused.
func (s *Store) reload() error {
	select {
	case <-s.ctx.Done():
		s.broken = s.ctx.Err()
		return nil
	default:
	}
	current := s.current.Load()
	// A view may come back with other rows than its followers have seen.
	for _, sub := range s.subscribers() {
		if slices.ContainsFunc(sub.inputs, func(id catalog.ID) bool { return current.entries[id].view != nil }) {
			sub.fail(errors.New("a view that it reads was reset, to undo a write that could not be committed"))
		}
	}
	// Older snapshots must not open a scope that its successor has open.
	for _, e := range current.entries {
		_, _ = e.rows.open()
	}
	err := s.closeAll()
	if err == nil {
		err = s.recover(current.catalog)
	}
	if err != nil {
		s.broken = fmt.Errorf("a failed write could not be undone, so open the database again: %w", err)
	}
	return s.broken
}
