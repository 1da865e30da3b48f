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
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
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
	owner Owner
	lower string
}

func nameOf(owner Owner, name string) objectName { return objectName{owner, strings.ToLower(name)} }

// Catalog is the objects of one database. One goroutine may use it at a time.
type Catalog struct {
	store  *state.DB
	byName map[objectName]*Object
	// views has the materialized views, which every write asks for.
	views  map[ID]*Object
	lastID ID
}

// Open reads a store's catalog, and drops the temporary objects that a crash left behind.
func Open(store *state.DB) (*Catalog, error) {
	c := &Catalog{store: store, byName: map[objectName]*Object{}, views: map[ID]*Object{}}
	if err := scrubSecrets(store); err != nil {
		return nil, err
	}
	objects, err := load[Object](store, objectPrefix)
	if err != nil {
		return nil, err
	}
	lastID, err := load[ID](store, lastIDKey)
	if err != nil {
		return nil, err
	}
	if len(lastID) > 0 {
		c.lastID = *lastID[0]
	}
	var leftovers []*Object
	for _, object := range objects {
		if c.remember(object); object.Owner != Shared {
			leftovers = append(leftovers, object)
		}
	}
	if len(leftovers) > 0 {
		err = c.Commit(Edit{Drop: leftovers})
	}
	return c, err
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
			return nil, fmt.Errorf("the catalog's record %s is unreadable: %w", key, err)
		}
	}
	return records, nil
}

// NewID returns an ID that no object of this database has had.
func (c *Catalog) NewID() ID {
	c.lastID++
	return c.lastID
}

// Find returns what a name means to a session, or nil. A temporary object hides a shared one.
func (c *Catalog) Find(session Owner, name string) *Object {
	return cmp.Or(c.Owned(session, name), c.Owned(Shared, name))
}

// Owned returns the object of exactly that owner, or nil.
func (c *Catalog) Owned(owner Owner, name string) *Object { return c.byName[nameOf(owner, name)] }

// Visible returns the objects that a session can name, in order of name.
func (c *Catalog) Visible(session Owner) []*Object {
	visible := slices.DeleteFunc(slices.Collect(maps.Values(c.byName)), func(object *Object) bool {
		return c.Find(session, object.Name) != object
	})
	slices.SortFunc(visible, func(a, b *Object) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return visible
}

// FindIndex returns the object that has an index of that name and the index's place in it, or nil.
func (c *Catalog) FindIndex(session Owner, name string) (*Object, int) {
	for _, object := range c.Visible(session) {
		if at := slices.IndexFunc(object.Indexes, func(index Index) bool { return strings.EqualFold(index.Name, name) }); at >= 0 {
			return object, at
		}
	}
	return nil, 0
}

// MaterializedViews returns them all, each after those that it reads.
func (c *Catalog) MaterializedViews() []*Object { return slices.SortedFunc(maps.Values(c.views), byID) }

// Readers returns the views that read an object, directly or not, oldest first.
func (c *Catalog) Readers(of *Object) []*Object {
	affected := map[ID]bool{of.ID: true}
	var readers []*Object
	for _, object := range slices.SortedFunc(maps.Values(c.byName), byID) {
		if slices.ContainsFunc(object.Reads, func(id ID) bool { return affected[id] }) {
			affected[object.ID] = true
			readers = append(readers, object)
		}
	}
	return readers
}

func byID(a, b *Object) int { return cmp.Compare(a.ID, b.ID) }

// Edit is a change to the catalog, with the rows and state that must commit together with it.
type Edit struct {
	// Put adds objects, or replaces those with their IDs.
	Put []*Object
	// Drop removes objects and their rows.
	Drop   []*Object
	Scopes []*state.Scope
}

// Commit makes an edit durable, all of it or none.
func (c *Catalog) Commit(edit Edit) error {
	change := state.Change{Meta: map[string][]byte{}, Scopes: edit.Scopes}
	for _, object := range edit.Drop {
		change.Meta[object.key()] = nil
		if object.Stored() {
			change.Drop = append(change.Drop, object.ScopeName())
		}
	}
	for _, object := range edit.Put {
		encoded, err := json.Marshal(object)
		if err != nil {
			return err
		}
		change.Meta[object.key()] = encoded
		change.Meta[lastIDKey] = strconv.AppendInt(nil, int64(c.lastID), 10)
	}
	if err := c.store.Commit(change); err != nil {
		return err
	}
	for _, object := range edit.Drop {
		delete(c.byName, nameOf(object.Owner, object.Name))
		delete(c.views, object.ID)
	}
	for _, object := range edit.Put {
		c.remember(object)
	}
	return nil
}

func (c *Catalog) remember(object *Object) {
	c.byName[nameOf(object.Owner, object.Name)] = object
	if object.Kind == ast.MaterializedViewObject {
		c.views[object.ID] = object
	}
}
