package storage

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// content is the scope that holds a stored object's rows, and a view's state too. A view that is
// rebuilt gets a new content, of another generation, so that the old one stays whole until then.
// It is opened when it is first needed, so that opening a database reads little but the catalog.
type content struct {
	store      *Store
	object     *catalog.Object
	catalog    *catalog.Catalog // one that has object
	generation int

	// mu guards the opening, which readers may do too. Whoever writes the rows may then use the rest.
	mu     sync.Mutex
	closed bool
	scope  *state.Scope
	rows   *tables.Table
	// checkpointed is the version that stands for the rows until they are opened.
	checkpointed *version

	// saved is set if a checkpoint has the scope, and dirty if it has changed since.
	saved, dirty bool
	// writtenAt is the epoch of a table's last change, or a later one.
	writtenAt int64
}

// scopeName is part of the storage format.
func (c *content) scopeName() string {
	if c.generation == 0 {
		return c.object.ScopeName()
	}
	return c.object.ScopeName() + "/" + strconv.Itoa(c.generation)
}

// savedContent returns the content that the last checkpoint has, without reading it.
func (s *Store) savedContent(objects *catalog.Catalog, object *catalog.Object, generation int) *content {
	c := &content{store: s, object: object, catalog: objects, generation: generation, saved: true}
	c.checkpointed = &version{unopened: c}
	return c
}

// newContent returns an open content with no rows, which no checkpoint has yet. Discard it, or give it
// to the committer.
func (s *Store) newContent(objects *catalog.Catalog, object *catalog.Object) (*content, error) {
	c := &content{store: s, object: object, catalog: objects, dirty: true}
	if object.Materialized != nil {
		c.generation = s.generations.take()
	}
	err := c.open()
	if err == nil {
		err = s.syncIndexes(c.rows, objects, object)
	}
	if err != nil {
		return nil, errors.Join(err, c.discard())
	}
	return c, nil
}

func (c *content) open() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rows != nil {
		return nil
	}
	if c.closed {
		return fmt.Errorf("%s could not be opened, and has been dropped or replaced since", c.object)
	}
	table, err := c.store.Binder.Table(c.catalog, c.object)
	if err != nil {
		return err
	}
	if err := c.load(types.Of(table.Layout().Fields)); err != nil {
		return fmt.Errorf("opening %s: %w", c.object, err)
	}
	c.catalog = nil
	return nil
}

func (c *content) load(columns []types.Type) error {
	scope, err := c.store.Host.Store.Scope(c.scopeName())
	if err != nil {
		return err
	}
	rows, err := tables.Open(scope, columns)
	if err == nil && c.checkpointed != nil {
		c.checkpointed.rows, err = rows.Snapshot()
	}
	if err != nil {
		return errors.Join(err, scope.Close())
	}
	c.scope, c.rows = scope, rows
	return nil
}

// version returns the rows as they are now, for a snapshot.
func (c *content) version() (*version, error) {
	rows, err := c.rows.Snapshot()
	return &version{rows: rows}, err
}

// planSpool names the spool whose one row is the plan of a view. It is part of the storage format.
const planSpool = "plan"

// savedPlan returns the plan that a view's state belongs to, or nil in storage format 1. Call it once
// for each opening or rollback of the scope. Save gives a plan to a view that has none.
func (c *content) savedPlan() (encoded []byte, save func([]byte) error, err error) {
	spool, err := c.scope.Spool(planSpool)
	if err != nil {
		return nil, nil, err
	}
	err = spool.Each(func(row *vector.Batch) error {
		encoded = row.Columns[0].Bytes(0)
		return nil
	})
	return encoded, func(plan []byte) error {
		row := vector.NewBatch([]types.Type{types.Bytes}, 1)
		row.AppendValues(vector.Insert, []types.Value{{Bytes: string(plan)}})
		return spool.Append(row)
	}, err
}

// savePlan gives a new content its plan.
func (c *content) savePlan(encoded []byte) error {
	_, save, err := c.savedPlan()
	if err != nil {
		return err
	}
	return save(encoded)
}

// close frees the memory and the blocks that no checkpoint has. Snapshots keep what they can read.
func (c *content) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasOpen := !c.closed && c.scope != nil
	c.closed = true
	if !wasOpen {
		return nil
	}
	return c.scope.Close()
}

// discard closes a content that no checkpoint has.
func (c *content) discard() error {
	defer c.store.generations.give(c.generation)
	return c.close()
}

// retire closes a content that has been dropped or replaced. Older snapshots may still be read, so it is
// opened first; one that cannot be opened, being damaged, must still be possible to drop.
func (s *Store) retire(c *content) error {
	if !c.saved {
		return c.discard()
	}
	_ = c.open()
	s.mu.Lock()
	s.retired = append(s.retired, c)
	s.mu.Unlock()
	return c.close()
}

// generations gives out numbers that no view's content has. They are used again, because the state
// store remembers each scope's name for as long as it is open.
type generations struct {
	mu       sync.Mutex
	greatest int
	free     []int
}

// reserve keeps a number from being given out.
func (g *generations) reserve(generation int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.greatest = max(g.greatest, generation)
}

func (g *generations) take() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.free) == 0 {
		g.greatest++
		return g.greatest
	}
	last := g.free[len(g.free)-1]
	g.free = g.free[:len(g.free)-1]
	return last
}

func (g *generations) give(generation int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if generation != 0 {
		g.free = append(g.free, generation)
	}
}
