// Package catalog records what a database holds: tables, streams, views, indexes, statistics and jobs.
//
// An object is kept as the SQL that declared it, beside the little that cannot be derived from that
// again, such as inferred columns. Records are JSON in the state store's metadata, so a change to the
// catalog commits together with the rows and state that it concerns. Their fields are part of the
// storage format.
package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/state"
)

const (
	objectPrefix = "object/"
	lastIDKey    = "last-object-id"
)

// Owner is the session that a temporary object belongs to.
type Owner int64

// Shared is the Owner of every object that is not temporary.
const Shared Owner = 0

type objectName struct {
	owner      Owner
	lower      string
	ofFunction bool
}

func nameOf(owner Owner, name string) objectName {
	return objectName{owner: owner, lower: strings.ToLower(name)}
}

// Catalog is the objects of one database at one moment. It never changes, so any goroutine may read it.
// With gives the next one.
type Catalog struct {
	byID   map[ID]*Object
	byName map[objectName]*Object
	// lastID is shared by all the catalogs of a database.
	lastID *atomic.Int64
}

// Load reads a store's catalog.
func Load(store *state.DB) (*Catalog, error) {
	if err := scrubSecrets(store); err != nil {
		return nil, err
	}
	objects, err := load[Object](store, objectPrefix)
	if err != nil {
		return nil, err
	}
	lastID, err := load[int64](store, lastIDKey)
	if err != nil {
		return nil, err
	}
	empty := &Catalog{byID: map[ID]*Object{}, byName: map[objectName]*Object{}, lastID: new(atomic.Int64)}
	if len(lastID) > 0 {
		empty.lastID.Store(*lastID[0])
	}
	for _, object := range objects {
		object.derived = &derived{}
	}
	return empty.With(Edit{Put: objects}), nil
}

// load decodes the records whose keys start with prefix, in order of key.
func load[T any](store *state.DB, prefix string) ([]*T, error) {
	encoded, err := store.Meta(prefix)
	if err != nil {
		return nil, err
	}
	records := make([]*T, len(encoded))
	for i, key := range slices.Sorted(maps.Keys(encoded)) {
		records[i] = new(T)
		if err := json.Unmarshal(encoded[key], records[i]); err != nil {
			return nil, diag.DataCorrupted.Wrap(fmt.Errorf("the catalog's record %s is unreadable: %w", key, err))
		}
	}
	return records, nil
}

// NewID returns an ID that no object of this database has had.
func (c *Catalog) NewID() ID { return ID(c.lastID.Add(1)) }

// Get returns the object with an ID, or nil.
func (c *Catalog) Get(id ID) *Object { return c.byID[id] }

// All gives every object of every owner, in no order.
func (c *Catalog) All() iter.Seq[*Object] { return maps.Values(c.byID) }

// Find returns the table, stream or view that a full name means to a session, or nil. A temporary object
// hides a shared one.
func (c *Catalog) Find(session Owner, name string) *Object {
	if found := cmp.Or(c.Owned(session, name), c.Owned(Shared, name)); found != nil && !found.IsDatabase() {
		return found
	}
	return nil
}

// Owned returns the object of exactly that owner, or nil.
func (c *Catalog) Owned(owner Owner, name string) *Object { return c.byName[nameOf(owner, name)] }

// OwnedBy returns the objects of exactly that owner, oldest first.
func (c *Catalog) OwnedBy(owner Owner) []*Object {
	return c.where(func(object *Object) bool { return object.Owner == owner })
}

// where returns the objects that pass a test, oldest first.
func (c *Catalog) where(wanted func(*Object) bool) (objects []*Object) {
	for _, object := range c.byID {
		if wanted(object) {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *Object) int { return cmp.Compare(a.ID, b.ID) })
	return objects
}

// Visible returns the objects that a session can name, in order of name.
func (c *Catalog) Visible(session Owner) []*Object {
	visible := c.where(func(object *Object) bool { return c.Find(session, object.Name) == object })
	slices.SortFunc(visible, func(a, b *Object) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return visible
}

// FindIndex returns the object that has an index of that name and the index's place in it, or nil.
func (c *Catalog) FindIndex(session Owner, name string) (*Object, int) {
	for _, object := range c.Visible(session) {
		at := slices.IndexFunc(object.Indexes, func(index Index) bool { return strings.EqualFold(index.Name, name) })
		if at >= 0 {
			return object, at
		}
	}
	return nil, 0
}

// MaterializedViews returns them all, each after those that it reads.
func (c *Catalog) MaterializedViews() []*Object {
	lineage := c.Lineage(c.where((*Object).IsMaterialized)...)
	return slices.DeleteFunc(lineage, func(object *Object) bool { return !object.IsMaterialized() })
}

// Lineage returns some objects and all that the materialized views among them are computed from,
// directly or not. Each comes once, after its inputs.
func (c *Catalog) Lineage(of ...*Object) []*Object { return c.withInputs(of, (*Object).IsMaterialized) }

// InOrderOfReading returns some views, each after those of them that it reads.
func (c *Catalog) InOrderOfReading(views []*Object) []*Object {
	isGiven := func(object *Object) bool { return slices.Contains(views, object) }
	return slices.DeleteFunc(c.withInputs(views, isGiven), func(object *Object) bool { return !isGiven(object) })
}

// withInputs returns some objects, each after what it reads if it is one to follow.
func (c *Catalog) withInputs(of []*Object, follow func(*Object) bool) (lineage []*Object) {
	seen := map[ID]bool{}
	var visit func(*Object)
	visit = func(object *Object) {
		if object == nil || seen[object.ID] {
			return
		}
		seen[object.ID] = true
		if follow(object) {
			for _, id := range object.Reads {
				visit(c.byID[id])
			}
		}
		lineage = append(lineage, object)
	}
	for _, object := range of {
		visit(object)
	}
	return lineage
}

// Readers returns the views that read an object, directly or not, oldest first.
func (c *Catalog) Readers(of *Object) []*Object {
	direct := map[ID][]ID{}
	for _, object := range c.byID {
		for _, id := range object.Reads {
			direct[id] = append(direct[id], object.ID)
		}
	}
	reads := map[ID]bool{}
	for queue := direct[of.ID]; len(queue) > 0; queue = queue[1:] {
		if !reads[queue[0]] {
			reads[queue[0]] = true
			queue = append(queue, direct[queue[0]]...)
		}
	}
	return c.where(func(object *Object) bool { return reads[object.ID] && object.ID != of.ID })
}
