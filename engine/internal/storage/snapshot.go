package storage

import (
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/state/tables"
)

// Snapshot is the catalog and all stored rows as of one epoch. It does not change once it is published.
type Snapshot struct {
	epoch   int64
	catalog *catalog.Catalog
	entries map[catalog.ID]entry
	// holders counts the readers, and the store itself while the snapshot is its current one.
	holders atomic.Int64
	// superseded is closed when the next snapshot is published.
	superseded chan struct{}
}

// entry is a stored object in a snapshot. A table has only rows.
type entry struct {
	rows *version
	view *view
	health
}

// health says how far a view's rows can be trusted.
type health struct {
	// failure, unless nil, is the view's result in place of its rows.
	failure error
	// outdated says that the cause of the failure may have gone.
	outdated bool
	// behind says that the view has not read what its live inputs held when it was last started.
	behind bool
	// stall is why a view that is behind is not catching up, if that is known.
	stall error
	// attempt is the number of the last attempt to mend the view that is known to have failed.
	attempt int64
}

// version is the rows of one object, shared by the snapshots in which it is the same.
type version struct {
	holders atomic.Int64
	// unopened is set for the rows of a checkpoint. Opening it fills in rows.
	unopened *content
	rows     *tables.Snapshot
}

// open returns the rows, which stay readable for as long as a snapshot that has the version is held.
func (v *version) open() (*tables.Snapshot, error) {
	if v.unopened != nil {
		if err := v.unopened.open(); err != nil {
			return nil, err
		}
	}
	return v.rows, nil
}

func (v *version) release() {
	if v.holders.Add(-1) == 0 && v.rows != nil {
		v.rows.Close()
	}
}

// snapshot returns the current one. Release it when done.
func (s *Store) snapshot() *Snapshot {
	for {
		// The count is 0 only if a newer snapshot has been published since the load.
		current := s.current.Load()
		holders := current.holders.Load()
		if holders > 0 && current.holders.CompareAndSwap(holders, holders+1) {
			return current
		}
	}
}

func (s *Snapshot) release() {
	if s.holders.Add(-1) > 0 {
		return
	}
	for _, e := range s.entries {
		e.rows.release()
	}
}

func newSnapshot(epoch int64, c *catalog.Catalog) *Snapshot {
	s := &Snapshot{epoch: epoch, catalog: c, entries: map[catalog.ID]entry{}, superseded: make(chan struct{})}
	s.holders.Store(1)
	return s
}

// successor returns a copy with the next epoch, to be changed with set and remove until it is published.
func (s *Snapshot) successor() *Snapshot {
	next := newSnapshot(s.epoch+1, s.catalog)
	next.entries = maps.Clone(s.entries)
	for _, e := range next.entries {
		e.rows.holders.Add(1)
	}
	return next
}

func (s *Snapshot) set(id catalog.ID, e entry) {
	e.rows.holders.Add(1)
	if old, found := s.entries[id]; found {
		old.rows.release()
	}
	s.entries[id] = e
}

func (s *Snapshot) remove(id catalog.ID) {
	if old, found := s.entries[id]; found {
		old.rows.release()
		delete(s.entries, id)
	}
}

// publish makes next the current snapshot.
func (s *Store) publish(next *Snapshot) {
	if previous := s.current.Swap(next); previous != nil {
		close(previous.superseded)
		previous.release()
	}
}

// read returns the rows of a stored object, or the error that is a view's result. Close them when done.
func (s *Snapshot) read(id catalog.ID) (*tables.Snapshot, error) {
	if err := s.failureOf(id); err != nil {
		return nil, err
	}
	rows, err := s.entries[id].rows.open()
	if err != nil {
		return nil, err
	}
	return rows.Retain(), nil
}

func (s *Snapshot) rowCount(id catalog.ID) (count int64, known bool) {
	e, found := s.entries[id]
	if !found {
		return 0, false
	}
	rows, err := e.rows.open()
	if err != nil {
		return 0, false
	}
	return rows.Rows(), true
}

// failureOf returns the error of an object that has failed, or that is computed from one that has.
func (s *Snapshot) failureOf(id catalog.ID) error {
	if s.entries[id].view == nil {
		return nil
	}
	object := s.catalog.Get(id)
	for _, source := range s.catalog.Lineage(object) {
		if cause := s.entries[source.ID].failure; cause != nil {
			return viewFailure(object, source, cause)
		}
	}
	return nil
}

// viewFailure is the error of reading a view when it, or a source that it is computed from, has failed.
func viewFailure(view, source *catalog.Object, cause error) error {
	text := fmt.Sprintf("%s has failed: %s", view, MessageOf(cause))
	if source != view {
		text = fmt.Sprintf("%s has failed: it reads %s, which has failed: %s", view, source, MessageOf(cause))
	}
	return &failedView{diag.StateOf(cause).Errorf(0, "%s", text).WithHint("it recovers when the cause has gone")}
}

// failedView marks the error of reading a view, so that a view on top of it does not take it for its own.
type failedView struct{ error }

func (f *failedView) Unwrap() error { return f.error }
