package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Edit is a change to a catalog.
type Edit struct {
	// Put adds objects, or replaces those with their IDs.
	Put []*Object
	// Drop removes objects, before any is put.
	Drop []*Object
}

// With returns the catalog that an edit makes of this one.
func (c *Catalog) With(edit Edit) *Catalog {
	next := &Catalog{byID: maps.Clone(c.byID), byName: maps.Clone(c.byName), lastID: c.lastID}
	for _, object := range edit.Drop {
		delete(next.byID, object.ID)
		delete(next.byName, object.nameKey())
	}
	for _, object := range edit.Put {
		if was := next.byID[object.ID]; was != nil {
			delete(next.byName, was.nameKey())
		}
	}
	for _, object := range edit.Put {
		next.byID[object.ID], next.byName[object.nameKey()] = object, object
	}
	return next
}

// Since returns the edit that makes this catalog of an earlier one.
func (c *Catalog) Since(earlier *Catalog) Edit {
	if c == earlier {
		return Edit{}
	}
	return Edit{
		Put:  c.where(func(object *Object) bool { return earlier.byID[object.ID] != object }),
		Drop: earlier.where(func(object *Object) bool { return c.byID[object.ID] == nil }),
	}
}

// Records returns the change to the store's metadata that saves an edit.
func (c *Catalog) Records(edit Edit) (map[string][]byte, error) {
	records := map[string][]byte{}
	for _, object := range edit.Drop {
		records[object.key()] = nil
	}
	for _, object := range edit.Put {
		encoded, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		records[object.key()], records[lastIDKey] = encoded, strconv.AppendInt(nil, c.lastID.Load(), 10)
	}
	return records, nil
}

// SameDefinitions reports whether both catalogs have each of some objects, and define it alike.
func (c *Catalog) SameDefinitions(other *Catalog, ids []ID) bool {
	return !slices.ContainsFunc(ids, func(id ID) bool { return !sameDefinition(c.byID[id], other.byID[id]) })
}

func sameDefinition(a, b *Object) bool {
	return a != nil && b != nil && a.Name == b.Name && slices.Equal(a.Signature, b.Signature) && a.SameShape(b)
}

// Contested returns an object of an edit that was made to base, and that cannot be made to this later
// catalog because of what has changed in between. It returns nil if there is none.
func (c *Catalog) Contested(base *Catalog, edit Edit) *Object {
	if c == base || len(edit.Put)+len(edit.Drop) == 0 {
		return nil
	}
	edited, meanwhile := base.With(edit), c.Since(base)
	for _, object := range slices.Concat(edit.Drop, edit.Put) {
		if c.byID[object.ID] != base.byID[object.ID] ||
			slices.ContainsFunc(meanwhile.Put, func(other *Object) bool { return sharesName(object, other) }) {
			return object
		}
	}
	// Neither side may have put a materialized view on an object that the other has dropped or redefined, or
	// anything in a database that the other has dropped.
	return cmp.Or(edited.undermined(edit.Put, base, c), c.undermined(meanwhile.Put, base, edited),
		c.With(edit).orphan(slices.Concat(edit.Put, meanwhile.Put)))
}

// sharesName reports whether two objects, or two of their indexes, have one name.
func sharesName(a, b *Object) bool {
	for _, ours := range a.Indexes {
		if slices.ContainsFunc(b.Indexes, func(x Index) bool { return strings.EqualFold(ours.Name, x.Name) }) {
			return a.Owner == b.Owner
		}
	}
	return a.nameKey() == b.nameKey()
}

// undermined returns an object in the lineage of some of this catalog's views that base and other do not
// define alike, or nil.
func (c *Catalog) undermined(views []*Object, base, other *Catalog) *Object {
	for _, input := range c.Lineage(views...) {
		if was := base.byID[input.ID]; was != nil && !sameDefinition(was, other.byID[input.ID]) {
			return input
		}
	}
	return nil
}
